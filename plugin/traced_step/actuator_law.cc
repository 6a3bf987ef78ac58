#include "plugin/traced_step/actuator_law.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <span>

#include "plugin/laws/muscle.h"
#include "plugin/math/quaternion.h"
#include "plugin/math/rotation.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/reporting/unknown_value.h"
#include "plugin/traced_step/transmission.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

}  // namespace

ActuatorLaw::ActuatorLaw(const TracedModel& model, int id,
                         std::span<const Var> act,
                         std::span<const ActuatorOutput> outputs)
    : model_(model),
      m_(model.m()),
      id_(id),
      act_(act),
      outputs_(outputs),
      length_(outputs[0].length),
      velocity_(outputs[0].velocity),
      dynamics_(m_->actuator_dynprm + mjNDYN * id),
      first_slot_(m_->actuator_actadr[id]),
      last_slot_(first_slot_ + m_->actuator_actnum[id] - 1) {}

bool ActuatorLaw::disabled() const {
  const int group = m_->actuator_group[id_];
  return group >= 0 && group <= 30 &&
         (m_->opt.disableactuator >> group & 1) != 0;
}

Var ActuatorLaw::Gain(int k) const {
  return model_.Get(ModelField::kActuatorGain, mjNGAIN * id_ + k);
}

Var ActuatorLaw::Bias(int k) const {
  return model_.Get(ModelField::kActuatorBias, mjNBIAS * id_ + k);
}

Var ActuatorLaw::Dynamic(int k) const {
  return model_.Get(ModelField::kActuatorDynamics, mjNDYN * id_ + k);
}

Muscle ActuatorLaw::MuscleOf(ModelField field) const {
  static_assert(mjNGAIN == mjNBIAS);
  std::array<Var, 9> parameters;
  for (int k = 0; k < 9; ++k)
    parameters[k] = model_.Get(field, mjNGAIN * id_ + k);
  const int output = m_->actuator_outadr[id_];
  return {parameters, m_->actuator_lengthrange + 2 * output,
          model_.Get(ModelField::kActuatorAcc0, output), length_};
}

ActuatorLaw::Setpoints ActuatorLaw::Unpack() const {
  int next = 0;
  const auto take = [&](int input) {
    return (m_->actuator_ctrlspec[id_] & input) != 0 ? inputs_[next++] : Var();
  };
  return {take(mjINPUT_POS), take(mjINPUT_VEL), take(mjINPUT_FF),
          take(mjINPUT_VOLTAGE)};
}

// A servo on a rotational transmission moves its setpoint by whole turns to
// the value nearest `reference`.
Var ActuatorLaw::NearestTurn(const Var& setpoint, const Var& reference) const {
  const int type = m_->actuator_trntype[id_];
  const int* targets = m_->actuator_trnid + 2 * id_;
  const int gear = 6 * m_->actuator_outadr[id_];
  const bool on_ball = (type == mjTRN_JOINT || type == mjTRN_JOINTINPARENT) &&
                       m_->jnt_type[targets[0]] == mjJNT_BALL;
  const bool on_site = type == mjTRN_SITE && targets[1] >= 0 &&
                       mju_norm3(m_->actuator_gear + gear) == 0;
  if (!on_ball && !on_site) return setpoint;
  const int dynamics = m_->actuator_dyntype[id_];
  const bool servo = m_->actuator_gaintype[id_] == mjGAIN_FIXED &&
                     m_->actuator_biastype[id_] == mjBIAS_AFFINE &&
                     Gain(0).value == -Bias(1).value &&
                     (dynamics == mjDYN_NONE || dynamics == mjDYN_INTEGRATOR);
  if (!servo && m_->actuator_gaintype[id_] != mjGAIN_PID) return setpoint;
  const Var period = kTurn * Norm(model_.Get3(ModelField::kActuatorGear,
                                              gear + (on_site ? 3 : 0)));
  if (period.value == 0) return setpoint;
  return setpoint -
         std::round((setpoint.value - reference.value) / period.value) * period;
}

Var ActuatorLaw::NextActivation(int slot, const Var& rate,
                                const Var& step) const {
  const int type = m_->actuator_dyntype[id_];
  if (type == mjDYN_DCMOTOR) return NextMotorActivation(slot, rate, step);
  const Var next = MultiplyAdd(
      act_[slot], rate,
      type == mjDYN_FILTEREXACT ? FilterStep(step, Dynamic(0)) : step);
  if (!m_->actuator_actlimited[id_]) return next;
  return Clip(next, m_->actuator_actrange[2 * id_],
              m_->actuator_actrange[2 * id_ + 1]);
}

// The activation that makes the force: the next one under `actearly`.
Var ActuatorLaw::Activation(int slot, std::span<const Var> act_dot,
                            const Var& step) const {
  return m_->actuator_actearly[id_] ? NextActivation(slot, act_dot[slot], step)
                                    : act_[slot];
}

// The state is the previous setpoint, and the new one stays within reach of it.
void ActuatorLaw::LimitSlew(int slot, double rate_limit,
                            std::span<Var> act_dot) {
  const double step = m_->opt.timestep;
  const Var change = Clip(NearestTurn(inputs_[0], act_[slot]) - act_[slot],
                          -rate_limit * step, rate_limit * step);
  inputs_[0] = act_[slot] + change;
  act_dot[slot] = change / step;
}

// An integral at its limit may only unwind.
Var ActuatorLaw::IntegralRate(int slot, const Var& error, double limit) const {
  if (limit > 0 && act_[slot].value >= limit) return Min(error, 0);
  if (limit > 0 && act_[slot].value <= -limit) return Max(error, 0);
  return error;
}

void ActuatorLaw::EvaluateDynamics(std::span<Var> act_dot) {
  switch (m_->actuator_dyntype[id_]) {
    case mjDYN_INTEGRATOR: {
      const int count = m_->actuator_ctrlnum[id_];
      std::copy_n(inputs_.begin(), count, &act_dot[last_slot_ + 1 - count]);
      break;
    }
    case mjDYN_FILTER:
    case mjDYN_FILTEREXACT:
      act_dot[last_slot_] =
          (inputs_[0] - act_[last_slot_]) / Max(Dynamic(0), mjMINVAL);
      break;
    case mjDYN_MUSCLE:
      act_dot[last_slot_] = MuscleActivationRate(
          inputs_[0], act_[last_slot_], {Dynamic(0), Dynamic(1), Dynamic(2)});
      break;
    case mjDYN_PID:
      if (dynamics_[1] > 0) LimitSlew(first_slot_, dynamics_[1], act_dot);
      if (Gain(0).value > 0) {
        act_dot[last_slot_] =
            IntegralRate(last_slot_, NearestTurn(inputs_[0], length_) - length_,
                         dynamics_[0]);
      }
      break;
    case mjDYN_DCMOTOR:
      EvaluateMotorDynamics(act_dot);
      break;
    case mjDYN_NONE:
    case mjDYN_USER:  // Without its callback, the rate is zero.
      break;
    default:
      RefuseUnknown("dyntype", m_->actuator_dyntype[id_]);
  }
}

// force = kp log(current⁻¹ target) + constant + slope × velocity.
void ActuatorLaw::EvaluateOrientationServo(std::span<const Var> act_dot,
                                           std::span<Var> forces) const {
  Rotation<Var> target;
  if (m_->actuator_ctrlspec[id_] == mjCHART_QUAT) {
    const Quaternion q = {inputs_[0], {inputs_[1], inputs_[2], inputs_[3]}};
    const std::array value = {inputs_[0].value, inputs_[1].value,
                              inputs_[2].value, inputs_[3].value};
    target.matrix = QuaternionToMatrix(value.data());
    // spin = 2 δq q* / |q|². MuJoCo takes a zero quaternion for the identity.
    const double squared = mju_dot(value.data(), value.data(), 4);
    if (squared > mjMINVAL * mjMINVAL) {
      const Vec3v product = (q * Quaternion{value[0], -Value(q.vector)}).vector;
      target.spin = Var(2 / squared) * (product - Value(product));
    }
  } else {
    Vec3v vector;
    for (int k = 0; k < 3; ++k) {
      vector[k] = m_->actuator_dyntype[id_] == mjDYN_NONE
                      ? inputs_[k]
                      : Activation(first_slot_ + k, act_dot, m_->opt.timestep);
    }
    target = RotationExp(vector);
  }
  const Rotation<Var> current = RotationExp(
      Vec3v(outputs_[0].length, outputs_[1].length, outputs_[2].length));
  const Vec3v error = RotationLog(Inverse(current) * target);
  for (int k = 0; k < 3; ++k) {
    forces[k] = Gain(0) * error[k] + Bias(0) + Bias(2) * outputs_[k].velocity;
  }
}

// gain × input.
Var ActuatorLaw::InputForce(std::span<const Var> act_dot) const {
  const bool stateful = m_->actuator_actnum[id_] > 0;
  const auto activation = [&] {
    return Activation(last_slot_, act_dot, m_->opt.timestep);
  };
  const auto input = [&] { return stateful ? activation() : inputs_[0]; };
  switch (m_->actuator_gaintype[id_]) {
    case mjGAIN_FIXED:
      return Gain(0) * NearestTurn(input(), length_);
    case mjGAIN_AFFINE:
      return (Gain(0) + Gain(1) * length_ + Gain(2) * velocity_) * input();
    case mjGAIN_MUSCLE:
      return MuscleOf(ModelField::kActuatorGain).Gain(velocity_) * input();
    case mjGAIN_PID: {
      const Setpoints target = Unpack();
      const Var force = target.feedforward -
                        Bias(1) * NearestTurn(target.position, length_) -
                        Bias(2) * target.velocity;
      return stateful && Gain(0).value > 0 ? force + Gain(0) * activation()
                                           : force;
    }
    case mjGAIN_DCMOTOR:
      return dynamics_[0] > 0 ? Gain(1) * activation()
                              : Gain(1) * MotorVoltage() / MotorResistance();
    case mjGAIN_USER:  // Without its callback, it is one.
      return input();
    default:
      RefuseUnknown("gaintype", m_->actuator_gaintype[id_]);
  }
}

Var ActuatorLaw::BiasForce() const {
  switch (m_->actuator_biastype[id_]) {
    case mjBIAS_AFFINE:
      return MultiplyAdd(MultiplyAdd(Bias(0), Bias(1), length_), Bias(2),
                         velocity_);
    case mjBIAS_MUSCLE:
      return MuscleOf(ModelField::kActuatorBias).PassiveForce();
    case mjBIAS_DCMOTOR:  // Back-EMF, unless the current's dynamics has it.
      if (dynamics_[0] > 0) return 0;
      return -Gain(1) * Gain(1) * velocity_ / MotorResistance();
    case mjBIAS_NONE:
    case mjBIAS_USER:  // Without its callback, it is zero.
      return 0;
    default:
      RefuseUnknown("biastype", m_->actuator_biastype[id_]);
  }
}

void ActuatorLaw::Evaluate(std::span<const Var> ctrl, std::span<Var> act_dot,
                           std::span<Var> forces) {
  for (int k = 0; k < std::min(m_->actuator_ctrlnum[id_], 4); ++k) {
    inputs_[k] = ctrl[m_->actuator_ctrladr[id_] + k];
  }
  if (m_->actuator_actnum[id_] > 0) EvaluateDynamics(act_dot);
  if (disabled()) {
    std::ranges::fill(forces, Var());
  } else if (m_->actuator_gaintype[id_] == mjGAIN_SO3) {
    EvaluateOrientationServo(act_dot, forces);
  } else {
    forces[0] = InputForce(act_dot) + BiasForce();
  }
}

void ActuatorLaw::Advance(std::span<const Var> act_dot, const Var& step,
                          std::span<Var> next_act) const {
  for (int slot = first_slot_; slot <= last_slot_; ++slot) {
    next_act[slot] =
        NextActivation(slot, disabled() ? Var() : act_dot[slot], step);
  }
  if (m_->actuator_dyntype[id_] != mjDYN_INTEGRATOR) return;

  // Integrated rotational setpoints drop whole turns.
  if (m_->actuator_gaintype[id_] != mjGAIN_SO3) {
    next_act[last_slot_] = NearestTurn(next_act[last_slot_], length_);
    return;
  }
  const std::span<Var> vector = next_act.subspan(first_slot_, 3);
  const Var angle = Norm(Vec3v(vector[0], vector[1], vector[2]));
  if (angle.value <= kTurn / 2) return;
  const Var scale = 1 - kTurn * std::round(angle.value / kTurn) / angle;
  for (Var& component : vector) component *= scale;
}

Var ActuatorLaw::ImplicitSlope(std::span<const Var> ctrl,
                               std::span<const Var> act_dot,
                               const Var& step) const {
  const int bias_type = m_->actuator_biastype[id_];
  const int gain_type = m_->actuator_gaintype[id_];
  Var slope = MotorImplicitSlope(step);
  if (bias_type == mjBIAS_AFFINE || bias_type == mjBIAS_SO3) slope += Bias(2);
  if (gain_type != mjGAIN_AFFINE && gain_type != mjGAIN_MUSCLE) return slope;
  const Var gain_slope =
      gain_type == mjGAIN_AFFINE
          ? Gain(2)
          : MuscleOf(ModelField::kActuatorGain).GainSlope(velocity_);
  return MultiplyAdd(slope, gain_slope,
                     m_->actuator_dyntype[id_] == mjDYN_NONE
                         ? ctrl[m_->actuator_ctrladr[id_]]
                         : Activation(last_slot_, act_dot, step));
}

}  // namespace mjgrad
