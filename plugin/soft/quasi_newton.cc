#include "plugin/soft/quasi_newton.h"

#include <algorithm>
#include <span>

#include "plugin/soft/field.h"
#include "plugin/soft/unknowns.h"

namespace mjgrad::soft {

void QuasiNewton::FindStep(Unknowns& unknowns, std::span<const double> residual,
                           std::span<double> step) {
  last_residual_.assign(residual.begin(), residual.end());
  corrected_ = last_residual_;
  for (int k = 0; k < count_; ++k) {
    Pair& pair = pairs_[k];
    pair.weight = Inner(pair.move, corrected_) / pair.curvature;
    Accumulate(-pair.weight, pair.gradient_change, corrected_);
  }
  unknowns.Precondition(corrected_, step);
  for (int k = count_ - 1; k >= 0; --k) {
    const Pair& pair = pairs_[k];
    Accumulate(pair.weight - Inner(pair.gradient_change, step) / pair.curvature,
               pair.move, step);
  }
}

void QuasiNewton::Learn(double length, std::span<const double> step,
                        std::span<const double> residual) {
  Pair& pair = pairs_.back();
  pair.move.assign(step.size(), 0);
  Accumulate(length, step, pair.move);
  pair.gradient_change = last_residual_;
  Accumulate(-1, residual, pair.gradient_change);
  pair.curvature = Inner(pair.move, pair.gradient_change);
  if (!(pair.curvature > 0)) return;
  std::ranges::rotate(pairs_, pairs_.end() - 1);
  count_ = std::min(count_ + 1, kMemory);
}

}  // namespace mjgrad::soft
