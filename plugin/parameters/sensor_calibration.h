// Sensors' gains and biases, for which MJCF has no attribute:
//   reading = gain × value + bias.

#ifndef MJGRAD_PLUGIN_PARAMETERS_SENSOR_CALIBRATION_H_
#define MJGRAD_PLUGIN_PARAMETERS_SENSOR_CALIBRATION_H_

#include <span>

#include "plugin/math/var.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {

struct SensorCalibration {
  // `readings` is all of sensordata, or empty.
  void Apply(const TracedModel& model, std::span<Var> readings) const {
    for (int i = 0; !gains.empty() && i < std::ssize(readings); ++i) {
      readings[i] = MultiplyAdd(
          biases[i] + model.Tangent(ModelField::kSensorBias, i),
          gains[i] + model.Tangent(ModelField::kSensorGain, i), readings[i]);
    }
  }

  // By entry of sensordata. Empty if no sensor has either.
  std::span<const double> gains;
  std::span<const double> biases;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_PARAMETERS_SENSOR_CALIBRATION_H_
