// The contact-free derivative of qacc against Pinocchio's
// computeABADerivatives. Both include their own forward pass.

#include <benchmark/benchmark.h>
#include <mujoco/mujoco.h>

#include <Eigen/Core>
#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tools/benchmarks/comparison.h"
#include "tools/benchmarks/models.h"
#include "tools/benchmarks/pinocchio/aba.h"
#include "tools/benchmarks/pinocchio/peer_state.h"
#include "tools/support/error.h"
#include "tools/support/model.h"
#include "tools/support/random_motion.h"

namespace mjgrad::tools {
namespace {

using Eigen::Matrix3d;
using Eigen::MatrixXd;
using Eigen::Vector3d;
using Eigen::VectorXd;
using RowMatrix =
    Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr int kStates = 10;
constexpr int kStepsBetweenStates = 20;
constexpr double kTolerance = 1e-9;

// The matrix of v ×.
Matrix3d Cross(const Vector3d& v) {
  return Matrix3d{{0, -v.z(), v.y()}, {v.z(), 0, -v.x()}, {-v.y(), v.x(), 0}};
}

struct Dynamics {
  VectorXd qacc;
  RowMatrix by_state, by_ctrl;
};

// For a model like the humanoid: a free root, hinges with linear springs and
// dampers, and one motor on each. `d` must have been through mj_forward.
Dynamics FromPinocchio(const mjModel* m, const mjData* d,
                       const Aba::Output& output) {
  const Eigen::Index nv = m->nv;
  const Matrix3d rotation = Matrix3d::Map(d->xmat + 9).transpose();
  const Vector3d velocity = rotation.transpose() * Vector3d(d->qvel);
  const Vector3d spin(d->qvel + 3);

  // Pinocchio's inputs by MuJoCo's state and controls.
  MatrixXd dq = MatrixXd::Identity(nv, 2 * nv + m->nu);
  MatrixXd dv = MatrixXd::Zero(nv, dq.cols());
  MatrixXd dtau = dv;
  dv.middleCols(nv, nv).setIdentity();
  dq.block<3, 3>(0, 0) = dv.block<3, 3>(0, nv) = rotation.transpose();
  dv.block<3, 3>(0, 3) = Cross(velocity);
  for (int dof = 6; dof < nv; ++dof) {
    dtau(dof, dof) = -m->jnt_stiffness[m->dof_jntid[dof]];
    dtau(dof, nv + dof) = -m->dof_damping[dof];
  }
  for (int i = 0; i < m->nu; ++i) {
    dtau(m->jnt_dofadr[m->actuator_trnid[2 * i]], 2 * nv + i) =
        m->actuator_gear[6 * i];
  }
  VectorXd a = VectorXd::Map(output.a.data(), nv);
  MatrixXd da = MatrixXd::Map(output.by_q.data(), nv, nv) * dq +
                MatrixXd::Map(output.by_v.data(), nv, nv) * dv +
                MatrixXd::Map(output.by_tau.data(), nv, nv) * dtau;

  // The root's acceleration in the world is R (a + ω × v).
  const Vector3d local = a.head<3>() + Cross(spin) * velocity;
  a.head<3>() = rotation * local;
  da.topRows<3>() =
      rotation * (da.topRows<3>() + Cross(spin) * dv.topRows<3>() -
                  Cross(velocity) * dv.middleRows<3>(3) -
                  Cross(local) * dq.middleRows<3>(3));
  return {a, da.leftCols(2 * nv), da.rightCols(m->nu)};
}

double RelativeError(const MatrixXd& a, const MatrixXd& b) {
  return (a - b).norm() / b.norm();
}

void HumanoidAcceleration(benchmark::State& state) {
  const ModelPtr model = LoadOrSkip(state, "humanoid/humanoid.xml");
  if (model == nullptr) return;
  model->opt.disableflags |= mjDSBL_CONSTRAINT;
  const mjModel* m = model.get();
  const DataPtr data = MakeData(m);
  mjData* d = data.get();

  Aba aba(m);
  Workspace workspace;
  RowMatrix by_state(m->nv, 2 * m->nv), by_ctrl(m->nv, m->nu);
  const auto differentiate = [&] {
    ThrowIfError(Acceleration(m, d, {},
                              {std::span(by_state.data(), by_state.size()),
                               std::span(by_ctrl.data(), by_ctrl.size())},
                              workspace));
  };

  std::vector<std::pair<std::vector<double>, PeerState>> states;
  double worst = 0;
  RandomMotion motion(m, {});
  while (states.size() < kStates) {
    for (int step = 0; step < kStepsBetweenStates; ++step) motion.Step();
    mj_copyData(d, m, motion.data());
    mj_forward(m, d);
    auto& [ours, theirs] = states.emplace_back(
        std::vector<double>(mj_stateSize(m, mjSTATE_INTEGRATION)),
        PeerState(m, d));
    mj_getState(m, d, ours.data(), mjSTATE_INTEGRATION);
    const Dynamics peer = FromPinocchio(m, d, aba.Differentiate(theirs));
    differentiate();
    for (const double error :
         {RelativeError(VectorXd::Map(d->qacc, m->nv), peer.qacc),
          RelativeError(by_state, peer.by_state),
          RelativeError(by_ctrl, peer.by_ctrl)}) {
      if (!(error < kTolerance))
        return state.SkipWithError("mjgrad and Pinocchio disagree");
      worst = std::max(worst, error);
    }
  }

  // One call takes the next state, so that times are those of a single call.
  const auto in_turn = [&](auto call) {
    return [&states, call, i = 0]() mutable { call(states[i++ % kStates]); };
  };
  const auto load = [&](const auto& at) {
    mj_setState(m, d, at.first.data(), mjSTATE_INTEGRATION);
  };
  Compare(state, {{"mjgrad", in_turn([&](const auto& at) {
                     load(at);
                     differentiate();
                   })},
                  {"pinocchio", in_turn([&](const auto& at) {
                     aba.Differentiate(at.second);
                   })},
                  {"mj_forward", in_turn([&](const auto& at) {
                     load(at);
                     mj_forward(m, d);
                   })}});
  state.counters["error"] = worst;
}
BENCHMARK(HumanoidAcceleration)->Iterations(500);

}  // namespace
}  // namespace mjgrad::tools
