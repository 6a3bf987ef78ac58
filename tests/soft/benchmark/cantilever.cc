// A cantilever, twisted by a quarter turn and let go under gravity. Every
// method solves the same first steps of that motion on one thread, and must
// agree with the others. Times are for all of those steps together.

#include <benchmark/benchmark.h>
#include <mujoco/mujoco.h>

#include <array>
#include <cstddef>
#include <memory>
#include <numbers>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "plugin/math/rotation.h"
#include "plugin/math/vec3.h"
#include "plugin/soft/field.h"
#include "plugin/soft/linearization.h"
#include "plugin/soft/mesh.h"
#include "plugin/soft/problem.h"
#include "plugin/soft/soft_body.h"
#include "plugin/soft/solver.h"
#include "tests/soft/benchmark/baselines.h"
#include "tools/benchmarks/comparison.h"

namespace mjgrad::soft {
namespace {

constexpr int kSteps = 5;
constexpr double kTolerance = 1e-8;  // Forward and backward.
constexpr double kWidth = 0.07;      // m

void Require(bool condition, const std::string& failure) {
  if (!condition) throw std::runtime_error(failure);
}

void Require(const absl::Status& status) {
  Require(status.ok(), std::string(status.message()));
}

void RequireClose(std::span<const double> values,
                  std::vector<double> reference) {
  const double size = Length(reference);
  Accumulate(-1, values, reference);
  Require(Length(reference) <= 1e-5 * size, "two methods disagree");
}

// `stock` has MuJoCo's own elasticity, which is implicit under its CG solver.
std::string BeamXml(int along, int across, bool stock) {
  const double spacing = kWidth / (across - 1);
  return absl::StrFormat(
      R"(<mujoco><option timestep="0.01" %s/><size memory="200M"/>%s
      <worldbody><body name="clamp">%s
        <flexcomp name="beam" type="grid" dim="3" count="%d %d %d"
                  spacing="%g %g %g" mass="%g" radius="0.001">
          <contact contype="0" conaffinity="0"/>
          <pin gridrange="0 0 0 0 %d %d"/>%s
        </flexcomp>
      </body></worldbody></mujoco>)",
      stock ? R"(integrator="implicitfast" solver="CG")" : "",
      stock ? "" : R"(<extension><plugin plugin="mjgrad.soft">
        <instance name="rubber"><config key="flex" value="beam"/>
          <config key="young" value="1e5"/><config key="poisson" value="0.3"/>
        </instance></plugin></extension>)",
      stock ? "" : R"(<plugin instance="rubber"/>)", along, across, across,
      spacing, spacing, spacing, 1000 * kWidth * kWidth * spacing * (along - 1),
      across - 1, across - 1,
      stock ? R"(<elasticity young="1e5" poisson="0.3"/>)"
            : R"(<elasticity damping="1"/>)");
}

class Beam {
 public:
  Beam(const benchmark::State& state, bool stock) {
    const std::string xml = BeamXml(static_cast<int>(state.range(0)),
                                    static_cast<int>(state.range(1)), stock);
    std::array<char, 500> error{};
    const std::unique_ptr<mjSpec, decltype(&mj_deleteSpec)> spec(
        mj_parseXMLString(xml.c_str(), nullptr, error.data(), error.size()),
        mj_deleteSpec);
    Require(spec != nullptr, error.data());
    m_.reset(mj_compile(spec.get(), nullptr));
    Require(m_ != nullptr, mjs_getError(spec.get()));
    d_.reset(mj_makeData(m_.get()));
  }

  const mjData* d() const { return d_.get(); }
  double dofs() const { return static_cast<double>(m_->nv); }

  void Twist() {
    const double half_length = m_->body_pos[3 * (m_->nbody - 1)];
    for (int body = 2; body < m_->nbody; ++body) {
      const Vec3d rest = LoadVec3(m_->body_pos + 3 * body);
      const double angle = std::numbers::pi / 4 * (1 + rest[0] / half_length);
      Store(RotationExp(Vec3d(angle, 0, 0)) * rest - rest,
            d_->qpos + m_->body_dofadr[body]);
    }
    mju_zero(d_->qvel, static_cast<int>(m_->nv));
  }

  void Step() {
    mj_step(m_.get(), d_.get());
    Require(d_->warning[mjWARN_BADQACC].number == 0, "the beam diverged");
  }

  void Run() {
    Twist();
    for (int step = 0; step < kSteps; ++step) Step();
  }

 private:
  std::unique_ptr<mjModel, decltype(&mj_deleteModel)> m_{nullptr,
                                                         mj_deleteModel};
  std::unique_ptr<mjData, decltype(&mj_deleteData)> d_{nullptr, mj_deleteData};
};

struct Contender {
  std::string name;
  SolverOptions options;
};

std::vector<Contender> NewtonMethods() {
  return {{"mjgrad", {.tolerance = kTolerance}},
          {"cholesky",
           {.tolerance = kTolerance, .linear_solver = MakeCholeskyBaseline()}},
          {"ic_cg",
           {.tolerance = kTolerance,
            .linear_solver = MakeIncompleteCholeskyBaseline()}}};
}

struct Recording {
  explicit Recording(Beam& beam) {
    beam.Twist();
    const SoftBody& body = *SoftBody::Find(beam.d(), 0);
    for (int step = 0; step < kSteps; ++step) {
      beam.Step();
      problems.push_back(body.problem());
      const std::span<const double> found = body.solver().forces();
      forces.emplace_back(found.begin(), found.end());
    }
    mesh = std::make_shared<Mesh>(body.solver().mesh());
  }

  std::shared_ptr<const Mesh> mesh;
  std::vector<Problem> problems;
  std::vector<std::vector<double>> forces;
};

void SoftForward(benchmark::State& state) {
  Beam beam(state, false);
  Beam stock(state, true);
  const Recording recording(beam);
  Solver solver(recording.mesh, 1);
  std::vector<Contender> contenders = NewtonMethods();
  contenders.push_back(
      {"local_global",
       {.method = Method::kLocalGlobal, .tolerance = kTolerance}});
  std::vector<tools::Workload> workloads;
  workloads.reserve(contenders.size() + 2);
  for (const Contender& contender : contenders) {
    workloads.push_back(
        {contender.name, [&] {
           for (int step = 0; step < kSteps; ++step) {
             Require(solver.Solve(recording.problems[step], contender.options));
             Require(solver.summary().converged,
                     contender.name + " stopped short");
             RequireClose(solver.forces(), recording.forces[step]);
           }
         }});
  }
  workloads.push_back({"plugin_mj_step", [&] { beam.Run(); }});
  workloads.push_back({"stock_mj_step", [&] { stock.Run(); }});
  tools::Compare(state, workloads);
  state.counters["dofs"] = beam.dofs();
}

// One backward step is the Hessian's assembly and one transposed product.
void SoftBackward(benchmark::State& state) {
  Beam beam(state, false);
  const Recording recording(beam);
  const std::vector<Contender> contenders = NewtonMethods();
  const Contender* current = contenders.data();
  const SolverOptions options{
      .tolerance = kTolerance,
      .linear_solver = [&current](auto&&... arguments) {
        return current->options.linear_solver(arguments...);
      }};
  std::vector<std::unique_ptr<Solver>> solved;
  for (const Problem& problem : recording.problems) {
    solved.push_back(std::make_unique<Solver>(recording.mesh, 1));
    Require(solved.back()->Solve(problem, options));
  }

  Linearization linearization;
  linearization.set_tolerance(kTolerance);
  const Field& weights = recording.mesh->spec.rest;
  std::vector<double> gradient;
  std::vector<std::vector<double>> references(kSteps);
  std::vector<tools::Workload> workloads;
  workloads.reserve(contenders.size());
  for (const Contender& contender : contenders) {
    workloads.push_back(
        {contender.name, [&] {
           current = &contender;
           for (std::size_t step = 0; step < solved.size(); ++step) {
             Require(solved[step]->Linearize(linearization));
             gradient.resize(linearization.layout().num_inputs());
             Require(linearization.ApplyTranspose(weights, gradient));
             if (references[step].empty()) references[step] = gradient;
             RequireClose(gradient, references[step]);
           }
         }});
  }
  tools::Compare(state, workloads);
  state.counters["dofs"] = beam.dofs();
}

// The arguments count vertices along and across the beam.
BENCHMARK(SoftForward)
    ->Args({14, 4})
    ->Args({32, 8})
    ->Iterations(3)
    ->Unit(benchmark::kMillisecond);
BENCHMARK(SoftBackward)
    ->Args({14, 4})
    ->Args({32, 8})
    ->Iterations(3)
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace mjgrad::soft
