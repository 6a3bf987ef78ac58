// Geoms that rest exactly flat or aligned, far poses, and refusals.

#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <array>
#include <numbers>
#include <string>
#include <utility>

#include "plugin/collision/contact_geometry.h"
#include "tests/collision/geom_pair.h"

namespace mjgrad::testing {
namespace {

const Mat3 kUpright = Mat3::Identity();

Mat3 Lying() { return RotationExp(Vec3d(0, std::numbers::pi / 2, 0)).matrix; }

void Rest(GeomPair& pair, const Mat3& rotation, const Vec3d& over = {}) {
  pair.Place(0, {});
  pair.Approach(rotation, over, UnitVector(2), 1e-3);
}

// Every contact has MuJoCo's depth and a finite rate. Returns how many are
// degenerate.
int CountDegenerate(GeomPair& pair) {
  EXPECT_GT(pair.d()->ncon, 0);
  int count = 0;
  for (int i = 0; i < pair.d()->ncon; ++i) {
    const ContactFeature feature =
        IdentifyContact(pair.m(), pair.d(), i).value();
    EXPECT_NEAR(pair.Evaluate(feature).distance, pair.d()->contact[i].dist,
                2e-6);
    EXPECT_LT(Difference(pair.Rate(feature, pair.RandomMotion()), {}), 1e4);
    if (feature.degenerate) ++count;
  }
  return count;
}

void ExpectSmooth(GeomPair& pair) {
  EXPECT_EQ(CountDegenerate(pair), 0);
  for (int i = 0; i < pair.d()->ncon; ++i) {
    const ContactFeature feature =
        IdentifyContact(pair.m(), pair.d(), i).value();
    const Motion motion = pair.RandomMotion();
    EXPECT_LT(Difference(pair.Rate(feature, motion),
                         pair.DifferencedRate(i, false, motion).value()),
              1e-6);
  }
}

TEST(RestingContact, SmallBoxOnALargeOneHasNoKink) {
  GeomPair pair("box", "box");
  Rest(pair, kUpright, {0.01, 0.02, 0});
  EXPECT_EQ(pair.d()->ncon, 4);
  ExpectSmooth(pair);

  // On a tie MuJoCo's reference is the first box, even if it is the small one.
  mjModel* m = pair.m();
  for (int i = 0; i < 3; ++i) std::swap(m->geom_size[i], m->geom_size[3 + i]);
  std::swap(m->geom_rbound[0], m->geom_rbound[1]);
  Rest(pair, kUpright, {0.01, 0.02, 0});
  EXPECT_EQ(pair.d()->ncon, 4);
  ExpectSmooth(pair);
}

TEST(RestingContact, EqualBoxesHaveAKink) {
  GeomPair pair("box", "box");
  mju_copy3(pair.m()->geom_size, pair.m()->geom_size + 3);
  for (const double twist : {0.0, 1e-15, 1e-12, 1e-8}) {
    Rest(pair, RotationExp(Vec3d(0, 0, twist)).matrix);
    EXPECT_EQ(CountDegenerate(pair), pair.d()->ncon);
  }
}

TEST(RestingContact, FlatOnALargerFaceHasNoKink) {
  for (const auto& [first, second] :
       {std::pair{"box", "brick"}, {"plane", "box"}, {"sphere", "brick"}}) {
    SCOPED_TRACE(first);
    GeomPair pair(first, second);
    Rest(pair, kUpright);
    ExpectSmooth(pair);
  }
  for (const char* shape : {"capsule", "cylinder"}) {
    GeomPair pair("plane", shape);
    Rest(pair, Lying());
    EXPECT_EQ(pair.d()->ncon, 2);
    ExpectSmooth(pair);
  }
}

TEST(RestingContact, PointsThatGeometryLeavesOpenAreDegenerate) {
  for (const auto& [first, second] : {std::pair{"plane", "cylinder"},
                                      {"plane", "drum"},
                                      {"cylinder", "cylinder"},
                                      {"cylinder", "box"},
                                      {"cylinder", "brick"},
                                      {"flat", "box"},
                                      {"flat", "cylinder"}}) {
    SCOPED_TRACE(std::string(first) + " " + second);
    GeomPair pair(first, second);
    Rest(pair, kUpright, {0.01, 0.02, 0});
    EXPECT_GT(CountDegenerate(pair), 0);
  }
  for (const char* shape : {"capsule", "cylinder", "brick"}) {
    SCOPED_TRACE(shape);
    GeomPair pair("capsule", shape);
    pair.Place(0, {});
    pair.Approach(kUpright, {0, 0, 0.01}, UnitVector(0), 1e-3);
    EXPECT_GT(CountDegenerate(pair), 0);
  }
}

TEST(RestingContact, EveryPairIsIdentifiedWhenAligned) {
  const std::array shapes = {"flat", "capsule", "cylinder", "box", "drum"};
  for (int i = 0; i < 5; ++i) {
    for (int j = i == 0 ? 1 : i; j < 5; ++j) {
      for (const double margin : {0.0, 0.004}) {
        SCOPED_TRACE(std::string(shapes[i]) + " " + shapes[j]);
        GeomPair pair(shapes[i], shapes[j], margin);
        for (const double tilt : {0.0, 0.0, 1e-13, 1e-9, 1e-6, 1e-3}) {
          pair.PlaceNearlyAligned(tilt, 1e-3);
          for (int k = 0; k < pair.d()->ncon; ++k) {
            EXPECT_TRUE(IdentifyContact(pair.m(), pair.d(), k)) << tilt;
          }
        }
      }
    }
  }
}

TEST(SinglePointContact, IsTheTrueDistanceAtAnyPose) {
  for (const auto& [first, second] : {std::pair{"sphere", "capsule"},
                                      {"sphere", "cylinder"},
                                      {"sphere", "box"},
                                      {"capsule", "capsule"}}) {
    GeomPair pair(first, second);
    pair.PlaceAtRandom(1e-3);
    const ContactFeature feature =
        IdentifyContact(pair.m(), pair.d(), 0).value();
    pair.Place(0, {});
    for (int pose = 0; pose < 100; ++pose) {
      pair.Place(1, {(pose % 2 == 0 ? 0.3 : 0.05) * pair.RandomVector(),
                     RotationExp(3 * pair.RandomVector())});
      EXPECT_NEAR(pair.Evaluate(feature).distance,
                  mj_geomDistance(pair.m(), pair.d(), 0, 1, 10, nullptr),
                  1e-13);
    }
  }
}

TEST(IdentifyContact, TakesTheTrueNormalWhereEpaReversesIt) {
  GeomPair pair("ellipsoid", "ellipsoid");
  pair.PlaceAtRandom(1e-4);
  const ContactGeometry<double> truth =
      pair.Evaluate(IdentifyContact(pair.m(), pair.d(), 0).value());
  mju_scl3(pair.d()->contact[0].frame, pair.d()->contact[0].frame, -1);
  const ContactFeature feature = IdentifyContact(pair.m(), pair.d(), 0).value();
  EXPECT_TRUE(feature.degenerate);
  EXPECT_LT(Norm(pair.Evaluate(feature).normal - truth.normal), 1e-13);
}

TEST(IdentifyContact, RefusesAContactThatItCannotReproduce) {
  for (const auto& [first, second] : {std::pair{"sphere", "box"},
                                      {"capsule", "capsule"},
                                      {"capsule", "box"},
                                      {"box", "box"},
                                      {"ellipsoid", "rock"}}) {
    GeomPair pair(first, second);
    pair.PlaceAtRandom(1e-3);
    ASSERT_TRUE(IdentifyContact(pair.m(), pair.d(), 0));
    pair.d()->contact[0].dist -= 0.01;
    EXPECT_FALSE(IdentifyContact(pair.m(), pair.d(), 0)) << first << second;
  }
}

TEST(IdentifyContact, RefusesAReplacedCollider) {
  GeomPair pair("sphere", "sphere");
  pair.PlaceAtRandom(1e-3);
  mjfCollision& entry = mjCOLLISIONFUNC[mjGEOM_SPHERE][mjGEOM_SPHERE];
  const mjfCollision stock =
      std::exchange(entry, mjCOLLISIONFUNC[mjGEOM_SPHERE][mjGEOM_CAPSULE]);
  EXPECT_FALSE(IdentifyContact(pair.m(), pair.d(), 0));
  entry = stock;
  EXPECT_TRUE(IdentifyContact(pair.m(), pair.d(), 0));
}

TEST(IdentifyContact, RefusesLibccd) {
  GeomPair pair("ellipsoid", "box");
  pair.m()->opt.disableflags |= mjDSBL_NATIVECCD;
  pair.PlaceAtRandom(1e-3);
  ASSERT_GT(pair.d()->ncon, 0);
  EXPECT_FALSE(IdentifyContact(pair.m(), pair.d(), 0));
}

}  // namespace
}  // namespace mjgrad::testing
