// The local step of projective dynamics: the nearest rotation and the nearest
// volume-preserving map to a deformation gradient, and their derivatives.

#ifndef MJGRAD_PLUGIN_SOFT_PROJECTION_H_
#define MJGRAD_PLUGIN_SOFT_PROJECTION_H_

#include "plugin/math/vec3.h"

namespace mjgrad::soft {

// F = U diag(σ) Wᵀ with rotations U and W, and σ₀ ≥ σ₁ ≥ |σ₂|. An inverted
// element has σ₂ < 0, so that its projections turn it the right way out.
struct SignedSvd {
  Mat3 left;   // Uᵀ: the rows are the singular vectors.
  Mat3 right;  // Wᵀ
  Vec3d sigma;
};

SignedSvd Decompose(const Mat3& deformation);

// The point d nearest to σ with d₀d₁d₂ = 1, and the multiplier γ in
// dᵢ − σᵢ + γ/dᵢ = 0.
struct VolumeProjection {
  Vec3d stretch;
  double multiplier = 0;
};

VolumeProjection ProjectVolume(const Vec3d& sigma);

// ∂(stress)/∂F in the frame F̂ = Uᵀ δF W. Entry k of the vectors is for the pair
// of axes (i, j) other than k.
struct StressSlope {
  Mat3 diagonal;    // Maps the diagonal of F̂ to that of the stress.
  Vec3d symmetric;  // Scales (F̂ᵢⱼ + F̂ⱼᵢ)/2.
  Vec3d skew;       // Scales (F̂ᵢⱼ − F̂ⱼᵢ)/2.
};

// For stress = rotation_weight (F − U Wᵀ) + volume_weight (F − U diag(d) Wᵀ).
// It is finite at repeated singular values.
StressSlope DifferentiateStress(const Vec3d& sigma,
                                const VolumeProjection& volume,
                                double rotation_weight, double volume_weight);

}  // namespace mjgrad::soft

#endif  // MJGRAD_PLUGIN_SOFT_PROJECTION_H_
