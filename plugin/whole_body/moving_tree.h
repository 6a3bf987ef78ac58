// A kinematic tree in motion: what every whole-body term is read from.

#ifndef MJGRAD_PLUGIN_WHOLE_BODY_MOVING_TREE_H_
#define MJGRAD_PLUGIN_WHOLE_BODY_MOVING_TREE_H_

#include <mujoco/mujoco.h>

#include <span>

#include "plugin/math/spatial.h"
#include "plugin/math/vec3.h"
#include "plugin/tree/axis_tree.h"
#include "plugin/tree/composite_bodies.h"

namespace mjgrad {

// A motion about a point that is `arm` away from its reference point.
inline Spatiald ShiftMotion(const Spatiald& motion, const Vec3d& arm) {
  return {motion.angular, AddCross(motion.linear, motion.angular, arm)};
}

// Likewise for a wrench or a momentum.
inline Spatiald ShiftForce(const Spatiald& force, const Vec3d& arm) {
  return {AddCross(force.angular, force.linear, arm), force.linear};
}

inline Spatiald Rotate(const Mat3& rotation, const Spatiald& vector) {
  return {rotation * vector.angular, rotation * vector.linear};
}

// Writes one column of a 6 × `columns` matrix, unless the matrix is empty.
inline void StoreColumn(const Spatiald& vector, int column, int columns,
                        std::span<double> matrix) {
  if (matrix.empty()) return;
  for (int k = 0; k < 3; ++k) {
    matrix[k * columns + column] = vector.angular[k];
    matrix[(3 + k) * columns + column] = vector.linear[k];
  }
}

// The classical velocity and acceleration of a point fixed to a body.
struct PointMotion {
  // From the body's spatial motion: p̈ = A(p) + ω × ṗ.
  static PointMotion Of(const FrameMotion& body, const Vec3d& arm) {
    PointMotion point = {ShiftMotion(body.velocity, arm),
                         ShiftMotion(body.acceleration, arm)};
    point.acceleration.linear +=
        Cross(point.velocity.angular, point.velocity.linear);
    return point;
  }

  Spatiald velocity;
  Spatiald acceleration;
};

struct MovingTree {
  // Needs the bodies' poses and mj_comPos. `qacc` may be null.
  void Update(const mjModel* model, const mjData* data, const double* qacc);

  // Ṡ = V × S, with the velocity of the frame that carries the axis. For a ball
  // joint that is the frame just behind the joint, which differs from the
  // body's if a slide follows.
  Spatiald AxisRate(int axis) const {
    return CrossMotion(coasting[tree[axis].tip].velocity, tree[axis].motion);
  }

  // For each axis, sums over those bodies of a subtree that it moves.
  void SumSubtree(int top_body, CompositeBodies& composites) const;

  int nv() const { return static_cast<int>(m->nv); }

  const mjModel* m = nullptr;
  const mjData* d = nullptr;
  AxisTree tree;
  MotionSweep coasting;     // With qacc = 0, and without gravity.
  MotionSweep accelerated;  // With the qacc given, if any.
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_WHOLE_BODY_MOVING_TREE_H_
