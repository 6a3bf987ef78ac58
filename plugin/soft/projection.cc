#include "plugin/soft/projection.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "plugin/math/vec3.h"

namespace mjgrad::soft {
namespace {

// Keeps slopes finite where a projection is not unique.
constexpr double kMinDenominator = 1e-9;

// The eigenvectors of FᵀF by Jacobi rotations. A general SVD takes several
// times as long, and this is the inner loop of every solve.
class Jacobi {
 public:
  explicit Jacobi(const Mat3& f) {
    const Mat3 columns = f.Transposed();
    for (int k = 0; k < 3; ++k) {
      diagonal_[k] = Dot(columns.rows[k], columns.rows[k]);
      off_[k] = Dot(columns.rows[(k + 1) % 3], columns.rows[(k + 2) % 3]);
    }
    negligible_ = 5e-17 * (diagonal_[0] + diagonal_[1] + diagonal_[2]);
  }

  // As the rows of a rotation, largest eigenvalue first.
  Mat3 Eigenvectors() {
    for (int sweep = 0; sweep < 12; ++sweep) {
      int rotations = Rotate<0, 1, 2>();
      rotations += Rotate<1, 2, 0>();
      rotations += Rotate<2, 0, 1>();
      if (rotations == 0) break;
    }
    Order(0, 1);
    Order(1, 2);
    Order(0, 1);
    return {{vectors_[0], vectors_[1], Cross(vectors_[0], vectors_[1])}};
  }

 private:
  // Zeroes entry (p, q), and returns the number of rotations that took.
  template <int p, int q, int r>
  int Rotate() {
    const double entry = off_[r];
    if (!(std::abs(entry) > negligible_)) return 0;
    const double gap = 0.5 * (diagonal_[q] - diagonal_[p]);
    const double radius = std::sqrt(gap * gap + entry * entry);
    const double adjacent = std::abs(gap) + radius;
    const double opposite = std::copysign(1.0, gap) * entry;
    const double scale = 1 / std::sqrt(2 * radius * adjacent);
    const double c = adjacent * scale;
    const double s = opposite * scale;
    const double shift = opposite / adjacent * entry;
    diagonal_[p] -= shift;
    diagonal_[q] += shift;
    const double rp = off_[q];
    const double rq = off_[p];
    off_[r] = 0;
    off_[q] = c * rp - s * rq;
    off_[p] = s * rp + c * rq;
    const Vec3d first = vectors_[p];
    vectors_[p] = c * first - s * vectors_[q];
    vectors_[q] = s * first + c * vectors_[q];
    return 1;
  }

  void Order(int i, int j) {
    if (diagonal_[i] >= diagonal_[j]) return;
    std::swap(diagonal_[i], diagonal_[j]);
    std::swap(vectors_[i], vectors_[j]);
  }

  Vec3d diagonal_;
  Vec3d off_;  // Entry k couples the two other axes.
  double negligible_;
  std::array<Vec3d, 3> vectors_ = Mat3::Identity().rows;
};

Vec3d AnyPerpendicular(const Vec3d& unit) {
  return Normalized(Cross(unit, UnitVector(std::abs(unit[0]) < 0.5 ? 0 : 1)));
}

}  // namespace

SignedSvd Decompose(const Mat3& deformation) {
  SignedSvd svd;
  svd.right = Jacobi(deformation).Eigenvectors();
  // The columns of F W are σᵢuᵢ. A collapsed element leaves some of U free.
  const Vec3d first = deformation * svd.right.rows[0];
  const Vec3d u0 = Normalized(first);
  Vec3d second = deformation * svd.right.rows[1];
  second -= Dot(u0, second) * u0;
  svd.sigma[0] = Dot(u0, first);
  svd.sigma[1] = Norm(second);
  const Vec3d u1 = svd.sigma[1] > 1e-12 * (1 + svd.sigma[0])
                       ? second / svd.sigma[1]
                       : AnyPerpendicular(u0);
  svd.left = {{u0, u1, Cross(u0, u1)}};
  svd.sigma[2] = Dot(svd.left.rows[2], deformation * svd.right.rows[2]);
  return svd;
}

// Each dᵢ is a root of d² − σᵢd + γ. The two larger stretches take the larger
// root, but the smallest may take either, so it is the unknown: with t = d₂,
// γ = t(σ₂ − t), and t d₀ d₁ − 1 changes sign on (0, 1].
VolumeProjection ProjectVolume(const Vec3d& sigma) {
  const Vec3d cofactor(sigma[1] * sigma[2], sigma[0] * sigma[2],
                       sigma[0] * sigma[1]);
  double t = sigma[2] - (cofactor[2] * sigma[2] - 1) * cofactor[2] /
                            Dot(cofactor, cofactor);
  if (!(t > 0 && t <= 1)) t = 1;
  double low = 0;
  double high = 1;
  VolumeProjection result;
  for (int iteration = 0; iteration < 100; ++iteration) {
    const double gamma = t * (sigma[2] - t);
    const double root0 =
        std::sqrt(std::max(sigma[0] * sigma[0] - 4 * gamma, 1e-30));
    const double root1 =
        std::sqrt(std::max(sigma[1] * sigma[1] - 4 * gamma, 1e-30));
    const double d0 = 0.5 * (sigma[0] + root0);
    const double d1 = 0.5 * (sigma[1] + root1);
    result = {{d0, d1, t}, gamma};
    const double excess = t * d0 * d1 - 1;
    if (!(std::abs(excess) > 1e-15) || high - low <= 4e-16 * high) break;
    (excess > 0 ? high : low) = t;
    const double slope = d0 * d1 + t * (2 * t - sigma[2]) *
                                       (d1 * root1 + d0 * root0) /
                                       (root0 * root1);
    t -= excess / slope;
    if (!(t > low && t < high)) t = 0.5 * (low + high);
  }
  return result;
}

StressSlope DifferentiateStress(const Vec3d& sigma,
                                const VolumeProjection& volume,
                                double rotation_weight, double volume_weight) {
  const Vec3d& d = volume.stretch;
  const double gamma = volume.multiplier;
  const Vec3d n(d[1] * d[2], d[0] * d[2], d[0] * d[1]);  // 1/d
  Vec3d e;
  for (int k = 0; k < 3; ++k) e[k] = 1 - gamma * n[k] * n[k];

  // ∂d/∂σ inverts diag(e) on the plane normal to n. As [n]×ᵀ diag(e) [n]× over
  // nᵀ adj(diag(e)) n, it stays finite where an entry of e passes through zero.
  const double determinant = n[0] * n[0] * e[1] * e[2] +
                             n[1] * n[1] * e[0] * e[2] +
                             n[2] * n[2] * e[0] * e[1];
  const double scale = volume_weight / std::max(determinant, kMinDenominator);
  const double total = rotation_weight + volume_weight;
  StressSlope slope;
  for (int k = 0; k < 3; ++k) {
    const int i = (k + 1) % 3;
    const int j = (k + 2) % 3;
    slope.diagonal.rows[k][k] =
        total - scale * (e[i] * n[j] * n[j] + e[j] * n[i] * n[i]);
    slope.diagonal.rows[i][j] = scale * e[k] * n[i] * n[j];
    slope.diagonal.rows[j][i] = slope.diagonal.rows[i][j];
    slope.symmetric[k] =
        total -
        volume_weight / std::max(1 - gamma * n[i] * n[j], kMinDenominator);
    slope.skew[k] =
        total - (2 * rotation_weight + volume_weight * (d[i] + d[j])) /
                    std::max(sigma[i] + sigma[j], kMinDenominator);
  }
  return slope;
}

}  // namespace mjgrad::soft
