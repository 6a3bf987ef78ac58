// The DC motor's part of ActuatorLaw. Its parameters are
//   gainprm: resistance, motor constant, temperature coefficient, reference
//            temperature, kp, ki, kd, voltage limit;
//   biasprm: cogging amplitude, poles and phase, Coulomb and static friction,
//            Stribeck velocity;
//   dynprm:  electrical time constant, current rate limit, thermal resistance
//            and capacitance, ambient temperature, bristle stiffness and
//            damping, slew limit, integral limit.

#include <mujoco/mujoco.h>

#include <cmath>
#include <span>

#include "plugin/math/var.h"
#include "plugin/traced_step/actuator_law.h"

namespace mjgrad {
namespace {

constexpr int kControllerInputs = mjINPUT_POS | mjINPUT_VEL | mjINPUT_FF;

}  // namespace

ActuatorLaw::MotorSlots ActuatorLaw::Slots() const {
  int next = first_slot_;
  const auto slot = [&next](double parameter) {
    return parameter > 0 ? next++ : -1;
  };
  return {slot(dynamics_[7]), slot(Gain(5).value), slot(dynamics_[2]),
          slot(dynamics_[5]), slot(dynamics_[0])};
}

// The on-board PID asks for a torque; the driver adds the back-EMF.
Var ActuatorLaw::MotorVoltage() const {
  const Setpoints target = Unpack();
  if ((m_->actuator_ctrlspec[id_] & kControllerInputs) == 0)
    return target.voltage;
  Var torque = target.feedforward + Gain(4) * (target.position - length_) +
               Gain(6) * (target.velocity - velocity_);
  if (const int slot = Slots().integral; slot >= 0)
    torque += Gain(5) * act_[slot];
  const Var voltage = Gain(0) / Gain(1) * torque + Gain(1) * velocity_;
  const Var limit = Gain(7);
  return target.voltage +
         (limit.value > 0 ? Clip(voltage, -limit, limit) : voltage);
}

Var ActuatorLaw::MotorResistance() const {
  const int slot = Slots().temperature;
  const Var warming =
      slot < 0 ? Var() : Gain(2) * (act_[slot] + Dynamic(4) - Gain(3));
  return Max(Gain(0) * (1 + warming), mjMINVAL);
}

// LuGre friction: ż = v + decay × z.
Var ActuatorLaw::BristleDecay() const {
  const Var ratio = velocity_ / Max(Bias(5), mjMINVAL);
  const Var stribeck = Bias(3) + (Bias(4) - Bias(3)) * Exp(-ratio * ratio);
  return -Dynamic(5) * Abs(velocity_) / Max(stribeck, mjMINVAL);
}

void ActuatorLaw::EvaluateMotorDynamics(std::span<Var> act_dot) {
  const MotorSlots slots = Slots();
  if (slots.slew >= 0) LimitSlew(slots.slew, dynamics_[7], act_dot);
  if (slots.integral >= 0) {
    act_dot[slots.integral] =
        IntegralRate(slots.integral, inputs_[0] - length_, dynamics_[8]);
  }
  const Var resistance = MotorResistance();
  const Var steady_current =
      (MotorVoltage() - Gain(1) * velocity_) / resistance;
  if (slots.temperature >= 0) {
    const Var current =
        slots.current >= 0 ? act_[slots.current] : steady_current;
    act_dot[slots.temperature] = (resistance * current * current -
                                  act_[slots.temperature] / Dynamic(2)) /
                                 Dynamic(3);
  }
  if (slots.bristle >= 0) {
    act_dot[slots.bristle] =
        MultiplyAdd(velocity_, BristleDecay(), act_[slots.bristle]);
  }
  if (slots.current >= 0) {
    const Var rate = (steady_current - act_[slots.current]) / Dynamic(0);
    const double limit = dynamics_[1];
    act_dot[slots.current] = limit > 0 ? Clip(rate, -limit, limit) : rate;
  }
}

Var ActuatorLaw::MechanicalForce(std::span<const Var> act_dot) const {
  if (m_->actuator_biastype[id_] != mjBIAS_DCMOTOR || disabled()) return 0;
  const Var cogging = Bias(0) * Sin(Bias(1) * length_ + Bias(2));
  const int slot = Slots().bristle;
  if (slot < 0) return cogging;
  return cogging - Dynamic(5) * act_[slot] - Dynamic(6) * act_dot[slot];
}

Var ActuatorLaw::NextMotorActivation(int slot, const Var& rate,
                                     const Var& step) const {
  const MotorSlots slots = Slots();
  if (slot == slots.current) {
    return MultiplyAdd(act_[slot], rate, FilterStep(step, Dynamic(0)));
  }
  if (slot == slots.bristle) {
    // Exact for constant velocity: z' = eˣ z + h v (eˣ − 1) / x.
    const Var x = BristleDecay() * step;
    const Var growth = Exp(x);
    const Var mean =
        std::abs(x.value) < 1e-4 ? 1 + x * (0.5 + x / 6) : (growth - 1) / x;
    return MultiplyAdd(growth * act_[slot], mean * step, velocity_);
  }
  const Var next = MultiplyAdd(act_[slot], rate, step);
  const double limit = slot == slots.integral ? dynamics_[8] : 0;
  return limit > 0 ? Clip(next, -limit, limit) : next;
}

Var ActuatorLaw::MotorImplicitSlope(const Var& step) const {
  if (m_->actuator_gaintype[id_] != mjGAIN_DCMOTOR) return 0;
  // The controller's damping replaces the back-EMF's.
  const Var electrical = (m_->actuator_ctrlspec[id_] & kControllerInputs) != 0
                             ? -Gain(6)
                             : -Gain(1) * Gain(1) / Max(Gain(0), mjMINVAL);
  const Var time_constant = Dynamic(0);
  const Var response = time_constant.value > 0
                           ? FilterStep(step, time_constant) / time_constant
                           : Var(1);
  return electrical * response - Max(Dynamic(6), 0);
}

}  // namespace mjgrad
