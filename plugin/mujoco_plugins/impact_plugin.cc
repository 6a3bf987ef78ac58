// MuJoCo has no hook for replacing a step, so the plugin notes the state
// whenever the dynamics are evaluated, and `advance` overwrites the step's
// result.

#include "plugin/mujoco_plugins/impact_plugin.h"

#include <mujoco/mujoco.h>

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/report.h"
#include "plugin/impact/impact_settings.h"
#include "plugin/impact/step_resolver.h"
#include "plugin/linearization/version_audit.h"
#include "plugin/mujoco_data/caller.h"
#include "plugin/mujoco_data/scratch_data.h"
#include "plugin/mujoco_plugins/impact_history.h"
#include "plugin/mujoco_plugins/registration.h"
#include "plugin/mujoco_plugins/step_start.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/exception_trap.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/traced_step/coverage.h"

namespace mjgrad {
namespace {

thread_local const mjData* taken_over = nullptr;

class ImpactPlugin {
 public:
  static ImpactPlugin* Of(const mjData* d, int instance) {
    return reinterpret_cast<ImpactPlugin*>(d->plugin_data[instance]);  // NOLINT
  }

  void Reset(const mjModel* m) {
    history_.Reset(m);
    start_.Forget();
    warned_ = false;
  }

  void CopyFrom(const ImpactPlugin& other) {
    history_ = other.history_;
    start_.CopyFrom(other.start_);
  }

  ImpactHistory& history() { return history_; }
  StepStart& start() { return start_; }

  void Advance(const mjModel* m, mjData* d) {
    const absl::Status status = TrapExceptions([&] { return Resolve(m, d); });
    if (!status.ok()) reporter_.Clear();
    history_.AddStep(m, d, reporter_.report().events());
    if (!status.ok() && !std::exchange(warned_, true)) {
      mju_warning("%s: MuJoCo's own step was kept: %s",
                  kImpactPluginName.data(),  // NOLINT
                  std::string(status.message()).c_str());
    }
  }

 private:
  absl::Status Resolve(const mjModel* m, mjData* d) {
    reporter_.Clear();
    MJGRAD_RETURN_IF_ERROR(audit_.Check(m, d, reporter_));
    MJGRAD_RETURN_IF_ERROR(start_.Find(m, d));
    const Caller caller(m, d, ControlUnder(start_.integrator()));
    if (start_.integrator() == m->opt.integrator)
      return resolver_.Resolve(m, d, start_.state(), start_.history(),
                               reporter_);
    mjModel stepped = *m;
    stepped.opt.integrator = start_.integrator();
    return resolver_.Resolve(&stepped, d, start_.state(), start_.history(),
                             reporter_);
  }

  VersionAudit audit_;
  StepStart start_;
  bool warned_ = false;
  ImpactHistory history_;
  ReportWriter reporter_;
  StepResolver resolver_;
};

bool IsInert(const mjData* d) {
  return d == taken_over || ScratchData::Owns(d);
}

// mju_error does not return, so nothing with a destructor may be alive then.
// During compilation it becomes the compiler's error.
void RaiseIfError(absl::FunctionRef<absl::Status()> check) {
  std::array<char, 1000> message{};
  TrapExceptions(check).message().copy(message.data(), message.size() - 1);
  if (message[0] != '\0') mju_error("%s", message.data());
}

// No exception may cross into MuJoCo.
void Shielded(absl::FunctionRef<void()> body) {
  const absl::Status status = TrapExceptions([&] {
    body();
    return absl::OkStatus();
  });
  if (!status.ok())
    mju_warning("mjgrad.impact: %s", std::string(status.message()).c_str());
}

absl::Status CheckModel(const mjModel* m, int instance) {
  MJGRAD_RETURN_IF_ERROR(ImpactSettings::Of(m).status());
  for (int sensor = 0; sensor < m->nsensor; ++sensor) {
    const int type = m->sensor_objtype[sensor];
    if (m->sensor_type[sensor] == mjSENS_PLUGIN &&
        m->sensor_plugin[sensor] == instance && type != mjOBJ_UNKNOWN &&
        type != mjOBJ_GEOM && type != mjOBJ_BODY && type != mjOBJ_XBODY) {
      return absl::InvalidArgumentError(
          absl::StrFormat("%s: %v must have objtype geom or body, or none",
                          kImpactPluginName, Element{m, mjOBJ_SENSOR, sensor}));
    }
  }
  return absl::OkStatus();
}

int InitImpact(const mjModel* m, mjData* d, int instance) {
  RequireOwnSlot(m, instance);
  RaiseIfError([&] { return CheckModel(m, instance); });
  d->plugin_data[instance] = 0;
  Shielded([&] {
    auto plugin = std::make_unique<ImpactPlugin>();
    plugin->Reset(m);
    d->plugin_data[instance] =
        reinterpret_cast<std::uintptr_t>(plugin.release());
  });
  return d->plugin_data[instance] != 0 ? 0 : -1;
}

void ComputeImpact(const mjModel* m, mjData* d, int instance, int capability) {
  ImpactPlugin* plugin = ImpactPlugin::Of(d, instance);
  if (plugin == nullptr) return;  // sleep="init" runs the dynamics before init.
  const int first = FindImpactPlugin(m);
  if (capability == mjPLUGIN_SENSOR)
    ImpactPlugin::Of(d, first)->history().WriteSensors(m, d, instance);
  // mjd_transitionFD and disabled flags each skip some of the capabilities.
  if (instance == first && !IsInert(d))
    Shielded([&] { plugin->start().Note(m, d); });
}

// The plugin in use may belong to another copy of this library.
bool IsOurs(const mjModel* m, int instance) {
  return instance >= 0 &&
         mjp_getPluginAtSlot(m->plugin[instance])->init == InitImpact;
}

}  // namespace

mjpPlugin DescribeImpactPlugin() {
  mjpPlugin plugin;
  mjp_defaultPlugin(&plugin);
  plugin.name = kImpactPluginName.data();  // NOLINT: it ends in a null.
  plugin.nattribute = kImpactAttributes.size();
  plugin.attributes = kImpactAttributes.data();
  plugin.capabilityflags =
      mjPLUGIN_PASSIVE | mjPLUGIN_ACTUATOR | mjPLUGIN_SENSOR;
  plugin.needstage = mjSTAGE_POS;
  // Plugin state would lengthen users' state vectors.
  plugin.nstate = [](const mjModel* m, int instance) {
    RaiseIfError(
        [&] { return ImpactSettings::OfInstance(m, instance).status(); });
    return 0;
  };
  plugin.nsensordata = [](const mjModel*, int, int) {
    return ImpactHistory::kSensorSize;
  };
  plugin.init = InitImpact;
  plugin.destroy = [](mjData* d, int instance) {
    delete ImpactPlugin::Of(d, instance);
    d->plugin_data[instance] = 0;
  };
  plugin.copy = [](mjData* to, const mjModel*, const mjData* from,
                   int instance) {
    ImpactPlugin* target = ImpactPlugin::Of(to, instance);
    const ImpactPlugin* source = ImpactPlugin::Of(from, instance);
    if (target != nullptr && source != nullptr)
      Shielded([&] { target->CopyFrom(*source); });
  };
  plugin.reset = [](const mjModel* m, mjtNum*, void* data, int) {
    if (data != nullptr) static_cast<ImpactPlugin*>(data)->Reset(m);
  };
  plugin.compute = ComputeImpact;
  plugin.advance = [](const mjModel* m, mjData* d, int instance) {
    // The compiler finds muscles' length ranges by stepping, before init.
    ImpactPlugin* stepped = ImpactPlugin::Of(d, instance);
    // Attached models may bring several instances, and the first serves all.
    if (stepped != nullptr && !IsInert(d) && instance == FindImpactPlugin(m))
      Shielded([&] { stepped->Advance(m, d); });
  };
  plugin.visualize = [](const mjModel* m, mjData* d, const mjvOption*,
                        mjvScene* scene, int instance) {
    if (ImpactPlugin* shown = ImpactPlugin::Of(d, instance))
      shown->history().Draw(m, d->time, scene);
  };
  return plugin;
}

ImpactPluginTakeover::ImpactPluginTakeover(const mjData* d)
    : previous_(std::exchange(taken_over, d)) {}

ImpactPluginTakeover::~ImpactPluginTakeover() { taken_over = previous_; }

bool IsSteppedByOtherLibrary(const mjModel* m) {
  const int instance = FindImpactPlugin(m);
  return instance >= 0 && !IsOurs(m, instance);
}

void ShowEvents(const mjModel* m, mjData* d, std::span<const Event> events) {
  const int instance = FindImpactPlugin(m);
  if (IsOurs(m, instance))
    ImpactPlugin::Of(d, instance)->history().AddStep(m, d, events);
}

}  // namespace mjgrad
