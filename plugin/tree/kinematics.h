// Traced poses and Jacobians. Values come from MuJoCo; the tangents follow from
// each body's displacement twist Θ = Σ S δq, over the axes that move it.
//
// A twist is recorded when first asked for, as one sum from the nearest axis
// before it that has one. A foot thus costs six slots, not six for each joint.

#ifndef MJGRAD_PLUGIN_TREE_KINEMATICS_H_
#define MJGRAD_PLUGIN_TREE_KINEMATICS_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "plugin/math/rotation.h"
#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/tree/axis_tree.h"
#include "plugin/tree/lazy_array.h"
#include "plugin/tree/sparse_row.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {

class Kinematics {
 public:
  // `position` is the tangent of qpos, and `mocap` has six tangents for each
  // mocap body. All arguments must outlive the use of this object.
  void Reset(const TracedModel& model, const mjData* d,
             std::span<const Var> position, std::span<const Var> mocap);

  const TracedModel& model() const { return *model_; }
  const mjModel* m() const { return model_->m(); }
  const mjData* d() const { return d_; }
  const AxisTree& tree() const { return tree_; }

  // δq along an axis.
  const Var& Coordinate(int axis) const { return coordinates_[axis]; }

  // False if every axis's δq is zero.
  bool displaced() const { return displaced_; }

  // The joint's first number in qpos: a hinge's angle or a slide's position. A
  // fixed tendon reads it from any type of joint.
  Var JointPosition(int joint) const;

  // The rotation of a ball or free joint.
  Rotation<Var> JointRotation(int joint) const;

  // Θ of the frame behind an axis.
  const Spatialv& Displacement(int axis);

  // The point of a body that is now at `point`, in the world frame.
  Vec3v Point(int body, const Vec3d& point);

  // `point` relative to the reference point of the body's spatial vectors.
  Vec3v Arm(int body, const Vec3v& point) const {
    return point - Origin(m(), d_, body);
  }

  Pose<Var> BodyPose(int body);
  Pose<Var> InertialPose(int body);
  Pose<Var> SitePose(int site);
  const Pose<Var>& GeomPose(int geom);

  // A frame fixed to a body, given its world position and rotation matrix.
  Pose<Var> AttachedPose(int body, const double* position,
                         const double* matrix);

  // sum += S · wrench, for the axis's traced motion S.
  void AddPower(int axis, const Spatialv& wrench, Sum& sum);

  // row += forceᵀ J_point + torqueᵀ J_rotation, for the axes behind `stop`.
  void AddToRow(int body, const Vec3v& point, const Vec3v& force,
                const Vec3v& torque, int stop, SparseRow& row);

  // The same for the second body minus the first, leaving out the axes that
  // move both.
  void AddRelativeToRow(int first_body, const Vec3v& first_point,
                        int second_body, const Vec3v& second_point,
                        const Vec3v& force, const Vec3v& torque,
                        SparseRow& row);

 private:
  Var FrameCoordinate(int body, int index) const;
  void AddOffset(int body, const Vec3v& shift, const Vec3v& turn,
                 Pose<Var>& pose) const;

  const TracedModel* model_ = nullptr;
  const mjData* d_ = nullptr;
  std::span<const Var> position_;
  std::span<const Var> mocap_;
  AxisTree tree_;
  std::vector<Var> coordinates_;
  bool displaced_ = false;
  LazyArray<Spatialv> displacements_;
  LazyArray<Pose<Var>> geom_poses_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TREE_KINEMATICS_H_
