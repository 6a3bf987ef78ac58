// All actuators together: their limits, and their force on the joints. Matches
// mj_fwdActuation.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_ACTUATION_H_
#define MJGRAD_PLUGIN_TRACED_STEP_ACTUATION_H_

#include <cstddef>
#include <span>
#include <vector>

#include "plugin/math/var.h"
#include "plugin/traced_step/actuator_law.h"
#include "plugin/traced_step/joint_space_inertia.h"
#include "plugin/traced_step/stage.h"
#include "plugin/traced_step/transmission.h"

namespace mjgrad {

class Actuation {
 public:
  // Finds every actuator's length, velocity and moment.
  void TraceTransmissions(Stage& stage);

  // Then act_dot and the forces, before their projection on the joints.
  void TraceLaws(Stage& stage);

  // Or lets the caller fill them: act_dot, then the forces.
  std::span<Var> law_results() { return law_results_; }

  // Then qfrc_actuator. `gravity_compensation` is qfrc_gravcomp, or empty.
  void TraceJointForces(Stage& stage,
                        std::span<const Var> gravity_compensation);

  std::span<const ActuatorOutput> outputs() const {
    return std::span(outputs_).first(forces().size());
  }
  std::span<const Var> act_dot() const {
    return std::span(law_results_).first(num_activations_);
  }
  std::span<const Var> forces() const {
    return std::span(law_results_).subspan(num_activations_);
  }
  std::span<const Var> joint_forces() const { return joint_forces_; }

  // The activations one step after `act`, at the rates `act_dot`.
  void Advance(const Stage& stage, std::span<const Var> act,
               std::span<const Var> act_dot, const Var& step,
               std::span<Var> next_act) const;

  // forces += D direction, for the actuators' part of the implicit D.
  void AddImplicitSlopes(const Stage& stage, Pattern pattern, const Var& step,
                         std::span<const Var> direction,
                         std::span<Sum> forces) const;

 private:
  ActuatorLaw Law(const Stage& stage, int id, std::span<const Var> act) const;
  void ClampControls(Stage& stage);

  std::size_t num_activations_ = 0;
  std::vector<ActuatorOutput> outputs_;
  std::vector<Var> ctrl_;
  std::vector<Var> law_results_;
  std::vector<Sum> sums_;
  std::vector<Var> joint_forces_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_ACTUATION_H_
