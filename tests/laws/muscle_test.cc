// The curves are piecewise quadratic in length and in speed, so a central
// difference of MuJoCo's own functions within one piece is exact.

#include "plugin/laws/muscle.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <functional>
#include <vector>

#include "gtest/gtest.h"
#include "plugin/math/var.h"
#include "tests/support/exact_slopes.h"

namespace mjgrad::testing {
namespace {

// The optimal length is 1, and the pieces end at 0.5, 0.75, 1, 1.25 and 1.5.
constexpr std::array<double, 2> kLengthRange = {0.5, 1.5};
constexpr std::array<double, 9> kMuscle = {0.5, 1.5, -1,  200, 0.5,
                                           1.5, 2,   1.3, 1.5};
constexpr double kAcc0 = 3;
constexpr double kHalfWidth = 1.0 / 16;

double WideSlope(const std::function<double(double)>& function) {
  return (function(kHalfWidth) - function(-kHalfWidth)) / (2 * kHalfWidth);
}

double EngineGain(double length, double speed) {
  return mju_muscleGain(length, speed, kLengthRange.data(), kAcc0,
                        kMuscle.data());
}

double EngineBias(double length) {
  return mju_muscleBias(length, kLengthRange.data(), kAcc0, kMuscle.data());
}

Muscle MuscleAt(const Var& length) {
  std::array<Var, 9> parameters;
  std::ranges::copy(kMuscle, parameters.begin());
  return {parameters, kLengthRange.data(), kAcc0, length};
}

TEST(Muscle, HasMujocosForcesAndTheirSlopesOnEveryPiece) {
  for (const double length : {0.375, 0.625, 0.875, 1.125, 1.375, 1.625}) {
    for (const double speed : {-2.5, -0.75, 0.5, 1.5}) {
      const Slopes ours =
          TapeSlopes({length, speed}, [](const Vars& v) -> Vars {
            const Muscle muscle = MuscleAt(v[0]);
            return {muscle.Gain(v[1]), muscle.GainSlope(v[1]),
                    muscle.PassiveForce()};
          });
      const auto by_speed = [&](double dl, double dv) {
        return WideSlope(
            [&](double h) { return EngineGain(length + dl, speed + dv + h); });
      };
      const Slopes exact = {
          {EngineGain(length, speed), by_speed(0, 0), EngineBias(length)},
          {WideSlope([&](double h) { return EngineGain(length + h, speed); }),
           by_speed(0, 0), WideSlope([&](double h) { return by_speed(h, 0); }),
           WideSlope([&](double h) { return by_speed(0, h); }),
           WideSlope([&](double h) { return EngineBias(length + h); }), 0}};
      // Each difference magnifies the oracle's own rounding by up to 8.
      EXPECT_LT(Epsilons(ours.values, exact.values), 8)
          << length << " " << speed;
      EXPECT_LT(Epsilons(ours.jacobian, exact.jacobian), 32)
          << length << " " << speed;
    }
  }
}

TEST(Muscle, HasTheClosedFormsSlopesByItsParameters) {
  std::vector<double> x(kMuscle.begin(), kMuscle.end());
  x.insert(x.end(), {kAcc0, 1.1, 0.4});
  EXPECT_LT(
      Epsilons(
          x,
          [](const Vars& v) -> Vars {
            std::array<Var, 9> parameters;
            std::copy_n(v.begin(), 9, parameters.begin());
            const Muscle muscle(parameters, kLengthRange.data(), v[9], v[10]);
            return {muscle.Gain(v[11]), muscle.PassiveForce()};
          },
          [](const Complexes& v) -> Complexes {
            // A little longer than optimal, and lengthening.
            const Complex peak = v[3] / v[9];
            const Complex length = v[0] + (v[10] - 0.5L) * (v[1] - v[0]);
            const Complex speed = v[11] * (v[1] - v[0]) / v[6];
            const Complex stretch = 2.0L * (length - 1.0L) / (v[5] - 1.0L);
            const Complex rest = v[8] - 1.0L - speed;
            return {-peak * (1.0L - stretch * stretch / 2.0L) *
                        (v[8] - rest * rest / (v[8] - 1.0L)),
                    -peak * v[7] * stretch * stretch / 2.0L};
          }),
      8);
}

TEST(MuscleActivation, IsItsClosedFormWithAndWithoutSmoothing) {
  for (const double width : {0.0, 0.8}) {
    for (const double ctrl : {0.2, 0.7}) {
      const std::array<double, 3> times = {0.01, 0.04, width};
      const std::vector<double> x = {ctrl, 0.4, times[0], times[1]};
      const auto ours = [&](const Vars& v) {
        return Vars{MuscleActivationRate(v[0], v[1], {v[2], v[3], width})};
      };
      const auto exact = [&](const Complexes& v) {
        const Complex level = 0.5L + 1.5L * v[1];
        const Complex s = (v[0] - v[1]) / Complex(width) + 0.5L;
        const Complex rising =
            width == 0 ? Complex(ctrl > 0.4 ? 1 : 0)
                       : s * s * s * (6.0L * s * s - 15.0L * s + 10.0L);
        return Complexes{(v[0] - v[1]) / (rising * v[2] * level +
                                          (1.0L - rising) * v[3] / level)};
      };
      // Near its end, the smooth step is a small sum of large terms.
      EXPECT_LT(Epsilons(x, ours, exact), width == 0 ? 8 : 32);
      EXPECT_LT(Epsilons(TapeSlopes(x, ours).values,
                         {mju_muscleDynamics(ctrl, 0.4, times.data())}),
                8);
    }
  }
}

}  // namespace
}  // namespace mjgrad::testing
