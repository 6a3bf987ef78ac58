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
#include "plugin/mujoco_data/scratch_data.h"
#include "plugin/parameters/geom_probe.h"
#include "plugin/parameters/inertial.h"
#include "plugin/parameters/inverse_weights.h"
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

  // Rewrites one, and updates what follows from it, at least to first order.
  // The others must still have the numbers that WriteAll saw.
  absl::Status Rewrite(std::span<const Setting> settings, int index,
                       const mjModel* compiled);

  const mjModel* model() const { return model_.get(); }

  // The bodies whose mass or inertia the settings can change.
  const std::vector<int>& weighed_bodies() const { return weighed_bodies_; }

 private:
  struct Part {
    GeomProbe probe;
    Inertial original;
    bool weighs = false;  // The body's inertia follows it.
  };

  // An entry that mj_setConst fills in only while it holds the MJCF's marker.
  struct Written {
    double* entry;
    double value;
  };

  absl::Status AddPart(const SpecIndex& spec, std::span<const Setting> settings,
                       const Setting& setting);
  void KeepWritten(const SpecIndex& spec);

  absl::Status Write(std::span<const Setting> settings, int index,
                     const mjModel* compiled);
  void WriteInertial(int body, const Inertial& inertial, const double* axes);
  void SumGeoms(int body, const mjModel* compiled);
  void WriteJoint(const Setting& setting);

  absl::Status Derive(std::span<const Setting> settings);
  void SetSpringDampers();
  bool ReachesOnlyWeights(const Setting& setting) const;

  ModelPtr model_;
  ScratchData data_;
  double total_mass_ = 0;
  std::vector<double> masses_;  // These two are before settotalmass.
  std::vector<double> moments_;
  std::map<int, Inertial> original_inertials_;  // By body.
  std::map<int, Part> parts_;                   // By geom.
  std::vector<int> weighed_bodies_;
  std::vector<Written> written_;
  std::map<int, const double*> spring_dampers_;  // By joint.
  std::vector<double*> turned_;
  bool forces_follow_inertia_ = false;
  InverseWeights weights_;
};

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_MODEL_PATCHER_H_
