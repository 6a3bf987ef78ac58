#include "tools/cli/identify/least_squares.h"

#include <Eigen/Core>
#include <Eigen/QR>
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <span>
#include <unsupported/Eigen/LevenbergMarquardt>
#include <utility>
#include <vector>

namespace mjgrad::tools {
namespace {

using RowMatrix =
    Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Eigen::Map<const RowMatrix> TriangleOf(const LinearProblem& problem) {
  const int width = problem.unknowns() + 1;
  return {problem.Triangle().data(), width, width};
}

// Gives Eigen's MINPACK solver the triangle in place of [J r]. Its unknowns are
// offsets from the first point, because it sizes its first step by their norm.
class Functor : public Eigen::DenseFunctor<double> {
 public:
  Functor(const Minimization& minimization, std::span<const double> origin)
      : DenseFunctor(origin.size(), origin.size() + 1),
        minimization_(minimization),
        origin_(origin.begin(), origin.end()) {}

  int operator()(const InputType& offset, ValueType& residuals) {
    if (best_ && (offset - best_offset_).norm() < minimization_.smallest_step) {
      return kStop;
    }
    std::vector<double> x = origin_;
    for (std::size_t i = 0; i < x.size(); ++i) x[i] += offset[i];
    last_ = minimization_.evaluate(x);
    if (last_ && TriangleOf(*last_).allFinite()) {
      residuals = TriangleOf(*last_).col(inputs());
      return 0;
    }
    residuals.setConstant(1e100);
    return best_ ? 0 : kStop;
  }

  // The solver asks only at the best point.
  int df(const InputType&, JacobianType& jacobian) const {
    jacobian = TriangleOf(*best_).leftCols(inputs());
    return 0;
  }

  void Accept(const InputType& offset) {
    best_ = std::move(last_);
    best_offset_ = offset;
    minimization_.accept(*best_);
  }

  const std::optional<LinearProblem>& best() const { return best_; }

 private:
  static constexpr int kStop = -1;

  const Minimization& minimization_;
  std::vector<double> origin_;
  std::optional<LinearProblem> last_, best_;
  InputType best_offset_;
};

}  // namespace

LinearProblem::LinearProblem(int unknowns)
    : n_(unknowns), rows_((unknowns + 1) * (unknowns + 1)) {}

std::span<double> LinearProblem::AddRow() {
  const std::size_t width = n_ + 1;
  if (rows_.size() >= width * (4 * width + 256)) Fold();
  rows_.resize(rows_.size() + width);
  return std::span(rows_).last(width);
}

void LinearProblem::AddPrior(std::span<const double> offsets, double sigma) {
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    const std::span<double> row = AddRow();
    row[i] = 1 / sigma;
    row.back() = offsets[i] / sigma;
  }
}

void LinearProblem::Add(const LinearProblem& other) {
  for (int i = 0; i <= n_; ++i) {
    std::copy_n(&other.Triangle()[i * (n_ + 1)], n_ + 1, AddRow().begin());
  }
}

void LinearProblem::Fold() const {
  const int width = n_ + 1;
  const int count = rows_.size() / width;
  if (count == width) return;
  const Eigen::HouseholderQR<Eigen::MatrixXd> qr(
      Eigen::MatrixXd(Eigen::Map<RowMatrix>(rows_.data(), count, width)));
  rows_.resize(width * width);
  Eigen::Map<RowMatrix>(rows_.data(), width, width) =
      qr.matrixQR().topRows(width).triangularView<Eigen::Upper>();
}

std::span<const double> LinearProblem::Triangle() const {
  Fold();
  return rows_;
}

double LinearProblem::Cost() const {
  return TriangleOf(*this).col(n_).squaredNorm();
}

double LinearProblem::LogVolume() const {
  return -TriangleOf(*this).diagonal().head(n_).array().abs().log().sum();
}

double LinearProblem::RemovableCost() const {
  return TriangleOf(*this).col(n_).head(n_).squaredNorm();
}

std::vector<double> LinearProblem::StepFor(
    std::span<const double> change) const {
  std::vector<double> step(change.begin(), change.end());
  TriangleOf(*this)
      .topLeftCorner(n_, n_)
      .triangularView<Eigen::Upper>()
      .solveInPlace(Eigen::Map<Eigen::VectorXd>(step.data(), n_));
  return step;
}

LinearProblem LinearProblem::First(int count) const {
  const auto all = TriangleOf(*this);
  LinearProblem first(count);
  Eigen::Map<RowMatrix> part(first.rows_.data(), count + 1, count + 1);
  part.topLeftCorner(count, count) = all.topLeftCorner(count, count);
  part.col(count).head(count) = all.col(n_).head(count);
  part(count, count) = all.col(n_).tail(n_ + 1 - count).norm();
  return first;
}

LinearProblem LinearProblem::Eliminate(int count) const {
  const int width = n_ + 1 - count;
  LinearProblem rest(n_ - count);
  Eigen::Map<RowMatrix>(rest.rows_.data(), width, width) =
      TriangleOf(*this).bottomRightCorner(width, width);
  return rest;
}

std::optional<LinearProblem> Minimize(const Minimization& minimization,
                                      std::span<const double> x) {
  namespace lm = Eigen::LevenbergMarquardtSpace;
  Functor functor(minimization, x);
  Eigen::LevenbergMarquardt<Functor> solver(functor);
  solver.setExternalScaling(true);
  solver.diag().setOnes(x.size());
  solver.setFactor(minimization.radius);
  solver.setFtol(0);
  solver.setMaxfev(20 + 4 * minimization.max_iterations);
  Eigen::VectorXd offset = Eigen::VectorXd::Zero(x.size());
  if (solver.minimizeInit(offset) != lm::NotStarted) return std::nullopt;
  functor.Accept(offset);

  int idle = 0;  // Successive steps that gained less than the tolerance.
  for (int i = 0; i < minimization.max_iterations && idle < 3; ++i) {
    const double cost = functor.best()->Cost();
    const double tolerance = minimization.absolute_tolerance +
                             minimization.relative_tolerance * cost;
    if (functor.best()->RemovableCost() <= tolerance) break;
    const Eigen::Index steps = solver.iterations();
    const lm::Status status = solver.minimizeOneStep(offset);
    if (solver.iterations() > steps) functor.Accept(offset);
    if (status != lm::Running) break;
    idle = cost - functor.best()->Cost() < tolerance ? idle + 1 : 0;
  }
  return functor.best();
}

}  // namespace mjgrad::tools
