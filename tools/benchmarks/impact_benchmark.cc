// The cost of the time-of-impact step and its derivative, where events happen.

#include <benchmark/benchmark.h>
#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "mjgrad/plugins.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tools/benchmarks/comparison.h"
#include "tools/benchmarks/models.h"
#include "tools/support/error.h"
#include "tools/support/model.h"
#include "tools/support/step_workloads.h"
#include "tools/support/timing.h"

namespace mjgrad::tools {
namespace {

// Every state of the motion counts, with or without events.
void DrivenHumanoid(benchmark::State& state, bool derivative) {
  const ModelPtr m = LoadOrSkip(state, "humanoid/humanoid.xml");
  if (m == nullptr) return;
  StepWorkloads work(m.get(), {.time_of_impact = true}, derivative ? 100 : 400);
  if (derivative) {
    Compare(state, {work.Analytic("toi", false, true),
                    work.Differences("differences", false)});
  } else {
    Compare(state, {work.Step("plain", false), work.Step("toi", true)});
  }
  const double states = work.states();
  work.KeepQuietStates();
  state.counters["with_events"] = 1 - work.states() / states;
}
BENCHMARK_CAPTURE(DrivenHumanoid, step, false)->Iterations(15);
BENCHMARK_CAPTURE(DrivenHumanoid, transition, true)->Iterations(5);

// models/quadruped.xml at 10 ms, on bumps of 5 cm that are 10 cm apart.
void DrivenOnTerrain(benchmark::State& state) {
  constexpr int kNodes = 40;
  std::mt19937 random(1);
  std::vector<float> heights(kNodes * kNodes);
  for (float& height : heights) height = static_cast<float>(random() % 1000);
  const SpecPtr spec = ParseProjectModel("quadruped.xml");
  spec->option.timestep = 0.01;
  mjsHField* field = mjs_addHField(spec.get());
  mjs_setName(field->element, "terrain");
  field->nrow = field->ncol = kNodes;
  std::ranges::copy(std::array{2.0, 2.0, 0.05, 0.5}, field->size);
  mjs_setFloat(field->userdata, heights.data(), kNodes * kNodes);
  mjsGeom* floor = mjs_asGeom(mjs_findElement(spec.get(), mjOBJ_GEOM, "floor"));
  floor->type = mjGEOM_HFIELD;
  mjs_setString(floor->hfieldname, "terrain");
  const ModelPtr m = Compile(spec.get());
  StepWorkloads work(m.get(), {.time_of_impact = true}, 100);
  Compare(state, {work.Analytic("toi", false, true),
                  work.Differences("differences", false)});
}
BENCHMARK(DrivenOnTerrain)->Iterations(5);

// Prints a row for each model listed in MJGRAD_CORPUS/index.txt.
void DrivenWithEvents(benchmark::State& state) {
  const char* folder = std::getenv("MJGRAD_CORPUS");
  const std::filesystem::path corpus = folder == nullptr ? "" : folder;
  std::ifstream index(corpus / "index.txt");
  if (!index)
    return state.SkipWithMessage(
        "set MJGRAD_CORPUS to a folder with an index.txt");
  for ([[maybe_unused]] auto once : state) {
    for (std::string path; index >> path;) {
      try {
        const ModelPtr m = LoadModel(corpus / path);
        StepWorkloads work(
            m.get(), {.keyframe = m->nkey > 0 ? 0 : -1, .time_of_impact = true},
            40);
        Race race({work.Analytic("toi", false, true),
                   work.Differences("differences", false)});
        for (int turn = 0; turn < 3; ++turn) race.RunTurn();
        absl::PrintF("%-56s %3d dofs %5.1fx\n", path, m->nv,
                     race.Ratio("differences", "toi"));
      } catch (const Error& error) {
        absl::PrintF("%-56s %s\n", path, error.what());
      }
    }
  }
}
BENCHMARK(DrivenWithEvents)->Iterations(1);

// Separate balls that fall at 1 m/s, and land evenly over ten steps.
class LandingScene {
 public:
  LandingScene(int count, bool rigid) {
    std::string xml =
        R"(<mujoco><size memory="16M"/><worldbody><geom type="plane" size="0 0 1"/>)";
    for (int i = 0; i < count; ++i) {
      absl::StrAppendFormat(
          &xml,
          R"(<body pos="%d %d %g"><freejoint/><geom size="0.05"/></body>)",
          i % 15, i / 15, 0.05 + 0.02 * (i + 0.5) / count);
    }
    const SpecPtr spec = ParseModelText(xml + "</worldbody></mujoco>");
    stock_ = Compile(spec.get());
    if (rigid)
      ThrowIfError(AttachImpactPlugin(spec.get(), {.restitution = 0.5}));
    model_ = Compile(spec.get());
    data_ = MakeData(model_.get());
    stock_data_ = MakeData(stock_.get());
  }

  // mj_step is timed at the same states.
  Workload Steps(const std::string& name, bool time_of_impact) {
    if (states_.empty()) {
      for (int dof = 2; dof < model_->nv; dof += 6) data_->qvel[dof] = -1;
      for (int step = 0; step < 10; ++step) {
        states_.emplace_back(mj_stateSize(model_.get(), mjSTATE_INTEGRATION));
        mj_getState(model_.get(), data_.get(), states_.back().data(),
                    mjSTATE_INTEGRATION);
        ThrowIfError(StepToi(model_.get(), data_.get(), workspace_));
      }
    }
    const mjModel* m = (time_of_impact ? model_ : stock_).get();
    mjData* d = (time_of_impact ? data_ : stock_data_).get();
    return {name, [=, this] {
              for (const std::vector<double>& state : states_) {
                mj_setState(m, d, state.data(), mjSTATE_INTEGRATION);
                time_of_impact ? ThrowIfError(StepToi(m, d, workspace_))
                               : mj_step(m, d);
              }
            }};
  }

 private:
  ModelPtr stock_;
  ModelPtr model_;
  DataPtr data_;
  DataPtr stock_data_;
  std::vector<std::vector<double>> states_;
  Workspace workspace_;
};

void LandingBalls(benchmark::State& state, bool rigid) {
  LandingScene scene(static_cast<int>(state.range(0)), rigid);
  Compare(state, {scene.Steps("plain", false), scene.Steps("toi", true)});
}
BENCHMARK_CAPTURE(LandingBalls, soft, false)->Arg(20)->Arg(200)->Iterations(20);
BENCHMARK_CAPTURE(LandingBalls, rigid, true)->Arg(20)->Arg(200)->Iterations(20);

}  // namespace
}  // namespace mjgrad::tools
