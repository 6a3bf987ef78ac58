#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "plugin/math/vec3.h"
#include "plugin/soft/contact.h"
#include "plugin/soft/field.h"
#include "plugin/soft/mesh.h"
#include "plugin/soft/solver.h"
#include "tests/soft/fixtures.h"
#include "tests/support/models.h"

namespace mjgrad::soft {
namespace {

using testing::Scene;

Block Cantilever() {
  Block beam;
  beam.shape = "type='grid' dim='3' count='6 3 3' spacing='.05 .02 .02'";
  beam.inside += kPinnedEnd;
  return beam;
}

std::vector<double> Qpos(const Scene& scene) {
  return {scene.d()->qpos, scene.d()->qpos + scene.m()->nq};
}

double Distance(std::vector<double> a, const std::vector<double>& b) {
  Accumulate(-1, b, a);
  return Length(a);
}

double Speed(const Scene& scene) {
  return mju_norm(scene.d()->qvel, static_cast<int>(scene.m()->nv));
}

Vec3d Centre(const Scene& scene) {
  Vec3d sum;
  for (int v = 0; v < scene.m()->nflexvert; ++v) sum += VertexOf(scene, v);
  return sum / static_cast<double>(scene.m()->nflexvert);
}

TEST(Simulation, StockStepFollowsTheSolverWithOneFactorisation) {
  for (const int integrator :
       {mjINT_EULER, mjINT_IMPLICITFAST, mjINT_IMPLICIT}) {
    const Scene scene = Cantilever().Load();
    scene.m()->opt.integrator = integrator;
    StepConverged(scene, 5);
    mj_fwdPosition(scene.m(), scene.d());
    const Solver& solver = BodyOf(scene).solver();
    for (int v = 0; v < scene.m()->nflexvert; ++v) {
      EXPECT_LT(Norm(VertexOf(scene, v) - At(solver.positions(), v)), 1e-15);
    }
    EXPECT_LT(VertexOf(scene, 53)[2], 0.01);
    EXPECT_EQ(solver.num_factorizations(), 1);
  }
}

TEST(Simulation, BothSolversAgreeWhereverTheOriginIs) {
  const auto run = [](const Block& block) {
    const Scene scene = block.Load();
    StepConverged(scene, 10);
    return Qpos(scene);
  };
  Block block = Cantilever();
  const std::vector<double> newton = run(block);
  block.config["solver"] = "local_global";
  EXPECT_LT(Distance(run(block), newton), 1e-8);
  block.placement += " pos='1000 -2000 500'";
  EXPECT_LT(Distance(run(block), newton), 1e-8);
}

TEST(Simulation, ThreadsChangeNoBit) {
  const auto run = [](const char* threads) {
    Block block = Cantilever();
    block.shape = "type='grid' dim='3' count='9 6 6' spacing='.02 .02 .02'";
    block.config["threads"] = threads;
    const Scene scene = block.Load();
    StepConverged(scene, 2);
    return Qpos(scene);
  };
  const std::vector<double> serial = run("1");
  EXPECT_EQ(run("2"), serial);
  EXPECT_EQ(run("7"), serial);
}

TEST(Simulation, SettlesAtFiftyMillisecondsAfterAMouseDrag) {
  const Scene scene = Cantilever().Load();
  scene.m()->opt.timestep = 0.05;
  StepConverged(scene, 80);
  const Vec3d hanging = VertexOf(scene, 53);
  double& pull =
      scene.d()->xfrc_applied[6 * scene.m()->flex_vertbodyid[53] + 2];
  pull = 20;
  StepConverged(scene, 10);
  EXPECT_GT(VertexOf(scene, 53)[2], hanging[2] + 0.1);
  pull = 0;
  StepConverged(scene, 100);
  EXPECT_LT(Norm(VertexOf(scene, 53) - hanging), 1e-3);
}

TEST(Simulation, RecoversFromInvertedElements) {
  for (const char* method : {"newton", "local_global"}) {
    Block block;
    block.config["solver"] = method;
    block.option = "<option timestep='0.05' gravity='0 0 0'/>";
    const Scene scene = block.Load();
    // Mirrored in z, then shaken: the volume is negative.
    const std::vector<double> noise = Noise(81, 0.005, 1);
    std::ranges::copy(noise, scene.d()->qpos);
    for (int v = 0; v < 27; ++v)
      scene.d()->qpos[3 * v + 2] -= 0.08 * (v % 3 - 1);
    const auto volume = [&] {
      mj_fwdPosition(scene.m(), scene.d());
      const Vec3d corner = VertexOf(scene, 0);
      return Dot(
          VertexOf(scene, 18) - corner,
          Cross(VertexOf(scene, 6) - corner, VertexOf(scene, 2) - corner));
    };
    ASSERT_LT(volume(), -4e-4);
    StepConverged(scene, 20);
    EXPECT_NEAR(volume(), 1e-3, 1e-6);
  }
}

Block Dropped(const std::string& model, const std::string& geom) {
  Block block;
  block.config["contact"] = model;
  block.placement += " pos='0 0 0.08'";
  block.world = geom;
  return block;
}

TEST(Contact, CarriesTheWeightOnEachShape) {
  for (const std::string model : {"penalty", "complementarity"}) {
    for (const char* geom :
         {"<geom type='plane' size='1 1 1'/>",
          "<geom type='box' size='.3 .3 .1' pos='0 0 -.1'/>",
          "<geom type='sphere' size='3' pos='0 0 -3'/>",
          "<geom type='capsule' size='2 1' pos='0 0 -2' zaxis='1 0 0'/>"}) {
      SCOPED_TRACE(model + geom);
      const Scene scene = Dropped(model, geom).Load();
      StepConverged(scene, 80);
      const Solver& solver = BodyOf(scene).solver();
      EXPECT_NEAR(solver.forces().back(), -9.81, 0.02);
      EXPECT_NEAR(Centre(scene)[2], 0.05, 0.002);
      const Problem& problem = BodyOf(scene).problem();
      for (int v = 0; v < 27; ++v) {
        const double depth = OverlapAtEnd({problem.contact,
                                           problem.obstacles[0],
                                           {},
                                           At(solver.positions(), v)})
                                 .depth;
        EXPECT_LT(depth, model == "penalty" ? 5e-4 : 1e-12);
      }
    }
  }
}

TEST(Contact, PenaltySlidesAtTheCoulombRate) {
  Block block =
      Dropped("penalty",
              "<geom type='plane' size='1 1 1' friction='.2' priority='1'/>");
  block.option = "<option timestep='0.01' gravity='4 0 -10'/>";
  const Scene scene = block.Load();
  StepConverged(scene, 60);
  double acceleration = 0;
  for (int v = 0; v < 27; ++v) acceleration += scene.d()->qacc[3 * v] / 27;
  EXPECT_NEAR(acceleration, 4 - 0.2 * 10, 1e-3);
}

TEST(Contact, ComplementarityHoldsOnASlopeAndLetsGo) {
  Block block = Dropped("complementarity", "<geom type='plane' size='1 1 1'/>");
  block.option = "<option timestep='0.01' gravity='3 0 -10'/>";
  const Scene scene = block.Load();
  StepConverged(scene, 60);
  const Vec3d foot = VertexOf(scene, 18);
  StepConverged(scene, 20);
  EXPECT_LT(Norm(VertexOf(scene, 18) - foot), 1e-14);
  EXPECT_EQ(BodyOf(scene).solver().num_factorizations(), 1);
  scene.m()->opt.gravity[2] = 10;
  StepConverged(scene, 10);
  EXPECT_TRUE(BodyOf(scene).solver().touches().empty());
  EXPECT_GT(VertexOf(scene, 18)[2], 0.02);
}

TEST(Contact, PassesMomentumToAFreeObstacle) {
  for (const char* model : {"penalty", "complementarity"}) {
    Block block = Dropped(model,
                          "<body pos='0 0 -.1'><joint type='slide'/><geom "
                          "type='box' size='.1 .1 .1' mass='5'/></body>");
    block.option = "<option timestep='0.005' gravity='0 0 0'/>";
    const Scene scene = block.Load();
    scene.d()->qvel[0] = 1;
    StepConverged(scene, 30);
    double momentum = 5 * scene.d()->qvel[0];
    for (int v = 0; v < 27; ++v) momentum += scene.d()->qvel[3 + 3 * v] / 27;
    EXPECT_LT(scene.d()->qvel[0], 0.85);
    EXPECT_NEAR(momentum, 5, 1e-6);
  }
}

TEST(Coupling, AMotorHoldsTheFingerAsAWallWould) {
  Block block = Cantilever();
  block.option = "<option timestep='0.05'/>";
  block.config["young"] = "3e6";
  const Scene wall = block.Load();
  StepConverged(wall, 100);

  // The damping outweighs the carrier's own inertia, in the joint or the servo.
  block.option = "<option timestep='0.05' integrator='implicitfast'/>";
  for (const bool in_servo : {false, true}) {
    block.mount = std::string("<joint name='lift' type='slide' damping='") +
                  (in_servo ? "0" : "20") + "'/><geom size='.01' mass='.1'/>";
    block.sections =
        std::string("<actuator><position joint='lift' kp='100' kv='") +
        (in_servo ? "20" : "0") + "'/></actuator>";
    const Scene arm = block.Load();
    StepConverged(arm, 100);
    EXPECT_NEAR(arm.d()->actuator_force[0], 9.81 * arm.m()->body_subtreemass[0],
                1e-5);
    EXPECT_LT(Norm((VertexOf(arm, 53) - VertexOf(arm, 0)) -
                   (VertexOf(wall, 53) - VertexOf(wall, 0))),
              1e-6);
  }
}

TEST(Coupling, ALightFreeCarrierIsStableAndKeepsMomentum) {
  Block block = Cantilever();
  block.option = "<option timestep='0.01' gravity='0 0 0'/>";
  block.mount = "<freejoint/><geom size='.02' pos='-.125 0 0' mass='.005'/>";
  const Scene scene = block.Load();
  const int tip = scene.m()->flex_vertbodyid[53];
  scene.d()->xfrc_applied[6 * tip + 2] = 0.2;
  StepConverged(scene, 5);
  scene.d()->xfrc_applied[6 * tip + 2] = 0;
  StepConverged(scene, 100);
  mj_forward(scene.m(), scene.d());
  mj_subtreeVel(scene.m(), scene.d());
  const double momentum =
      scene.m()->body_subtreemass[1] * scene.d()->subtree_linvel[5];
  EXPECT_NEAR(momentum, 0.2 * 0.05, 1e-4);
  EXPECT_LT(Speed(scene), 1);
  EXPECT_NEAR(Norm(VertexOf(scene, 45) - VertexOf(scene, 0)), 0.25, 1e-4);
}

TEST(Models, RunWithEverySolveConverged) {
  for (const char* name : {"cantilever", "ball", "limb", "finger"}) {
    SCOPED_TRACE(name);
    const Scene scene = Scene::FromFile(
        testing::SourcePath(std::string("models/soft_") + name + ".xml"));
    if (scene.m()->nu > 0) scene.d()->ctrl[0] = 0.3;
    StepConverged(scene, 80);
    EXPECT_GT(
        Distance(Qpos(scene), Qpos(Scene(mj_copyModel(nullptr, scene.m())))),
        0.05);
    EXPECT_LT(Speed(scene), 30);
  }
}

}  // namespace
}  // namespace mjgrad::soft
