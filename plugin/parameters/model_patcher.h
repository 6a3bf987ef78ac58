// Predicts what the compiler makes of the settings, by writing into an mjModel.
// That takes microseconds, and is smooth: the compiler rounds small offsets to
// zero and diagonalises inertias only to 1e-6, so its differences are useless.

#ifndef MJGRAD_PLUGIN_PARAMETERS_MODEL_PATCHER_H_
#define MJGRAD_PLUGIN_PARAMETERS_MODEL_PATCHER_H_

#include <mujoco/mujoco.h>

#include <map>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/parameters/geom_probe.h"
#include "plugin/parameters/inertial.h"
#include "plugin/parameters/model_constants.h"
#include "plugin/parameters/raw_fields.h"
#include "plugin/parameters/setting.h"
#include "plugin/parameters/spec_index.h"

namespace mjgrad::parameters {

class ModelPatcher {
 public:
  // `spec` must have room for the settings, but not yet their numbers.
  absl::Status Reset(const SpecIndex& spec, std::span<const Setting> settings);

  // Writes every setting. `compiled`, a model with nearly the same numbers,
  // says which principal axis is which.
  absl::Status WriteAll(std::span<const Setting> settings,
                        const mjModel* compiled);

  // The same for the very numbers of `compiled`, which is much faster.
  absl::Status Match(std::span<const Setting> settings,
                     const mjModel* compiled);

  // Prepares for small changes to one setting. The others must keep the numbers
  // that Match saw.
  absl::Status Focus(const Setting& setting);

  // The elements whose numbers those changes reach. Empty if it may be any.
  const Reach& reach() const { return constants_.reach(); }

  // Rewrites that setting, and updates the raw fields at least to first order.
  // The factor of settotalmass stays as at Match.
  absl::Status Rewrite(const Setting& setting, const mjModel* compiled);

  // The focused bodies' share of that total. What it gains, the factor would
  // lose in proportion.
  double FocusedShare() const;

  // Just after Match, in place of Focus and Rewrite: multiplies that factor.
  bool scales_masses() const {
    return total_mass_ > 0 && !weighed_bodies_.empty();
  }
  void FocusOnScale() { constants_.FocusOnAllMasses(); }
  absl::Status Rescale(double scale);

  const mjModel* model() const { return model_.get(); }

  // The bodies whose mass or inertia the settings can change.
  const std::vector<int>& weighed_bodies() const { return weighed_bodies_; }

 private:
  // A geom whose mass or fluid coefficients follow its settings.
  struct Part {
    GeomProbe probe;
    Inertial local;       // In the geom's frame.
    Inertial original;    // In the body's.
    bool weighs = false;  // The body's inertia follows it.
  };

  // A geom whose mesh's scale is a setting.
  struct ScaledGeom {
    Transform pose;      // Without the offset that the compiler adds.
    int inertia = 0;     // The mesh's attribute.
    double density = 0;  // Zero if the geom has a fixed mass.
  };

  absl::Status AddPart(const SpecIndex& spec, std::span<const Setting> settings,
                       int geom);
  void AddScaledGeom(const SpecIndex& spec, int geom);

  absl::Status Write(const Setting& setting, const mjModel* compiled);
  void WriteInertial(int body, const Inertial& inertial, const double* axes);
  absl::Status WriteGeom(const Setting& setting, const mjModel* compiled);
  void PlaceScaledGeom(int geom, const mjModel* compiled);
  void SumGeoms(int body, const mjModel* compiled);
  void WriteJoint(const Setting& setting);

  absl::Status WriteEach(std::span<const Setting> settings,
                         const mjModel* compiled);
  void ScaleMass(int body, double factor);
  absl::Status Derive();

  ModelPtr model_;
  ModelConstants constants_;
  double total_mass_ = 0;
  double mass_factor_ = 1;      // What settotalmass multiplies by.
  std::vector<double> masses_;  // These two are before settotalmass.
  std::vector<double> moments_;
  std::vector<int> focused_bodies_;  // Those whose inertia Rewrite changes.
  std::map<int, Inertial> original_inertials_;  // By body.
  std::map<int, Part> parts_;                   // By geom.
  std::map<int, ScaledGeom> scaled_geoms_;
  std::vector<int> weighed_bodies_;
  std::vector<double*> centred_frames_;  // Their rotations.
};

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_MODEL_PATCHER_H_
