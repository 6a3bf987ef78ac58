// Small soft bodies for tests.

#ifndef MJGRAD_TESTS_SOFT_FIXTURES_H_
#define MJGRAD_TESTS_SOFT_FIXTURES_H_

#include <mujoco/mujoco.h>

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "plugin/math/vec3.h"
#include "plugin/soft/soft_body.h"
#include "tests/support/models.h"

namespace mjgrad::soft {

// Pieces of MJCF around one grid flexcomp, "block".
struct Block {
  std::string Xml() const;
  testing::Scene Load() const { return testing::Scene::FromXml(Xml()); }

  std::map<std::string, std::string> config = {
      {"flex", "block"}, {"young", "1e5"}, {"poisson", "0.3"}};
  std::string option = "<option timestep='0.01'/>";
  std::string shape = "type='grid' dim='3' count='3 3 3' spacing='.05 .05 .05'";
  std::string placement = "mass='1' radius='0.001'";
  std::string inside = "<contact contype='0' conaffinity='0'/>";
  std::string mount;  // The joints and geoms of the flexcomp's body.
  std::string world;
  std::string sections;
};

// Pins the face at the lowest x of a grid with 3 × 3 vertices across.
inline constexpr const char* kPinnedEnd = "<pin gridrange='0 0 0 0 2 2'/>";

SoftBody& BodyOf(const testing::Scene& scene);

// As of the last forward pass.
Vec3d VertexOf(const testing::Scene& scene, int vertex);

// Steps, expecting each solve to converge.
void StepConverged(const testing::Scene& scene, int count);

// Uniform in [−scale, scale].
std::vector<double> Noise(std::size_t size, double scale, int seed);

}  // namespace mjgrad::soft

#endif  // MJGRAD_TESTS_SOFT_FIXTURES_H_
