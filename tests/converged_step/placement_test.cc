#include "plugin/converged_step/placement.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <random>
#include <string>

#include "absl/strings/str_format.h"
#include "gtest/gtest.h"
#include "plugin/converged_step/near_bodies.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

// Two-link bodies with every bounded shape, margins, gaps and masks, a tilted
// plane, and an exclusion.
Scene LooseShapes(std::mt19937& random, bool explicit_pair) {
  constexpr std::array kShapes = {R"(type="sphere" size=".08")",
                                  R"(type="capsule" size=".04 .15")",
                                  R"(type="cylinder" size=".12 .03")",
                                  R"(type="box" size=".03 .16 .07")",
                                  R"(type="ellipsoid" size=".15 .04 .08")",
                                  R"(type="mesh" mesh="wedge")"};
  int count = 0;
  const auto geom = [&] {
    const auto shape = kShapes[random() % kShapes.size()];
    const int margin = random() % 3;
    const int gap = random() % 2;
    const int type = 1 + random() % 3;
    const int affinity = random() % 4;
    const int turn = random() % 90;
    return absl::StrFormat(
        R"(<geom name="g%d" %s margin=".0%d" gap=".0%d" contype="%d"
                 conaffinity="%d" pos=".05 0 0" euler="%d 20 0"/>)",
        count++, shape, 2 * margin, 3 * gap, type, affinity, turn);
  };
  std::string bodies;
  for (int i = 0; i < 4; ++i) {
    const std::array geoms = {geom(), geom(), geom()};
    absl::StrAppendFormat(&bodies,
                          R"(<body name="b%d" pos="0 0 .3"><freejoint/>%s%s
             <body pos=".2 0 0"><joint type="ball"/>%s</body></body>)",
                          i, geoms[0], geoms[1], geoms[2]);
  }
  return Scene::FromXml(absl::StrFormat(
      R"(<mujoco><asset><mesh name="wedge" vertex="0 0 0 .3 0 0 0 .1 0 0 0 .2"/>
         </asset><worldbody><geom type="plane" size="9 9 1" euler="10 5 0"/>
         <geom type="plane" size="9 9 1" pos="1 0 0" euler="0 -80 0"/>
         <geom type="box" size=".1 .1 .1" pos="0 .8 0"/>%s
         </worldbody><contact><exclude body1="b0" body2="b1"/>%s</contact>
         </mujoco>)",
      bodies,
      explicit_pair ? R"(<pair geom1="g0" geom2="g8" margin=".3"/>)" : ""));
}

TEST(CollideGeoms, FindsMujocosContactsInItsOrder) {
  std::mt19937 random(1);
  int contacts = 0;
  int screened_out = 0;
  int clear_scenes = 0;
  int on_floor = 0;
  for (int trial = 0; trial < 24; ++trial) {
    const Scene scene = LooseShapes(random, trial % 3 == 0);
    mjModel* m = scene.m();
    if (trial % 4 == 1) m->opt.disableflags |= mjDSBL_FILTERPARENT;
    if (trial % 4 == 2) m->opt.enableflags |= mjENBL_OVERRIDE;
    m->opt.o_margin = 0.1;
    const Scene ours = scene.Copy();
    for (int pose = 0; pose < 100; ++pose) {
      mjData* d = scene.d();
      mj_resetData(m, d);
      Randomize(scene, random, pose % 2 == 0 ? 0.5 : 2);
      mj_kinematics(m, d);
      mj_collision(m, d);
      mj_copyState(m, d, ours.d(), mjSTATE_QPOS);
      ASSERT_TRUE(PlaceBodies(m, ours.d()).ok());
      ASSERT_TRUE(CollideGeoms(m, ours.d()).ok());
      ASSERT_EQ(ours.d()->ncon, d->ncon) << trial << " " << pose;
      for (int i = 0; i < d->ncon; ++i) {
        const mjContact& contact = ours.d()->contact[i];
        ASSERT_TRUE(std::ranges::equal(contact.geom, d->contact[i].geom));
        ASSERT_EQ(contact.dist, d->contact[i].dist);
      }
      const auto [near, only_floor] =
          FindNearBodies(m, d).value_or(NearBodies());
      on_floor += only_floor && d->ncon > 1 ? 1 : 0;
      contacts += d->ncon;
      screened_out += m->nbody > static_cast<int>(near.count()) ? 1 : 0;
      clear_scenes += near.none() ? 1 : 0;
    }
  }
  EXPECT_GT(contacts, 5000);
  EXPECT_GT(screened_out, 1000);
  EXPECT_GT(clear_scenes, 10);
  EXPECT_GT(on_floor, 50);
}

// A contact sensor with room for only some of them shows the order.
TEST(CollideGeoms, KeepsMujocosOrderBetweenBodiesOfMixedShapes) {
  const Scene scene = Scene::FromXml(R"(<mujoco><worldbody>
    <body><freejoint/><geom type="capsule" size=".1 .1"/>
      <geom type="capsule" size=".1 .1" pos="0 .02 0"/></body>
    <body pos=".15 0 0"><freejoint/><geom size=".1"/>
      <geom type="capsule" size=".1 .1" euler="80 0 0"/></body>
    </worldbody></mujoco>)");
  const Scene ours = scene.Copy();
  mj_forward(scene.m(), scene.d());
  ASSERT_TRUE(PlaceBodies(ours.m(), ours.d()).ok());
  ASSERT_TRUE(CollideGeoms(ours.m(), ours.d()).ok());
  ASSERT_EQ(ours.d()->ncon, 4);
  for (int i = 0; i < 4; ++i) {
    EXPECT_TRUE(std::ranges::equal(ours.d()->contact[i].geom,
                                   scene.d()->contact[i].geom));
  }
}

}  // namespace
}  // namespace mjgrad::testing
