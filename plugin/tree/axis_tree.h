// The kinematic tree as a list of motion axes, and its velocity sweep.
//
// Spatial vectors are in MuJoCo's c-frame: world axes, about the centre of mass
// of the body's root subtree. That point counts as fixed in space.

#ifndef MJGRAD_PLUGIN_TREE_AXIS_TREE_H_
#define MJGRAD_PLUGIN_TREE_AXIS_TREE_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "plugin/math/spatial.h"
#include "plugin/math/vec3.h"

namespace mjgrad {

struct Axis {
  // Indices into the list. A ball joint's three axes form one group, since all
  // three turn with the child; any other axis is a group by itself.
  int parent = 0;  // The previous axis towards the world.
  int base = 0;    // The last axis before this one's group.
  int tip = 0;     // The last axis of this one's group.
  int end = 0;     // Axes from tip + 1 to end − 1 are carried by this one.
  int depth = 0;   // How many axes lead from the world to this one.

  int body = 0;
  // The dof. Or -1 − k for axis k of the six that move a body's own frame, as a
  // mocap pose does: translation in the parent's frame, then rotation.
  int dof = -1;
  Spatiald motion;  // S, as in cdof.
};

class AxisTree {
 public:
  // Needs mj_kinematics and mj_comPos. Bodies for which `frame_moves` holds get
  // the six extra axes.
  void Build(const mjModel* m, const mjData* d,
             absl::FunctionRef<bool(int body)> frame_moves);

  // Axis 0 stands for the world, and has no motion.
  std::span<const Axis> axes() const { return axes_; }
  const Axis& operator[](int axis) const { return axes_[axis]; }
  int size() const { return static_cast<int>(axes_.size()); }

  // The last axis that moves a body.
  int OfBody(int body) const { return body_axis_[body]; }

  // The last axis that moves both bodies.
  int Common(int first_body, int second_body) const;

 private:
  // `motions` has six numbers for each axis, as cdof has.
  void AddGroup(int body, int first_dof, int count, const double* motions);
  void AddFrameAxes(const mjModel* m, const mjData* d, int body);

  std::vector<Axis> axes_;
  std::vector<int> body_axis_;
};

// The reference point of a body's spatial vectors.
inline Vec3d Origin(const mjModel* m, const mjData* d, int body) {
  return LoadVec3(d->subtree_com + 3 * m->body_rootid[body]);
}

struct FrameMotion {
  Spatiald velocity;
  Spatiald acceleration;
};

// The sweep from the root to the leaves: the spatial velocity and acceleration
// of the frame behind each axis.
class MotionSweep {
 public:
  // V = V_parent + S v and A = A_parent + S a + (V_base × S) v, from a world
  // that accelerates by −gravity. A null qvel or qacc counts as zero.
  void Run(const AxisTree& tree, const double* qvel, const double* qacc,
           const Vec3d& gravity);

  const FrameMotion& operator[](int axis) const { return motions_[axis]; }
  bool moving() const { return moving_; }  // False for a null qvel.

 private:
  std::vector<FrameMotion> motions_;
  bool moving_ = false;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TREE_AXIS_TREE_H_
