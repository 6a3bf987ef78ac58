// Every pair of shapes at seeded random poses, against MuJoCo's collider and
// against the true geometry.

#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "plugin/collision/contact_geometry.h"
#include "tests/collision/geom_pair.h"

namespace mjgrad::testing {
namespace {

struct Case {
  std::string first;
  std::string second;
  double margin;
};

std::vector<Case> AllPairs() {
  const std::array<std::string, 9> shapes = {"plane",   "hills",     "sphere",
                                             "capsule", "ellipsoid", "cylinder",
                                             "box",     "rock",      "brick"};
  std::vector<Case> cases;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    for (std::size_t j = std::max<std::size_t>(i, 2); j < shapes.size(); ++j) {
      cases.push_back({shapes[i], shapes[j], 0});
      cases.push_back({shapes[i], shapes[j], 0.004});
    }
  }
  return cases;
}

std::string Name(const ::testing::TestParamInfo<Case>& info) {
  return info.param.first + "_" + info.param.second +
         (info.param.margin > 0 ? "_margin" : "");
}

class RandomPoses : public ::testing::TestWithParam<Case> {
 protected:
  GeomPair pair_{GetParam().first, GetParam().second, GetParam().margin};
};

TEST_P(RandomPoses, ValuesAndRatesMatchTheCollider) {
  int contacts = 0;
  int compared = 0;
  for (int pose = 0; pose < 24; ++pose) {
    const double depth = pose % 2 == 0 ? 1e-2 : 5e-4;
    if (pose % 3 == 0) {
      pair_.PlaceNearlyAligned(0.05, depth);
    } else {
      pair_.PlaceAtRandom(depth);
    }
    for (int i = 0; i < pair_.d()->ncon; ++i, ++contacts) {
      SCOPED_TRACE(::testing::Message() << "pose " << pose << " contact " << i);
      const auto found = IdentifyContact(pair_.m(), pair_.d(), i);
      ASSERT_TRUE(found);
      const ContactFeature feature = found.value_or(ContactFeature());
      const ContactNumbers ours = NumbersOf(pair_.Evaluate(feature));
      const ContactNumbers theirs = NumbersOf(pair_.d()->contact[i]);
      if (feature.approximate) {
        EXPECT_NEAR(ours[0], theirs[0], 1e-4);
      } else {
        EXPECT_LT(Difference(ours, theirs), 2e-10);
      }
      const Motion motion = pair_.RandomMotion();
      const ContactNumbers rate = pair_.Rate(feature, motion);
      const auto expected =
          pair_.DifferencedRate(i, feature.approximate, motion);
      if (feature.degenerate || !expected) continue;
      ++compared;
      EXPECT_LT(Difference(rate, *expected), 1e-6 * (1 + Difference(rate, {})));
    }
  }
  EXPECT_GE(contacts, 20);
  EXPECT_GE(compared, 0.75 * contacts);
}

// The time-of-impact step writes its own contact where the geoms just touch,
// and follows a feature to where they are apart.
TEST_P(RandomPoses, FollowsAContactToTouchingAndBeyond) {
  for (int pose = 0; pose < 6; ++pose) {
    pair_.PlaceAtRandom(2e-4);
    ASSERT_GT(pair_.d()->ncon, 0);
    pair_.d()->ncon = 1;
    const ContactFeature feature =
        IdentifyContact(pair_.m(), pair_.d(), 0).value();
    Motion away{};
    away[1].velocity = pair_.Evaluate(feature).normal;
    const auto after = [&](double time) {
      return EvaluateContact(pair_.m(), feature, pair_.State(0),
                             pair_.Moved(1, away, time));
    };
    const double distance = after(0).distance;
    EXPECT_NEAR(after(0.02).distance, distance + 0.02, 2e-4);
    EXPECT_LT(Difference(NumbersOf(after(0.02)), NumbersOf(after(0))), 0.03);

    // A height field's distance has the margin built in.
    const double margin = GetParam().first == "hills" ? 0 : GetParam().margin;
    const double time = margin - distance - 1e-15;
    const ContactGeometry<double> touching = after(time);
    Store(pair_.Moved(1, away, time).pose.position, pair_.d()->geom_xpos + 3);
    pair_.Overwrite(0, touching);
    const ContactFeature again =
        IdentifyContact(pair_.m(), pair_.d(), 0).value();
    EXPECT_LT(Difference(NumbersOf(pair_.Evaluate(again)), NumbersOf(touching)),
              1e-9);
  }
}

INSTANTIATE_TEST_SUITE_P(Collision, RandomPoses,
                         ::testing::ValuesIn(AllPairs()), Name);

// The geom's extent along the unit vector `direction`.
double Support(const GeomPair& pair, int geom, const Vec3d& direction) {
  const mjModel* m = pair.m();
  const Pose<double> pose = pair.State(geom).pose;
  const Vec3d s = pair.State(geom).size;
  const Vec3d u = Unrotate(pose.rotation, direction);
  double extent = 0;
  switch (m->geom_type[geom]) {
    case mjGEOM_SPHERE:
      extent = s[0];
      break;
    case mjGEOM_CAPSULE:
      extent = s[0] + s[1] * std::abs(u[2]);
      break;
    case mjGEOM_ELLIPSOID:
      extent = std::hypot(s[0] * u[0], s[1] * u[1], s[2] * u[2]);
      break;
    case mjGEOM_CYLINDER:
      extent = s[0] * std::hypot(u[0], u[1]) + s[1] * std::abs(u[2]);
      break;
    case mjGEOM_BOX:
      for (int i = 0; i < 3; ++i) extent += s[i] * std::abs(u[i]);
      break;
    default:
      const int mesh = m->geom_dataid[geom];
      for (int i = 0; i < m->mesh_vertnum[mesh]; ++i) {
        const float* vertex = m->mesh_vert + 3 * (m->mesh_vertadr[mesh] + i);
        extent = std::max(extent, Dot(u, LoadVec3(vertex)));
      }
  }
  return extent + Dot(direction, pose.position);
}

class CurvedPair : public RandomPoses {};

// The signed distance is the largest separation along any direction. So our
// normal must attain our distance, and no other direction may beat it. Each
// witness must also lie in its geom.
TEST_P(CurvedPair, AttainsTheLargestSeparation) {
  const auto separation = [&](const Vec3d& n) {
    return -Support(pair_, 0, n) - Support(pair_, 1, -n);
  };
  for (int pose = 0; pose < 12; ++pose) {
    pair_.PlaceAtRandom(pose % 2 == 0 ? 8e-3 : 3e-4);
    const ContactFeature feature =
        IdentifyContact(pair_.m(), pair_.d(), 0).value();
    EXPECT_TRUE(feature.approximate);
    const ContactGeometry<double> ours = pair_.Evaluate(feature);
    EXPECT_NEAR(separation(ours.normal), ours.distance, 1e-14);
    const Vec3d half = 0.5 * ours.distance * ours.normal;
    double excess = -std::numeric_limits<double>::infinity();
    for (int k = 0; k < 240; ++k) {
      const Vec3d n = Normalized(
          AddScaled(ours.normal, std::pow(10, -(k % 8)), pair_.RandomVector()));
      excess =
          std::max({excess, separation(n) - ours.distance,
                    Dot(n, ours.position - half) - Support(pair_, 0, n),
                    Dot(-n, ours.position + half) - Support(pair_, 1, -n)});
    }
    EXPECT_LT(excess, 1e-14);
  }
}

std::vector<Case> CurvedPairs() {
  std::vector<Case> cases = AllPairs();
  std::erase_if(cases, [](const Case& c) {
    const auto curved = [](const std::string& shape) {
      return shape == "ellipsoid" || shape == "cylinder";
    };
    return c.first == "plane" || c.first == "hills" ||
           (c.first == "sphere" && c.second == "cylinder") ||
           !(curved(c.first) || curved(c.second));
  });
  return cases;
}

INSTANTIATE_TEST_SUITE_P(Collision, CurvedPair,
                         ::testing::ValuesIn(CurvedPairs()), Name);

}  // namespace
}  // namespace mjgrad::testing
