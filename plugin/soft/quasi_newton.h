// The local/global iteration, accelerated by L-BFGS: the global step is the
// initial inverse Hessian (Liu, Bouaziz and Kavan, 2017).

#ifndef MJGRAD_PLUGIN_SOFT_QUASI_NEWTON_H_
#define MJGRAD_PLUGIN_SOFT_QUASI_NEWTON_H_

#include <array>
#include <span>
#include <vector>

#include "plugin/soft/unknowns.h"

namespace mjgrad::soft {

class QuasiNewton {
 public:
  void Forget() { count_ = 0; }

  // `residual` is minus the gradient.
  void FindStep(Unknowns& unknowns, std::span<const double> residual,
                std::span<double> step);

  // Learns from a move by length × step, which ended with `residual`.
  void Learn(double length, std::span<const double> step,
             std::span<const double> residual);

 private:
  static constexpr int kMemory = 8;

  struct Pair {
    std::vector<double> move;
    std::vector<double> gradient_change;
    double curvature = 0;
    double weight = 0;
  };

  std::array<Pair, kMemory + 1> pairs_;  // Newest first, and a spare.
  int count_ = 0;
  std::vector<double> last_residual_;
  std::vector<double> corrected_;
};

}  // namespace mjgrad::soft

#endif  // MJGRAD_PLUGIN_SOFT_QUASI_NEWTON_H_
