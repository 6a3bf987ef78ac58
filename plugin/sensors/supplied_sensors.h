// User sensors whose partial derivatives the caller supplies.

#ifndef MJGRAD_PLUGIN_SENSORS_SUPPLIED_SENSORS_H_
#define MJGRAD_PLUGIN_SENSORS_SUPPLIED_SENSORS_H_

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/math/var.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {

struct SensorOptions;

class SuppliedSensors {
 public:
  void Clear() { slopes_.clear(); }

  // Asks for the partials of one sensor, and says whether they were `given`. It
  // sets the flag in `needed` of each sensor that they are by.
  absl::Status Ask(const Stage& stage, const SensorOptions& options, int id,
                   std::span<char> needed, bool& given);

  // The chain rule, once those sensors have their tangents.
  void Trace(const Stage& stage, std::span<Var> sensordata) const;

 private:
  struct Slope {
    int row;
    int by;  // An input, or the number of inputs plus a row of sensordata.
    double value;
  };

  void Keep(std::span<const double> row_of_partials, int row, int first_by);

  std::vector<double> partials_;
  std::vector<Slope> slopes_;  // Those that are not zero, row by row.
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_SENSORS_SUPPLIED_SENSORS_H_
