// One built-in actuator's dynamics, gain and bias. Matches mj_fwdActuation,
// mj_nextActivation and mjd_actuator_vel.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_ACTUATOR_LAW_H_
#define MJGRAD_PLUGIN_TRACED_STEP_ACTUATOR_LAW_H_

#include <mujoco/mujoco.h>

#include <array>
#include <span>

#include "plugin/laws/muscle.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/version.h"  // IWYU pragma: export
#include "plugin/traced_step/transmission.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {

class ActuatorLaw {
 public:
  // `act` is the whole activation vector; `outputs` are this actuator's.
  ActuatorLaw(const TracedModel& model, int id, std::span<const Var> act,
              std::span<const ActuatorOutput> outputs);

  // Takes the whole clamped control vector. Fills this actuator's entries of
  // the whole `act_dot`, and its own `forces` before any limits.
  void Evaluate(std::span<const Var> ctrl, std::span<Var> act_dot,
                std::span<Var> forces);

  // A DC motor's cogging and friction, which come after the force limits.
  Var MechanicalForce(std::span<const Var> act_dot) const;

  // Fills this actuator's entries of the whole activation vector after a step.
  void Advance(std::span<const Var> act_dot, const Var& step,
               std::span<Var> next_act) const;

  // The ∂force/∂velocity that the implicit integrators use. It reads the
  // unclamped controls, and ignores several terms of the true one.
  Var ImplicitSlope(std::span<const Var> ctrl, std::span<const Var> act_dot,
                    const Var& step) const;

  bool disabled() const;

 private:
  // Where a DC motor's optional states are in `act`, or −1.
  struct MotorSlots {
    int slew = -1;
    int integral = -1;
    int temperature = -1;
    int bristle = -1;
    int current = -1;
  };

  // A servo's inputs; those that it lacks are zero.
  struct Setpoints {
    Var position;
    Var velocity;
    Var feedforward;
    Var voltage;
  };

  Var Gain(int k) const;
  Var Bias(int k) const;
  Var Dynamic(int k) const;
  Muscle MuscleOf(ModelField field) const;
  MotorSlots Slots() const;
  Setpoints Unpack() const;
  Var NearestTurn(const Var& setpoint, const Var& reference) const;
  Var NextActivation(int slot, const Var& rate, const Var& step) const;
  Var Activation(int slot, std::span<const Var> act_dot, const Var& step) const;

  void LimitSlew(int slot, double rate_limit, std::span<Var> act_dot);
  Var IntegralRate(int slot, const Var& error, double limit) const;
  void EvaluateDynamics(std::span<Var> act_dot);
  void EvaluateOrientationServo(std::span<const Var> act_dot,
                                std::span<Var> forces) const;
  Var InputForce(std::span<const Var> act_dot) const;
  Var BiasForce() const;

  Var MotorVoltage() const;
  Var MotorResistance() const;
  Var BristleDecay() const;
  void EvaluateMotorDynamics(std::span<Var> act_dot);
  Var MotorImplicitSlope(const Var& step) const;
  Var NextMotorActivation(int slot, const Var& rate, const Var& step) const;

  const TracedModel& model_;
  const mjModel* m_;
  int id_;
  std::span<const Var> act_;
  std::span<const ActuatorOutput> outputs_;
  const Var& length_;
  const Var& velocity_;
  const double* dynamics_;  // dynprm, as constants.
  int first_slot_;
  int last_slot_;
  std::array<Var, 4> inputs_;
};

// The exact step of a first-order filter: τ (1 − e^(−h/τ)).
inline Var FilterStep(const Var& step, const Var& time_constant) {
  const Var tau = Max(time_constant, mjMINVAL);
  return tau * (1 - Exp(step / -tau));
}

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_ACTUATOR_LAW_H_
