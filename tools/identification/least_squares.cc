#include "tools/identification/least_squares.h"

#include <Eigen/Core>
#include <Eigen/QR>
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

namespace mjgrad::tools {
namespace {

using RowMatrix =
    Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Eigen::Map<const RowMatrix> TriangleOf(const LinearProblem& problem) {
  const int width = problem.unknowns() + 1;
  return {problem.Triangle().data(), width, width};
}

Eigen::Map<const Eigen::VectorXd> VectorOf(std::span<const double> values) {
  return {values.data(), std::ssize(values)};
}

// The problem whose [J r] is `rows`.
LinearProblem ProblemOf(const RowMatrix& rows) {
  LinearProblem problem(rows.cols() - 1);
  for (int i = 0; i < rows.rows(); ++i) {
    std::copy_n(rows.row(i).data(), rows.cols(), problem.AddRow().begin());
  }
  return problem;
}

// Finds the damping μ that gives this length by Newton's method on 1 / |δ(μ)|,
// which is nearly linear (Moré 1978).
Eigen::VectorXd StepWithin(const LinearProblem& problem, double radius) {
  const int n = problem.unknowns();
  LinearProblem damped = problem;
  for (double damping = 0;;) {
    const RowMatrix r = TriangleOf(damped).topLeftCorner(n, n);
    Eigen::VectorXd step = -TriangleOf(damped).col(n).head(n);
    r.triangularView<Eigen::Upper>().solveInPlace(step);
    const double length = step.norm();
    if (!(length > 1.1 * radius)) return step;
    r.transpose().triangularView<Eigen::Lower>().solveInPlace(step);
    damping += std::pow(length / step.norm(), 2) * (length / radius - 1);
    damped = problem;
    damped.AddPrior(std::vector<double>(n), 1 / std::sqrt(damping));
  }
}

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

double LinearProblem::Gain(std::span<const double> step) const {
  const Eigen::VectorXd change =
      TriangleOf(*this).leftCols(n_).lazyProduct(VectorOf(step));
  return -change.dot(change + 2 * TriangleOf(*this).col(n_));
}

// Heads for the best step of the free unknowns. One that meets its bound on the
// way stays there, and the others go on.
std::vector<double> LinearProblem::Step(double radius,
                                        std::span<const Interval> room) const {
  const auto all = TriangleOf(*this);
  std::vector<double> step(n_);
  std::vector<int> free;
  for (int i = 0; i < n_; ++i) {
    const bool rises = all.col(i).dot(all.col(n_)) < 0;
    if (room.empty() || (rises ? room[i].high : -room[i].low) > 0) {
      free.push_back(i);
    }
  }
  Eigen::VectorXd residual = all.col(n_);
  while (!free.empty()) {
    const int count = free.size();
    RowMatrix rows(n_ + 1, count + 1);
    for (int k = 0; k < count; ++k) rows.col(k) = all.col(free[k]);
    rows.col(count) = residual;
    const Eigen::VectorXd target = StepWithin(ProblemOf(rows), radius);
    double share = 1;
    int stopped = -1;
    for (int k = 0; k < count && !room.empty(); ++k) {
      const int i = free[k];
      const double reached = std::clamp(target[k], room[i].low, room[i].high);
      if (reached == target[k]) continue;
      const double part = (reached - step[i]) / (target[k] - step[i]);
      if (part < share) share = part, stopped = k;
    }
    for (int k = 0; k < count; ++k) {
      step[free[k]] += share * (target[k] - step[free[k]]);
    }
    if (stopped < 0) break;
    residual += step[free[stopped]] * all.col(free[stopped]);
    free.erase(free.begin() + stopped);
  }
  return step;
}

LinearProblem LinearProblem::First(int count) const {
  RowMatrix rows = TriangleOf(*this).leftCols(count + 1);
  rows.col(count) = TriangleOf(*this).col(n_);
  return ProblemOf(rows);
}

std::vector<double> LinearProblem::Response(int count) const {
  const RowMatrix r = TriangleOf(*this).topLeftCorner(count, count);
  std::vector<double> response(count * (n_ - count));
  for (int j = 0; j < n_ - count; ++j) {
    Eigen::VectorXd column = -TriangleOf(*this).col(count + j).head(count);
    r.triangularView<Eigen::Upper>().solveInPlace(column);
    for (int i = 0; i < count; ++i) response[i * (n_ - count) + j] = column[i];
  }
  return response;
}

LinearProblem LinearProblem::Follow(int count,
                                    std::span<const double> response) const {
  RowMatrix rows = TriangleOf(*this).rightCols(n_ - count + 1);
  rows.leftCols(n_ - count) += TriangleOf(*this).leftCols(count).lazyProduct(
      Eigen::Map<const RowMatrix>(response.data(), count, n_ - count));
  return ProblemOf(rows);
}

}  // namespace mjgrad::tools
