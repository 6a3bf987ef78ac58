// The plugin mjgrad.impact, as StepToi sees it.

#ifndef MJGRAD_PLUGIN_MUJOCO_PLUGINS_IMPACT_PLUGIN_H_
#define MJGRAD_PLUGIN_MUJOCO_PLUGINS_IMPACT_PLUGIN_H_

#include <mujoco/mujoco.h>

#include <span>

#include "mjgrad/report.h"
#include "plugin/mujoco_data/caller.h"

namespace mjgrad {

// While it lives, the plugin leaves the steps of `d` in this thread to the
// caller, who can report errors and events.
class ImpactPluginTakeover {
 public:
  explicit ImpactPluginTakeover(const mjData* d);
  ~ImpactPluginTakeover();
  ImpactPluginTakeover(const ImpactPluginTakeover&) = delete;
  ImpactPluginTakeover& operator=(const ImpactPluginTakeover&) = delete;

 private:
  const mjData* previous_;
};

// True if the model's plugin belongs to another copy of this library, which
// cannot be taken over.
bool IsSteppedByOtherLibrary(const mjModel* m);

// RK4 asks mjcb_control at each stage, so the parts of a split step must too.
inline Caller::Control ControlUnder(int integrator) {
  return integrator == mjINT_RK4 ? Caller::Control::kCalledAtEachStage
                                 : Caller::Control::kHeld;
}

// Shows a step's events in the viewer and the sensors, if `m` has the plugin.
void ShowEvents(const mjModel* m, mjData* d, std::span<const Event> events);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MUJOCO_PLUGINS_IMPACT_PLUGIN_H_
