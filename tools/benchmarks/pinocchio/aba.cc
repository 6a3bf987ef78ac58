// The only file that includes Pinocchio, which is slow to compile. The guard
// lets the linters run where it is not installed.
#ifdef MJGRAD_HAS_PINOCCHIO

#include "tools/benchmarks/pinocchio/aba.h"

#include <mujoco/mujoco.h>

#include <memory>
#include <pinocchio/algorithm/aba-derivatives.hpp>
#include <span>
#include <string>
#include <vector>

#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

using Eigen::Quaterniond;
using Eigen::Vector3d;
using pinocchio::SE3;

SE3 Pose(const double* position, const double* wxyz) {
  return {Quaterniond(wxyz[0], wxyz[1], wxyz[2], wxyz[3]), Vector3d(position)};
}

// A MuJoCo body's frame, in that of the Pinocchio joint that carries it.
struct Mount {
  pinocchio::JointIndex joint = 0;
  SE3 pose = SE3::Identity();
};

// Every hinge turns about its own z, since aligned joints are the fastest.
Mount AddJoint(const mjModel* m, int joint, const Mount& body,
               pinocchio::Model& model) {
  const std::string name = std::to_string(joint);
  if (m->jnt_type[joint] == mjJNT_FREE) {
    return {model.addJoint(0, pinocchio::JointModelFreeFlyer(), SE3::Identity(),
                           name)};
  }
  if (m->jnt_type[joint] != mjJNT_HINGE) {
    throw Error("only hinges and free joints are converted for Pinocchio");
  }
  double z_to_axis[4];
  mju_quatZ2Vec(z_to_axis, m->jnt_axis + 3 * joint);
  const SE3 anchor = Pose(m->jnt_pos + 3 * joint, z_to_axis);
  return {model.addJoint(body.joint, pinocchio::JointModelRZ(),
                         body.pose * anchor, name),
          anchor.inverse()};
}

pinocchio::Model Convert(const mjModel* m) {
  pinocchio::Model model;
  std::vector<Mount> mounts(m->nbody);
  for (int body = 1; body < m->nbody; ++body) {
    Mount& mount = mounts[body];
    mount = mounts[m->body_parentid[body]];
    mount.pose =
        mount.pose * Pose(m->body_pos + 3 * body, m->body_quat + 4 * body);
    for (int k = 0; k < m->body_jntnum[body]; ++k) {
      mount = AddJoint(m, m->body_jntadr[body] + k, mount, model);
    }
    const Eigen::Matrix3d moments =
        Vector3d(m->body_inertia + 3 * body).asDiagonal();
    model.appendBodyToJoint(
        mount.joint,
        pinocchio::Inertia(m->body_mass[body], Vector3d::Zero(), moments),
        mount.pose * Pose(m->body_ipos + 3 * body, m->body_iquat + 4 * body));
  }
  model.armature = Eigen::VectorXd::Map(m->dof_armature, m->nv);
  model.gravity.linear() = Vector3d(m->opt.gravity);
  return model;
}

std::span<const double> Entries(const auto& matrix) {
  return std::span(matrix.data(), matrix.size());
}

}  // namespace

struct Aba::Impl {
  explicit Impl(const mjModel* m) : model(Convert(m)), data(model) {}

  pinocchio::Model model;
  pinocchio::Data data;
  Eigen::VectorXd q, v, tau;
  Eigen::MatrixXd by_q = Eigen::MatrixXd::Zero(model.nv, model.nv);
  Eigen::MatrixXd by_v = by_q, by_tau = by_q;
};

Aba::Aba(const mjModel* m) : impl_(std::make_unique<Impl>(m)) {}

Aba::~Aba() = default;

Aba::Output Aba::Differentiate(const Input& input) {
  auto& [model, data, q, v, tau, by_q, by_v, by_tau] = *impl_;
  q = Eigen::VectorXd::Map(input.q.data(), model.nq);
  v = Eigen::VectorXd::Map(input.v.data(), model.nv);
  tau = Eigen::VectorXd::Map(input.tau.data(), model.nv);
  pinocchio::computeABADerivatives(model, data, q, v, tau, by_q, by_v, by_tau);
  return {Entries(data.ddq), Entries(by_q), Entries(by_v), Entries(by_tau)};
}

}  // namespace mjgrad::tools

#endif  // MJGRAD_HAS_PINOCCHIO
