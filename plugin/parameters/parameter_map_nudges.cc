// ParameterMap's nudged models, on which a step without an analytic form is
// differenced.

#include <mujoco/mjxmacro.h>
#include <mujoco/mujoco.h>

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "plugin/finite_difference/parameter_inputs.h"
#include "plugin/mujoco_data/model_variant.h"
#include "plugin/parameters/parameter_map.h"
#include "plugin/parameters/selection.h"
#include "plugin/parameters/setting.h"
#include "plugin/parameters/spec_index.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad::parameters {
namespace {

// Small enough to leave a stiff contact as it is. A mesh needs more, because
// its vertices are floats, and so does a model that only the compiler can make.
constexpr double kNudge = 1e-5;
constexpr double kCustomNudge = 1e-4;
constexpr double kMeshNudge = 1e-3;

// Only the compiler writes these into a model.
bool NeedsCompiler(Group group) {
  return group == Group::kMeshScale || group == Group::kImpact ||
         group == Group::kSoft;
}

// A rollout applies these after the step.
bool ChangesOnlyReadings(const Setting& setting) {
  return setting.type == mjOBJ_SENSOR;
}

template <typename T>
void TakePatched(std::string_view name, T* patched, T*& array) {
  if (std::is_same_v<T, mjtNum> && !name.starts_with("mesh_") &&
      !name.starts_with("bvh_") && name != "geom_aabb" && name != "geom_rbound")
    array = patched;
}

// The patcher's numbers, which are smooth, with the shapes, bounds and text
// that only `compiled` has.
ModelVariant PatchedVariant(const mjModel* patched, const mjModel* compiled,
                            const mjModel* base) {
  mjModel view = *compiled;
#define X(type, name, rows, columns) \
  TakePatched(#name, patched->name, view.name);
  MJMODEL_POINTERS
#undef X
  mju_copy3(view.opt.gravity, patched->opt.gravity);

  // Frames that coincide may no longer. A body's bounding boxes are along its
  // principal axes, which may jump.
  std::vector<mjtByte> apart(view.nbody + view.ngeom + view.nsite,
                             mjSAMEFRAME_NONE);
  view.body_sameframe = view.geom_sameframe = view.site_sameframe =
      apart.data();
  if (view.nflex == 0) view.opt.disableflags |= mjDSBL_MIDPHASE;
  return {&view, base};
}

}  // namespace

struct ParameterMap::Nudges {
  std::vector<double> coordinates;
  std::optional<absl::Status> status;  // Set once the rest is.
  ModelPtr compiled;
  std::vector<NudgedModels> models;
};

absl::Status ParameterMap::MakeNudges(Nudges& nudges) {
  Selection selection = selection_;
  MJGRAD_RETURN_IF_ERROR(selection.MoveAll(nudges.coordinates));
  MJGRAD_RETURN_IF_ERROR(FollowCustom(selection));
  MJGRAD_RETURN_IF_ERROR(Build(selection, nudges.compiled));
  const mjModel* compiled = nudges.compiled.get();
  for (int i = 0; i < selection.size(); ++i) {
    const Unknown& unknown = selection.unknowns[i];
    const Setting* setting =
        unknown.custom() ? nullptr : &selection.settings[unknown.setting];
    if (setting != nullptr && ChangesOnlyReadings(*setting)) continue;
    const double step = setting == nullptr                    ? kCustomNudge
                        : setting->group == Group::kMeshScale ? kMeshNudge
                                                              : kNudge;
    const auto nudge = [&](int k, double by) -> absl::StatusOr<ModelVariant> {
      std::vector<double> coordinates = nudges.coordinates;
      coordinates[k] += by;
      selection.Move(i, coordinates);
      ModelPtr rebuilt;
      if (setting == nullptr || NeedsCompiler(setting->group))
        MJGRAD_RETURN_IF_ERROR(Build(selection, rebuilt));
      if (setting == nullptr) return ModelVariant(rebuilt.get(), compiled);
      const mjModel* shapes = rebuilt != nullptr ? rebuilt.get() : compiled;
      MJGRAD_RETURN_IF_ERROR(patcher_->WriteAll(selection.settings, shapes));
      return PatchedVariant(patcher_->model(), shapes, compiled);
    };
    const int first = selection.list[i].first_coordinate;
    for (int k = first; k < first + selection.list[i].num_coordinates; ++k) {
      absl::StatusOr<ModelVariant> ahead = nudge(k, step);
      MJGRAD_RETURN_IF_ERROR(ahead.status());
      absl::StatusOr<ModelVariant> behind = nudge(k, -step);
      MJGRAD_RETURN_IF_ERROR(behind.status());
      nudges.models.push_back(
          {k, 2 * step, *std::move(ahead), *std::move(behind)});
    }
    selection.Move(i, nudges.coordinates);
  }
  return absl::OkStatus();
}

// Coordinate k is input k. A copy of the tangents keeps these coordinates'
// models, wherever the parameters move.
void ParameterMap::OfferNudges() {
  for (int k = 0; k < selection_.num_coordinates; ++k) {
    tangents_.slopes.push_back(
        {tangents_.inputs.Add(ModelField::kCoordinate, k), k, 1});
  }
  tangents_.inputs.nudged_models =
      [this, nudges = std::make_shared<Nudges>(Nudges{coordinates_})]()
      -> absl::StatusOr<std::span<const NudgedModels>> {
    const std::scoped_lock lock(mutex_);
    if (!nudges->status.has_value()) nudges->status = MakeNudges(*nudges);
    MJGRAD_RETURN_IF_ERROR(*nudges->status);
    return nudges->models;
  };
}

}  // namespace mjgrad::parameters
