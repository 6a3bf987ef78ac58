// MuJoCo's muscle model. Matches mju_muscleGain, mju_muscleBias and
// mju_muscleDynamics.

#ifndef MJGRAD_PLUGIN_LAWS_MUSCLE_H_
#define MJGRAD_PLUGIN_LAWS_MUSCLE_H_

#include <array>

#include "plugin/math/var.h"

namespace mjgrad {

class Muscle {
 public:
  // `parameters` is gainprm or biasprm: range (2), force, scale, lmin, lmax,
  // vmax, fpmax, fvmax.
  Muscle(const std::array<Var, 9>& parameters, const double* length_range,
         const Var& acc0, const Var& length);

  // Active force for unit activation. Negative: a muscle pulls.
  Var Gain(const Var& velocity) const;

  // Its slope by velocity.
  Var GainSlope(const Var& velocity) const;

  Var PassiveForce() const;

 private:
  Var LengthCurve() const;

  Var peak_force_;
  Var length_;  // In units of the optimal length.
  Var max_speed_;
  Var min_length_;
  Var max_length_;
  Var passive_peak_;
  Var lengthening_gain_;  // fvmax − 1.
};

// act_dot, with `parameters` = (activation time, deactivation time, smoothing).
Var MuscleActivationRate(const Var& ctrl, const Var& act,
                         const std::array<Var, 3>& parameters);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_LAWS_MUSCLE_H_
