#include "tools/examples/ilqr/ilqr.h"

#include <mujoco/mujoco.h>

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>
#include <cmath>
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
constexpr int kMaxHalvings = 8;

Vector StateOf(const mjModel* m, const mjData* d) {
  Vector state(m->nq + m->nv);
  mj_getState(m, d, state.data(), kState);
  return state;
}

// state − origin, in the tangent space.
Vector Difference(const mjModel* m, const Vector& state, const Vector& origin) {
  Vector result(2 * m->nv);
  mj_differentiatePos(m, result.data(), 1, origin.data(), state.data());
  result.tail(m->nv) = state.tail(m->nv) - origin.tail(m->nv);
  return result;
}

Vector FromGoal(const mjModel* m, const Problem& problem, const Vector& state) {
  Vector goal = Vector::Zero(m->nq + m->nv);
  std::ranges::copy(problem.goal, goal.data());
  return Difference(m, state, goal);
}

View Weights(const std::vector<double>& weights) {
  return {weights.data(), std::ssize(weights)};
}

double ValueOf(const Residual& residual, const double* sensors) {
  double value = -residual.target;
  for (const auto& [index, factor] : residual.terms) {
    value += factor * sensors[index];
  }
  return value;
}

double CostRateAt(const mjModel* m, const Problem& problem, const Vector& state,
                  const mjData* d) {
  double rate =
      (FromGoal(m, problem, state).cwiseAbs2().dot(Weights(problem.running)) +
       problem.effort * View(d->ctrl, m->nu).squaredNorm()) /
      2;
  for (const Residual& residual : problem.residuals) {
    const double value = ValueOf(residual, d->sensordata);
    rate +=
        residual.weight * (std::hypot(value, residual.knee) - residual.knee);
  }
  return rate;
}

// One step of a plan. Its policy is u = control + change + gain (x − state).
struct Knot {
  Vector state;  // (qpos, qvel)
  Vector warm_start;
  Vector control;
  Vector sensors;
  Vector change;
  Matrix gain;
};

struct Plan {
  std::vector<Knot> knots;
  Vector end;
  double cost = 0;
};

}  // namespace

double Problem::CostRate(const mjModel* m, const mjData* d) const {
  return CostRateAt(m, *this, StateOf(m, d), d);
}

class Solver::Impl {
 public:
  Impl(const mjModel* m, const Problem& problem, const mjData* start)
      : m_(m),
        d_(mj_makeData(m), mj_deleteData),
        problem_(problem),
        nx_(2 * m->nv),
        effort_(m->opt.timestep * problem.effort),
        start_(StateOf(m, start)),
        a_(problem.steps, Matrix(nx_, nx_)),
        b_(problem.steps, Matrix(nx_, m->nu)),
        c_(problem.steps, Matrix(m->nsensordata, nx_)) {
    plan_.knots.assign(problem.steps, {.state = start_,
                                       .control = View(start->ctrl, m->nu),
                                       .change = Vector::Zero(m->nu),
                                       .gain = Matrix::Zero(m->nu, nx_)});
    plan_ = Simulate(0);
  }

  double cost() const { return plan_.cost; }

  void Linearize(const Derivative& derivative) {
    for (int k = 0; k < problem_.steps; ++k) {
      const Knot& knot = plan_.knots[k];
      mj_setState(m_, d_.get(), knot.state.data(), kState);
      std::ranges::copy(knot.warm_start, d_->qacc_warmstart);
      std::ranges::copy(knot.control, d_->ctrl);
      // The only call that differs between the runs.
      derivative(m_, d_.get(), 1e-6, /*flg_centered=*/false, a_[k].data(),
                 b_[k].data(), WantedC(k), nullptr);
    }
  }

  // Takes the longest step that lowers the cost, and adapts the damping.
  void Improve() {
    if (SweepBackward()) {
      for (int halvings = 0; halvings < kMaxHalvings; ++halvings) {
        Plan trial = Simulate(1.0 / (1 << halvings));
        if (!(trial.cost < plan_.cost)) continue;
        plan_ = std::move(trial);
        damping_ *= halvings < 2 ? 0.3 : 2;
        return;
      }
    }
    damping_ = std::max(10 * damping_, effort_);
  }

  void Control(double time, mjData* d) const {
    const double steps = time / m_->opt.timestep;
    const int k = std::min(static_cast<int>(steps + 1e-9), problem_.steps - 2);
    const Knot& knot = plan_.knots[k];
    const Vector error =
        Difference(m_, StateOf(m_, d), knot.state) -
        (steps - k) * Difference(m_, plan_.knots[k + 1].state, knot.state);
    std::ranges::copy(Clamped(knot.control + knot.gain * error), d->ctrl);
  }

  void Recede(int steps, const mjData* d, const LinearizingStep& step) {
    Knot last = plan_.knots.back();
    last.gain.setZero();
    plan_.knots.erase(plan_.knots.begin(), plan_.knots.begin() + steps);
    plan_.knots.resize(problem_.steps, last);
    start_ = StateOf(m_, d);
    plan_ = Simulate(0, step);
    // A new problem owes little to the failures of the last.
    damping_ = std::min(damping_, 10 * effort_);
  }

 private:
  Vector Limits(int side) const {
    return Eigen::Map<const Matrix>(m_->actuator_ctrlrange, m_->nu, 2)
        .col(side);
  }

  Vector Clamped(const Vector& control) const {
    return control.cwiseMax(Limits(0)).cwiseMin(Limits(1));
  }

  double* WantedC(int k) {
    return problem_.residuals.empty() ? nullptr : c_[k].data();
  }

  // Follows the policy, with this share of its change. Without `step` it uses
  // mj_step, and leaves the matrices as they are.
  Plan Simulate(double share, const LinearizingStep& step = {}) {
    mjData* d = d_.get();
    mj_resetData(m_, d);
    mj_setState(m_, d, start_.data(), kState);
    Plan plan = {.knots = plan_.knots};
    for (int k = 0; k < problem_.steps; ++k) {
      Knot& knot = plan.knots[k];
      const Vector state = StateOf(m_, d);
      knot.control = Clamped(knot.control + share * knot.change +
                             knot.gain * Difference(m_, state, knot.state));
      knot.state = state;
      knot.warm_start = View(d->qacc_warmstart, m_->nv);
      std::ranges::copy(knot.control, d->ctrl);
      // Each leaves the sensors of its start.
      if (step) {
        step(m_, d, a_[k].data(), b_[k].data(), WantedC(k));
      } else {
        mj_step(m_, d);
      }
      knot.sensors = View(d->sensordata, m_->nsensordata);
      plan.cost += m_->opt.timestep * CostRateAt(m_, problem_, state, d);
    }
    plan.end = StateOf(m_, d);
    const Vector error = FromGoal(m_, problem_, plan.end);
    plan.cost += error.cwiseAbs2().dot(Weights(problem_.final)) / 2;
    // MuJoCo resets a simulation that diverges.
    if (d->warning[mjWARN_BADQACC].number > 0) {
      plan.cost = std::numeric_limits<double>::infinity();
    }
    return plan;
  }

  // Adds the gradient and the Gauss-Newton Hessian of step k's cost.
  void AddStateCost(int k, Vector& gradient, Matrix& hessian) const {
    const double h = m_->opt.timestep;
    const Knot& knot = plan_.knots[k];
    gradient += h * Weights(problem_.running)
                        .cwiseProduct(FromGoal(m_, problem_, knot.state));
    hessian.diagonal() += h * Weights(problem_.running);
    for (const Residual& residual : problem_.residuals) {
      Vector slope = Vector::Zero(nx_);
      for (const auto& [index, factor] : residual.terms) {
        slope += factor * c_[k].row(index).transpose();
      }
      const double value = ValueOf(residual, knot.sensors.data());
      const double curvature =
          h * residual.weight / std::hypot(value, residual.knee);
      gradient += curvature * value * slope;
      hessian.noalias() += curvature * slope * slope.transpose();
    }
  }

  // The Riccati recursion on the cost to go, V. Fails if it is not convex.
  bool SweepBackward() {
    const int nu = static_cast<int>(m_->nu);
    Vector v_x =
        Weights(problem_.final).cwiseProduct(FromGoal(m_, problem_, plan_.end));
    Matrix v_xx = Weights(problem_.final).asDiagonal();
    for (int k = problem_.steps - 1; k >= 0; --k) {
      Knot& knot = plan_.knots[k];
      const Vector& u = knot.control;
      Vector q_x = a_[k].transpose() * v_x;
      const Vector q_u = effort_ * u + b_[k].transpose() * v_x;
      const Matrix bt_v = b_[k].transpose() * v_xx;
      const Matrix q_ux = bt_v * a_[k];
      Matrix q_xx = a_[k].transpose() * v_xx * a_[k];
      AddStateCost(k, q_x, q_xx);
      Matrix q_uu = bt_v * b_[k];
      q_uu.diagonal().array() += effort_ + damping_;

      // Controls that end on a limit get no feedback.
      knot.change.setZero();
      Matrix factor(nu, nu + 7);
      std::vector<int> free(nu);
      const Vector lower = Limits(0) - u;
      const Vector upper = Limits(1) - u;
      const int num_free =
          mju_boxQP(knot.change.data(), factor.data(), free.data(), q_uu.data(),
                    q_u.data(), nu, lower.data(), upper.data());
      if (num_free < 0) return false;
      free.resize(num_free);
      const Matrix free_uu = q_uu(free, free);
      const Matrix free_ux = q_ux(free, Eigen::indexing::all);
      const Matrix free_gain = free_uu.llt().solve(free_ux);
      knot.gain.setZero();
      knot.gain(free, Eigen::indexing::all) = -free_gain;

      v_x = q_x + q_ux.transpose() * knot.change;
      q_xx -= free_ux.transpose() * free_gain;
      v_xx = (q_xx + q_xx.transpose()) / 2;
    }
    return true;
  }

  const mjModel* m_;
  std::unique_ptr<mjData, void (*)(mjData*)> d_;
  const Problem& problem_;
  Eigen::Index nx_;
  double effort_;
  double damping_ = 0;
  Vector start_;
  std::vector<Matrix> a_, b_, c_;
  Plan plan_;
};

Solver::Solver(const mjModel* m, const Problem& problem, const mjData* start)
    : impl_(std::make_unique<Impl>(m, problem, start)) {}
Solver::~Solver() = default;

double Solver::cost() const { return impl_->cost(); }
void Solver::Linearize(const Derivative& derivative) {
  impl_->Linearize(derivative);
}
void Solver::Improve() { impl_->Improve(); }
void Solver::Control(double time, mjData* d) const { impl_->Control(time, d); }
void Solver::Recede(int steps, const mjData* d) { impl_->Recede(steps, d, {}); }
void Solver::Recede(int steps, const mjData* d, const LinearizingStep& step) {
  impl_->Recede(steps, d, step);
}

}  // namespace ilqr
