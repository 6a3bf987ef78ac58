// Guarded as aba.cc is.
#ifdef MJGRAD_HAS_PINOCCHIO

#include "tools/benchmarks/pinocchio/stance.h"

#include <mujoco/mujoco.h>

#include <crocoddyl/core/costs/cost-sum.hpp>
#include <crocoddyl/core/integrator/euler.hpp>
#include <crocoddyl/multibody/actions/contact-fwddyn.hpp>
#include <crocoddyl/multibody/actuations/floating-base.hpp>
#include <crocoddyl/multibody/contacts/contact-3d.hpp>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tools/benchmarks/pinocchio/rigid_model.h"

namespace mjgrad::tools {

struct Stance::Impl {
  std::shared_ptr<crocoddyl::ActionModelAbstract> step;
  std::shared_ptr<crocoddyl::ActionDataAbstract> data;
  Eigen::VectorXd x;
};

Stance::Stance(const mjModel* m, std::span<const int> feet)
    : impl_(std::make_unique<Impl>()) {
  RigidModel rigid(m);
  std::vector<pinocchio::FrameIndex> frames;
  for (const int geom : feet) {
    const auto& [joint, pose] = rigid.mounts[m->geom_bodyid[geom]];
    frames.push_back(rigid.model.addFrame(pinocchio::Frame(
        "foot" + std::to_string(geom), joint, 0,
        pose *
            RigidModel::Pose(m->geom_pos + 3 * geom, m->geom_quat + 4 * geom),
        pinocchio::OP_FRAME)));
  }
  const auto state = std::make_shared<crocoddyl::StateMultibody>(
      std::make_shared<pinocchio::Model>(rigid.model));
  const auto actuation =
      std::make_shared<crocoddyl::ActuationModelFloatingBase>(state);
  const auto nu = actuation->get_nu();
  const auto contacts =
      std::make_shared<crocoddyl::ContactModelMultiple>(state, nu);
  for (const pinocchio::FrameIndex frame : frames) {
    contacts->addContact(std::to_string(frame),
                         std::make_shared<crocoddyl::ContactModel3D>(
                             state, frame, Eigen::Vector3d::Zero(),
                             pinocchio::LOCAL_WORLD_ALIGNED, nu));
  }
  impl_->step = std::make_shared<crocoddyl::IntegratedActionModelEuler>(
      std::make_shared<crocoddyl::DifferentialActionModelContactFwdDynamics>(
          state, actuation, contacts,
          std::make_shared<crocoddyl::CostModelSum>(state, nu)),
      m->opt.timestep);
  impl_->data = impl_->step->createData();
  impl_->x.resize(m->nq + m->nv);
}

Stance::~Stance() = default;

void Stance::Differentiate(const PeerState& state) {
  auto& [step, data, x] = *impl_;
  x << Eigen::VectorXd::Map(state.q.data(), state.q.size()),
      Eigen::VectorXd::Map(state.v.data(), state.v.size());
  const auto u = Eigen::VectorXd::Map(&state.tau[6], step->get_nu());
  step->calc(data, x, u);
  step->calcDiff(data, x, u);
}

double Stance::Support() const {
  const Eigen::VectorXd& forces =
      static_cast<const crocoddyl::DifferentialActionDataContactFwdDynamics&>(
          *static_cast<const crocoddyl::IntegratedActionDataEuler&>(
               *impl_->data)
               .differential)
          .pinocchio.lambda_c;
  double support = 0;
  for (Eigen::Index i = 2; i < forces.size(); i += 3) support += forces[i];
  return support;
}

}  // namespace mjgrad::tools

#endif  // MJGRAD_HAS_PINOCCHIO
