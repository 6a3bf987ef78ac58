// The simulation of a rollout: a cursor that stands at one point of the motion,
// and takes or linearises the step from there. Point k is the start of step k,
// and the last point has no step.

#ifndef MJGRAD_PLUGIN_TRAJECTORY_MOTION_H_
#define MJGRAD_PLUGIN_TRAJECTORY_MOTION_H_

#include <mujoco/mujoco.h>

#include <cstddef>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "mjgrad/rollout.h"
#include "plugin/linearization/linearizer.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/scratch_data.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/parameters/sensor_calibration.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/trajectory/delays.h"

namespace mjgrad {

// One point's step, and what that writes into the history. The sensors are as
// they are read: delayed and calibrated.
struct LinearizedPoint : Linearization {
  std::size_t bytes() const;

  std::vector<HistoryChange> history;
};

class Motion {
 public:
  // Prepares for Arrive(0). `request` says what Linearize traces. With `senses`
  // the sensors are computed even if they are not traced. The arguments must
  // outlive the use of this object.
  absl::Status Begin(const mjModel* m, const mjData* start,
                     const RolloutProblem& problem,
                     const LinearizationRequest& request, bool senses,
                     const SensorCalibration& calibration,
                     ReportWriter& reporter);

  // Takes the state in d() to be this point's, and sets its inputs.
  absl::Status Arrive(int point);

  // The same, after the state and the controls were restored into d().
  void Resume(int point);

  // Each finds the sensors at this point, and the end of its step.
  absl::Status Simulate();
  absl::Status Linearize(LinearizedPoint& step);

  // Then this puts the end of the step into d().
  void Advance();

  // Takes the sensors and the impulses from an earlier Linearize at this point.
  void Recall(const LinearizedPoint& step);

  // Saves the work of sensors that no derivative needs, from now on.
  void SenseOnlyIfTraced() {
    if (!request_.sensors) sensors_.clear();
  }

  // Computes and traces the sensors, or does neither, from now on. They can be
  // turned on only if Begin had them.
  void TraceSensors(bool on) {
    request_.sensors = on;
    sensors_.resize(on ? m_->nsensordata : 0);
  }

  const mjModel* m() const { return m_; }
  mjData* d() const { return data_.get(); }
  int point() const { return point_; }
  bool at_end() const { return point_ == problem_->steps; }
  std::span<const double> sensors() const { return sensors_; }

  // What losses and policies see.
  RolloutPoint View() const;

 private:
  // Turns sensors_ into readings, and finds the changes to the history. `step`
  // is null unless it has just been traced.
  void Read(LinearizedPoint* step);

  void ReadImpulses(const LinearizedPoint& step);

  const mjModel* m_ = nullptr;
  const mjData* start_ = nullptr;
  const RolloutProblem* problem_ = nullptr;
  ReportWriter* reporter_ = nullptr;
  LinearizationRequest request_;
  SensorCalibration calibration_;

  // What the linearizer steps: m_, or a view of it whose sensors have no delay.
  const mjModel* stepped_ = nullptr;
  mjModel undelayed_{};
  std::vector<int> no_history_;

  int point_ = 0;
  ScratchData data_;
  Linearizer linearizer_;
  State end_;
  std::vector<double> sensors_;  // Empty unless they are computed.
  std::vector<double> impulse_;
  std::vector<Var> readings_;
  std::vector<HistoryChange> history_;
};

// Names the step in an error.
absl::Status AtStep(int step, const absl::Status& status);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRAJECTORY_MOTION_H_
