// ParameterMap's custom parameters. Each of their values gives another spec,
// into which the settings are then written.

#include <mujoco/mujoco.h>

#include <cmath>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/parameters.h"
#include "mjgrad/status.h"
#include "plugin/mujoco_data/version.h"
#include "plugin/parameters/draft.h"
#include "plugin/parameters/parameter_map.h"
#include "plugin/parameters/raw_fields.h"
#include "plugin/parameters/selection.h"
#include "plugin/parameters/settlement.h"
#include "plugin/parameters/spec_index.h"
#include "plugin/parameters/spec_writer.h"
#include "plugin/parameters/untraced_change.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/exception_trap.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad::parameters {
namespace {

// In coordinates. The compiler finds principal axes only to 1e-6, and this
// step's own error is about its square.
constexpr double kCompiledStep = 1e-3;

}  // namespace

absl::Status ParameterMap::CallBuild(std::span<const double> values,
                                     const mjSpec*& spec) const {
  return TrapExceptions([&] {
    const Status status = custom_.build(values, spec);
    if (status.ok()) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrFormat(
        "the custom parameters give no model: %s", status.message()));
  });
}

absl::Status ParameterMap::SelectCustom(const CustomParameters& custom,
                                        std::span<const std::string> names) {
  MJGRAD_RETURN_IF_ERROR(CheckMujocoVersion());
  if (!custom.build)
    return absl::InvalidArgumentError("CustomParameters::build is empty");
  MJGRAD_RETURN_IF_ERROR(CheckCustom(custom.numbers));
  custom_ = custom;
  std::vector<double> values;
  values.reserve(custom.numbers.size());
  for (const CustomParameters::Number& number : custom.numbers)
    values.push_back(number.start);
  const mjSpec* spec = nullptr;
  MJGRAD_RETURN_IF_ERROR(CallBuild(values, spec));
  absl::Status status = Select(spec, names);
  if (!absl::IsFailedPrecondition(status)) return status;
  return absl::FailedPreconditionError(absl::StrFormat(
      "%s; or else the custom parameters' function writes NaN, or gives "
      "different models for the same values",
      status.message()));
}

// Leaves the draft with room for the settings, but not yet their numbers.
absl::Status ParameterMap::DraftCustom(Selection& selection,
                                       Draft& draft) const {
  const mjSpec* spec = nullptr;
  MJGRAD_RETURN_IF_ERROR(CallBuild(selection.custom, spec));
  MJGRAD_RETURN_IF_ERROR(CopyIfWhole(spec, draft.spec));
  ShrinkTextures(draft.spec.get());
  MJGRAD_RETURN_IF_ERROR(draft.Settle());
  const Source source = draft.source();
  const mjModel* start = model_ != nullptr ? model_.get() : draft_.first.get();
  if (!SameElements(source.m, start) ||
      source.m->opt.timestep != start->opt.timestep) {
    return absl::InvalidArgumentError(
        "custom parameters must not change the timestep, nor add or remove "
        "elements");
  }
  selection.Reread(source);
  MJGRAD_RETURN_IF_ERROR(
      draft.settlement.FollowShapes(source, selection.settings));
  MakeRoom(source, selection.settings, shifted_bodies_);
  return absl::OkStatus();
}

absl::Status ParameterMap::BuildCustom(Selection selection,
                                       ModelPtr& model) const {
  Draft draft;
  MJGRAD_RETURN_IF_ERROR(DraftCustom(selection, draft));
  if (selection.settings.empty() && shifted_bodies_.empty() &&
      draft.spec->compiler.settotalmass <= 0) {
    model = std::move(draft.unscaled);
    return absl::OkStatus();
  }
  MJGRAD_RETURN_IF_ERROR(
      Write(draft.index, draft.unscaled.get(), selection.settings));
  return Compile(draft.spec.get(), model);
}

// Finds the bodies that may be simple only at some custom values. A lone body's
// principal axes can swap whenever its moments change, even far from the start.
absl::Status ParameterMap::FindShiftedBodies() {
  Selection selection = selection_;
  ModelPtr start;
  MJGRAD_RETURN_IF_ERROR(BuildCustom(selection, start));
  std::vector<double> nudged = coordinates_;
  for (int i = 0; i < selection.size(); ++i) {
    if (!selection.unknowns[i].custom()) continue;
    nudged[selection.list[i].first_coordinate] = 0.02 + 0.01 * std::sin(i);
    selection.Move(i, nudged);
  }
  ModelPtr moved;
  MJGRAD_RETURN_IF_ERROR(BuildCustom(selection, moved));
  for (int body = 1; body < start->nbody; ++body) {
    const int tree = start->body_treeid[body];
    const bool only_slides = start->body_simple[body] == 2;
    const bool may_swap = tree >= 0 && start->tree_bodynum[tree] == 1 &&
                          !only_slides &&
                          mju_dist3(start->body_inertia + 3 * body,
                                    moved->body_inertia + 3 * body) > 0;
    if (may_swap || start->body_simple[body] != moved->body_simple[body])
      shifted_bodies_.push_back(body);
  }
  return absl::OkStatus();
}

// Moves the patcher to the spec that the selection's custom values give.
absl::Status ParameterMap::FollowCustom(Selection& selection) {
  if (!custom_.build) return absl::OkStatus();
  Draft draft;
  MJGRAD_RETURN_IF_ERROR(DraftCustom(selection, draft));
  draft.DropModels();
  draft_ = std::move(draft);
  fields_.Reset(model_.get(), selection.settings);
  return ResetPatcher(selection.settings);
}

absl::Status ParameterMap::AddCustomSlopes(int parameter) {
  const int coordinate = selection_.list[parameter].first_coordinate;
  const auto build = [&](double step, ModelPtr& model) {
    std::vector<double> coordinates = coordinates_;
    coordinates[coordinate] += step;
    Selection selection = selection_;
    selection.Move(parameter, coordinates);
    return Build(selection, model);
  };
  ModelPtr ahead;
  ModelPtr behind;
  ModelPtr beyond;
  MJGRAD_RETURN_IF_ERROR(build(kCompiledStep, ahead));
  MJGRAD_RETURN_IF_ERROR(build(-kCompiledStep, behind));
  MJGRAD_RETURN_IF_ERROR(build(2 * kCompiledStep, beyond));
  const auto read = [&](const ModelPtr& m) {
    return fields_.Read(m.get(), selection_.settings);
  };
  const std::vector<double> low = read(behind);
  const std::vector<double> high = read(ahead);
  const std::string untraced =
      FindUntracedChange(fields_, {{behind.get(), low},
                                   {model_.get(), read(model_)},
                                   {ahead.get(), high},
                                   {beyond.get(), read(beyond)}});
  std::vector<const RawRow*> rows = fields_.RowsOf({});
  if (!untraced.empty()) {
    const int input =
        tangents_.inputs.Find(ModelField::kCoordinate, coordinate);
    tangents_.inputs.always_differenced[input] = absl::StrFormat(
        "parameter '%s' changes %s, so its slopes were differenced",
        selection_.list[parameter].name, untraced);
    // A rollout delays the readings after the step.
    std::erase_if(rows, [](const RawRow* row) {
      return row->field != ModelField::kSensorDelay;
    });
  }
  return AddSlopes(parameter, coordinate, kCompiledStep, rows, high, low,
                   tangents_.slopes);
}

}  // namespace mjgrad::parameters
