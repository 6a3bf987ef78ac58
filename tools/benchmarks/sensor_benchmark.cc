// A, B, C and D on MuJoCo MPC's models, whose costs are user sensors.

#include <benchmark/benchmark.h>
#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "mjgrad/sensors.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tools/benchmarks/comparison.h"
#include "tools/benchmarks/models.h"
#include "tools/support/error.h"
#include "tools/support/model.h"
#include "tools/support/random_motion.h"
#include "tools/support/timing.h"

namespace mjgrad::tools {
namespace {

// Ten states of a driven motion, and room for the matrices.
class Knots {
 public:
  Knots(const mjModel* m, int keyframe) : m_(m), data_(MakeData(m)) {
    const MotionOptions options = {.keyframe = keyframe};
    RandomMotion motion(m, options);
    for (int step = 1; step <= options.steps; ++step) {
      motion.Step();
      if (step % (options.steps / 10) != 0) continue;
      states_.emplace_back(mj_stateSize(m, mjSTATE_INTEGRATION));
      mj_getState(m, motion.data(), states_.back().data(), mjSTATE_INTEGRATION);
    }
    const std::size_t nx = 2 * m->nv + m->na;
    a_.resize(nx * nx);
    b_.resize(nx * m->nu);
    c_.resize(m->nsensordata * nx);
    d_.resize(m->nsensordata * m->nu);
  }

  Workload Ours(const std::string& name, bool with_step,
                const SensorOptions* sensors = nullptr) {
    const TransitionJacobians out = with_step
                                        ? TransitionJacobians{a_, b_, c_, d_}
                                        : TransitionJacobians{.C = c_, .D = d_};
    return AtEach(name, [=, this] {
      ThrowIfError(Transition(m_, data_.get(),
                              {.centered = false, .sensors = sensors}, out,
                              workspace_));
    });
  }

  Workload Stock(const std::string& name) {
    return AtEach(name, [this] {
      mjd_transitionFD(m_, data_.get(), 1e-6, /*flg_centered=*/false, a_.data(),
                       b_.data(), c_.data(), d_.data());
    });
  }

 private:
  Workload AtEach(const std::string& name, const std::function<void()>& call) {
    return {name, [this, call] {
              for (const std::vector<double>& state : states_) {
                mj_setState(m_, data_.get(), state.data(), mjSTATE_INTEGRATION);
                call();
              }
            }};
  }

  const mjModel* m_;
  DataPtr data_;
  std::vector<std::vector<double>> states_;
  std::vector<double> a_, b_, c_, d_;
  Workspace workspace_;
};

// Like the walking task's, these residuals find 18 built-in sensors by name,
// combine them into 15 numbers, and add the posture and the controls.
void Walk(const mjModel* m, mjData* d, int stage) {
  if (stage != mjSTAGE_ACC) return;
  constexpr std::array kNames = {
      "torso_position",     "torso_subcom",        "torso_subcomvel",
      "foot_right",         "foot_left",           "pelvis_position",
      "torso_up",           "pelvis_up",           "foot_right_up",
      "foot_left_up",       "torso_forward",       "pelvis_forward",
      "foot_right_forward", "foot_left_forward",   "waist_lower_subcomvel",
      "torso_velocity",     "foot_right_velocity", "foot_left_velocity"};
  std::array<const double*, kNames.size()> vectors;
  for (std::size_t i = 0; i < kNames.size(); ++i) {
    vectors[i] =
        d->sensordata + m->sensor_adr[mj_name2id(m, mjOBJ_SENSOR, kNames[i])];
  }
  double* residual = d->sensordata;
  const double standing = vectors[0][2] / std::sqrt(1 + vectors[0][2]);
  for (int i = 0; i < 15; ++i)
    *residual++ = standing * mju_dot3(vectors[i], vectors[i + 3]);
  std::copy_n(d->ctrl, m->nu, std::copy_n(d->qpos + 7, m->nu, residual));
}

// Each of these replaces some of them with what it reads from mjData.
using Reader = void (*)(const mjModel* m, const mjData* d, double* residual);

void ReadPoses(const mjModel*, const mjData* d, double* residual) {
  mju_sub3(residual, d->subtree_com + 3, d->site_xpos);
  mju_copy3(residual + 3, d->xmat + 9);
}

void ReadVelocities(const mjModel* m, const mjData* d, double* residual) {
  mj_objectVelocity(m, d, mjOBJ_BODY, 1, residual, 0);
}

void ReadPower(const mjModel* m, const mjData* d, double* residual) {
  for (int i = 0; i < m->nu; ++i)
    residual[36 + i] = d->actuator_force[i] * d->actuator_velocity[i];
}

void ReadBias(const mjModel* m, const mjData* d, double* residual) {
  mju_copy(residual + 36, d->qfrc_bias + 6, m->nu);
  residual[0] = d->ten_velocity[0];
}

void ReadContactForces(const mjModel* m, const mjData* d, double* residual) {
  mju_zero3(residual);
  for (int i = 0; i < d->ncon; ++i) {
    std::array<double, 6> local;
    std::array<double, 3> world;
    mj_contactForce(m, d, i, local.data());
    mju_mulMatTVec3(world.data(), d->contact[i].frame, local.data());
    mju_addTo3(residual, world.data());
  }
}

void ReadBodyForces(const mjModel* m, const mjData* d, double* residual) {
  for (int i = 0; i < 15; ++i)
    residual[i] = d->cfrc_ext[6 * (m->nbody - 1 - i) + 5];
}

void ReadInertia(const mjModel*, const mjData* d, double* residual) {
  residual[0] = d->M[20];
}

template <Reader Read>
void WalkAnd(const mjModel* m, mjData* d, int stage) {
  Walk(m, d, stage);
  if (stage == mjSTAGE_ACC) Read(m, d, d->sensordata);
}

void MpcHumanoid(benchmark::State& state, mjfSensor residuals) {
  const ModelPtr m = LoadOrSkip(state, "mujoco_mpc/humanoid/walk/task.xml");
  if (m == nullptr) return;
  Knots knots(m.get(), -1);
  mjcb_sensor = residuals;
  Compare(state, {knots.Ours("mjgrad", true), knots.Stock("differences"),
                  knots.Ours("sensors_alone", false)});
  mjcb_sensor = nullptr;
}
BENCHMARK_CAPTURE(MpcHumanoid, walk, Walk)->Iterations(15);
BENCHMARK_CAPTURE(MpcHumanoid, poses, WalkAnd<ReadPoses>)->Iterations(10);
BENCHMARK_CAPTURE(MpcHumanoid, velocities, WalkAnd<ReadVelocities>)
    ->Iterations(10);
BENCHMARK_CAPTURE(MpcHumanoid, power, WalkAnd<ReadPower>)->Iterations(10);
BENCHMARK_CAPTURE(MpcHumanoid, bias, WalkAnd<ReadBias>)->Iterations(10);
BENCHMARK_CAPTURE(MpcHumanoid, contact_forces, WalkAnd<ReadContactForces>)
    ->Iterations(10);
BENCHMARK_CAPTURE(MpcHumanoid, body_forces, WalkAnd<ReadBodyForces>)
    ->Iterations(10);
BENCHMARK_CAPTURE(MpcHumanoid, inertia, WalkAnd<ReadInertia>)->Iterations(5);

// The walk again, asking only for the residuals and saying what they read.
void MpcHumanoidWithOptions(benchmark::State& state) {
  const ModelPtr m = LoadOrSkip(state, "mujoco_mpc/humanoid/walk/task.xml");
  if (m == nullptr) return;
  Knots knots(m.get(), -1);
  std::array<int, 8> residuals;
  std::iota(residuals.begin(), residuals.end(), 0);
  const SensorOptions options = {residuals, SensorReads{.sensors = true}};
  mjcb_sensor = Walk;
  Compare(state,
          {knots.Ours("mjgrad", true, &options), knots.Stock("differences")});
  mjcb_sensor = nullptr;
}
BENCHMARK(MpcHumanoidWithOptions)->Iterations(15);

void MpcCartpole(benchmark::State& state) {
  const ModelPtr m = LoadOrSkip(state, "mujoco_mpc/cartpole/task.xml");
  if (m == nullptr) return;
  Knots knots(m.get(), 0);
  mjcb_sensor = [](const mjModel*, mjData* d, int) {
    std::ranges::copy(std::array{std::cos(d->qpos[1]) - 1, d->qpos[0],
                                 d->qvel[1], d->ctrl[0]},
                      d->sensordata);
  };
  Compare(state, {knots.Ours("mjgrad", true), knots.Stock("differences")});
  mjcb_sensor = nullptr;
}
BENCHMARK(MpcCartpole)->Iterations(100);

}  // namespace
}  // namespace mjgrad::tools
