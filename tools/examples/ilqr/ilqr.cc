#include "tools/examples/ilqr/ilqr.h"

#include <mujoco/mujoco.h>

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>
#include <ctime>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

namespace ilqr {
namespace {

using Vector = Eigen::VectorXd;
using Matrix =
    Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using View = Eigen::Map<const Vector>;

constexpr int kState = mjSTATE_QPOS | mjSTATE_QVEL;

double CpuSeconds() {
  return static_cast<double>(std::clock()) / CLOCKS_PER_SEC;
}

struct Trajectory {
  std::vector<Vector> states;  // (qpos, qvel), at steps + 1 knots.
  std::vector<Vector> warm_starts;
  std::vector<Vector> controls;
  double cost = 0;
};

class Solver {
 public:
  Solver(const mjModel* m, const Problem& problem)
      : m_(m),
        d_(mj_makeData(m), mj_deleteData),
        problem_(problem),
        nx_(2 * m->nv),
        goal_(Vector::Zero(m->nq + m->nv)),
        running_(m->opt.timestep * View(problem.running.data(), nx_)),
        final_(View(problem.final.data(), nx_)),
        effort_(m->opt.timestep * problem.effort),
        a_(problem.steps, Matrix(nx_, nx_)),
        b_(problem.steps, Matrix(nx_, m->nu)),
        gains_(problem.steps, Matrix::Zero(m->nu, nx_)),
        changes_(problem.steps, Vector::Zero(m->nu)) {
    std::ranges::copy(problem.goal, goal_.data());
    best_.states.assign(problem.steps, goal_);
    best_.controls.assign(problem.steps,
                          View(m->key_ctrl + problem.keyframe * m->nu, m->nu));
    best_ = Simulate(0);
  }

  const Trajectory& best() const { return best_; }

  void Linearize(const Derivative& derivative) {
    for (int k = 0; k < problem_.steps; ++k) {
      mj_setState(m_, d_.get(), best_.states[k].data(), kState);
      std::ranges::copy(best_.warm_starts[k], d_->qacc_warmstart);
      std::ranges::copy(best_.controls[k], d_->ctrl);
      // The only call that differs between the runs.
      derivative(m_, d_.get(), 1e-6, /*flg_centered=*/false, a_[k].data(),
                 b_[k].data(), nullptr, nullptr);
    }
  }

  // Takes the longest step that lowers the cost, and adapts the damping.
  void Improve() {
    if (SweepBackward()) {
      for (int halvings = 0; halvings < 8; ++halvings) {
        Trajectory trial = Simulate(1.0 / (1 << halvings));
        if (!(trial.cost < best_.cost)) continue;
        best_ = std::move(trial);
        damping_ *= halvings < 2 ? 0.3 : 2;
        return;
      }
    }
    damping_ = std::max(10 * damping_, effort_);
  }

 private:
  // state − origin, in the tangent space.
  Vector Difference(const Vector& state, const Vector& origin) const {
    Vector result(nx_);
    mj_differentiatePos(m_, result.data(), 1, origin.data(), state.data());
    result.tail(m_->nv) = state.tail(m_->nv) - origin.tail(m_->nv);
    return result;
  }

  Vector Limits(int side) const {
    return Eigen::Map<const Matrix>(m_->actuator_ctrlrange, m_->nu, 2)
        .col(side);
  }

  // u = ū + step · change + gain (x − x̄), within the limits.
  Trajectory Simulate(double step) const {
    mjData* d = d_.get();
    mj_resetDataKeyframe(m_, d, problem_.keyframe);
    Trajectory t;
    for (int k = 0;; ++k) {
      Vector& state = t.states.emplace_back(goal_.size());
      mj_getState(m_, d, state.data(), kState);
      const bool last = k == problem_.steps;
      t.cost +=
          Difference(state, goal_).cwiseAbs2().dot(last ? final_ : running_) /
          2;
      if (last) break;
      const Vector wish = best_.controls[k] + step * changes_[k] +
                          gains_[k] * Difference(state, best_.states[k]);
      const Vector& u =
          t.controls.emplace_back(wish.cwiseMax(Limits(0)).cwiseMin(Limits(1)));
      t.cost += effort_ * u.squaredNorm() / 2;
      t.warm_starts.emplace_back(View(d->qacc_warmstart, m_->nv));
      std::ranges::copy(u, d->ctrl);
      mj_step(m_, d);
    }
    // MuJoCo resets a simulation that diverges.
    if (d->warning[mjWARN_BADQACC].number > 0) {
      t.cost = std::numeric_limits<double>::infinity();
    }
    return t;
  }

  // The Riccati recursion on the cost to go, V. Fails if it is not convex.
  bool SweepBackward() {
    const int nu = static_cast<int>(m_->nu);
    Vector v_x = final_.cwiseProduct(Difference(best_.states.back(), goal_));
    Matrix v_xx = final_.asDiagonal();
    for (int k = problem_.steps - 1; k >= 0; --k) {
      const Vector& u = best_.controls[k];
      const Vector q_x =
          running_.cwiseProduct(Difference(best_.states[k], goal_)) +
          a_[k].transpose() * v_x;
      const Vector q_u = effort_ * u + b_[k].transpose() * v_x;
      const Matrix bt_v = b_[k].transpose() * v_xx;
      const Matrix q_ux = bt_v * a_[k];
      Matrix q_xx = a_[k].transpose() * v_xx * a_[k];
      q_xx.diagonal() += running_;
      Matrix q_uu = bt_v * b_[k];
      q_uu.diagonal().array() += effort_ + damping_;

      // Controls that end on a limit get no feedback.
      Vector& change = changes_[k];
      change.setZero();
      Matrix factor(nu, nu + 7);
      std::vector<int> free(nu);
      const Vector lower = Limits(0) - u;
      const Vector upper = Limits(1) - u;
      const int num_free =
          mju_boxQP(change.data(), factor.data(), free.data(), q_uu.data(),
                    q_u.data(), nu, lower.data(), upper.data());
      if (num_free < 0) return false;
      free.resize(num_free);
      const Matrix free_uu = q_uu(free, free);
      const Matrix free_ux = q_ux(free, Eigen::indexing::all);
      const Matrix free_gain = free_uu.llt().solve(free_ux);
      gains_[k].setZero();
      gains_[k](free, Eigen::indexing::all) = -free_gain;

      v_x = q_x + q_ux.transpose() * change;
      q_xx -= free_ux.transpose() * free_gain;
      v_xx = (q_xx + q_xx.transpose()) / 2;
    }
    return true;
  }

  const mjModel* m_;
  std::unique_ptr<mjData, void (*)(mjData*)> d_;
  const Problem& problem_;
  Eigen::Index nx_;
  Vector goal_, running_, final_;
  double effort_;
  double damping_ = 0;
  std::vector<Matrix> a_, b_, gains_;
  std::vector<Vector> changes_;
  Trajectory best_;
};

}  // namespace

Solution Solve(const mjModel* m, const Problem& problem, int iterations,
               const Derivative& derivative) {
  Solver solver(m, problem);
  Solution solution = {.costs = {solver.best().cost}};
  for (int i = 0; i < iterations; ++i) {
    const double start = CpuSeconds();
    solver.Linearize(derivative);
    solution.derivative_seconds += CpuSeconds() - start;
    solver.Improve();
    solution.seconds += CpuSeconds() - start;
    solution.costs.push_back(solver.best().cost);
  }
  return solution;
}

}  // namespace ilqr
