#include "plugin/laws/fluid.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <numbers>

#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"

namespace mjgrad {
namespace {

constexpr double kPi = std::numbers::pi;

Vec3v Componentwise(const Vec3v& a, const Vec3v& b) {
  return {a[0] * b[0], a[1] * b[1], a[2] * b[2]};
}

Var Fourth(const Var& x) {
  const Var square = x * x;
  return square * square;
}

Var Guarded(const Var& denominator) { return Max(denominator, mjMINVAL); }

}  // namespace

BoxFluid::BoxFluid(const Medium& medium, const Var& mass,
                   const Vec3v& inertia) {
  Vec3v side;
  for (int i = 0; i < 3; ++i) {
    side[i] = Sqrt(
        6 * Guarded(inertia[(i + 1) % 3] + inertia[(i + 2) % 3] - inertia[i]) /
        mass);
  }
  const Var diameter = (side[0] + side[1] + side[2]) / 3;
  const double viscosity = std::max(medium.viscosity, 0.0);
  const double density = std::max(medium.density, 0.0);
  for (int i = 0; i < 3; ++i) {
    const Var& b = side[(i + 1) % 3];
    const Var& c = side[(i + 2) % 3];
    linear_.angular[i] = kPi * viscosity * diameter * diameter * diameter;
    linear_.linear[i] = 3 * kPi * viscosity * diameter;
    quadratic_.angular[i] = density / 64 * side[i] * (Fourth(b) + Fourth(c));
    quadratic_.linear[i] = density / 2 * b * c;
  }
}

Spatialv BoxFluid::Wrench(const Spatialv& velocity) const {
  Spatialv wrench;
  for (int k = 0; k < 6; ++k) {
    wrench[k] =
        -MultiplyAdd(linear_[k], quadratic_[k], Abs(velocity[k])) * velocity[k];
  }
  return wrench;
}

Spatialv BoxFluid::Slope(const Spatialv& velocity,
                         const Spatialv& direction) const {
  Spatialv slope;
  for (int k = 0; k < 6; ++k) {
    slope[k] = -MultiplyAdd(linear_[k], 2 * quadratic_[k], Abs(velocity[k])) *
               direction[k];
  }
  return slope;
}

EllipsoidFluid::EllipsoidFluid(const Medium& medium, const Vec3v& semi_axes,
                               const std::array<Var, mjNFLUID>& coefficients)
    : scale_(coefficients[0]) {
  const Vec3v& s = semi_axes;
  const Var blunt = medium.density * coefficients[1];
  const Var slender = medium.density * coefficients[2];
  const Var angular = medium.density * coefficients[3];
  const Var longest = Max(Max(s[0], s[1]), s[2]);
  const Var middle = Max(Min(s[0], s[1]), Min(Max(s[0], s[1]), s[2]));
  const Var largest_moment = 8 * kPi / 15 * middle * Fourth(longest);
  for (int i = 0; i < 3; ++i) {
    const Var& b = s[(i + 1) % 3];
    const Var& c = s[(i + 2) % 3];
    const Var moment = 8 * kPi / 15 * s[i] * Fourth(Max(b, c));
    angular_drag_[i] = angular * moment + slender * (largest_moment - moment);
    area_weights_[i] = b * b * c * c;
    added_mass_[i] = medium.density * coefficients[6 + i];
    added_inertia_[i] = medium.density * coefficients[9 + i];
  }
  kutta_ = medium.density * coefficients[4];
  magnus_ = medium.density * 4 * kPi / 3 * s[0] * s[1] * s[2] * coefficients[5];
  blunt_excess_ = blunt - slender;
  slender_drag_ = kPi * slender * longest * middle;
  const Var diameter = 2 * (s[0] + s[1] + s[2]) / 3;
  linear_viscosity_ = 3 * kPi * medium.viscosity * diameter;
  angular_viscosity_ = kPi * medium.viscosity * diameter * diameter * diameter;
}

EllipsoidFluid::Projection EllipsoidFluid::Project(
    const Vec3v& velocity) const {
  Projection p;
  p.normal = Componentwise(area_weights_, velocity);
  p.first = Dot(p.normal, velocity);
  p.second = Dot(p.normal, p.normal);
  p.area = kPi * Sqrt(p.second / Guarded(p.first));
  p.speed = Norm(velocity);
  p.drag = MultiplyAdd(slender_drag_, blunt_excess_, p.area);
  return p;
}

Spatialv EllipsoidFluid::Bilinear(const Spatialv& a, const Spatialv& b) const {
  const Vec3v momentum = Componentwise(added_mass_, a.linear);
  return {AddCross(Cross(momentum, b.linear),
                   Componentwise(added_inertia_, a.angular), b.angular),
          Cross(AddScaled(momentum, -magnus_, a.linear), b.angular)};
}

Spatialv EllipsoidFluid::Wrench(const Spatialv& velocity) const {
  const Vec3v& v = velocity.linear;
  const Projection p = Project(v);
  const Var lift = kutta_ * p.area * p.first / Guarded(p.speed * p.second);
  const Var drag = MultiplyAdd(linear_viscosity_, p.drag, p.speed);
  const Var spin_drag =
      angular_viscosity_ + Norm(Componentwise(angular_drag_, velocity.angular));
  Spatialv wrench = Bilinear(velocity, velocity);
  wrench.angular = AddScaled(wrench.angular, -spin_drag, velocity.angular);
  wrench.linear = AddScaled(AddScaled(wrench.linear, -drag, v), lift,
                            Cross(Cross(p.normal, v), v));
  return scale_ * wrench;
}

Spatialv EllipsoidFluid::Slope(const Spatialv& velocity,
                               const Spatialv& direction) const {
  Spatialv slope =
      Bilinear(velocity, direction) + Bilinear(direction, velocity);

  const Vec3v moment = Componentwise(angular_drag_, velocity.angular);
  const Var moment_norm = Norm(moment);
  const Var inverse_norm = 1 / Guarded(moment_norm);
  slope.angular = AddScaled(
      AddScaled(slope.angular,
                -angular_viscosity_ - moment_norm * moment_norm * inverse_norm,
                direction.angular),
      -inverse_norm *
          Dot(moment, Componentwise(angular_drag_, direction.angular)),
      velocity.angular);

  // Half the slopes of |v|² and of the projection's two sums.
  const Vec3v& v = velocity.linear;
  const Vec3v& w = direction.linear;
  const Projection p = Project(v);
  const Var squared_speed = Dot(v, v);
  const Var along = Dot(v, w);
  const Var first = Dot(p.normal, w);
  const Var second = Dot(p.normal, Componentwise(area_weights_, w));

  const Var area = kPi * (second * p.first - first * p.second) /
                   Guarded(Sqrt(p.first * p.first * p.first * p.second));
  const Var drag = p.drag / Guarded(p.speed);
  slope.linear = AddScaled(
      AddScaled(slope.linear, -linear_viscosity_ - drag * squared_speed, w),
      -drag * along - blunt_excess_ * p.speed * area, v);

  // The lift is π kutta × first × t / √(first second |v|²), with
  // t = first v − |v|² normal.
  const Vec3v t = AddScaled(p.first * v, -squared_speed, p.normal);
  const Vec3v t_slope = AddScaled(
      AddScaled(AddScaled(p.first * w, 2 * first, v), -2 * along, p.normal),
      -squared_speed, Componentwise(area_weights_, w));
  const Var factor_slope = first - second * p.first / Guarded(p.second) -
                           along * p.first / Guarded(squared_speed);
  slope.linear = AddScaled(
      slope.linear,
      kPi * kutta_ / Guarded(Sqrt(p.first * p.second * squared_speed)),
      AddScaled(p.first * t_slope, factor_slope, t));
  return slope;
}

}  // namespace mjgrad
