#include "plugin/smoothing/gap_response.h"

#include <Eigen/Core>
#include <Eigen/LU>
#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "plugin/math/block_solver.h"
#include "plugin/smoothing/boundary_law.h"
#include "plugin/smoothing/boundary_set.h"
#include "plugin/smoothing/dof_rows.h"

namespace mjgrad {
namespace {

// A mean slope is good to a percent at best, and is a difference of two solves.
constexpr double kExcessTolerance = 1e-6;  // Relative to the forces.
constexpr int kMaxNewtonSteps = 30;
constexpr int kMaxHalvings = 30;

// A boundary may stay in its regime if that changes a secant by less than about
// this share.
constexpr double kRegimeTolerance = 0.1;

// A boundary's law less its linear model in H, when the members' excess forces
// add `response` to its residual.
BoundaryForce Excess(const NearBoundary& boundary,
                     const std::optional<BoundaryLaw::Depth>& depth,
                     const FrameVector& response) {
  const int size = boundary.law.size();
  FrameVector residual = {};
  FrameVector change = {};  // r − r₀
  for (int k = 0; k < size; ++k) {
    residual[k] = boundary.end_residual[k] + response[k];
    change[k] = residual[k] - boundary.start_residual[k];
  }
  BoundaryForce result = depth.has_value()
                             ? boundary.law.Force(residual, *depth)
                             : BoundaryForce();
  if (!boundary.closed()) return result;
  const BoundaryForce& start = boundary.start_force;
  for (int k = 0; k < size; ++k) {
    double relief = 0;
    for (int j = 0; j < size; ++j) {
      relief += start.curvature[k][j] * change[j];
      result.curvature[k][j] -= start.curvature[k][j];
    }
    result.cost += change[k] * (start.force[k] - relief / 2);
    result.force[k] -= start.force[k] - relief;
  }
  return result;
}

}  // namespace

void GapResponse::Reset(const BoundarySet& set, const BlockSolver& hessian,
                        int nv) {
  set_ = &set;
  hessian_ = &hessian;
  whitened_.Clear();
  first_whitened_.assign(set.all().size(), -1);
  scratch_.assign(nv, 0);
  for (std::vector<double>& motion : motions_) motion.assign(nv, 0);
}

int GapResponse::Whiten(const NearBoundary& boundary) {
  int& first_row = first_whitened_[&boundary - set_->all().data()];
  if (first_row >= 0) return first_row;
  first_row = whitened_.size();
  for (int k = 0; k < boundary.law.size(); ++k) {
    const DofRow row = set_->jacobian()[boundary.first_row + k];
    std::ranges::copy(row.values, scratch_.begin() + row.first);
    const int first = hessian_->HalfSolve(scratch_, row.first, row.end());
    whitened_.Append(first, row.end());
    for (int dof = first; dof < row.end(); ++dof) {
      whitened_.At(first_row + k, dof) = std::exchange(scratch_[dof], 0);
    }
  }
  return first_row;
}

// Whether a normal force on the first member moves any row of `boundary`.
bool GapResponse::IsCoupled(const NearBoundary& boundary) {
  const int first = Whiten(boundary);
  const DofRow normal = whitened_[whitened_row_[0]];
  for (int k = 0; k < boundary.law.size(); ++k) {
    if (whitened_[first + k].Times(normal) != 0) return true;
  }
  return false;
}

void GapResponse::Add(const NearBoundary& boundary,
                      const std::optional<BoundaryLaw::Depth>& depth) {
  members_.push_back({&boundary, rows_, depth});
  const int first = Whiten(boundary);
  for (int k = 0; k < boundary.law.size(); ++k, ++rows_) {
    whitened_row_[rows_] = first + k;
    for (int other = 0; other <= rows_; ++other) {
      coupling_[rows_][other] = coupling_[other][rows_] =
          whitened_[first + k].Times(whitened_[whitened_row_[other]]);
    }
  }
}

void GapResponse::Begin(const NearBoundary& boundary) {
  members_.clear();
  rows_ = 0;
  overflowed_ = false;
  Add(boundary, std::nullopt);
}

bool GapResponse::Join(const NearBoundary& boundary,
                       const std::optional<BoundaryLaw::Depth>& depth) {
  if (std::ranges::count(members_, &boundary, &Member::boundary) > 0 ||
      !IsCoupled(boundary)) {
    return false;
  }
  if (rows_ + boundary.law.size() > kMaxRows) {
    overflowed_ = true;
    return false;
  }
  Add(boundary, depth);
  return true;
}

void GapResponse::Spread(const Vector& excess,
                         std::vector<double>& motion) const {
  for (int i = 0; i < rows_; ++i) {
    whitened_[whitened_row_[i]].AddTo(excess[i], motion.data());
  }
}

FrameVector GapResponse::ExcessOfOther(const NearBoundary& boundary,
                                       const std::vector<double>& motion) {
  const int first = Whiten(boundary);
  FrameVector response = {};
  for (int k = 0; k < boundary.law.size(); ++k) {
    response[k] = whitened_[first + k].Times(motion.data());
  }
  return Excess(boundary, boundary.start_depth, response).force;
}

bool GapResponse::JoinThoseThatSwitch(const Vector& from, const Vector& to) {
  // A force f is weighed by the motion that it gives a free body, f² / mass.
  const auto weigh = [](const NearBoundary& boundary, const double* a,
                        const double* b) {
    double sum = 0;
    for (int k = 0; k < std::min(boundary.law.size(), 3); ++k) {
      sum += (a[k] - b[k]) * (a[k] - b[k]);
    }
    return boundary.law.inverse_weight() * sum;
  };
  const NearBoundary& first = *members_[0].boundary;
  const double threshold = kRegimeTolerance * kRegimeTolerance *
                           weigh(first, from.data(), to.data());
  if (threshold == 0) return false;
  Spread(from, motions_[0]);
  Spread(to, motions_[1]);
  bool joined = false;
  for (const NearBoundary& other : set_->all()) {
    if (!other.closed() ||
        std::ranges::count(members_, &other, &Member::boundary) > 0 ||
        !IsCoupled(other)) {
      continue;
    }
    if (weigh(other, ExcessOfOther(other, motions_[0]).data(),
              ExcessOfOther(other, motions_[1]).data()) > threshold) {
      joined |= Join(other, other.start_depth);
    }
  }
  for (int i = 0; i < rows_; ++i) {
    const DofRow row = whitened_[whitened_row_[i]];
    for (std::vector<double>& motion : motions_) {
      std::fill_n(motion.begin() + row.first, row.values.size(), 0);
    }
  }
  return joined;
}

void GapResponse::Evaluate(const Vector& excess, Evaluation& result) const {
  result.cost = 0;
  for (const auto& [boundary, first_row, depth] : members_) {
    const int size = boundary->law.size();
    FrameVector response = {};
    for (int k = 0; k < size; ++k) {
      const Vector& row = coupling_[first_row + k];
      for (int j = 0; j < rows_; ++j) response[k] += row[j] * excess[j];
      result.cost += excess[first_row + k] * response[k] / 2;
    }
    const BoundaryForce own = Excess(*boundary, depth, response);
    result.cost += own.cost;
    for (int k = 0; k < size; ++k) {
      result.imbalance[first_row + k] = own.force[k] - excess[first_row + k];
      result.curvature[first_row + k] = own.curvature[k];
    }
  }
}

// (I + (G − G₀) W) step = imbalance.
void GapResponse::NewtonStep(const Evaluation& at, Vector& step) const {
  using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic,
                               Eigen::RowMajor, kMaxRows, kMaxRows>;
  Matrix matrix = Matrix::Identity(rows_, rows_);
  for (const Member& member : members_) {
    const int first = member.first_row;
    const int size = member.boundary->law.size();
    for (int row = first; row < first + size; ++row) {
      for (int k = 0; k < size; ++k) {
        for (int j = 0; j < rows_; ++j) {
          matrix(row, j) += at.curvature[row][k] * coupling_[first + k][j];
        }
      }
    }
  }
  Eigen::Map<Eigen::VectorXd>(step.data(), rows_) = matrix.partialPivLu().solve(
      Eigen::Map<const Eigen::VectorXd>(at.imbalance.data(), rows_));
}

void GapResponse::Solve(const std::optional<BoundaryLaw::Depth>& depth,
                        Vector& excess) {
  members_[0].depth = depth;

  // In the norm of W's diagonal, which makes forces and torques comparable.
  const auto size_of = [this](const Vector& force) {
    double sum = 0;
    for (int i = 0; i < rows_; ++i)
      sum += coupling_[i][i] * force[i] * force[i];
    return sum;
  };
  const double start_force = members_[0].boundary->start_force.force[0];
  const double start_size = coupling_[0][0] * start_force * start_force;
  Evaluation at;
  Evaluate(excess, at);
  for (int iteration = 0; iteration < kMaxNewtonSteps; ++iteration) {
    if (size_of(at.imbalance) <=
        kExcessTolerance * kExcessTolerance * (size_of(excess) + start_size)) {
      return;
    }
    Vector step;
    NewtonStep(at, step);
    const double cost = at.cost;
    Vector trial;
    for (int halvings = 0;; ++halvings) {
      if (halvings == kMaxHalvings) return;  // Only rounding is left.
      const double share = 1.0 / (1 << halvings);
      for (int i = 0; i < rows_; ++i) trial[i] = excess[i] + share * step[i];
      Evaluate(trial, at);
      if (at.cost < cost) break;
    }
    std::copy_n(trial.begin(), rows_, excess.begin());
  }
}

double GapResponse::NormalAcceleration(const Vector& excess) const {
  double sum = 0;
  for (int j = 0; j < rows_; ++j) sum += coupling_[0][j] * excess[j];
  return sum;
}

}  // namespace mjgrad
