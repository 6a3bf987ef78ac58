// A MuJoCo model's rigid bodies as a Pinocchio model.

#ifndef MJGRAD_TOOLS_BENCHMARKS_PINOCCHIO_RIGID_MODEL_H_
#define MJGRAD_TOOLS_BENCHMARKS_PINOCCHIO_RIGID_MODEL_H_

#include <mujoco/mujoco.h>

#include <pinocchio/multibody/model.hpp>
#include <string>
#include <vector>

#include "tools/support/error.h"

namespace mjgrad::tools {

struct RigidModel {
  // A MuJoCo body's frame, in that of the Pinocchio joint that carries it.
  struct Mount {
    pinocchio::JointIndex joint = 0;
    pinocchio::SE3 pose = pinocchio::SE3::Identity();
  };

  // Throws Error unless all joints are hinges or free.
  explicit RigidModel(const mjModel* m) : mounts(m->nbody) {
    for (int body = 1; body < m->nbody; ++body) {
      Mount& mount = mounts[body];
      mount = mounts[m->body_parentid[body]];
      mount.pose =
          mount.pose * Pose(m->body_pos + 3 * body, m->body_quat + 4 * body);
      for (int k = 0; k < m->body_jntnum[body]; ++k)
        mount = AddJoint(m, m->body_jntadr[body] + k, mount);
      const Eigen::Matrix3d moments =
          Eigen::Vector3d(m->body_inertia + 3 * body).asDiagonal();
      model.appendBodyToJoint(
          mount.joint,
          pinocchio::Inertia(m->body_mass[body], Eigen::Vector3d::Zero(),
                             moments),
          mount.pose * Pose(m->body_ipos + 3 * body, m->body_iquat + 4 * body));
    }
    model.armature = Eigen::VectorXd::Map(m->dof_armature, m->nv);
    model.gravity.linear() = Eigen::Vector3d(m->opt.gravity);
  }

  static pinocchio::SE3 Pose(const double* position, const double* wxyz) {
    return {Eigen::Quaterniond(wxyz[0], wxyz[1], wxyz[2], wxyz[3]),
            Eigen::Vector3d(position)};
  }

  // Every hinge turns about its own z, since aligned joints are the fastest.
  Mount AddJoint(const mjModel* m, int joint, const Mount& body) {
    if (m->jnt_type[joint] == mjJNT_FREE) {
      // Crocoddyl knows a floating base by this name.
      return {model.addJoint(0, pinocchio::JointModelFreeFlyer(),
                             pinocchio::SE3::Identity(), "root_joint")};
    }
    if (m->jnt_type[joint] != mjJNT_HINGE)
      throw Error("only hinges and free joints are converted for Pinocchio");
    double z_to_axis[4];
    mju_quatZ2Vec(z_to_axis, m->jnt_axis + 3 * joint);
    const pinocchio::SE3 anchor = Pose(m->jnt_pos + 3 * joint, z_to_axis);
    return {model.addJoint(body.joint, pinocchio::JointModelRZ(),
                           body.pose * anchor, std::to_string(joint)),
            anchor.inverse()};
  }

  pinocchio::Model model;
  std::vector<Mount> mounts;  // By body.
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_BENCHMARKS_PINOCCHIO_RIGID_MODEL_H_
