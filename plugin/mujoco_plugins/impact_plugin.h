// The plugin mjgrad.impact, as StepToi sees it.

#ifndef MJGRAD_PLUGIN_MUJOCO_PLUGINS_IMPACT_PLUGIN_H_
#define MJGRAD_PLUGIN_MUJOCO_PLUGINS_IMPACT_PLUGIN_H_

#include <mujoco/mujoco.h>

#include <span>

#include "mjgrad/report.h"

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

// Shows a step's events in the viewer and the sensors, if `m` has the plugin.
void ShowEvents(const mjModel* m, mjData* d, std::span<const Event> events);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MUJOCO_PLUGINS_IMPACT_PLUGIN_H_
