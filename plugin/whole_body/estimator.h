// Jacobian rates by differences of MuJoCo's Jacobians along qvel.

#ifndef MJGRAD_PLUGIN_WHOLE_BODY_ESTIMATOR_H_
#define MJGRAD_PLUGIN_WHOLE_BODY_ESTIMATOR_H_

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "mjgrad/whole_body.h"
#include "plugin/whole_body/posture.h"

namespace mjgrad {

class JacobianRateEstimator {
 public:
  // `posture` must be bound, and the frames and sizes checked.
  absl::Status Run(Posture& posture, std::span<const Frame> frames,
                   const EstimatorOptions& options, const JacobianRates& rates);

 private:
  // Fills frames_, with each world point restated in its body's frame.
  void FixPointsToBodies(Posture& posture, std::span<const Frame> frames);

  // Adds weight × J(t) to the rates.
  void AddSample(Posture& posture, double time, double weight,
                 const JacobianRates& rates);

  std::vector<Frame> frames_;
  std::vector<double> jacobian_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_WHOLE_BODY_ESTIMATOR_H_
