// The simulation of a rollout: a cursor that stands at one point of the motion,
// and takes or linearises the step from there. Point k is the start of step k,
// and the last point has no step.

#ifndef MJGRAD_PLUGIN_TRAJECTORY_MOTION_H_
#define MJGRAD_PLUGIN_TRAJECTORY_MOTION_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "mjgrad/rollout.h"
#include "plugin/linearization/linearizer.h"
#include "plugin/mujoco_data/scratch_data.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {

class Motion {
 public:
  // Prepares for Arrive(0). `request` says what Linearize traces. With `senses`
  // the sensors are computed even if they are not traced. The arguments must
  // outlive the use of this object.
  absl::Status Begin(const mjModel* m, const mjData* start,
                     const RolloutProblem& problem,
                     const LinearizationRequest& request, bool senses,
                     ReportWriter& reporter);

  // Takes the state in d() to be this point's, and sets its inputs.
  absl::Status Arrive(int point);

  // The same, after the state and the controls were restored into d().
  void Resume(int point);

  // Each finds the sensors at this point, and the end of its step.
  absl::Status Simulate();
  absl::Status Linearize(Linearization& step);

  // Then this puts the end of the step into d().
  void Advance();

  // Takes the sensors from an earlier Linearize at this point.
  void Recall(const Linearization& step);

  // Saves the work of sensors that no derivative needs, from now on.
  void SenseOnlyIfTraced() {
    if (!request_.sensors) sensors_.clear();
  }

  const mjModel* m() const { return m_; }
  mjData* d() const { return data_.get(); }
  int point() const { return point_; }
  bool at_end() const { return point_ == problem_->steps; }
  std::span<const double> sensors() const { return sensors_; }

  // What losses and policies see.
  RolloutPoint View() const;

 private:
  const mjModel* m_ = nullptr;
  const mjData* start_ = nullptr;
  const RolloutProblem* problem_ = nullptr;
  ReportWriter* reporter_ = nullptr;
  LinearizationRequest request_;

  int point_ = 0;
  ScratchData data_;
  Linearizer linearizer_;
  State end_;
  std::vector<double> sensors_;  // Empty unless they are computed.
};

// Names the step in an error.
absl::Status AtStep(int step, const absl::Status& status);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRAJECTORY_MOTION_H_
