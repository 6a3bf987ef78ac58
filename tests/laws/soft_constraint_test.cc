#include "plugin/laws/soft_constraint.h"

#include <complex>
#include <span>
#include <vector>

#include "gtest/gtest.h"
#include "plugin/laws/polynomial.h"
#include "plugin/math/var.h"
#include "tests/support/exact_slopes.h"

namespace mjgrad::testing {
namespace {

constexpr double kLeastTimeConstant = 0.004;

// The inputs are solref, solimp, the violation and the inverse weight.
Vars OurSoftness(const Vars& v) {
  const Softness softness = Softness::Of(
      {v[0], v[1]}, {v[2], v[3], v[4], v[5], v[6]}, v[7], kLeastTimeConstant);
  return {softness.impedance, softness.stiffness, softness.damping,
          softness.Regularizer(v[8])};
}

// From the chapter on solver parameters in MuJoCo's manual.
Complexes ExactSoftness(const Complexes& v) {
  const Complex one = 1;
  const Complex &d0 = v[2], &dmax = v[3], &mid = v[5], &power = v[6];
  const Complex x = Magnitude(v[7]) / v[4];
  Complex y = one;
  if (x.real() <= mid.real()) {
    y = std::pow(x, power) / std::pow(mid, power - one);
  } else if (x.real() < 1) {
    y = one - std::pow(one - x, power) / std::pow(one - mid, power - one);
  }
  const Complex d = d0 + y * (dmax - d0);
  const Complex regularizer = (one - d) / d * v[8];
  if (v[0].real() < 0)
    return {d, -v[0] * d / (dmax * dmax), -v[1] / dmax, regularizer};
  const Complex time =
      v[0].real() < kLeastTimeConstant ? kLeastTimeConstant : v[0];
  return {d, d / (dmax * dmax * time * time * v[1] * v[1]),
          2.0L / (dmax * time), regularizer};
}

TEST(Softness, IsItsClosedFormOnEveryBranch) {
  for (const std::vector<double>& solref :
       {std::vector{0.02, 0.7}, {0.001, 1.0}, {-3000.0, -40.0}}) {
    for (const double violation : {-2e-4, -7e-4, 6e-4, -3e-3}) {
      for (const double power : {1.0, 2.0, 3.5}) {
        EXPECT_LT(Epsilons({solref[0], solref[1], 0.6, 0.95, 1e-3, 0.4, power,
                            violation, 1.7},
                           OurSoftness, ExactSoftness),
                  8)
            << solref[0] << " " << violation << " " << power;
      }
    }
  }
}

TEST(Softness, IsFlatAtTheSurfaceAndWithoutWidth) {
  const Slopes surface =
      TapeSlopes({0.02, 1, 0.6, 0.9, 1e-3, 0.5, 2, 0, 1}, OurSoftness);
  EXPECT_EQ(surface.values[0], 0.6);
  EXPECT_EQ(surface.jacobian[7], 0);
  const Slopes flat =
      TapeSlopes({0.02, 1, 0.6, 0.9, 0, 0.5, 2, -1e-3, 1}, OurSoftness);
  EXPECT_DOUBLE_EQ(flat.values[0], 0.75);
  EXPECT_EQ(flat.jacobian[7], 0);
}

// A slipping contact costs ½ (N − μ T)² / (R μ² (1 + μ²)), with N = μ r₀ and
// T = |frictionₖ rₖ|. The inputs are R, μ, then the residuals and the friction.
Complex ConeCost(const Complexes& v, int dim) {
  const Complex& mu = v[1];
  Complex squared;
  for (int k = 1; k < dim; ++k) {
    const Complex slip = v[2 + k] * v[1 + dim + k];
    squared += slip * slip;
  }
  const Complex depth = mu * v[2] - mu * std::sqrt(squared);
  return depth * depth / (2.0L * v[0] * mu * mu * (1.0L + mu * mu));
}

TEST(SlippingCone, ForcesAreMinusTheCostsGradient) {
  for (const int dim : {3, 4, 6}) {
    std::vector<double> x = {0.05, 0.3, -1.5, 4, -3, 20, 50, -70};
    x.resize(2 + dim);
    for (const double friction : {0.8, 0.6, 0.05, 0.01, 0.02})
      x.push_back(friction);
    x.resize(1 + 2 * dim);
    const auto forces = [dim](const Vars& v) {
      Vars out(dim);
      SlippingConeForces(std::span(v).subspan(2, dim), v[0],
                         std::span(v).subspan(2 + dim), v[1], out);
      return out;
    };
    const auto closed_form = [dim](const Complexes& v) {
      Complex squared;
      for (int k = 1; k < dim; ++k)
        squared += v[2 + k] * v[2 + k] * v[1 + dim + k] * v[1 + dim + k];
      const Complex slip = std::sqrt(squared);
      Complexes out = {(slip - v[2]) / (v[0] + v[0] * v[1] * v[1])};
      for (int k = 1; k < dim; ++k)
        out.push_back(-out[0] * v[1 + dim + k] * v[1 + dim + k] * v[2 + k] /
                      slip);
      return out;
    };
    const Slopes cost = ComplexSlopes(
        x, [dim](const Complexes& v) { return Complexes{-ConeCost(v, dim)}; });
    EXPECT_LT(Epsilons(TapeSlopes(x, forces).values,
                       {&cost.jacobian[2], &cost.jacobian[2 + dim]}),
              4);
    EXPECT_LT(Epsilons(x, forces, closed_form), 8);
  }
}

TEST(Polynomial, GivesAForceItsSlopeAndItsEnergy) {
  for (const double higher : {0.0, 1.5}) {
    EXPECT_LT(Epsilons(
                  {0.7, 3, higher, 2 * higher},
                  [](const Vars& v) -> Vars {
                    const Polynomial law = {v[1], v[2], v[3]};
                    return {v[0] * law.Secant(v[0]), law.Slope(v[0]),
                            law.Potential(v[0])};
                  },
                  [](const Complexes& v) -> Complexes {
                    const Complex &x = v[0], &a = v[1], &b = v[2], &c = v[3];
                    return {
                        a * x + b * x * x + c * x * x * x,
                        a + 2.0L * b * x + 3.0L * c * x * x,
                        x * x * (a / 2.0L + b * x / 3.0L + c * x * x / 4.0L)};
                  }),
              4);
  }
}

}  // namespace
}  // namespace mjgrad::testing
