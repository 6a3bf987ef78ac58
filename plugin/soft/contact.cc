#include "plugin/soft/contact.h"

#include <cmath>
#include <span>

#include "plugin/math/replay.h"
#include "plugin/math/rotation.h"
#include "plugin/math/tape.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"

namespace mjgrad::soft {
namespace {

// Signed distance and outward normal, in the obstacle's frame.
template <typename T>
struct Surface {
  T distance;
  Vec3<T> normal;
};

template <typename T>
Surface<T> AroundPoint(const Vec3<T>& offset, double radius) {
  return {Norm(offset) - radius, Normalized(offset)};
}

template <typename T>
Surface<T> AroundBox(const Vec3<T>& point, const Vec3d& size) {
  Vec3<T> outside;
  int num_outside = 0;
  int face = 0;
  Vec3d gap;
  for (int k = 0; k < 3; ++k) {
    gap[k] = std::abs(Value(point[k])) - size[k];
    if (gap[k] > gap[face]) face = k;
    if (gap[k] <= 0) continue;
    outside[k] = point[k] - std::copysign(size[k], Value(point[k]));
    ++num_outside;
  }
  if (num_outside > 1) return AroundPoint(outside, 0);
  const double side = std::copysign(1.0, Value(point[face]));
  return {side * point[face] - size[face], side * UnitVector(face)};
}

template <typename T>
Surface<T> NearestSurface(const Obstacle& obstacle, Vec3<T> point) {
  const Vec3d& size = obstacle.size;
  switch (obstacle.shape) {
    case Obstacle::Shape::kSphere:
      return AroundPoint(point, size[0]);
    case Obstacle::Shape::kCapsule:
      point[2] = std::abs(Value(point[2])) <= size[1]
                     ? T(0)
                     : point[2] - std::copysign(size[1], Value(point[2]));
      return AroundPoint(point, size[0]);
    case Obstacle::Shape::kBox:
      return AroundBox(point, size);
    case Obstacle::Shape::kPlane:
      break;
  }
  return {point[2], UnitVector(2)};
}

Overlap OverlapAt(const ContactPair& pair, const Pose<double>& pose,
                  const Vec3d& point) {
  const Surface<double> surface =
      NearestSurface(pair.obstacle, pose.ToLocal(point));
  return {pair.settings.radius - surface.distance,
          pose.rotation * surface.normal};
}

// The force in the obstacle's frame, from the vertex's path in that frame.
template <typename T>
Vec3<T> LocalPenalty(const ContactPair& pair, const Vec3<T>& start,
                     const Vec3<T>& end, Penalty& summary) {
  const double k = pair.settings.stiffness;
  Vec3<T> force;
  const Surface<T> now = NearestSurface(pair.obstacle, end);
  if (const T depth = pair.settings.radius - now.distance; Value(depth) > 0) {
    summary.touching = true;
    summary.energy += 0.5 * k * Value(depth) * Value(depth);
    force = (k * depth) * now.normal;
  }

  const Surface<T> before = NearestSurface(pair.obstacle, start);
  const T max_slip =
      pair.obstacle.friction * (pair.settings.radius - before.distance);
  if (!(Value(max_slip) > 0)) return force;
  summary.touching = true;
  Vec3<T> slip = end - start;
  slip -= Dot(slip, before.normal) * before.normal;
  const double length = Norm(Value(slip));
  if (length <= Value(max_slip)) {
    summary.energy += 0.5 * k * length * length;
    return force - T(k) * slip;
  }
  summary.energy += k * Value(max_slip) * (length - 0.5 * Value(max_slip));
  return force - (k * max_slip / Norm(slip)) * slip;
}

template <typename T>
Vec3<T> LocalAnchor(const ContactPair& pair, const Vec3<T>& start) {
  const Surface<T> surface = NearestSurface(pair.obstacle, start);
  return start + (pair.settings.radius - surface.distance) * surface.normal;
}

// The tape's inputs 3 × block to 3 × block + 2.
Vec3v Input(const Vec3d& value, int block) {
  return {Var::Input(value[0], 3 * block), Var::Input(value[1], 3 * block + 1),
          Var::Input(value[2], 3 * block + 2)};
}

Pose<Var> Input(const Pose<double>& pose, int block) {
  return {Input(pose.position, block),
          {pose.rotation.matrix, Input(Vec3d(), block + 1)}};
}

}  // namespace

Overlap OverlapAtStart(const ContactPair& pair) {
  return OverlapAt(pair, pair.obstacle.start, pair.start);
}

Overlap OverlapAtEnd(const ContactPair& pair) {
  return OverlapAt(pair, pair.obstacle.end, pair.end);
}

Penalty EvaluatePenalty(const ContactPair& pair) {
  const Obstacle& obstacle = pair.obstacle;
  Penalty penalty;
  const Vec3d local = LocalPenalty(pair, obstacle.start.ToLocal(pair.start),
                                   obstacle.end.ToLocal(pair.end), penalty);
  penalty.force = obstacle.end.rotation * local;
  return penalty;
}

Vec3d Anchor(const ContactPair& pair) {
  return pair.obstacle.end.ToWorld(
      LocalAnchor(pair, pair.obstacle.start.ToLocal(pair.start)));
}

ContactSlopes DifferentiateContact(const ContactPair& pair) {
  thread_local Tape tape;
  thread_local SlotValues adjoints;
  tape.Reset(18);
  const Tape::Recording recording(tape);
  const Vec3v start =
      Input(pair.obstacle.start, 2).ToLocal(Input(pair.start, 1));
  const Pose<Var> end_pose = Input(pair.obstacle.end, 4);
  Penalty summary;
  const Vec3v result =
      pair.settings.model == ContactModel::kPenalty
          ? end_pose.rotation *
                LocalPenalty(pair, start, end_pose.ToLocal(Input(pair.end, 0)),
                             summary)
          : end_pose.ToWorld(LocalAnchor(pair, start));

  ContactSlopes slopes;
  for (int row = 0; row < 3; ++row) {
    adjoints.Reset(tape);
    adjoints.AddWeight(1, result[row]);
    adjoints.Backward(tape);
    const std::span<const double> gradient = adjoints.inputs(tape);
    slopes.by_end.rows[row] = LoadVec3(gradient.data());
    slopes.by_start.rows[row] = LoadVec3(&gradient[3]);
    for (int k = 0; k < 4; ++k) {
      slopes.by_obstacle[k].rows[row] = LoadVec3(&gradient[6 + 3 * k]);
    }
  }
  return slopes;
}

}  // namespace mjgrad::soft
