#include "plugin/laws/muscle.h"

#include <mujoco/mujoco.h>

#include <array>

#include "plugin/math/var.h"

namespace mjgrad {
namespace {

Var Ratio(const Var& numerator, const Var& denominator) {
  return numerator / Max(denominator, mjMINVAL);
}

Var HalfSquare(const Var& x) { return 0.5 * x * x; }

}  // namespace

Muscle::Muscle(const std::array<Var, 9>& parameters, const double* length_range,
               const Var& acc0, const Var& length)
    : peak_force_(parameters[2].value < 0 ? Ratio(parameters[3], acc0)
                                          : parameters[2]),
      min_length_(parameters[4]),
      max_length_(parameters[5]),
      passive_peak_(parameters[7]),
      lengthening_gain_(parameters[8] - 1) {
  const Var optimal =
      Ratio(length_range[1] - length_range[0], parameters[1] - parameters[0]);
  length_ = parameters[0] + Ratio(length - length_range[0], optimal);
  max_speed_ = Max(optimal * parameters[6], mjMINVAL);
}

// A piecewise-quadratic bump: 1 at the optimal length, 0 beyond either end.
Var Muscle::LengthCurve() const {
  const Var& end = length_.value <= 1 ? min_length_ : max_length_;
  const Var x = Ratio(2 * Abs(length_ - 1), Abs(end - 1));
  if (x.value >= 2) return 0;
  return x.value <= 1 ? 1 - HalfSquare(x) : HalfSquare(2 - x);
}

Var Muscle::Gain(const Var& velocity) const {
  const Var speed = Clip(velocity / max_speed_, -1, lengthening_gain_);
  const Var rest = lengthening_gain_ - speed;
  const Var curve =
      speed.value <= 0
          ? (speed + 1) * (speed + 1)
          : lengthening_gain_ + 1 - Ratio(rest * rest, lengthening_gain_);
  return -peak_force_ * LengthCurve() * curve;
}

Var Muscle::GainSlope(const Var& velocity) const {
  const Var speed = Clip(velocity / max_speed_, -1, lengthening_gain_);
  const Var half_slope =
      speed.value <= 0 ? speed + 1
                       : Ratio(lengthening_gain_ - speed, lengthening_gain_);
  return -2 * peak_force_ * LengthCurve() * half_slope / max_speed_;
}

Var Muscle::PassiveForce() const {
  if (length_.value <= 1) return 0;
  const Var x = Ratio(length_ - 1, (max_length_ - 1) / 2);
  return -peak_force_ * passive_peak_ *
         (x.value <= 1 ? HalfSquare(x) : x - 0.5);
}

Var MuscleActivationRate(const Var& ctrl, const Var& act,
                         const std::array<Var, 3>& parameters) {
  const Var level = 0.5 + 1.5 * Clip(act, 0, 1);
  const Var rising = parameters[0] * level;
  const Var falling = parameters[1] / level;
  const Var excess = Clip(ctrl, 0, 1) - act;
  if (parameters[2].value < mjMINVAL) {
    // On a tie, take the side that ctrl can move to.
    const bool rises =
        excess.value > 0 || (excess.value == 0 && ctrl.value < 1);
    return Ratio(excess, rises ? rising : falling);
  }
  const Var x = Clip(excess / parameters[2] + 0.5, 0, 1);
  const Var smooth_step = x * x * x * (10 + x * (6 * x - 15));
  return Ratio(excess, falling + (rising - falling) * smooth_step);
}

}  // namespace mjgrad
