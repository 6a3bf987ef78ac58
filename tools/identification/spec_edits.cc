#include "tools/identification/spec_edits.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "mjgrad/parameters.h"
#include "tools/identification/headings.h"
#include "tools/identification/own_spec.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

template <typename Element>
void AddHistoriesOf(mjSpec* spec, mjtObj type, Element* (*cast)(mjsElement*),
                    std::string_view name) {
  constexpr double kRoom = 4;  // The delay can grow by this factor.
  constexpr double kMaxSamples = 1e6;
  constexpr std::string_view kProperty = "/delay=";
  const auto at = name.rfind(kProperty);
  double delay = 0;
  if (at == std::string_view::npos ||
      !absl::SimpleAtod(name.substr(at + kProperty.size()), &delay)) {
    return;
  }
  const double samples = std::ceil(kRoom * delay / spec->option.timestep) + 1;
  name = name.substr(0, at);
  if (!(delay > 0 && samples < kMaxSamples) ||
      !absl::ConsumePrefix(&name, absl::StrCat(mju_type2Str(type), "/"))) {
    return;
  }
  int id = 0;
  for (mjsElement* next = mjs_firstElement(spec, type); next != nullptr;
       next = mjs_nextElement(spec, next), ++id) {
    Element* element = cast(next);
    if (element->nsample == 0 &&
        (name == "*" || name == mjs_getString(mjs_getName(next)) ||
         name == absl::StrCat("#", id))) {
      element->nsample = static_cast<int>(samples);
      element->interp = 1;
      element->delay = delay;
    }
  }
}

// The compiler fuses or discards only what nothing names, so a tuple takes over
// from the sensors that go.
void KeepBodiesAndGeoms(const mjModel* m, mjSpec* spec) {
  if (!spec->compiler.fusestatic && !spec->compiler.discardvisual) return;
  mjsTuple* tuple = mjs_addTuple(spec);
  mjs_setName(tuple->element, "mjgrad.kept");
  std::vector<int> types;
  for (const mjtObj type : {mjOBJ_BODY, mjOBJ_GEOM}) {
    for (int id = 0; id < (type == mjOBJ_BODY ? m->nbody : m->ngeom); ++id) {
      const char* name = mj_id2name(m, type, id);
      if (name == nullptr) continue;
      types.push_back(type);
      mjs_appendString(tuple->objname, name);
    }
  }
  mjs_setInt(tuple->objtype, types.data(), types.size());
  mjs_setDouble(tuple->objprm, std::vector<double>(types.size()).data(),
                types.size());
}

// `ids` rise. The last goes first, so that those still to go stay valid.
void DeleteSensors(const std::vector<int>& ids, mjSpec* spec) {
  std::vector<mjsElement*> sensors;
  for (mjsElement* next = mjs_firstElement(spec, mjOBJ_SENSOR); next != nullptr;
       next = mjs_nextElement(spec, next)) {
    sensors.push_back(next);
  }
  for (const int id : ids | std::views::reverse) {
    if (mjs_delete(spec, sensors.at(id)) != 0) throw Error(mjs_getError(spec));
  }
}

}  // namespace

void AddHistories(mjSpec* spec, std::span<const std::string> names) {
  for (const std::string& name : names) {
    AddHistoriesOf(spec, mjOBJ_ACTUATOR, mjs_asActuator, name);
    AddHistoriesOf(spec, mjOBJ_SENSOR, mjs_asSensor, name);
  }
}

bool IsFitted(const Parameters& parameters, int sensor,
              const std::string& property) {
  const std::string stem =
      absl::StrCat("sensor/", NameOf(parameters.model(), mjOBJ_SENSOR, sensor),
                   "/", property == "*" ? "" : property);
  return std::ranges::any_of(parameters.list(), [&](const Parameter& entry) {
    return entry.name.starts_with(stem);
  });
}

void KeepNeededSensors(const Parameters& parameters, OwnSpec& spec,
                       std::span<Recording> all, int model) {
  auto recordings = all | std::views::filter([&](const Recording& recording) {
                      return recording.model == model;
                    });
  const mjModel* m = parameters.model();
  std::set<int> logged;
  for (const Recording& recording : recordings) {
    for (const Channel& channel : recording.channels) {
      logged.insert(channel.sensor);
    }
  }
  std::vector<int> unneeded;
  for (int id = 0; id < m->nsensor; ++id) {
    if (!logged.contains(id)) unneeded.push_back(id);
    // A name such as sensor/#3/bias must mean the same sensor afterwards.
    if (IsFitted(parameters, id, "*")) unneeded.clear();
  }
  spec.Edit([m, unneeded](mjSpec* edited) {
    KeepBodiesAndGeoms(m, edited);
    DeleteSensors(unneeded, edited);
  });
  for (const int id : unneeded | std::views::reverse) {
    for (Recording& recording : recordings) {
      for (Channel& channel : recording.channels) {
        if (channel.sensor < id) continue;
        --channel.sensor;
        channel.address -= m->sensor_dim[id];
      }
    }
  }
}

}  // namespace mjgrad::tools
