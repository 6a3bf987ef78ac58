#include "tools/cli/identify/estimates.h"

#include <Eigen/Core>
#include <Eigen/SVD>
#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace mjgrad::tools {
namespace {

using RowMatrix =
    Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// A direction is unseen if its singular value is rounding beside the largest,
// or if the coordinates would have to move by 1000 to show above the noise.
constexpr double kRounding = 1e-9;
constexpr double kLeastSingularValue = 1e-3;

// A value depends on the unseen directions if they hold this share of it.
constexpr double kUnseenShare = 1e-3;

}  // namespace

std::vector<Estimate> MakeEstimates(const Parameters& parameters,
                                    const LinearProblem& information) {
  const int np = parameters.size();
  const int count = parameters.values().size();
  // With J = U S Vᵀ, the coordinates have the covariance V S⁻² Vᵀ.
  const Eigen::JacobiSVD<Eigen::MatrixXd,
                         int{Eigen::ComputeFullV} | Eigen::NoQRPreconditioner>
      svd(Eigen::MatrixXd(Eigen::Map<const RowMatrix>(
                              information.Triangle().data(), np + 1, np + 1)
                              .topLeftCorner(np, np)));
  const Eigen::VectorXd& s = svd.singularValues();
  const int rank =
      (s.array() > std::max(kRounding * s[0], kLeastSingularValue)).count();

  // Row i: how value i changes along each column of V, as a unit vector.
  Eigen::MatrixXd along =
      Eigen::Map<const RowMatrix>(parameters.values_by_coordinates().data(),
                                  count, np)
          .lazyProduct(svd.matrixV());
  const Eigen::VectorXd scales = along.rowwise().norm();
  for (int i = 0; i < count; ++i) along.row(i).normalize();
  const auto unseen = along.rightCols(np - rank);

  std::vector<Estimate> estimates;
  for (int i = 0; i < count; ++i) {
    Estimate& estimate = estimates.emplace_back(
        Estimate{parameters.labels()[i], parameters.values()[i]});
    if (unseen.row(i).norm() <= kUnseenShare) {
      const double relative = along.row(i)
                                  .head(rank)
                                  .cwiseQuotient(s.head(rank).transpose())
                                  .norm();
      estimate.sigma = scales[i] * relative;
      if (relative > 1) estimate.verdict = Estimate::Verdict::kNoisy;
      continue;
    }
    estimate.sigma = std::numeric_limits<double>::infinity();
    // Its partners move when it does, along the nearest unseen direction.
    for (int j = 0; j < count; ++j) {
      if (j != i && std::abs(unseen.row(i).dot(unseen.row(j))) >
                        0.05 * unseen.row(i).squaredNorm()) {
        estimate.partners.push_back(parameters.labels()[j]);
      }
    }
    estimate.verdict = estimate.partners.empty() ? Estimate::Verdict::kNoEffect
                                                 : Estimate::Verdict::kCoupled;
  }
  return estimates;
}

}  // namespace mjgrad::tools
