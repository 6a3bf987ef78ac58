// What a model says about impacts: the attributes of mjgrad.impact, and the
// restitutions in <custom><tuple name="mjgrad.restitution">.

#ifndef MJGRAD_PLUGIN_IMPACT_IMPACT_SETTINGS_H_
#define MJGRAD_PLUGIN_IMPACT_IMPACT_SETTINGS_H_

#include <mujoco/mujoco.h>

#include <array>
#include <optional>

#include "absl/status/statusor.h"
#include "plugin/converged_step/boundary.h"
#include "plugin/math/var.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {

inline constexpr std::array<const char*, 3> kImpactAttributes = {
    "restitution", "min_speed", "substeps"};

inline constexpr int kMaxSubsteps = 1000;

struct ImpactSettings {
  // The attributes of one plugin instance. Fails naming a bad one.
  static absl::StatusOr<ImpactSettings> OfInstance(const mjModel* m,
                                                   int instance);

  // Those of the model's instance, if it has one, after a check of its tuples.
  static absl::StatusOr<ImpactSettings> Of(const mjModel* m);

  // A boundary's coefficient of restitution; nothing if its law is soft.
  //   1. A listed pair, joint or tendon has its own value.
  //   2. Else the listed geom's: of two, the one with higher priority, then the
  //      larger.
  //   3. Else, for contacts, the plugin's attribute.
  // A negative value means soft.
  std::optional<Var> Restitution(const TracedModel& model,
                                 const Boundary& boundary) const;

  bool operator==(const ImpactSettings&) const = default;

  std::optional<double> restitution;
  double min_speed = 0.05;
  int substeps = 1;
};

// The model's first instance of mjgrad.impact, or −1.
int FindImpactPlugin(const mjModel* m);

// An element's index in tuple_objprm, or −1 if no restitution tuple lists it.
// Attaching a model adds a prefix or suffix to its tuple's name, so any name
// that contains this one counts. The tuple with the plain name comes first.
int FindListedRestitution(const mjModel* m, mjtObj type, int id);

inline constexpr const char* kRestitutionTupleName = "mjgrad.restitution";

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_IMPACT_IMPACT_SETTINGS_H_
