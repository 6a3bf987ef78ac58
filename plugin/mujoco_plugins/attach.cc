#include <mujoco/mujoco.h>

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mjgrad/plugins.h"
#include "mjgrad/status.h"
#include "plugin/impact/impact_settings.h"
#include "plugin/mujoco_data/plugin_attributes.h"
#include "plugin/mujoco_data/version.h"
#include "plugin/traced_step/coverage.h"

namespace mjgrad {
namespace {

constexpr const char* kInstanceName = "mjgrad_impact";

bool IsImpact(const mjsPlugin* plugin) {
  return plugin != nullptr && plugin->plugin_name != nullptr &&
         mjs_getString(plugin->plugin_name) == kImpactPluginName;
}

// A body hosts one plugin, and a second would silently replace it. MuJoCo drops
// an instance that has no host left, as when it attaches a model without its
// world body, or deletes or fuses a body. So the world and a moving body share
// the instance.
std::vector<mjsBody*> FreeHosts(mjSpec* spec) {
  mjsBody* world = mjs_findBody(spec, "world");
  std::vector<mjsBody*> hosts;
  if (!world->plugin.active) hosts.push_back(world);
  for (mjsElement* joint = mjs_firstElement(spec, mjOBJ_JOINT);
       joint != nullptr; joint = mjs_nextElement(spec, joint)) {
    mjsBody* body = mjs_getParent(joint);
    if (body->plugin.active) continue;
    hosts.push_back(body);
    break;
  }
  if (hosts.empty()) hosts.push_back(mjs_addBody(world, nullptr));
  return hosts;
}

}  // namespace

bool HasImpactPlugin(const mjSpec* spec) {
  if (spec == nullptr) return false;
  for (mjsElement* element = mjs_firstElement(spec, mjOBJ_PLUGIN);
       element != nullptr; element = mjs_nextElement(spec, element)) {
    if (IsImpact(mjs_asPlugin(element))) return true;
  }
  return false;
}

Status AttachImpactPlugin(mjSpec* spec, const ImpactOptions& options) {
  if (const absl::Status status = CheckMujocoVersion(); !status.ok()) {
    return Status(std::string(status.message()));
  }
  if (spec == nullptr) return Status("the mjSpec is null");
  if (HasImpactPlugin(spec))
    return Status("the model has mjgrad.impact already");
  const double restitution = options.restitution.value_or(0);
  const double min_speed = options.min_speed.value_or(0);
  const int substeps = options.substeps.value_or(1);
  if (!(restitution >= 0 && restitution <= 1))
    return Status("restitution must be from 0 to 1");
  if (!(min_speed >= 0 && min_speed <= mjMAXVAL))
    return Status("min_speed must be finite and not negative");
  if (substeps < 1 || substeps > kMaxSubsteps) {
    return Status(absl::StrCat("substeps must be from 1 to ", kMaxSubsteps));
  }

  PluginAttributes attributes;
  if (options.restitution.has_value())
    attributes["restitution"] = absl::StrFormat("%.17g", restitution);
  if (options.min_speed.has_value())
    attributes["min_speed"] = absl::StrFormat("%.17g", min_speed);
  if (options.substeps.has_value())
    attributes["substeps"] = absl::StrCat(substeps);

  const std::string name(kImpactPluginName);
  if (mjs_activatePlugin(spec, name.c_str()) != 0)
    return Status(absl::StrCat(name, " is not registered"));
  mjsPlugin* instance = mjs_addPlugin(spec);
  mjs_setName(instance->element, kInstanceName);
  mjs_setString(instance->name, kInstanceName);
  mjs_setString(instance->plugin_name, name.c_str());
  if (const absl::Status status = WriteAttributes(attributes, instance);
      !status.ok()) {
    mjs_delete(spec, instance->element);
    return Status(std::string(status.message()));
  }

  for (mjsBody* host : FreeHosts(spec)) {
    mjsPlugin& reference = host->plugin;
    reference.element = instance->element;
    reference.active = true;
    mjs_setString(reference.name, kInstanceName);
    mjs_setString(reference.plugin_name, name.c_str());
  }
  return {};
}

}  // namespace mjgrad
