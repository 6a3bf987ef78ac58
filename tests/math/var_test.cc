#include "plugin/math/var.h"

#include <array>
#include <cmath>
#include <complex>
#include <random>
#include <vector>

#include "gtest/gtest.h"
#include "plugin/math/quaternion.h"
#include "plugin/math/rotation.h"
#include "plugin/math/spatial.h"
#include "plugin/math/tape.h"
#include "plugin/math/vec3.h"
#include "tests/support/exact_slopes.h"

namespace mjgrad::testing {
namespace {

using Vec3c = Vec3<Complex>;

template <typename T>
Vec3<T> Three(const std::vector<T>& x, int first) {
  return {x[first], x[first + 1], x[first + 2]};
}

template <typename T>
std::vector<T> Entries(const Vec3<T>& a) {
  return {a[0], a[1], a[2]};
}

// exp([φ]×) a, by its series.
Vec3c Turned(const Vec3c& phi, const Vec3c& a) {
  Vec3c sum = a;
  Vec3c term = a;
  for (int k = 1; k < 60; ++k)
    sum += term = Complex(1.0L / k) * Cross(phi, term);
  return sum;
}

std::vector<double> Draw(std::mt19937& random, int count, double low,
                         double high) {
  std::vector<double> x(count);
  for (double& value : x)
    value = std::uniform_real_distribution(low, high)(random);
  return x;
}

TEST(Var, HasTheSlopesOfEachElementaryFunction) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 50; ++trial) {
    EXPECT_LT(Epsilons(
                  Draw(random, 3, 0.2, 3),
                  [](const Vars& v) -> Vars {
                    const Var &x = v[0], &y = v[1], &z = v[2];
                    return {
                        x + y,   x - y,       x * y,     x / y,
                        x * x,   2 / x - 1,   3 - x / 4, MultiplyAdd(x, y, z),
                        Sqrt(x), Abs(x - y),  Exp(-x),   Sin(x),
                        Cos(x),  Atan2(y, x), Pow(x, y), Pow(x, 2)};
                  },
                  [](const Complexes& v) -> Complexes {
                    const Complex &x = v[0], &y = v[1], &z = v[2];
                    return {x + y,           x - y,
                            x * y,           x / y,
                            x * x,           2.0L / x - 1.0L,
                            3.0L - x / 4.0L, x + y * z,
                            std::sqrt(x),    Magnitude(x - y),
                            std::exp(-x),    std::sin(x),
                            std::cos(x),     std::atan(y / x),
                            std::pow(x, y),  x * x};
                  }),
              4);
  }
}

TEST(Var, TakesTheStatedSideAtEachKink) {
  const Slopes slopes = TapeSlopes({0}, [](const Vars& v) -> Vars {
    const Var& x = v[0];
    return {Abs(x),    Sqrt(x),       x * Abs(x),    Max(x, 0),
            Min(x, 0), Clip(x, 0, 1), Clip(x, 1, 2), Atan2(x, x)};
  });
  EXPECT_EQ(slopes.jacobian, (std::vector<double>{0, 0, 0, 1, 1, 1, 0, 0}));
}

TEST(Var, RecordsOnlyWhereTwoTangentsMeet) {
  EXPECT_EQ((Exp(Var(0)) * Var(3) + Var(1)).value, 4);  // With no tape at all.
  Tape tape;
  tape.Reset(2);
  const Tape::Recording recording(tape);
  const Var x = Var::Input(2, 0);
  const Var y = Var::Input(3, 1);
  const Var alone = Sin(x) * x + 0 * y;
  EXPECT_TRUE(alone.active());
  EXPECT_EQ(tape.num_terms(), 0);
  EXPECT_TRUE((alone * y).active());
  EXPECT_EQ(tape.num_terms(), 2);
}

TEST(Sum, AddsMoreTermsThanItHoldsAtOnce) {
  std::vector<double> x(130);
  for (int i = 0; i < 130; ++i) x[i] = i;
  const Slopes slopes = TapeSlopes(x, [](const Vars& v) -> Vars {
    Sum sum;
    for (const Var& entry : v) sum.AddProduct(entry, entry);
    const Var squares = sum.Total();
    sum.AddTangent(5, v[0]);
    return {squares, sum.Total()};
  });
  EXPECT_EQ(slopes.values, std::vector<double>(2, 129 * 130 * 259 / 6.0));
  for (int i = 0; i < 130; ++i) {
    EXPECT_EQ(slopes.jacobian[i], 2 * i);
    EXPECT_EQ(slopes.jacobian[130 + i], i == 0 ? 5 : 2 * i);
  }
}

// The overloads for Var are written apart from the templates that Complex uses.
TEST(Vec3, ProductsOfVariablesAreThoseOfNumbers) {
  const auto products = []<typename T>(const std::vector<T>& x) {
    const Vec3<T> a = Three(x, 0);
    const Vec3<T> b = Three(x, 3);
    std::vector<T> out = Entries(Cross(a, b));
    out.push_back(Dot(a, b));
    return out;
  };
  std::mt19937 random(2);
  for (int trial = 0; trial < 20; ++trial) {
    const std::vector<double> x = Draw(random, 10, -2, 2);
    EXPECT_LT(Epsilons(x, products, products), 4);
    EXPECT_LT(Epsilons(
                  x,
                  [](const Vars& v) {
                    return Entries(AddScaled(
                        AddCross(Three(v, 0), Three(v, 3), Three(v, 6)), v[9],
                        Normalized(Three(v, 3))));
                  },
                  [](const Complexes& v) {
                    const Vec3c b = Three(v, 3);
                    return Entries(Three(v, 0) + Cross(b, Three(v, 6)) +
                                   v[9] / std::sqrt(Dot(b, b)) * b);
                  }),
              4);
  }
}

// Zero, both sides of the switch to series, and nearly half a turn.
constexpr std::array kAngles = {0.0, 1e-9, 0.0099, 0.0101, 0.5, 2.0, 3.1};

std::vector<double> TurnThenVector(double angle) {
  return {angle * 2 / 7, angle * -3 / 7, angle * 6 / 7, 0.8, 0.5, -1.1};
}

TEST(Rotation, ExpIsTheSeries) {
  for (const double angle : kAngles) {
    const std::vector<double> x = TurnThenVector(angle);
    for (const long double sign : {1, -1}) {
      const Slopes ours = TapeSlopes(x, [sign](const Vars& v) {
        const Rotation<Var> turn = RotationExp(Three(v, 0));
        return Entries(sign > 0 ? turn * Three(v, 3)
                                : Unrotate(turn, Three(v, 3)));
      });
      const Slopes exact = ComplexSlopes(x, [sign](const Complexes& v) {
        return Entries(Turned(sign * Three(v, 0), Three(v, 3)));
      });
      EXPECT_LT(Epsilons(ours.values, exact.values), 4) << angle;
      EXPECT_LT(Epsilons(ours.jacobian, exact.jacobian), 4) << angle;
    }
  }
}

TEST(Rotation, LogUndoesExpAndInverseUndoesAProduct) {
  for (const double angle : kAngles) {
    const std::vector<double> x = TurnThenVector(angle);
    const Slopes slopes = TapeSlopes(x, [](const Vars& v) {
      const Rotation<Var> other = RotationExp(Three(v, 3));
      return Entries(
          RotationLog(Inverse(other) * (other * RotationExp(Three(v, 0)))));
    });
    std::vector<double> identity(18);
    identity[0] = identity[7] = identity[14] = 1;
    EXPECT_LT(Epsilons(slopes.jacobian, identity), 8) << angle;
    for (int k = 0; k < 3; ++k) EXPECT_NEAR(slopes.values[k], x[k], 2e-15);
  }
}

TEST(Quaternion, FollowsItsRotationsSpin) {
  const auto exact = [](const Complexes& v) {
    const Vec3c phi = Three(v, 0);
    const Complex angle = std::sqrt(Dot(phi, phi));
    Complexes out = Entries(std::sin(angle / 2.0L) / angle * phi);
    out.insert(out.begin(), std::cos(angle / 2.0L));
    return out;
  };
  const std::vector<double> x = {0.4, -1.2, 0.7};
  const std::vector<double> value = ComplexSlopes(x, exact).values;
  EXPECT_LT(Epsilons(
                x,
                [&](const Vars& v) -> Vars {
                  const auto [w, xyz] = Quaternion::Of(
                      value.data(), RotationExp(Three(v, 0)).spin);
                  return {w, xyz[0], xyz[1], xyz[2]};
                },
                exact),
            4);
}

TEST(Spatial, CoriolisFactorIsItsDefinition) {
  std::mt19937 random(3);
  const std::vector<double> x = Draw(random, 28, -1, 1);
  const SpatialInertia inertia = SpatialInertia::Load(x.data());
  const Spatiald v = LoadSpatial(&x[10]);
  const Spatiald a = LoadSpatial(&x[16]);
  const Spatiald b = LoadSpatial(&x[22]);
  const CoriolisFactor factor = CoriolisFactor::Of(inertia, v);
  const Spatiald defined = CrossForce(v, inertia * a) -
                           inertia * CrossMotion(v, a) +
                           CrossForce(a, inertia * v);
  for (int k = 0; k < 6; ++k) EXPECT_NEAR((factor * a)[k], defined[k], 1e-15);
  EXPECT_NEAR(Dot(factor.TransposeTimes(b), a.angular), Dot(b, defined), 1e-15);
  EXPECT_NEAR(Dot(CrossMotion(v, a), b), -Dot(a, CrossForce(v, b)), 1e-15);
}

}  // namespace
}  // namespace mjgrad::testing
