// From coordinates to a model, and to the tangents of its raw fields.
//
// The model comes from editing a spec and compiling it. The tangents are
// central differences of ModelPatcher, which must agree with that model. A
// custom parameter's are central differences of compiled models.

#ifndef MJGRAD_PLUGIN_PARAMETERS_PARAMETER_MAP_H_
#define MJGRAD_PLUGIN_PARAMETERS_PARAMETER_MAP_H_

#include <mujoco/mujoco.h>

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "mjgrad/parameters.h"
#include "plugin/parameters/draft.h"
#include "plugin/parameters/model_patcher.h"
#include "plugin/parameters/raw_fields.h"
#include "plugin/parameters/selection.h"
#include "plugin/parameters/sensor_calibration.h"
#include "plugin/parameters/spec_index.h"
#include "plugin/parameters/tangent_map.h"

namespace mjgrad::parameters {

class ParameterMap {
 public:
  // Call one of these, once.
  absl::Status Select(const mjSpec* spec, std::span<const std::string> names);
  absl::Status SelectCustom(const CustomParameters& custom,
                            std::span<const std::string> names);

  absl::Status SetCoordinates(std::span<const double> coordinates);
  absl::Status WriteTo(mjSpec* spec) const;

  // Makes tangents() valid, once for each set of coordinates. Thread-safe.
  absl::Status Differentiate();

  const TangentMap& tangents() const { return tangents_; }
  const Selection& selection() const { return selection_; }
  const mjModel* model() const { return model_.get(); }
  std::span<const double> coordinates() const { return coordinates_; }
  std::span<const double> values() const { return values_; }
  std::span<const double> value_slopes() const { return value_slopes_; }
  SensorCalibration calibration() const { return {gains_, biases_}; }

 private:
  struct Nudges;

  absl::Status ResetPatcher(std::span<const Setting> settings);
  absl::Status Build(const Selection& selection, ModelPtr& model) const;
  absl::Status CheckBounds(const mjModel* compiled) const;
  absl::Status CheckPatch(const Selection& selection,
                          const mjModel* compiled) const;
  absl::Status CheckNudged(int first_coordinate, int count);
  absl::Status CheckCoverage();
  absl::Status Rebuild(mjSpec* spec) const;
  void FindCalibration();
  void FindValues();
  absl::Status FindTangents();
  absl::Status FindScaleSlopes(std::vector<TangentMap::Slope>& slopes);
  absl::Status AddSlopes(int parameter, int coordinate, double step,
                         std::span<const RawRow* const> rows,
                         std::span<const double> ahead,
                         std::span<const double> behind,
                         std::vector<TangentMap::Slope>& slopes);
  void OfferNudges();
  absl::Status MakeNudges(Nudges& nudges);

  // In parameter_map_custom.cc.
  absl::Status CallBuild(std::span<const double> values,
                         const mjSpec*& spec) const;
  absl::Status DraftCustom(Selection& selection, Draft& draft) const;
  absl::Status BuildCustom(Selection selection, ModelPtr& model) const;
  absl::Status FindShiftedBodies();
  absl::Status FollowCustom(Selection& selection);
  absl::Status AddCustomSlopes(int parameter);

  CustomParameters custom_;
  std::vector<int>
      shifted_bodies_;     // Custom values move their inertial frames.
  double total_mass_ = 0;  // <compiler settotalmass>, at the start.
  ModelPtr model_;
  Selection selection_;
  std::vector<double> coordinates_;
  std::vector<double> values_;
  std::vector<double> value_slopes_;
  std::vector<double> gains_;  // These two are as in SensorCalibration.
  std::vector<double> biases_;

  std::mutex mutex_;  // Guards the rest, and changes to selection_.
  Draft draft_;       // These three follow the custom values.
  std::unique_ptr<ModelPatcher> patcher_;
  RawFields fields_;
  std::optional<absl::Status> differentiated_;
  TangentMap tangents_;
};

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_PARAMETER_MAP_H_
