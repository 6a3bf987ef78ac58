#include "tools/benchmarks/quality/scenes.h"

#include <mujoco/mujoco.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "tools/support/model.h"

namespace mjgrad::tools {

std::vector<Scene> AllScenes() {
  return {
      {.name = "throw",
       .model = "throw.xml",
       .duration = 0.45,
       .input = 2,
       .outputs = {0},
       .reference_timestep = 5e-6,
       .reference_width = 0.005,
       .study = Study::kRipple},
      {.name = "drop",
       .model = "drop.xml",
       .duration = 1,
       .input = 2,
       .outputs = {2},
       .reference_timestep = 5e-6,
       .reference_width = 0.02,
       .study = Study::kRipple},
      {.name = "tumble",
       .model = "tumble.xml",
       .duration = 0.25,
       .input = 2,
       .outputs = {0, 1, 2, 6, 7, 8},
       .reference_timestep = 2e-6,
       .reference_width = 0.002},
      {.name = "limit",
       .model = "limit.xml",
       .duration = 0.25,
       .input = 0,
       .outputs = {0, 1, 2, 3},
       .reference_timestep = 5e-6,
       .reference_width = 0.005},
      {.name = "glance",
       .model = "glance.xml",
       .duration = 0.15,
       .input = 1,
       .outputs = {6, 7, 18, 19},
       .reference_timestep = 5e-6,
       .reference_width = 0.002},
      {.name = "flick",
       .model = "flick.xml",
       .duration = 0.2,
       .input = 0,
       .outputs = {2, 3, 10, 11},
       .reference_timestep = 1e-5,
       .reference_width = 0.02,
       .study = Study::kSlowContact},
      {.name = "hopper",
       .model = "hopper.xml",
       .duration = 0.25,
       .input = 1,
       .outputs = {0, 1, 2, 6, 7, 8},
       .reference_timestep = 1e-5,
       .reference_width = 0.002},
      {.name = "quadruped",
       .model = "quadruped.xml",
       .duration = 0.25,
       .input = 2,
       .outputs = {0, 1, 2, 14, 15, 16},
       .reference_timestep = 2e-5,
       .reference_width = 0.002},
      {.name = "go1",
       .model = "menagerie/unitree_go1/scene.xml",
       .in_corpus = true,
       .keyframe = "home",
       .offset = 0.1,
       .duration = 0.25,
       .input = 2,
       .outputs = {0, 1, 2, 18, 19, 20},
       .reference_timestep = 2e-5,
       .reference_width = 0.002},
      {.name = "touch",
       .model = "drop.xml",
       .keyframe = "slow",
       .duration = 0.15,
       .input = 2,
       .outputs = {2},
       .reference_timestep = 5e-6,
       .reference_width = 0.0001,
       .study = Study::kSlowContact},
      {.name = "rattle",
       .model = "tumble.xml",
       .duration = 0.35,
       .input = 2,
       .outputs = {0, 1, 2, 6, 7, 8},
       .reference_timestep = 2e-6,
       .reference_width = 0.002,
       .study = Study::kSlowContact},
  };
}

SpecPtr ParseScene(const Scene& scene) {
  if (!scene.in_corpus) return ParseProjectModel(scene.model);
  const char* corpus = std::getenv("MJGRAD_CORPUS");
  if (corpus == nullptr) return nullptr;
  const std::filesystem::path path =
      std::filesystem::path(corpus) / scene.model;
  return std::filesystem::exists(path) ? ParseModel(path) : nullptr;
}

DataPtr StartScene(const Scene& scene, const mjModel* m, double nudge) {
  DataPtr d = MakeData(m);
  mj_resetDataKeyframe(m, d.get(), FindKeyframe(m, scene.keyframe));
  std::vector<double> direction(m->nv);
  direction.at(scene.input) = 1;
  mj_integratePos(m, d->qpos, direction.data(), scene.offset + nudge);
  return d;
}

}  // namespace mjgrad::tools
