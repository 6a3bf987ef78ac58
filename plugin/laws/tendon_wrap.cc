#include "plugin/laws/tendon_wrap.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "plugin/math/var.h"
#include "plugin/math/vec3.h"

namespace mjgrad {
namespace {

// Where a line from `end` touches the circle about `normal`, ahead of `end` for
// turn = +1 and behind it for −1.
Vec3v TangentPoint(const Vec3v& end, const Vec3v& normal, const Var& radius,
                   double turn) {
  const Var squared = Dot(end, end);
  const Var reach = Sqrt(squared - radius * radius);
  return radius / squared *
         AddScaled(radius * end, turn * reach, Cross(normal, end));
}

// The point of the circle that makes the path shortest. One Newton step on its
// angle from `chosen` gives the tangent that keeps it so.
Vec3v InsidePoint(const std::array<Vec3v, 2>& ends, const Vec3v& normal,
                  const Var& radius, const Vec3d& chosen) {
  const Vec3v outward =
      Normalized(AddScaled(Vec3v(chosen), -Dot(normal, Vec3v(chosen)), normal));
  const Vec3v along = Cross(normal, outward);
  Var slope;  // Of the length, by arc length.
  double curvature = 0;
  for (const Vec3v& end : ends) {
    const Vec3v segment = AddScaled(-end, radius, outward);
    const Vec3v direction = Normalized(segment);
    const Var cosine = Dot(direction, along);
    slope += cosine;
    curvature += (1 - cosine.value * cosine.value) / Norm(Value(segment)) -
                 Dot(Value(direction), Value(outward)) / radius.value;
  }
  return AddScaled(radius * outward, WithValue(0, slope) / -curvature, along);
}

}  // namespace

WrapPath TraceWrap(bool cylinder, const Var& radius,
                   const std::array<Vec3v, 2>& ends,
                   const std::array<Vec3d, 2>& chosen) {
  // Work in a plane through the centre: across the cylinder, or through both
  // ends.
  std::array<Vec3v, 2> flat = ends;
  Vec3v normal = UnitVector(2);
  Vec3d first = chosen[0];
  if (cylinder) {
    flat[0][2] = flat[1][2] = first[2] = 0;
  } else {
    normal = Normalized(Cross(ends[0], ends[1]));
  }

  WrapPath path;
  auto& [meets, leaves] = path.points;
  if (chosen[0].entries == chosen[1].entries) {
    meets = leaves = InsidePoint(flat, normal, radius, first);
  } else {
    const double turn =
        std::copysign(1, Dot(Value(normal), Cross(Value(flat[0]), first)));
    meets = TangentPoint(flat[0], normal, radius, turn);
    leaves = TangentPoint(flat[1], normal, radius, -turn);
    const Var angle =
        Atan2(turn * Dot(normal, Cross(meets, leaves)), Dot(meets, leaves));
    path.length =
        radius * (angle.value < 0 ? angle + 2 * std::numbers::pi : angle);
  }
  if (!cylinder) return path;

  // Unrolled, the path is straight: it climbs evenly.
  const Var before = Norm(flat[0] - meets);
  const Var climb = (ends[1][2] - ends[0][2]) /
                    (before + path.length + Norm(flat[1] - leaves));
  meets[2] = MultiplyAdd(ends[0][2], climb, before);
  leaves[2] = MultiplyAdd(meets[2], climb, path.length);
  path.length *= Sqrt(1 + climb * climb);
  return path;
}

}  // namespace mjgrad
