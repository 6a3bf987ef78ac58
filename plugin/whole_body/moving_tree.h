// A kinematic tree in motion: what every whole-body term is read from.

#ifndef MJGRAD_PLUGIN_WHOLE_BODY_MOVING_TREE_H_
#define MJGRAD_PLUGIN_WHOLE_BODY_MOVING_TREE_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "plugin/math/spatial.h"
#include "plugin/math/vec3.h"
#include "plugin/tree/axis_tree.h"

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

// A body's spatial velocity and acceleration, without gravity.
struct BodyMotion {
  Spatiald velocity;
  Spatiald acceleration;
};

// The classical velocity and acceleration of a point fixed to a body.
struct PointMotion {
  // From the body's spatial motion: p̈ = A(p) + ω × ṗ.
  static PointMotion Of(const BodyMotion& body, const Vec3d& arm) {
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
  // Finds the bodies' motions, which is all that a vector term needs. Needs the
  // bodies' poses and mj_comPos. `qacc` may be null.
  void Update(const mjModel* model, const mjData* data, const double* qacc);

  // Then finds the axes and their velocities, which a matrix term needs too.
  void FindAxes();

  // Ṡ = V × S, with the velocity of the frame that carries the axis. For a ball
  // joint that is the frame just behind the joint, which differs from the
  // body's if a slide follows.
  Spatiald AxisRate(int axis) const {
    return CrossMotion(sweep.velocity[tree[axis].tip], tree[axis].motion);
  }

  int nv() const { return static_cast<int>(m->nv); }

  const mjModel* m = nullptr;
  const mjData* d = nullptr;
  std::vector<BodyMotion> coasting;     // With qacc = 0.
  std::vector<BodyMotion> accelerated;  // With the qacc given, if any.
  AxisTree tree;
  MotionSweep sweep;
};

// For each axis, the sum over those bodies of a subtree that it moves.
class CompositeBodies {
 public:
  struct Composite {
    SpatialInertia inertia;
    CoriolisFactor coriolis;  // B, with B + Bᵀ = 2 İ.
  };

  void Sum(const MovingTree& moving, int top_body);

  const Composite& operator[](int axis) const { return composites_[axis]; }

 private:
  std::vector<Composite> composites_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_WHOLE_BODY_MOVING_TREE_H_
