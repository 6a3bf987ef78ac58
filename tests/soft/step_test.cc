// The whole step's tape against central differences of stock mj_step.

#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/math/replay.h"
#include "plugin/math/tape.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/soft/field.h"
#include "plugin/traced_step/step_tracer.h"
#include "plugin/tree/traced_model.h"
#include "tests/soft/fixtures.h"
#include "tests/support/models.h"

namespace mjgrad::soft {
namespace {

using testing::Scene;

// The tape's inputs are those of TracedInputs, then Young's modulus and
// Poisson's ratio.
State StepMoved(const Scene& scene, const TracedInputs& inputs,
                std::span<const double> tangent, double eps) {
  using enum InputGroup;
  const Scene copy = scene.Copy();
  mjData* d = copy.d();
  mj_integratePos(copy.m(), d->qpos, tangent.data(), eps);
  const auto move = [&](InputGroup group, double* values) {
    mju_addToScl(values, tangent.data() + inputs.first(group), eps,
                 inputs.size(group));
  };
  move(kVelocity, d->qvel);
  move(kAct, d->act);
  move(kCtrl, d->ctrl);
  move(kJointForce, d->qfrc_applied);
  move(kBodyForce, d->xfrc_applied);
  const Material& material = BodyOf(scene).problem().material;
  BodyOf(copy).material_override() = {
      material.young + eps * tangent[inputs.size()],
      material.poisson + eps * tangent[inputs.size() + 1]};
  copy.Step();
  State end;
  end.ReadFrom(copy.m(), d);
  return end;
}

void ExpectExactStep(Block block, int steps, bool touching) {
  using enum InputGroup;
  block.config["tolerance"] = "1e-13";
  const Scene scene = block.Load();
  const mjModel* m = scene.m();
  BodyOf(scene).material_override().young = 8e4;
  std::fill_n(scene.d()->ctrl, m->nu, 0.2);
  std::ranges::copy(Noise(m->nv, 0.3, 1), scene.d()->qvel);
  StepConverged(scene, steps);

  ReportWriter reporter;
  Simulator simulator;
  ASSERT_EQ(simulator.Bind(m, scene.d(), reporter), absl::OkStatus());
  ASSERT_EQ(simulator.Forward(/*sensors=*/false), absl::OkStatus());
  ASSERT_EQ(SoftBody::Find(simulator.d(), 0)->solver().touches().empty(),
            !touching);
  TracedInputs inputs;
  inputs.Reset(
      m, scene.d(),
      {.state = true, .ctrl = true, .joint_force = true, .body_force = true});
  ModelInputs parameters;
  parameters.Add(ModelField::kSoftYoung, 0);
  parameters.Add(ModelField::kSoftPoisson, 0);
  Tape tape;
  tape.Reset(inputs.size() + 2);
  const Tape::Recording recording(tape);
  StepTracer tracer;
  tracer.Reset(simulator, inputs, &parameters, {});
  State end;
  ASSERT_EQ(tracer.Advance(m->opt.timestep, end), absl::OkStatus());
  ASSERT_TRUE(reporter.report().analytic()) << reporter.report().ToString();

  const int nx = TangentSize(m);
  const std::vector<double> weights = Noise(nx, 1, 2);
  SlotValues adjoints;
  adjoints.Reset(tape);
  for (int i = 0; i < nx; ++i)
    adjoints.AddWeight(weights[i], tracer.state()[i]);
  adjoints.Backward(tape);
  std::vector<double> jacobian(nx * tape.num_inputs());
  const JacobianBlock request{tracer.state(), 0, tape.num_inputs(), jacobian};
  JacobianReplay().Compute(tape, {&request, 1});

  struct Part {
    int first;
    int size;
    double scale;
  };
  const auto group = [&](InputGroup g, double scale) {
    return Part{inputs.first(g), inputs.size(g), scale};
  };
  for (const Part& part :
       {group(kPosition, 0.002), group(kVelocity, 0.2), group(kAct, 0.3),
        group(kCtrl, 1), group(kJointForce, 1), group(kBodyForce, 1),
        Part{inputs.size(), 1, 1e6}, Part{inputs.size() + 1, 1, 1}}) {
    if (part.size == 0) continue;
    SCOPED_TRACE(part.first);
    std::vector<double> tangent(tape.num_inputs());
    std::ranges::copy(Noise(part.size, part.scale, 3),
                      tangent.begin() + part.first);
    constexpr double kEps = 2e-5;
    std::vector<double> change(nx);
    StateDifference(m, StepMoved(scene, inputs, tangent, -kEps),
                    StepMoved(scene, inputs, tangent, kEps), change);
    const double size = Length(change);
    ASSERT_GT(size, 1e-3 * kEps);
    EXPECT_NEAR(2 * kEps * Inner(adjoints.inputs(tape), tangent),
                Inner(weights, change), 1e-6 * size);
    for (int i = 0; i < nx; ++i) {
      change[i] -= 2 * kEps * Inner(tangent, Row(jacobian, i, tangent.size()));
    }
    EXPECT_LT(Length(change), 1e-6 * size);
  }
}

Block SmallBlock() {
  Block block;
  block.shape = "type='grid' dim='3' count='3 2 2' spacing='.05 .1 .1'";
  block.config["muscles"] = "flexor";
  block.config["muscle_stiffness"] = "2e5";
  block.mount =
      "<site name='belly' type='box' size='.05 .2 .2' pos='0 0 .06' zaxis='1 0 "
      "0'/>";
  block.sections =
      "<actuator><general name='flexor' site='belly' gear='0' "
      "dyntype='filterexact' dynprm='0.02'/></actuator>";
  return block;
}

TEST(Step, FreeAndClamped) {
  Block block = SmallBlock();
  ExpectExactStep(block, 3, false);
  block.inside += "<pin gridrange='0 0 0 0 1 1'/>";
  ExpectExactStep(block, 3, false);
}

TEST(Step, OnAFreeBody) {
  Block block = SmallBlock();
  block.inside += "<pin gridrange='0 0 0 0 1 1'/>";
  block.mount += "<freejoint/><geom size='.05' mass='.2'/>";
  ExpectExactStep(block, 3, false);
}

TEST(Step, OnADampedServoAndInContact) {
  for (const char* model : {"penalty", "complementarity"}) {
    SCOPED_TRACE(model);
    Block block = SmallBlock();
    block.option = "<option timestep='0.01' integrator='implicitfast'/>";
    block.config["contact"] = model;
    block.inside += "<pin gridrange='0 0 0 0 1 1'/>";
    block.mount +=
        "<joint name='arm' axis='0 1 0' pos='-.2 0 0' damping='.1'/><geom "
        "size='.03' mass='.2'/>";
    block.world =
        "<body><joint axis='0 0 1'/><geom type='box' size='.3 .3 .1' pos='.01 "
        "0 -.155'/></body>";
    block.sections +=
        "<actuator><position joint='arm' kp='5' kv='.2'/></actuator>";
    ExpectExactStep(block, 15, true);
  }
}

}  // namespace
}  // namespace mjgrad::soft
