// The inputs are the two ends, then the radius.

#include "plugin/laws/tendon_wrap.h"

#include <array>
#include <cmath>
#include <complex>
#include <vector>

#include "gtest/gtest.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "tests/support/exact_slopes.h"

namespace mjgrad::testing {
namespace {

using Point = Vec3<Complex>;

// The two points where the path meets and leaves, then the length between.
Slopes OurWrap(bool cylinder, const std::vector<double>& x,
               const std::vector<double>& chosen) {
  return TapeSlopes(x, [&](const Vars& v) -> Vars {
    const auto [points, length] = TraceWrap(
        cylinder, v[6], {Vec3v(v[0], v[1], v[2]), Vec3v(v[3], v[4], v[5])},
        {LoadVec3(chosen.data()), LoadVec3(&chosen[3])});
    return {points[0][0], points[0][1], points[0][2], points[1][0],
            points[1][1], points[1][2], length};
  });
}

// Polar coordinates in the plane of the path, from the first end to the second.
struct WrapPlane {
  WrapPlane(bool cylinder, const Complexes& v) : radius(v[6]) {
    const Point a = {v[0], v[1], cylinder ? 0 : v[2]};
    const Point b = {v[3], v[4], cylinder ? 0 : v[5]};
    distances = {std::sqrt(Dot(a, a)), std::sqrt(Dot(b, b))};
    first = 1.0L / distances[0] * a;
    const Point across = b - Dot(b, first) * first;
    second = 1.0L / std::sqrt(Dot(across, across)) * across;
    span = std::acos(Dot(first, b) / distances[1]);
  }

  Point At(const Complex& angle) const {
    return radius * (std::cos(angle) * first + std::sin(angle) * second);
  }

  Complex radius;
  std::array<Complex, 2> distances;
  Point first;
  Point second;
  Complex span;
};

void ExpectSameWrap(bool cylinder, const std::vector<double>& x,
                    const Slopes& exact) {
  const Slopes ours = OurWrap(cylinder, x, exact.values);
  EXPECT_LT(Epsilons(ours.values, exact.values), 8) << cylinder;
  EXPECT_LT(Epsilons(ours.jacobian, exact.jacobian), 8) << cylinder;
}

TEST(TendonWrap, FollowsTheTangentsOnEitherSide) {
  const std::vector<double> x = {1.1, 0.2, 0.3, -0.9, 0.3, -0.5, 0.4};
  for (const bool cylinder : {false, true}) {
    for (const long double side : {1, -1}) {
      ExpectSameWrap(
          cylinder, x, ComplexSlopes(x, [&](const Complexes& v) -> Complexes {
            const WrapPlane plane(cylinder, v);
            const Complex& r = plane.radius;
            const Complex from = side * std::acos(r / plane.distances[0]);
            const Complex to = plane.span -
                               side * std::acos(r / plane.distances[1]) -
                               (side < 0 ? 2 * std::acos(-1.0L) : 0);
            Point meets = plane.At(from);
            Point leaves = plane.At(to);
            Complex length = side * r * (to - from);
            if (cylinder) {
              const auto straight = [&](int end) {
                return std::sqrt(plane.distances[end] * plane.distances[end] -
                                 r * r);
              };
              const Complex climb =
                  (v[5] - v[2]) / (straight(0) + length + straight(1));
              meets[2] = v[2] + climb * straight(0);
              leaves[2] = v[5] - climb * straight(1);
              length *= std::sqrt(1.0L + climb * climb);
            }
            return {meets[0],  meets[1],  meets[2], leaves[0],
                    leaves[1], leaves[2], length};
          }));
    }
  }
}

// Pulled against a sphere from inside, the path reflects off it.
TEST(TendonWrap, FromInsideKeepsTheAnglesEqual) {
  const std::vector<double> x = {1.1, 0.6, 0.3, -0.2, 1.4, -0.5, 0.4};
  ExpectSameWrap(
      false, x, ComplexSlopes(x, [](const Complexes& v) -> Complexes {
        const WrapPlane plane(false, v);
        const auto sine = [&](int end, const Complex& angle) {
          const Complex &d = plane.distances[end], &r = plane.radius;
          return d * std::sin(angle) /
                 std::sqrt(d * d + r * r - 2.0L * d * r * std::cos(angle));
        };
        Complex angle = plane.span / 2.0L;
        for (int i = 0; i < 200; ++i)
          angle -= 0.3L * (sine(0, angle) - sine(1, plane.span - angle));
        const Point p = plane.At(angle);
        return {p[0], p[1], p[2], p[0], p[1], p[2], 0};
      }));
}

}  // namespace
}  // namespace mjgrad::testing
