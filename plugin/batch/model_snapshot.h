// A Parameters at one set of coordinates, as a copy that no longer moves.

#ifndef MJGRAD_PLUGIN_BATCH_MODEL_SNAPSHOT_H_
#define MJGRAD_PLUGIN_BATCH_MODEL_SNAPSHOT_H_

#include <vector>

#include "mjgrad/parameters.h"
#include "plugin/finite_difference/parameter_inputs.h"
#include "plugin/parameters/spec_index.h"
#include "plugin/parameters/tangent_map.h"

namespace mjgrad {

struct ModelSnapshot {
  parameters::ModelPtr model;
  TangentMap tangents;
  std::vector<double> sensor_gains;  // As in SensorCalibration.
  std::vector<double> sensor_biases;

  // For steps that fall back to differences. The source makes these when they
  // are first needed, and its cache's mutex guards both.
  mutable Parameters* source = nullptr;
  mutable std::vector<NudgedModels> nudged;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_BATCH_MODEL_SNAPSHOT_H_
