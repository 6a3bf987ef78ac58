// The step derivative while a gripper on a 6-joint arm waves an object about.

#include <benchmark/benchmark.h>
#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "tools/benchmarks/comparison.h"
#include "tools/support/model.h"
#include "tools/support/step_workloads.h"

namespace mjgrad::tools {
namespace {

// The hull of two rings of radius 25 mm, or if `round` of points on an egg.
void AddItemMesh(mjSpec* spec, int vertices, bool round) {
  std::vector<float> coordinates;
  for (int i = 0; i < vertices; ++i) {
    const double height =
        round ? (2 * i + 1.0) / vertices - 1 : (2 * i < vertices ? -1 : 1);
    const double radius = round ? std::sqrt(1 - height * height) : 1;
    const double angle = round ? 2.4 * i : 4 * std::numbers::pi * i / vertices;
    for (const double x : {0.025 * radius * std::cos(angle),
                           0.025 * radius * std::sin(angle), 0.04 * height}) {
      coordinates.push_back(static_cast<float>(x));
    }
  }
  mjsMesh* mesh = mjs_addMesh(spec, nullptr);
  mjs_setName(mesh->element, "item");
  mjs_setFloat(mesh->uservert, coordinates.data(), 3 * vertices);
}

// pick_and_place.xml with another item, between the pads and clear of the
// table. The controls' ranges keep it gripped.
ModelPtr GraspModel(mjtGeom type, int vertices, bool round) {
  const SpecPtr spec = ParseProjectModel("pick_and_place.xml");
  const auto find = [&](mjtObj kind, const char* name) {
    return mjs_findElement(spec.get(), kind, name);
  };
  mjsGeom* item = mjs_asGeom(find(mjOBJ_GEOM, "can"));
  item->type = type;
  if (type == mjGEOM_BOX)
    std::ranges::copy(std::array{0.025, 0.025, 0.04}, item->size);
  if (type == mjGEOM_MESH) {
    AddItemMesh(spec.get(), vertices, round);
    mjs_setString(item->meshname, "item");
  }
  mjs_asBody(find(mjOBJ_BODY, "can"))->pos[2] = 0.05;
  for (const char* name : {"table", "shelf"})
    mjs_asGeom(find(mjOBJ_GEOM, name))->pos[2] -= 1;
  ModelPtr m = Compile(spec.get());
  for (const char* name : {"left", "right"})
    m->key_qpos[m->jnt_qposadr[mj_name2id(m.get(), mjOBJ_JOINT, name)]] =
        0.0105;
  m->actuator_ctrlrange[2 * (m->nu - 1)] = 0.025;
  return m;
}

void Grasp(benchmark::State& state, mjtGeom type, int vertices = 0,
           bool round = false) {
  const ModelPtr m = GraspModel(type, vertices, round);
  StepWorkloads work(m.get(), {.keyframe = 0, .amplitude = 0.15}, 20);
  Compare(state, {work.Analytic("mjgrad", false),
                  work.Differences("differences", false),
                  work.Step("step", false), work.Step("toi_step", true)});
  state.counters["contacts"] = work.mean_contacts();
  if (work.mean_contacts() < 2) state.SkipWithError("the item was dropped");
}
BENCHMARK_CAPTURE(Grasp, box, mjGEOM_BOX)->Iterations(10);
BENCHMARK_CAPTURE(Grasp, cylinder, mjGEOM_CYLINDER)->Iterations(10);
BENCHMARK_CAPTURE(Grasp, capsule, mjGEOM_CAPSULE)->Iterations(10);
BENCHMARK_CAPTURE(Grasp, prism, mjGEOM_MESH, 64)->Iterations(10);
BENCHMARK_CAPTURE(Grasp, egg, mjGEOM_MESH, 800, true)->Iterations(10);

}  // namespace
}  // namespace mjgrad::tools
