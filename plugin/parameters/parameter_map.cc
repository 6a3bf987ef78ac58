#include "plugin/parameters/parameter_map.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <memory>
#include <mutex>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/parameters.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/parameters/draft.h"
#include "plugin/parameters/model_patcher.h"
#include "plugin/parameters/raw_fields.h"
#include "plugin/parameters/selection.h"
#include "plugin/parameters/setting.h"
#include "plugin/parameters/settlement.h"
#include "plugin/parameters/spec_index.h"
#include "plugin/parameters/spec_writer.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad::parameters {
namespace {

// Coordinates have no units, and the maps curve on a scale of one.
constexpr double kStep = 1e-5;

bool SameRow(const RawRow& row, std::span<const double> a,
             std::span<const double> b) {
  return std::ranges::equal(a.subspan(row.offset, row.size),
                            b.subspan(row.offset, row.size));
}

// The array in which two models disagree by more than the compiler rounds.
std::string_view FindMismatch(const RawFields& fields, const mjModel* a,
                              const mjModel* b,
                              std::span<const Setting> settings) {
  const std::vector<double> first = fields.Read(a, settings);
  const std::vector<double> second = fields.Read(b, settings);
  for (const RawRow& row : fields.rows()) {
    RowTangent difference;
    Subtract(row, first, second, difference.data());
    const double size = mju_norm(&first[row.offset], row.size);
    if (!(mju_norm(difference.data(), row.num_tangents()) <=
          1e-4 * size + 1e-11))
      return row.array;
  }
  return {};
}

absl::Status NoDerivative(std::string_view array) {
  return absl::FailedPreconditionError(absl::StrFormat(
      "compiling changes %s in a way that has no derivative%s", array,
      array == "actuator_lengthrange"
          ? "; give each muscle its lengthrange"
          : "; look for a flex, an aligned free joint or a <compiler> option "
            "that depends on it, or a mesh of a few centimetres or less, whose "
            "body needs an <inertial>"));
}

// Makes sure that editing the spec and compiling it again changes nothing but
// the settings.
absl::Status CheckFaithful(const Source& source, const mjModel* first,
                           std::span<const Setting> settings) {
  SpecPtr spec;
  ModelPtr again;
  MJGRAD_RETURN_IF_ERROR(Copy(source.spec.spec(), spec));
  MJGRAD_RETURN_IF_ERROR(Compile(spec.get(), again));
  std::string_view array = FindResized(first, again.get());
  if (array.empty()) {
    MJGRAD_RETURN_IF_ERROR(WriteOriginals(
        {SpecIndex(spec.get()), source.m, source.shifts}, settings));
    MJGRAD_RETURN_IF_ERROR(Compile(spec.get(), again));
    array = FindResized(first, again.get());
  }
  if (array.empty()) {
    RawFields fields;
    fields.Reset(first, settings);
    array = FindMismatch(fields, first, again.get(), settings);
  }
  if (array.empty()) array = FindOtherChange(first, again.get());
  if (array.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrFormat(
      "compiling the model again with its own values changes %s; look for an "
      "aligned free joint, or a <compiler> option of the model or of one that "
      "it attaches, and write what that option does into the model",
      array));
}

}  // namespace

// Below these bounds the compiler would not use the values.
absl::Status ParameterMap::CheckBounds(const mjModel* compiled) const {
  for (const int body : patcher_->weighed_bodies()) {
    const mjsCompiler* compiler =
        mjs_getCompiler(draft_.index.body(body)->element);
    const double* moments = compiled->body_inertia + 3 * body;
    const bool light = compiled->body_mass[body] == compiler->boundmass;
    if (!light && !(compiler->boundinertia > 0 &&
                    std::count(moments, moments + 3, compiler->boundinertia)))
      continue;
    return absl::OutOfRangeError(absl::StrFormat(
        "%v is held at <compiler %s>, so it would not follow its parameters; "
        "lower that bound",
        Element{compiled, mjOBJ_BODY, body},
        light ? "boundmass" : "boundinertia"));
  }
  return absl::OkStatus();
}

absl::Status ParameterMap::ResetPatcher(std::span<const Setting> settings) {
  patcher_ = std::make_unique<ModelPatcher>();
  return patcher_->Reset(draft_.index, settings);
}

absl::Status ParameterMap::Build(const Selection& selection,
                                 ModelPtr& model) const {
  if (custom_.build && model_ != nullptr) {
    MJGRAD_RETURN_IF_ERROR(BuildCustom(selection, model));
  } else {
    MJGRAD_RETURN_IF_ERROR(
        Write(draft_.index, patcher_->model(), selection.settings));
    MJGRAD_RETURN_IF_ERROR(Compile(draft_.spec.get(), model));
  }
  const std::string_view size =
      model_ != nullptr ? FindOtherSize(model_.get(), model.get()) : "";
  if (!size.empty()) {
    return absl::OutOfRangeError(absl::StrFormat(
        "these values change the model's size %s; bound them so that nothing "
        "is switched on or off, as gravcomp is at zero",
        size));
  }
  return CheckBounds(model.get());
}

absl::Status ParameterMap::CheckPatch(const Selection& selection,
                                      const mjModel* compiled) const {
  const std::string_view array =
      FindMismatch(fields_, compiled, patcher_->model(), selection.settings);
  return array.empty() ? absl::OkStatus() : NoDerivative(array);
}

// Compiles with some coordinates moved, each by its own amount.
absl::Status ParameterMap::CheckNudged(int first_coordinate, int count) {
  std::vector<double> nudged = coordinates_;
  for (int i = first_coordinate; i < first_coordinate + count; ++i)
    nudged[i] = 0.02 + 0.01 * std::sin(i);
  Selection selection = selection_;
  MJGRAD_RETURN_IF_ERROR(selection.MoveAll(nudged));
  selection.custom = selection_.custom;  // The patcher does not follow them.
  ModelPtr compiled;
  MJGRAD_RETURN_IF_ERROR(Build(selection, compiled));
  const std::string_view array = FindOtherChange(model_.get(), compiled.get());
  if (!array.empty()) return NoDerivative(array);
  MJGRAD_RETURN_IF_ERROR(
      patcher_->WriteAll(selection.settings, compiled.get()));
  return CheckPatch(selection, compiled.get());
}

// Makes sure that the tangents account for all that the compiler does.
absl::Status ParameterMap::CheckCoverage() {
  absl::Status together = CheckNudged(0, selection_.num_coordinates);
  if (together.ok()) return together;
  for (const Parameter& parameter : selection_.list) {
    const absl::Status alone =
        CheckNudged(parameter.first_coordinate, parameter.num_coordinates);
    if (alone.ok()) continue;
    return {alone.code(), absl::StrFormat("parameter '%s': %s", parameter.name,
                                          alone.message())};
  }
  return together;
}

absl::Status ParameterMap::Select(const mjSpec* spec,
                                  std::span<const std::string> names) {
  MJGRAD_RETURN_IF_ERROR(CheckMujocoVersion());
  MJGRAD_RETURN_IF_ERROR(CopyIfWhole(spec, draft_.spec));
  MJGRAD_RETURN_IF_ERROR(draft_.Settle());
  total_mass_ = draft_.spec->compiler.settotalmass;
  const Source source = draft_.source();
  MJGRAD_RETURN_IF_ERROR(selection_.Parse(source, names, custom_.numbers));
  coordinates_.assign(selection_.num_coordinates, 0);
  MJGRAD_RETURN_IF_ERROR(
      draft_.settlement.FollowShapes(source, selection_.settings));
  MJGRAD_RETURN_IF_ERROR(
      CheckFaithful(source, draft_.first.get(), selection_.settings));
  if (custom_.build) MJGRAD_RETURN_IF_ERROR(FindShiftedBodies());
  MakeRoom(source, selection_.settings, shifted_bodies_);
  MJGRAD_RETURN_IF_ERROR(ResetPatcher(selection_.settings));

  ModelPtr model;
  MJGRAD_RETURN_IF_ERROR(Build(selection_, model));
  model_ = std::move(model);
  ShrinkTextures(draft_.spec.get());
  draft_.DropModels();
  fields_.Reset(model_.get(), selection_.settings);
  FindValues();
  return CheckCoverage();
}

absl::Status ParameterMap::SetCoordinates(std::span<const double> coordinates) {
  if (coordinates.size() != coordinates_.size()) {
    return absl::InvalidArgumentError(
        absl::StrFormat("there are %d coordinates, but the parameters have %d",
                        coordinates.size(), coordinates_.size()));
  }
  if (!std::ranges::all_of(coordinates,
                           [](double x) { return std::isfinite(x); }))
    return absl::InvalidArgumentError("a coordinate is not finite");
  if (std::ranges::equal(coordinates, coordinates_)) return absl::OkStatus();
  const std::scoped_lock lock(mutex_);
  Selection selection = selection_;
  MJGRAD_RETURN_IF_ERROR(selection.MoveAll(coordinates));
  ModelPtr compiled;
  MJGRAD_RETURN_IF_ERROR(Build(selection, compiled));

  // In place, so that callers' pointers and spans stay valid.
  CopyValues(compiled.get(), model_.get());
  selection_.settings = std::move(selection.settings);
  selection_.custom = std::move(selection.custom);
  std::ranges::copy(coordinates, coordinates_.begin());
  differentiated_.reset();
  FindValues();
  return absl::OkStatus();
}

void ParameterMap::FindCalibration() {
  const mjModel* m = model_.get();
  for (const Setting& setting : selection_.settings) {
    const bool gain = setting.group == Group::kSensorGain;
    if (!gain && setting.group != Group::kSensorBias) continue;
    gains_.resize(m->nsensordata, 1);
    biases_.resize(m->nsensordata, 0);
    std::copy_n(setting.numbers.begin(), m->sensor_dim[setting.id],
                (gain ? gains_ : biases_).begin() + m->sensor_adr[setting.id]);
  }
}

void ParameterMap::FindValues() {
  FindCalibration();
  const std::size_t columns = coordinates_.size();
  values_.resize(selection_.labels.size());
  value_slopes_.resize(values_.size() * columns);
  for (int i = 0; i < selection_.size(); ++i) {
    const Parameter& parameter = selection_.list[i];
    std::ranges::copy(selection_.values(i), &values_[parameter.first_value]);
    for (int k = 0; k < parameter.num_coordinates; ++k) {
      const auto nudged = [&](double step) {
        Numbers coordinates;
        Numbers values;
        std::copy_n(&coordinates_[parameter.first_coordinate],
                    parameter.num_coordinates, coordinates.begin());
        coordinates[k] += step;
        selection_.unknowns[i].chart.Evaluate(coordinates, values);
        return values;
      };
      const Numbers ahead = nudged(kStep);
      const Numbers behind = nudged(-kStep);
      for (int row = 0; row < parameter.num_values; ++row) {
        value_slopes_[(parameter.first_value + row) * columns +
                      parameter.first_coordinate + k] =
            (ahead[row] - behind[row]) / (2 * kStep);
      }
    }
  }
}

absl::Status ParameterMap::AddSlopes(int parameter, int coordinate, double step,
                                     std::span<const RawRow* const> rows,
                                     std::span<const double> ahead,
                                     std::span<const double> behind,
                                     std::vector<TangentMap::Slope>& slopes) {
  for (const RawRow* reached : rows) {
    const RawRow& row = *reached;
    if (SameRow(row, ahead, behind)) continue;
    RowTangent change;
    Subtract(row, ahead, behind, change.data());
    if (row.field == ModelField::kBodyInertiaRotation &&
        mju_norm3(change.data()) > 300 * step) {
      return absl::FailedPreconditionError(absl::StrFormat(
          "parameter '%s': %v has equal principal moments, so its principal "
          "axes have no derivative, and a sensor or the fluid uses them; use "
          "objtype=\"xbody\", fluidshape=\"ellipsoid\" or unequal moments",
          selection_.list[parameter].name,
          Element{model_.get(), mjOBJ_BODY, row.owner.second}));
    }
    for (int k = 0; k < row.num_tangents(); ++k) {
      if (change[k] == 0) continue;
      slopes.push_back({tangents_.inputs.Add(row.field, row.first_index + k),
                        coordinate, change[k] / (2 * step)});
    }
  }
  return absl::OkStatus();
}

// The slopes by the logarithm of the factor that settotalmass puts on all
// masses. They reach everything, so they are found once for all coordinates.
absl::Status ParameterMap::FindScaleSlopes(
    std::vector<TangentMap::Slope>& slopes) {
  if (!patcher_->scales_masses()) return absl::OkStatus();
  patcher_->FocusOnScale();
  MJGRAD_RETURN_IF_ERROR(patcher_->Rescale(1 + kStep));
  const std::vector<double> ahead =
      fields_.Read(patcher_->model(), selection_.settings);
  MJGRAD_RETURN_IF_ERROR(patcher_->Rescale(1 - kStep));
  const std::vector<double> behind =
      fields_.Read(patcher_->model(), selection_.settings);
  MJGRAD_RETURN_IF_ERROR(patcher_->Rescale(1));
  return AddSlopes(0, 0, kStep, fields_.RowsOf({}), ahead, behind, slopes);
}

absl::Status ParameterMap::FindTangents() {
  Selection selection = selection_;
  MJGRAD_RETURN_IF_ERROR(FollowCustom(selection));
  MJGRAD_RETURN_IF_ERROR(patcher_->Match(selection.settings, model_.get()));
  MJGRAD_RETURN_IF_ERROR(CheckPatch(selection, model_.get()));
  tangents_.inputs = {};
  tangents_.slopes.clear();
  tangents_.num_coordinates = selection_.num_coordinates;
  OfferNudges();
  std::vector<TangentMap::Slope> by_scale;
  MJGRAD_RETURN_IF_ERROR(FindScaleSlopes(by_scale));
  std::vector<double> coordinates = coordinates_;
  std::vector<double> ahead = fields_.Read(model_.get(), selection.settings);
  std::vector<double> behind = ahead;
  // The parameters of one setting share a focus, which is the larger cost.
  std::vector<int> order(selection.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, {}, [&](int i) { return selection.unknowns[i].setting; });
  const Setting* focused = nullptr;
  std::vector<const RawRow*> rows;
  for (const int i : order) {
    if (selection.unknowns[i].custom()) {
      MJGRAD_RETURN_IF_ERROR(AddCustomSlopes(i));
      continue;
    }
    const Setting& setting = selection.settings[selection.unknowns[i].setting];
    if (std::exchange(focused, &setting) != &setting) {
      MJGRAD_RETURN_IF_ERROR(patcher_->Focus(setting));
      rows = fields_.RowsOf(patcher_->reach());
    }
    const auto patch = [&](int coordinate, double step) {
      coordinates[coordinate] = coordinates_[coordinate] + step;
      selection.Move(i, coordinates);
      coordinates[coordinate] = coordinates_[coordinate];
      return patcher_->Rewrite(setting, model_.get());
    };
    const auto read = [&](std::span<double> numbers) {
      for (const RawRow* row : rows)
        ReadRow(*row, patcher_->model(), selection.settings, numbers);
    };
    const int first = selection.list[i].first_coordinate;
    for (int k = first; k < first + selection.list[i].num_coordinates; ++k) {
      MJGRAD_RETURN_IF_ERROR(patch(k, kStep));
      read(ahead);
      const double share = patcher_->FocusedShare();
      MJGRAD_RETURN_IF_ERROR(patch(k, -kStep));
      read(behind);
      MJGRAD_RETURN_IF_ERROR(
          AddSlopes(i, k, kStep, rows, ahead, behind, tangents_.slopes));
      const double scale_rate =
          (patcher_->FocusedShare() - share) / (2 * kStep);
      if (scale_rate == 0) continue;
      for (const TangentMap::Slope& slope : by_scale)
        tangents_.slopes.push_back({slope.input, k, scale_rate * slope.value});
    }
    MJGRAD_RETURN_IF_ERROR(patch(first, 0));
  }
  return absl::OkStatus();
}

absl::Status ParameterMap::Differentiate() {
  const std::scoped_lock lock(mutex_);
  if (!differentiated_.has_value()) differentiated_ = FindTangents();
  return *differentiated_;
}

// Writes into `spec`, and checks that it then gives the model.
absl::Status ParameterMap::Rebuild(mjSpec* spec) const {
  absl::Status foreign = absl::InvalidArgumentError(
      "the mjSpec is not the one that the parameters were selected from");
  Settlement settlement;
  ModelPtr m;
  MJGRAD_RETURN_IF_ERROR(settlement.Settle(spec, m));
  MJGRAD_RETURN_IF_ERROR(CompileUnscaled(spec, m));
  const mjModel* own = model_.get();
  if (!SameElements(m.get(), own)) return foreign;
  const SpecIndex index(spec);
  const Source unscaled = {index, m.get(), settlement.shifts()};
  Selection selection = selection_;
  if (custom_.build) selection.Reread(unscaled);
  const std::span<const Setting> settings = selection.settings;
  MJGRAD_RETURN_IF_ERROR(settlement.FollowShapes(unscaled, settings));
  MakeRoom(unscaled, settings, shifted_bodies_);
  MJGRAD_RETURN_IF_ERROR(Write(index, m.get(), settings));
  // An earlier write took this option away, but the settings still assume it.
  if (spec->compiler.settotalmass <= 0)
    spec->compiler.settotalmass = total_mass_;
  WriteScaledMasses({index, own, settlement.shifts()});
  MJGRAD_RETURN_IF_ERROR(Compile(spec, m));
  RawFields fields;
  fields.Reset(own, settings);
  const bool same = m->nv == own->nv && m->neq == own->neq &&
                    m->nout == own->nout && m->ntupledata == own->ntupledata &&
                    FindMismatch(fields, own, m.get(), settings).empty();
  return same ? absl::OkStatus() : foreign;
}

absl::Status ParameterMap::WriteTo(mjSpec* spec) const {
  SpecPtr trial;
  MJGRAD_RETURN_IF_ERROR(CopyIfWhole(spec, trial));
  MJGRAD_RETURN_IF_ERROR(Rebuild(trial.get()));
  return Rebuild(spec);
}

}  // namespace mjgrad::parameters
