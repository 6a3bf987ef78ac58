#include "plugin/soft/linearization.h"

#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "plugin/math/rotation.h"
#include "plugin/soft/field.h"
#include "plugin/soft/mesh.h"
#include "plugin/soft/problem.h"
#include "plugin/soft/solver.h"
#include "tests/soft/fixtures.h"

namespace mjgrad::soft {
namespace {

Problem Moved(Problem problem, const Layout& layout, double eps,
              std::span<const double> tangent) {
  const int size = layout.field_size();
  Accumulate(eps, tangent.subspan(Layout::target(), size), problem.target);
  Accumulate(eps, tangent.subspan(layout.start(), size), problem.start);
  problem.material.young += eps * tangent[layout.young()];
  problem.material.poisson += eps * tangent[layout.poisson()];
  Accumulate(eps,
             tangent.subspan(layout.activation(0), problem.activation.size()),
             problem.activation);
  for (int o = 0; o < std::ssize(problem.obstacles); ++o) {
    const auto move = [&](Pose<double>& pose, int first) {
      const auto twist = tangent.subspan(layout.obstacle(o) + first);
      pose.position += eps * At(twist, 0);
      pose.rotation = RotationExp(eps * At(twist, 1)) * pose.rotation;
    };
    move(problem.obstacles[o].start, 0);
    move(problem.obstacles[o].end, 6);
  }
  return problem;
}

// Checks both products for each kind of input on its own.
void ExpectExact(const Block& block, int steps, int least_touches) {
  const auto scene = block.Load();
  if (scene.m()->nu > 0) scene.d()->ctrl[0] = 0.25;
  std::ranges::copy(Noise(scene.m()->nv, 0.3, 1), scene.d()->qvel);
  StepConverged(scene, steps);
  const Problem problem = BodyOf(scene).problem();
  const auto mesh = std::make_shared<Mesh>(BodyOf(scene).solver().mesh());
  const SolverOptions tight{.tolerance = 1e-13};

  // The linearisation outlives its solver, and is moved.
  Linearization original;
  std::size_t num_touches = 0;
  {
    Solver solver(mesh, 1);
    ASSERT_TRUE(solver.Solve(problem, tight).ok());
    ASSERT_TRUE(solver.Linearize(original).ok());
    num_touches = solver.touches().size();
  }
  ASSERT_GE(num_touches, least_touches);
  Linearization linearization = std::move(original);
  const Layout layout = linearization.layout();
  const std::vector<double> weights = Noise(layout.num_outputs(), 1, 2);
  std::vector<double> gradient(layout.num_inputs());
  ASSERT_TRUE(linearization.ApplyTranspose(weights, gradient).ok());

  struct Part {
    const char* name;
    int begin;
    int end;
    double scale;
  };
  Solver solver(mesh, 1);
  for (const Part& part :
       {Part{"target", Layout::target(), layout.start(), 0.005},
        Part{"start", layout.start(), layout.young(),
             least_touches > 0 ? 0.001 : 0},
        Part{"young", layout.young(), layout.poisson(), 1e6},
        Part{"poisson", layout.poisson(), layout.activation(0), 1},
        Part{"activation", layout.activation(0), layout.obstacle(0), 1},
        Part{"obstacles", layout.obstacle(0), layout.num_inputs(), 0.001}}) {
    if (part.begin == part.end || part.scale == 0) continue;
    SCOPED_TRACE(part.name);
    std::vector<double> tangent(layout.num_inputs());
    std::ranges::copy(Noise(part.end - part.begin, part.scale, 3),
                      tangent.begin() + part.begin);
    std::vector<double> product(layout.num_outputs());
    ASSERT_TRUE(linearization.Apply(tangent, product).ok());
    const double size = Length(product);
    ASSERT_GT(size, 1e-3);
    EXPECT_NEAR(Inner(weights, product), Inner(gradient, tangent), 1e-9 * size);

    std::vector<double> differences(layout.num_outputs());
    for (const double eps : {2e-5, -2e-5}) {
      ASSERT_TRUE(
          solver.Solve(Moved(problem, layout, eps, tangent), tight).ok());
      ASSERT_TRUE(solver.summary().converged);
      ASSERT_EQ(solver.touches().size(), num_touches);
      Accumulate(0.5 / eps, solver.forces(), differences);
    }
    EXPECT_NEAR(Inner(weights, differences), Inner(gradient, tangent),
                1e-6 * size);
    Accumulate(-1, product, differences);
    EXPECT_LT(Length(differences), 1e-6 * size);
  }
}

Block Muscular() {
  Block block;
  block.config["muscles"] = "flexor";
  block.config["muscle_stiffness"] = "2e5";
  block.mount =
      "<site name='belly' type='box' size='.03 .2 .2' pos='0 0 .03' zaxis='1 0 "
      "0'/>";
  block.sections =
      "<actuator><general name='flexor' site='belly' gear='0' "
      "dyntype='filterexact' dynprm='0.02'/></actuator>";
  return block;
}

TEST(Linearization, FreeBlock) { ExpectExact(Muscular(), 3, 0); }

TEST(Linearization, PinnedToAnArm) {
  Block block = Muscular();
  block.inside += kPinnedEnd;
  ExpectExact(block, 5, 0);
  block.mount +=
      "<joint type='ball' pos='-.2 0 0'/><geom size='.03' mass='.2'/>";
  ExpectExact(block, 5, 0);
}

TEST(Linearization, ContactWithEachShape) {
  for (const std::string model : {"penalty", "complementarity"}) {
    for (const std::string geom :
         {"type='box' size='.3 .3 .1' pos='0 0 -.152'",
          "type='box' size='.3 .1 .1' pos='0 0 -.1915' euler='45 0 0'",
          "type='sphere' size='.3' pos='0 0 -.352'",
          "type='capsule' size='.2 .02' pos='0 0 -.252' zaxis='1 0 0'"}) {
      SCOPED_TRACE(model + " " + geom);
      Block block = Muscular();
      block.config["contact"] = model;
      block.inside = "<contact contype='0' conaffinity='0' friction='.3'/>";
      block.placement = "mass='1' radius='.0015'";
      block.world = "<body><joint axis='0 0 1'/><geom friction='.3' " + geom +
                    "/></body>";
      ExpectExact(block, 4, 1);
    }
  }
}

TEST(Linearization, ContactAndCarrierTogether) {
  for (const char* model : {"penalty", "complementarity"}) {
    SCOPED_TRACE(model);
    Block block = Muscular();
    block.config["contact"] = model;
    block.inside += kPinnedEnd;
    block.mount +=
        "<joint axis='0 1 0' pos='-.2 0 0'/><geom size='.03' mass='.2'/>";
    block.world = "<geom type='plane' size='1 1 1' pos='0 0 -.055'/>";
    ExpectExact(block, 15, 2);
  }
}

}  // namespace
}  // namespace mjgrad::soft
