#include "tools/identification/estimates.h"

#include <Eigen/Core>
#include <Eigen/SVD>
#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "tools/identification/models.h"

namespace mjgrad::tools {
namespace {

using Dense =
    Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
#if EIGEN_VERSION_AT_LEAST(3, 4, 90)
using Svd = Eigen::JacobiSVD<Dense, int{Eigen::ComputeFullV} |
                                        Eigen::NoQRPreconditioner>;
#else  // Eigen 3.4 takes at run time the option that later ones take above.
struct Svd : Eigen::JacobiSVD<Dense, Eigen::NoQRPreconditioner> {
  explicit Svd(const Dense& matrix) : JacobiSVD(matrix, Eigen::ComputeFullV) {}
};
#endif

// A direction is unseen if its singular value is rounding beside the largest,
// or if the unknowns would have to move by 1000 to show above the noise.
constexpr double kRounding = 1e-9;
constexpr double kLeastSingularValue = 1e-3;

// A value depends on the unseen directions if they hold this share of it.
constexpr double kUnseenShare = 1e-3;

// [J r], folded.
Dense RowsOf(const LinearProblem& problem) {
  const int width = problem.unknowns() + 1;
  return Eigen::Map<const Dense>(problem.Triangle().data(), width, width);
}

Dense Product(const Dense& a, const Dense& b) { return a.lazyProduct(b); }

// Returns a column for each block: how far its errors pull the estimate, in
// the basis `whitening` in which JᵀJ = 1. The fit has absorbed the share H =
// JᵀJ of a block's own errors, so its gradient is multiplied by (1 − H)^−½
// (Bell and McCaffrey 2002). On white noise the pulls then have the
// covariance 1. The `jackknife` takes (1 − H)⁻¹, the shift from leaving the
// block out, which is safer when a few blocks weigh unequally.
Dense Pulls(std::span<const LinearProblem> blocks, const Dense& whitening,
            bool jackknife) {
  // A block that alone determines a direction says nothing of its scatter.
  constexpr double kLeastLeft = 0.01;
  const Eigen::Index n = whitening.rows(), rank = whitening.cols();
  Dense pulls(rank, blocks.size());
  // The errors are taken at the linear problem's minimum. A fit may end short
  // of it, and (1 − H)⁻¹ would magnify the distance.
  Dense step = Dense::Zero(rank, 1);
  for (const LinearProblem& block : blocks) {
    const Dense rows = RowsOf(block);
    step -= Product(Product(rows.leftCols(n), whitening).transpose(),
                    rows.rightCols(1));
  }
  for (int b = 0; b < pulls.cols() && rank > 0; ++b) {
    const Dense rows = RowsOf(blocks[b]);
    const Dense slopes = Product(rows.leftCols(n), whitening);
    const Dense errors = rows.rightCols(1) + Product(slopes, step);
    const Svd share(Product(slopes.transpose(), slopes));
    Dense pull = Product(share.matrixV().transpose(),
                         Product(slopes.transpose(), errors));
    for (int i = 0; i < rank; ++i) {
      const double left = std::max(1 - share.singularValues()[i], kLeastLeft);
      pull(i, 0) /= jackknife ? left / std::sqrt(1 - 1.0 / pulls.cols())
                              : std::sqrt(left);
    }
    pulls.col(b) = Product(share.matrixV(), pull);
  }
  return pulls;
}

// Each value gets the greatest of its variances: what white noise would give,
// and what the scatter of each partition's blocks shows. `slopes` is by the
// whitened unknowns. The correlations are those of the covariances' sum.
Dense Covariance(const Dense& slopes, const Dense& whitening,
                 std::span<const std::vector<LinearProblem>> partitions) {
  Dense sum = Product(slopes, slopes.transpose());
  Eigen::VectorXd greatest = sum.diagonal();
  for (const std::vector<LinearProblem>& blocks : partitions) {
    const Dense shifts =
        Product(slopes, Pulls(blocks, whitening, &blocks != partitions.data()));
    const Dense scatter = Product(shifts, shifts.transpose());
    greatest = greatest.cwiseMax(scatter.diagonal());
    sum += scatter;
  }
  for (int i = 0; i < sum.rows(); ++i) {
    const double scale =
        greatest[i] > 0 ? std::sqrt(greatest[i] / sum(i, i)) : 0;
    sum.row(i) *= scale;
    sum.col(i) *= scale;
  }
  return sum;
}

}  // namespace

std::vector<Estimate> MakeEstimates(
    const Unknowns& unknowns,
    std::span<const std::vector<LinearProblem>> partitions, double inflation,
    std::vector<double>& covariance) {
  const Models& models = unknowns.models();
  const std::span<const int> values = models.distinct();
  const int n = unknowns.size();
  const int count = values.size();
  LinearProblem all(n);
  for (const LinearProblem& block : partitions[0]) all.Add(block);
  // With J = U S Vᵀ, white noise gives the unknowns the covariance V S⁻² Vᵀ.
  const Svd svd(Dense(RowsOf(all).topLeftCorner(n, n)));
  const Eigen::VectorXd& s = svd.singularValues();
  const int rank =
      (s.array() > std::max(kRounding * s[0], kLeastSingularValue)).count();
  Dense whitening = svd.matrixV().leftCols(rank);
  for (int k = 0; k < rank; ++k) whitening.col(k) /= s[k];

  Dense slopes(count, n);
  for (int i = 0; i < count; ++i) {
    std::ranges::copy(unknowns.ValueByUnknowns(values[i]), &slopes(i, 0));
  }
  covariance.resize(count * count);
  Eigen::Map<Dense> matrix(covariance.data(), count, count);
  matrix =
      inflation * Covariance(Product(slopes, whitening), whitening, partitions);

  // Row i: how value i changes along the unseen directions, beside its scale.
  Dense unseen = Product(slopes, svd.matrixV().rightCols(n - rank));
  const Eigen::VectorXd scales = slopes.rowwise().norm();
  for (int i = 0; i < count; ++i) {
    if (scales[i] > 0) unseen.row(i) /= scales[i];
  }

  std::vector<Estimate> estimates;
  for (int i = 0; i < count; ++i) {
    Estimate& estimate = estimates.emplace_back(
        Estimate{.label = models.labels()[values[i]],
                 .value = models.values()[values[i]],
                 .sigma = std::sqrt(matrix(i, i)),
                 .at_bound = unknowns.AtBound(values[i])});
    if (unseen.row(i).norm() <= kUnseenShare) {
      if (estimate.sigma > scales[i])
        estimate.verdict = Estimate::Verdict::kNoisy;
      continue;
    }
    matrix.row(i).setZero();
    matrix.col(i).setZero();
    matrix(i, i) = estimate.sigma = INFINITY;
    // Its partners move when it does, along the nearest unseen direction.
    for (int j = 0; j < count; ++j) {
      if (j != i && std::abs(unseen.row(i).dot(unseen.row(j))) >
                        0.05 * unseen.row(i).squaredNorm()) {
        estimate.partners.push_back(models.labels()[values[j]]);
      }
    }
    estimate.verdict = estimate.partners.empty() ? Estimate::Verdict::kNoEffect
                                                 : Estimate::Verdict::kCoupled;
  }
  return estimates;
}

}  // namespace mjgrad::tools
