#include "plugin/laws/fluid.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <complex>
#include <numbers>
#include <vector>

#include "gtest/gtest.h"
#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "tests/support/exact_slopes.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

constexpr Medium kWater = {1000, 0.5};
constexpr long double kLongPi = std::numbers::pi_v<long double>;

// The inputs of each law start with a twist, angular part first.
const std::vector<double> kTwist = {1.5, -2, 0.7, -0.9, 0.4, 1.3};

Spatialv TwistOf(const Vars& v) {
  return {{v[0], v[1], v[2]}, {v[3], v[4], v[5]}};
}
Vars EntriesOf(const Spatialv& w) {
  return {w[0], w[1], w[2], w[3], w[4], w[5]};
}

std::vector<double> AfterTwist(const std::vector<double>& rest) {
  std::vector<double> x = kTwist;
  x.insert(x.end(), rest.begin(), rest.end());
  return x;
}

// Slope must be the wrench's slope by the twist, which the tape gives too.
template <typename Law>
double SlopeError(const Law& law) {
  const Slopes wrench = TapeSlopes(
      kTwist, [&](const Vars& v) { return EntriesOf(law.Wrench(TwistOf(v))); });
  const Slopes slope = TapeSlopes(kTwist, [&](const Vars& v) {
    return EntriesOf(law.Slope(Constant(Value(TwistOf(v))), TwistOf(v)));
  });
  return Epsilons(slope.jacobian, wrench.jacobian);
}

TEST(BoxFluid, IsItsClosedForm) {
  const auto ours = [](const Vars& v) {
    return EntriesOf(
        BoxFluid(kWater, v[6], {v[7], v[8], v[9]}).Wrench(TwistOf(v)));
  };
  const auto exact = [](const Complexes& v) {
    const long double density = kWater.density;
    const long double viscosity = kWater.viscosity;
    std::array<Complex, 3> half;  // Of each side.
    for (int i = 0; i < 3; ++i)
      half[i] = std::sqrt(1.5L * (v[7] + v[8] + v[9] - 2.0L * v[7 + i]) / v[6]);
    const Complex radius = (half[0] + half[1] + half[2]) / 3.0L;
    Complexes wrench(6);
    for (int i = 0; i < 3; ++i) {
      const Complex &b = half[(i + 1) % 3], &c = half[(i + 2) % 3];
      wrench[i] =
          -v[i] * (8 * kLongPi * viscosity * radius * radius * radius +
                   density / 2 * half[i] * (b * b * b * b + c * c * c * c) *
                       Magnitude(v[i]));
      wrench[3 + i] = -v[3 + i] * (6 * kLongPi * viscosity * radius +
                                   2 * density * b * c * Magnitude(v[3 + i]));
    }
    return wrench;
  };
  EXPECT_LT(Epsilons(AfterTwist({2, 0.03, 0.04, 0.05}), ours, exact), 8);
  EXPECT_LT(SlopeError(BoxFluid(kWater, 2, {0.03, 0.04, 0.05})), 4);
}

// After the twist come the semi-axes, longest first, and the row of geom_fluid.
EllipsoidFluid EllipsoidOf(const Vars& v) {
  std::array<Var, mjNFLUID> coefficients;
  std::copy_n(&v[9], mjNFLUID, coefficients.begin());
  return {kWater, {v[6], v[7], v[8]}, coefficients};
}

// From the chapter on fluid forces in MuJoCo's manual.
Complexes ExactEllipsoid(const Complexes& x) {
  using Vec3c = Vec3<Complex>;
  const Complex density = kWater.density;
  const Vec3c omega = {x[0], x[1], x[2]};
  const Vec3c v = {x[3], x[4], x[5]};
  const Complex &a = x[6], &b = x[7], &c = x[8];
  const Complex &blunt = x[10], &slender = x[11], &angular = x[12];
  const Complex &kutta = x[13], &magnus = x[14];
  const auto scaled = [](const Vec3c& s, const Vec3c& u) {
    return Vec3c{s[0] * u[0], s[1] * u[1], s[2] * u[2]};
  };
  const auto norm = [](const Vec3c& u) { return std::sqrt(Dot(u, u)); };

  const Vec3c momentum = density * scaled({x[15], x[16], x[17]}, v);
  const Vec3c spin = density * scaled({x[18], x[19], x[20]}, omega);
  const Vec3c normal = scaled({b * c * b * c, c * a * c * a, a * b * a * b}, v);
  const Complex area =
      kLongPi * std::sqrt(Dot(normal, normal) / Dot(normal, v));
  const Vec3c unit = 1.0L / norm(normal) * normal;
  const Complex radius = (a + b + c) / 3.0L;
  const Vec3c moments =
      Complex(8 * kLongPi / 15) *
      Vec3c{a * b * b * b * b, b * a * a * a * a, c * a * a * a * a};
  const Vec3c spin_drag =
      angular * moments +
      slender * (Vec3c{moments[1], moments[1], moments[1]} - moments);
  const Vec3c force =
      Cross(momentum, omega) +
      magnus * density * (4 * kLongPi / 3) * a * b * c * Cross(omega, v) +
      kutta * density * area * Dot(unit, v) / norm(v) *
          Cross(Cross(unit, v), v) -
      (density * norm(v) * (blunt * area + slender * (kLongPi * a * b - area)) +
       6 * kLongPi * kWater.viscosity * radius) *
          v;
  const Vec3c torque =
      Cross(momentum, v) + Cross(spin, omega) -
      (density * norm(scaled(spin_drag, omega)) +
       8 * kLongPi * kWater.viscosity * radius * radius * radius) *
          omega;
  Complexes wrench = {torque[0], torque[1], torque[2],
                      force[0],  force[1],  force[2]};
  for (Complex& entry : wrench) entry *= x[9];
  return wrench;
}

TEST(EllipsoidFluid, IsItsClosedFormAndMujocosForce) {
  const Scene scene = Scene::FromXml(
      R"(<mujoco><option density="1000" viscosity="0.5"/><worldbody><body><freejoint/>
    <geom type="ellipsoid" size="0.9 0.6 0.4" fluidshape="ellipsoid"/></body></worldbody></mujoco>)");
  std::vector<double> x = AfterTwist({0.9, 0.6, 0.4});
  x.insert(x.end(), scene.m()->geom_fluid, scene.m()->geom_fluid + mjNFLUID);
  const auto ours = [](const Vars& v) {
    return EntriesOf(EllipsoidOf(v).Wrench(TwistOf(v)));
  };
  EXPECT_LT(Epsilons(x, ours, ExactEllipsoid), 8);
  EXPECT_LT(SlopeError(EllipsoidOf(Vars(x.begin(), x.end()))), 8);

  // A free joint has the linear part first.
  mjData* d = scene.d();
  std::ranges::rotate_copy(kTwist, kTwist.begin() + 3, d->qvel);
  mj_forward(scene.m(), d);
  std::vector<double> engines(6);
  std::rotate_copy(d->qfrc_fluid, d->qfrc_fluid + 3, d->qfrc_fluid + 6,
                   engines.begin());
  EXPECT_LT(Epsilons(TapeSlopes(x, ours).values, engines), 8);
}

}  // namespace
}  // namespace mjgrad::testing
