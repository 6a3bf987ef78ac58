#include "plugin/traced_step/actuation.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "mjgrad/report.h"
#include "plugin/converged_step/history.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/reporting/element_name.h"
#include "plugin/traced_step/actuator_law.h"
#include "plugin/traced_step/joint_space_inertia.h"
#include "plugin/traced_step/stage.h"
#include "plugin/traced_step/transmission.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {
namespace {

template <typename T>
std::span<T> OutputsOf(const mjModel* m, int id, std::span<T> all) {
  return all.subspan(m->actuator_outadr[id], m->actuator_outnum[id]);
}

Var ClipToRange(const Var& x, const TracedModel& model, ModelField ranges,
                int index) {
  return Clip(x, model.Get(ranges, 2 * index),
              model.Get(ranges, 2 * index + 1));
}

// A tendon's actuators are scaled together to keep their total within range.
void LimitTendonTotals(const TracedModel& model, std::span<Var> forces) {
  const mjModel* m = model.m();
  for (int tendon = 0; tendon < m->ntendon; ++tendon) {
    if (!m->tendon_actfrclimited[tendon]) continue;
    const auto for_each_force = [&](const auto& visit) {
      for (int id = 0; id < m->nactuator; ++id) {
        if (m->actuator_trntype[id] == mjTRN_TENDON &&
            m->actuator_trnid[2 * id] == tendon) {
          visit(forces[m->actuator_outadr[id]]);
        }
      }
    };
    Var total;
    for_each_force([&](const Var& force) { total += force; });
    const Var limited =
        ClipToRange(total, model, ModelField::kTendonForceRange, tendon);
    if (limited.value == total.value || total.value == 0) continue;
    const Var scale = limited / total;
    for_each_force([&](Var& force) { force *= scale; });
  }
}

void LimitForce(const TracedModel& model, int id, std::span<Var> forces) {
  const mjModel* m = model.m();
  if (!m->actuator_forcelimited[id]) return;
  if (m->actuator_gaintype[id] != mjGAIN_SO3) {
    for (Var& force : forces)
      force = ClipToRange(force, model, ModelField::kActuatorForceRange, id);
    return;
  }
  const Var norm = Norm(Vec3v(forces[0], forces[1], forces[2]));
  const Var limit = model.Get(ModelField::kActuatorForceRange, 2 * id + 1);
  if (norm.value <= limit.value) return;
  for (Var& force : forces) force *= limit / norm;
}

bool IsSaturated(const mjModel* m, const mjData* d, int id) {
  if (!m->actuator_forcelimited[id]) return false;
  const double* force = d->actuator_force + m->actuator_outadr[id];
  const double* range = m->actuator_forcerange + 2 * id;
  if (m->actuator_gaintype[id] == mjGAIN_SO3)
    return mju_norm3(force) >= range[1];
  return *force <= range[0] || *force >= range[1];
}

// The norm of a clamped torque falls on either side of its limit.
bool SaturatesByRounding(const mjModel* m, const mjData* d, int id) {
  return m->actuator_gaintype[id] == mjGAIN_SO3 &&
         m->actuator_forcelimited[id] &&
         m->actuator_biasprm[mjNBIAS * id + 2] != 0 &&
         mju_norm3(d->actuator_force + m->actuator_outadr[id]) >
             (1 - 1e-12) * m->actuator_forcerange[2 * id + 1];
}

Var DelayedControl(const Stage& stage, int id) {
  const mjData* d = stage.d();
  const std::span<const Var> history = stage.inputs()[InputGroup::kHistory];
  return HistoryBuffer::OfActuator(stage.m(), d, id)
      .Read(stage.simulator().control_time() -
                stage.model().Get(ModelField::kActuatorDelay, id),
            0, [&](int entry) -> Var {
              return history.empty() ? d->history[entry] : history[entry];
            });
}

}  // namespace

ActuatorLaw Actuation::Law(const Stage& stage, int id,
                           std::span<const Var> act) const {
  return {stage.model(), id, act, OutputsOf(stage.m(), id, outputs())};
}

void Actuation::TraceTransmissions(Stage& stage) {
  const mjModel* m = stage.m();
  num_activations_ = m->na;
  law_results_.assign(m->na + m->nout, Var());
  if (std::ssize(outputs_) < m->nout) outputs_.resize(m->nout);
  for (int id = 0; id < m->nactuator; ++id) {
    TraceTransmission(stage, id, OutputsOf(m, id, std::span(outputs_)));
  }
  if (!Disabled(m, mjDSBL_ACTUATION)) return;
  for (ActuatorOutput& output : outputs_) output.velocity = 0;
}

void Actuation::ClampControls(Stage& stage) {
  const mjModel* m = stage.m();
  const std::span<const Var> ctrl = stage.inputs()[InputGroup::kCtrl];
  ctrl_.assign(ctrl.begin(), ctrl.end());
  for (int id = 0; m->nhistory > 0 && id < m->nactuator; ++id) {
    if (m->actuator_delay[id] != 0)
      ctrl_[m->actuator_ctrladr[id]] = DelayedControl(stage, id);
  }
  if (Disabled(m, mjDSBL_CLAMPCTRL)) return;
  for (int id = 0; id < m->nactuator; ++id) {
    for (int k = 0; k < m->actuator_ctrlnum[id]; ++k) {
      const int i = m->actuator_ctrladr[id] + k;
      if (!m->actuator_ctrllimited[i]) continue;
      const double* range = m->actuator_ctrlrange + 2 * i;
      const double value = ctrl_[i].value;
      ctrl_[i] = Clip(ctrl_[i], range[0], range[1]);
      if (value == range[0] || value == range[1]) {
        stage.NoteKink(
            "%v is at the end of its ctrlrange; the slope is the inward one",
            Element{m, mjOBJ_ACTUATOR, id});
      }
    }
  }
}

void Actuation::TraceLaws(Stage& stage) {
  const mjModel* m = stage.m();
  const mjData* d = stage.d();
  if (Disabled(m, mjDSBL_ACTUATION)) return;
  ClampControls(stage);
  const std::span<const Var> act = stage.inputs()[InputGroup::kAct];
  const std::span<Var> act_dot = law_results().first(m->na);
  const std::span<Var> forces = law_results().subspan(m->na);
  for (int id = 0; id < m->nactuator; ++id) {
    Law(stage, id, act).Evaluate(ctrl_, act_dot, OutputsOf(m, id, forces));
  }
  LimitTendonTotals(stage.model(), forces);
  for (int id = 0; id < m->nactuator; ++id) {
    const int first = m->actuator_outadr[id];
    LimitForce(stage.model(), id, OutputsOf(m, id, forces));
    if (m->actuator_biastype[id] == mjBIAS_DCMOTOR) {
      forces[first] += Law(stage, id, act).MechanicalForce(act_dot);
    }
    for (int k = first; k < first + m->actuator_outnum[id]; ++k) {
      stage.Expect(forces[k], d->actuator_force[k], 1, mjOBJ_ACTUATOR, id,
                   "force");
    }
    for (int k = 0; k < m->actuator_actnum[id]; ++k) {
      const int slot = m->actuator_actadr[id] + k;
      if (m->actuator_dyntype[id] == mjDYN_MUSCLE &&
          m->actuator_dynprm[mjNDYN * id + 2] < mjMINVAL &&
          std::abs(act_dot[slot].value) < 1e-4) {
        stage.NoteKink("%v is between activation and deactivation",
                       Element{m, mjOBJ_ACTUATOR, id});
      }
      stage.Expect(act_dot[slot], d->act_dot[slot], 1, mjOBJ_ACTUATOR, id,
                   "act_dot");
    }
  }
}

void Actuation::TraceJointForces(Stage& stage,
                                 std::span<const Var> gravity_compensation) {
  const mjModel* m = stage.m();
  joint_forces_.assign(m->nv, Var());
  if (m->nactuator == 0 || Disabled(m, mjDSBL_ACTUATION)) return;
  sums_.resize(m->nv);
  for (Sum& sum : sums_) sum.Clear();
  for (int k = 0; k < m->nout; ++k)
    outputs_[k].moment.Apply(forces()[k], sums_);
  for (int dof = 0; dof < m->nv; ++dof) {
    const int joint = m->dof_jntid[dof];
    if (m->jnt_actgravcomp[joint] && !gravity_compensation.empty()) {
      sums_[dof].Add(gravity_compensation[dof]);
    }
    joint_forces_[dof] = sums_[dof].Total();
    if (m->jnt_actfrclimited[joint] && dof == m->jnt_dofadr[joint]) {
      joint_forces_[dof] = ClipToRange(joint_forces_[dof], stage.model(),
                                       ModelField::kJointForceRange, joint);
    }
  }
}

void Actuation::Advance(const Stage& stage, std::span<const Var> act,
                        std::span<const Var> act_dot, const Var& step,
                        std::span<Var> next_act) const {
  const mjModel* m = stage.m();
  std::ranges::copy(act, next_act.begin());
  if (Disabled(m, mjDSBL_ACTUATION)) return;
  for (int id = 0; id < m->nactuator; ++id) {
    if (m->actuator_actnum[id] == 0) continue;
    Law(stage, id, act).Advance(act_dot, step, next_act);
  }
}

void Actuation::AddImplicitSlopes(const Stage& stage, Pattern pattern,
                                  const Var& step,
                                  std::span<const Var> direction,
                                  std::span<Sum> forces) const {
  const mjModel* m = stage.m();
  if (Disabled(m, mjDSBL_ACTUATION)) return;
  for (int id = 0; id < m->nactuator; ++id) {
    const ActuatorLaw law = Law(stage, id, stage.inputs()[InputGroup::kAct]);
    if (law.disabled()) continue;
    if (SaturatesByRounding(m, stage.d(), id)) {
      stage.simulator().reporter().Add(
          Note::Kind::kKink,
          "%v is at its forcerange, where rounding decides whether the "
          "implicit integrator uses its kv",
          Element{m, mjOBJ_ACTUATOR, id});
    }
    if (IsSaturated(m, stage.d(), id)) continue;
    const Var slope =
        law.ImplicitSlope(stage.inputs()[InputGroup::kCtrl], act_dot(), step);
    if (Vanishes(slope)) continue;
    for (const ActuatorOutput& output : OutputsOf(m, id, outputs())) {
      AddOuterProduct(m, pattern, slope, output.moment, direction, forces);
    }
  }
}

}  // namespace mjgrad
