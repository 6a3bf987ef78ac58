#include "plugin/traced_step/coverage.h"

#include <mujoco/mujoco.h>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/report.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/soft/config.h"
#include "plugin/traced_step/passive_forces.h"
#include "plugin/traced_step/soft_forces.h"

namespace mjgrad {

absl::Status RefuseDelays(const mjModel* m, bool sensors) {
  if (m->nhistory == 0) return absl::OkStatus();
  const auto refuse = [m](mjtObj type, int id) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%v has a delay or a sampling interval, whose history is not part of "
        "one step's state; %s",
        Element{m, type, id},
        type == mjOBJ_SENSOR
            ? "leave out C and D, or use a rollout"
            : "use a rollout, or model the lag with a filter"));
  };
  for (int id = 0; id < m->nactuator; ++id) {
    if (m->actuator_delay[id] != 0) return refuse(mjOBJ_ACTUATOR, id);
  }
  for (int id = 0; sensors && id < m->nsensor; ++id) {
    if (m->sensor_delay[id] != 0 || m->sensor_interval[2 * id] != 0) {
      return refuse(mjOBJ_SENSOR, id);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckAnalytic(const mjModel* m, const mjData* d) {
  MJGRAD_RETURN_IF_ERROR(CheckFlexesAreSoft(m, d));
  for (int row = 0; row < d->nefc; ++row) {
    switch (d->efc_type[row]) {
      case mjCNSTR_EQUALITY:
      case mjCNSTR_FRICTION_DOF:
      case mjCNSTR_FRICTION_TENDON:
      case mjCNSTR_LIMIT_JOINT:
      case mjCNSTR_LIMIT_TENDON:
      case mjCNSTR_CONTACT_FRICTIONLESS:
      case mjCNSTR_CONTACT_PYRAMIDAL:
      case mjCNSTR_CONTACT_ELLIPTIC:
        break;
      default:
        return absl::UnimplementedError(
            absl::StrFormat("mjgrad does not know constraint type number %d",
                            d->efc_type[row]));
    }
    switch (d->efc_state[row]) {
      case mjCNSTRSTATE_SATISFIED:
      case mjCNSTRSTATE_QUADRATIC:
      case mjCNSTRSTATE_LINEARNEG:
      case mjCNSTRSTATE_LINEARPOS:
      case mjCNSTRSTATE_CONE:
        break;
      default:
        return absl::UnimplementedError(
            absl::StrFormat("mjgrad does not know constraint state number %d",
                            d->efc_state[row]));
    }
  }
  if (d->nefc > 0 && Enabled(m, mjENBL_DIAGEXACT)) {
    return absl::UnimplementedError(
        "<flag diagexact> makes softness depend on the pose; disable it for "
        "analytic derivatives");
  }
  return absl::OkStatus();
}

bool IsLastImpactSensor(const mjModel* m, int sensor) {
  return m->sensor_type[sensor] == mjSENS_PLUGIN &&
         mjp_getPluginAtSlot(m->plugin[m->sensor_plugin[sensor]])->name ==
             kImpactPluginName;
}

bool ReportForeignPassiveForces(const mjModel* m, ReportWriter& reporter) {
  if (!HasPassiveForces(m)) return false;
  bool found = mjcb_passive != nullptr;
  if (found) {
    reporter.Add(Note::Kind::kFallback,
                 "mjcb_passive is set, so the passive forces were differenced");
  }
  for (int instance = 0; instance < m->nplugin; ++instance) {
    const mjpPlugin* plugin = mjp_getPluginAtSlot(m->plugin[instance]);
    if ((plugin->capabilityflags & mjPLUGIN_PASSIVE) == 0 ||
        plugin->name == kImpactPluginName ||
        plugin->name == soft::kPluginName) {
      continue;
    }
    found = true;
    reporter.Add(Note::Kind::kFallback,
                 "%v is %s, so the passive forces were differenced",
                 Element{m, mjOBJ_PLUGIN, instance}, plugin->name);
  }
  return found;
}

bool ReportForeignActuators(const mjModel* m, ReportWriter& reporter) {
  if (Disabled(m, mjDSBL_ACTUATION)) return false;
  bool found = false;
  for (int id = 0; id < m->nactuator; ++id) {
    if (m->actuator_plugin[id] < 0 &&
        (m->actuator_dyntype[id] != mjDYN_USER || mjcb_act_dyn == nullptr) &&
        (m->actuator_gaintype[id] != mjGAIN_USER || mjcb_act_gain == nullptr) &&
        (m->actuator_biastype[id] != mjBIAS_USER || mjcb_act_bias == nullptr)) {
      continue;
    }
    found = true;
    reporter.Add(Note::Kind::kFallback,
                 "%v uses a plugin or a callback, so the actuator forces were "
                 "differenced",
                 Element{m, mjOBJ_ACTUATOR, id});
  }
  return found;
}

}  // namespace mjgrad
