// The cost of derivatives by many parameters.

#include <benchmark/benchmark.h>
#include <mujoco/mujoco.h>

#include <cmath>
#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "mjgrad/parameters.h"
#include "mjgrad/rollout.h"
#include "mjgrad/workspace.h"
#include "tools/benchmarks/comparison.h"
#include "tools/benchmarks/models.h"
#include "tools/support/cpu_time.h"
#include "tools/support/error.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

using Vector = std::vector<double>;

SpecPtr ParseHumanoid() {
  return ParseModel(std::filesystem::path(MJGRAD_SAMPLE_MODELS) /
                    "humanoid/humanoid.xml");
}

// The humanoid collapses under smooth controls, for state.range(0) steps.
//   new_values      SetCoordinates, the tangents of the model, and the gradient
//   same_values     the gradient alone, as for a second log
//   set             SetCoordinates alone
//   jacobian        every state by every coordinate, at the same values
//   one_each        one stock rollout, times the number of coordinates
//   recompiled_each the same, each after a SetCoordinates
void HumanoidParameters(benchmark::State& state) {
  const SpecPtr spec = ParseHumanoid();
  Parameters parameters;
  ThrowIfError(parameters.Select(spec.get(),
                                 std::vector<std::string>{"body/*/inertial"}));
  const mjModel* m = parameters.model();
  const DataPtr start = MakeData(m);
  const DataPtr d = MakeData(m);
  const int steps = static_cast<int>(state.range(0));
  const std::size_t np = parameters.size();

  Vector controls(steps * m->nu);
  for (std::size_t i = 0; i < controls.size(); ++i)
    controls[i] = 0.1 * std::sin(1e-3 * static_cast<double>(i) + i % m->nu);
  Vector by_start(2 * m->nv);
  Vector by_controls(controls.size());
  Vector by_parameters(np);
  Vector jacobian((steps + 1) * by_start.size() * np);
  Vector coordinates(np);
  Workspace workspace;
  const auto run = [&](RolloutResult result) {
    ThrowIfError(Rollout(m, start.get(),
                         {.steps = steps,
                          .controls = controls,
                          .final_loss = Height,
                          .parameters = &parameters},
                         result, workspace));
  };
  const auto set = [&] {
    coordinates[0] = 1e-12 - coordinates[0];
    ThrowIfError(parameters.SetCoordinates(coordinates));
  };
  const auto simulate = [&] {
    mj_resetData(m, d.get());
    for (int step = 0; step < steps; ++step) {
      mju_copy(d->ctrl, &controls[step * m->nu], static_cast<int>(m->nu));
      mj_step(m, d.get());
    }
  };
  Compare(state,
          {{"state_and_controls",
            [&] { run({.by_start = by_start, .by_controls = by_controls}); }},
           {"set", set},
           {"new_values",
            [&] {
              set();
              run({.by_parameters = by_parameters});
            }},
           {"same_values", [&] { run({.by_parameters = by_parameters}); }},
           {"jacobian",
            [&] { run({.jacobians = {.states_by_parameters = jacobian}}); }},
           {"stock_rollout", simulate}});
  if (state.skipped()) return;
  state.counters["coordinates"] = static_cast<double>(np);
  const auto each = [&](const std::string& name) {
    return static_cast<double>(np) *
           state.counters[name + "/state_and_controls"] /
           state.counters["new_values/state_and_controls"];
  };
  state.counters["one_each/new_values"] = each("stock_rollout");
  state.counters["recompiled_each/new_values"] =
      each("stock_rollout") + each("set");
}
BENCHMARK(HumanoidParameters)->Arg(200)->Arg(1000)->Iterations(5);

// Quadrupeds of 14 dofs each that stand apart on a floor.
std::string Herd(int count, const std::string& sections) {
  return "<mujoco>" + sections +
         R"(<default><joint axis="0 1 0" damping="1" armature="0.05" range="-40 40"/>
    <geom type="capsule" size="0.03"/></default><worldbody><geom type="plane" size="9 9 1"/>
    <replicate offset="2 0 0" count=")" +
         std::to_string(count) +
         R"("><body pos="0 0 0.4"><freejoint/><geom type="sphere" size="0.1"/>
      <replicate count="4" euler="0 0 90"><body pos="0.1 0 0"><joint/><geom fromto="0 0 0 0.2 0 0"/>
        <body pos="0.2 0 0"><joint/><geom fromto="0 0 0 0.1 0 -0.3"/></body></body></replicate>
    </body></replicate></worldbody></mujoco>)";
}

// A gradient over `steps`, just after new coordinates and once more. Neither
// includes SetCoordinates.
void CompareGradients(benchmark::State& state, const SpecPtr& spec,
                      const std::string& name, int steps) {
  Parameters parameters;
  ThrowIfError(parameters.Select(spec.get(), {&name, 1}));
  const DataPtr start = MakeData(parameters.model());
  Vector coordinates(parameters.size());
  Vector gradient(parameters.size());
  Workspace workspace;
  const auto time_gradient = [&] {
    RolloutResult result = {.by_parameters = gradient};
    const double before = CpuSeconds();
    ThrowIfError(Rollout(
        parameters.model(), start.get(),
        {.steps = steps, .final_loss = Height, .parameters = &parameters},
        result, workspace));
    return CpuSeconds() - before;
  };
  time_gradient();
  double first = 0;
  double next = 0;
  double set = 0;
  while (state.KeepRunning()) {
    for (double& coordinate : coordinates) coordinate += 1e-6;
    const double before = CpuSeconds();
    ThrowIfError(parameters.SetCoordinates(coordinates));
    set += CpuSeconds() - before;
    first += time_gradient();
    next += time_gradient();
  }
  state.counters["dofs"] = static_cast<double>(parameters.model()->nv);
  state.counters["next_ms"] =
      1e3 * next / static_cast<double>(state.iterations());
  state.counters["first/next"] = first / next;
  state.counters["set/next"] = set / next;
}

// Of state.range(0) quadrupeds, over state.range(1) steps.
void FirstGradient(benchmark::State& state, const std::string& name,
                   const std::string& sections = "") {
  CompareGradients(
      state, ParseModelText(Herd(static_cast<int>(state.range(0)), sections)),
      name, static_cast<int>(state.range(1)));
}

void FirstGradientOfHumanoid(benchmark::State& state) {
  CompareGradients(state, ParseHumanoid(), "body/*/inertial",
                   static_cast<int>(state.range(0)));
}
BENCHMARK(FirstGradientOfHumanoid)->Arg(10)->Arg(100)->Iterations(20);

// The worst shape: 50 arms of 6 joints, and all in one tree.
void FirstGradientOfOneTree(benchmark::State& state) {
  std::string arm;
  for (int link = 0; link < 6; ++link) {
    arm = R"(<body pos="0.1 0 0"><joint/><geom/>)" + arm + "</body>";
  }
  CompareGradients(
      state,
      ParseModelText(
          R"(<mujoco><default><joint axis="0 1 0" damping="0.1" armature="0.01" range="-1 1"/>
      <geom size="0.02" contype="0"/></default><worldbody><body><joint/><geom size="0.1"/>
      <replicate count="50" offset="0 0.2 0">)" +
          arm + "</replicate></body></worldbody></mujoco>"),
      "body/*/mass", static_cast<int>(state.range(0)));
}
BENCHMARK(FirstGradientOfOneTree)->Arg(10)->Arg(100)->Iterations(5);

void Herds(benchmark::Benchmark* benchmark) {
  benchmark->ArgsProduct({{2, 7, 21}, {10, 100}})->Iterations(3);
}
BENCHMARK_CAPTURE(FirstGradient, damping, "joint/*/damping")->Apply(Herds);
BENCHMARK_CAPTURE(FirstGradient, armature, "joint/*/armature")->Apply(Herds);
BENCHMARK_CAPTURE(FirstGradient, inertial, "body/*/inertial")->Apply(Herds);
BENCHMARK_CAPTURE(FirstGradient, size, "geom/*/size")->Apply(Herds);
BENCHMARK_CAPTURE(FirstGradient, position, "body/*/pos")->Apply(Herds);
BENCHMARK_CAPTURE(FirstGradient, scaled_mass, "body/*/mass",
                  "<compiler settotalmass='100'/>")
    ->Apply(Herds);

}  // namespace
}  // namespace mjgrad::tools
