// Pinocchio is slow to compile, so its headers stay in here. The guard lets the
// linters run where it is not installed.
#ifdef MJGRAD_HAS_PINOCCHIO

#include "tools/benchmarks/pinocchio/aba.h"

#include <mujoco/mujoco.h>

#include <memory>
#include <pinocchio/algorithm/aba-derivatives.hpp>
#include <span>

#include "tools/benchmarks/pinocchio/rigid_model.h"

namespace mjgrad::tools {
namespace {

std::span<const double> Entries(const auto& matrix) {
  return std::span(matrix.data(), matrix.size());
}

}  // namespace

struct Aba::Impl {
  explicit Impl(const mjModel* m) : model(RigidModel(m).model), data(model) {}

  pinocchio::Model model;
  pinocchio::Data data;
  Eigen::VectorXd q, v, tau;
  Eigen::MatrixXd by_q = Eigen::MatrixXd::Zero(model.nv, model.nv);
  Eigen::MatrixXd by_v = by_q, by_tau = by_q;
};

Aba::Aba(const mjModel* m) : impl_(std::make_unique<Impl>(m)) {}

Aba::~Aba() = default;

Aba::Output Aba::Differentiate(const PeerState& input) {
  auto& [model, data, q, v, tau, by_q, by_v, by_tau] = *impl_;
  q = Eigen::VectorXd::Map(input.q.data(), model.nq);
  v = Eigen::VectorXd::Map(input.v.data(), model.nv);
  tau = Eigen::VectorXd::Map(input.tau.data(), model.nv);
  pinocchio::computeABADerivatives(model, data, q, v, tau, by_q, by_v, by_tau);
  return {Entries(data.ddq), Entries(by_q), Entries(by_v), Entries(by_tau)};
}

}  // namespace mjgrad::tools

#endif  // MJGRAD_HAS_PINOCCHIO
