#include "plugin/impact/impact_settings.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "plugin/laws/impact_tolerances.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/traced_step/contact_parameters.h"
#include "plugin/traced_step/coverage.h"

namespace mjgrad {
namespace {

bool IsImpactPlugin(const mjModel* m, int instance) {
  const mjpPlugin* plugin = mjp_getPluginAtSlot(m->plugin[instance]);
  return plugin != nullptr && plugin->name == kImpactPluginName;
}

// Leaves `value` alone if the attribute is not given.
absl::Status ReadNumber(const mjModel* m, int instance, const char* key,
                        double lowest, double highest,
                        std::optional<double>& value) {
  const char* text = mj_getPluginConfig(m, instance, key);
  if (text == nullptr || absl::StripAsciiWhitespace(text).empty())
    return absl::OkStatus();
  double number = 0;
  if (!absl::SimpleAtod(text, &number) ||
      !(number >= lowest && number <= highest)) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s: %s=\"%s\" must be one number from %g to %g",
                        kImpactPluginName, key, text, lowest, highest));
  }
  value = number;
  return absl::OkStatus();
}

std::string_view TupleName(const mjModel* m, int tuple) {
  return m->names + m->name_tupleadr[tuple];
}

bool ListsRestitutions(const mjModel* m, int tuple) {
  return absl::StrContains(TupleName(m, tuple), kRestitutionTupleName);
}

absl::Status CheckTuple(const mjModel* m, int tuple) {
  for (int i = m->tuple_adr[tuple];
       i < m->tuple_adr[tuple] + m->tuple_size[tuple]; ++i) {
    const Element element = {m, static_cast<mjtObj>(m->tuple_objtype[i]),
                             m->tuple_objid[i]};
    if (element.type != mjOBJ_GEOM && element.type != mjOBJ_PAIR &&
        element.type != mjOBJ_JOINT && element.type != mjOBJ_TENDON) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "tuple '%s' lists %v; it takes geoms, pairs, joints and tendons",
          TupleName(m, tuple), element));
    }
    if (!(m->tuple_objprm[i] <= 1)) {
      return absl::InvalidArgumentError(
          absl::StrFormat("tuple '%s' gives %v the restitution %g; use 0 to 1, "
                          "or -1 for soft contact",
                          TupleName(m, tuple), element, m->tuple_objprm[i]));
    }
  }
  return absl::OkStatus();
}

std::optional<Var> Listed(const TracedModel& model, mjtObj type, int id) {
  const int entry = FindListedRestitution(model.m(), type, id);
  if (entry < 0) return std::nullopt;
  return model.Get(ModelField::kTupleValue, entry);
}

std::optional<Var> ListedForContact(const TracedModel& model, int first,
                                    int second) {
  const mjModel* m = model.m();
  if (m->ntuple == 0) return std::nullopt;
  if (auto value = Listed(model, mjOBJ_PAIR, FindPair(m, first, second)))
    return value;
  const std::optional<Var> a = Listed(model, mjOBJ_GEOM, first);
  const std::optional<Var> b = Listed(model, mjOBJ_GEOM, second);
  if (!a.has_value() || !b.has_value()) return a.has_value() ? a : b;
  if (m->geom_priority[first] != m->geom_priority[second]) {
    return m->geom_priority[first] > m->geom_priority[second] ? a : b;
  }
  return a->active() ? Max(*a, *b) : Max(*b, *a);
}

}  // namespace

int FindListedRestitution(const mjModel* m, mjtObj type, int id) {
  int found = -1;
  for (int tuple = 0; tuple < m->ntuple; ++tuple) {
    if (!ListsRestitutions(m, tuple)) continue;
    for (int k = 0; k < m->tuple_size[tuple]; ++k) {
      const int i = m->tuple_adr[tuple] + k;
      if (m->tuple_objtype[i] != type || m->tuple_objid[i] != id) continue;
      if (TupleName(m, tuple) == kRestitutionTupleName) return i;
      if (found < 0) found = i;
    }
  }
  return found;
}

int FindImpactPlugin(const mjModel* m) {
  for (int instance = 0; instance < m->nplugin; ++instance) {
    if (IsImpactPlugin(m, instance)) return instance;
  }
  return -1;
}

absl::StatusOr<ImpactSettings> ImpactSettings::OfInstance(const mjModel* m,
                                                          int instance) {
  ImpactSettings settings;
  std::optional<double> min_speed = settings.min_speed;
  std::optional<double> substeps = settings.substeps;
  MJGRAD_RETURN_IF_ERROR(
      ReadNumber(m, instance, "restitution", 0, 1, settings.restitution));
  MJGRAD_RETURN_IF_ERROR(
      ReadNumber(m, instance, "min_speed", 0, mjMAXVAL, min_speed));
  MJGRAD_RETURN_IF_ERROR(
      ReadNumber(m, instance, "substeps", 1, kMaxSubsteps, substeps));
  settings.min_speed = std::max(*min_speed, toi::kLeastSpeed);
  settings.substeps = static_cast<int>(*substeps);
  if (settings.substeps != *substeps) {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s: substeps=\"%g\" must be a whole number",
                        kImpactPluginName, *substeps));
  }
  return settings;
}

absl::StatusOr<ImpactSettings> ImpactSettings::Of(const mjModel* m) {
  const int instance = FindImpactPlugin(m);
  ImpactSettings settings;
  // Each attached copy of a model brings its own instance.
  for (int other = 0; other < m->nplugin; ++other) {
    if (!IsImpactPlugin(m, other)) continue;
    const absl::StatusOr<ImpactSettings> own = OfInstance(m, other);
    MJGRAD_RETURN_IF_ERROR(own.status());
    if (other == instance) settings = *own;
    if (*own == settings) continue;
    return absl::InvalidArgumentError(absl::StrFormat(
        "%v and %v are both %s, which acts on the whole model, and their "
        "attributes differ; keep one, and refer to it by its instance name",
        Element{m, mjOBJ_PLUGIN, instance}, Element{m, mjOBJ_PLUGIN, other},
        kImpactPluginName));
  }
  for (int tuple = 0; tuple < m->ntuple; ++tuple) {
    if (ListsRestitutions(m, tuple))
      MJGRAD_RETURN_IF_ERROR(CheckTuple(m, tuple));
  }
  return settings;
}

std::optional<Var> ImpactSettings::Restitution(const TracedModel& model,
                                               const Boundary& boundary) const {
  std::optional<Var> value;
  if (IsContact(boundary)) {
    value = ListedForContact(model, boundary.feature.geom[0],
                             boundary.feature.geom[1]);
    if (!value.has_value() && restitution.has_value()) {
      value = model.Tangent(ModelField::kRestitution, 0) + *restitution;
    }
  } else {
    value = Listed(model, LimitElement(model.m(), boundary).type, boundary.id);
  }
  return value.has_value() && value->value >= 0 ? value : std::nullopt;
}

}  // namespace mjgrad
