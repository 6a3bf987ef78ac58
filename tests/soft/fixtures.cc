#include "tests/soft/fixtures.h"

#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <cstddef>
#include <random>
#include <string>
#include <vector>

#include "plugin/math/vec3.h"
#include "plugin/soft/soft_body.h"
#include "tests/support/models.h"

namespace mjgrad::soft {

std::string Block::Xml() const {
  std::string keys;
  for (const auto& [key, value] : config) {
    keys += "<config key='" + key + "' value='" + value + "'/>";
  }
  // Without it the compiler warns of a flex that has no forces.
  const char* quiet = inside.find("<elasticity") == std::string::npos
                          ? "<elasticity damping='1'/>"
                          : "";
  return "<mujoco>" + option +
         "<extension><plugin plugin='mjgrad.soft'><instance name='rubber'>" +
         keys + "</instance></plugin></extension><worldbody>" + world +
         "<body name='mount'><plugin instance='rubber'/>" + mount +
         "<flexcomp name='block' " + shape + " " + placement + ">" + inside +
         quiet + "</flexcomp></body></worldbody>" + sections + "</mujoco>";
}

SoftBody& BodyOf(const testing::Scene& scene) {
  return *SoftBody::Find(scene.d(), 0);
}

Vec3d VertexOf(const testing::Scene& scene, int vertex) {
  return LoadVec3(scene.d()->flexvert_xpos + 3 * vertex);
}

void StepConverged(const testing::Scene& scene, int count) {
  for (int step = 0; step < count; ++step) {
    scene.Step();
    const SolverSummary& summary = BodyOf(scene).solver().summary();
    ASSERT_TRUE(summary.converged)
        << "step " << step << ", residual " << summary.residual << " after "
        << summary.iterations;
  }
}

std::vector<double> Noise(std::size_t size, double scale, int seed) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<double> uniform(-scale, scale);
  std::vector<double> values(size);
  for (double& value : values) value = uniform(random);
  return values;
}

}  // namespace mjgrad::soft
