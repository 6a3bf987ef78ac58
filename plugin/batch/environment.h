// One environment of a LinearizedBatch: its motion, and products along that.
//
// The motion is a list of points. At each, a step is taken, or the sensors are
// read, or both. A product carries one number for each input of the points'
// tapes: the state's and the history's pass from point to point, an action's
// last for its points, and the model's for all.

#ifndef MJGRAD_PLUGIN_BATCH_ENVIRONMENT_H_
#define MJGRAD_PLUGIN_BATCH_ENVIRONMENT_H_

#include <mujoco/mujoco.h>

#include <cstddef>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "mjgrad/linearized_batch.h"
#include "mjgrad/rollout.h"
#include "plugin/batch/kept_steps.h"
#include "plugin/batch/model_snapshot.h"
#include "plugin/batch/row_layout.h"
#include "plugin/math/replay.h"
#include "plugin/mujoco_data/scratch_data.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/trajectory/motion.h"

namespace mjgrad {

// What the environments of a batch share.
struct BatchSetup {
  const mjModel* m = nullptr;
  BatchProblem problem;
  RowLayout layout;
  std::vector<double> data;   // The caller's, as mjSTATE_INTEGRATION.
  std::vector<double> reset;  // Its qpos, qvel and act.
};

// One for each thread.
struct EnvironmentScratch {
  ScratchData start;
  RolloutProblem one_step = {.steps = 1};
  Motion motion;
  LinearizedPoint redone;
  SlotValues slots;
  std::vector<double> carried;
  std::vector<double> state;
};

// One environment's rows in an array of several batches.
template <typename T>
struct StridedRows {
  std::span<T> operator[](std::size_t k) const {
    return {first + k * stride, size};
  }

  T* first = nullptr;
  std::size_t size = 0;
  std::size_t stride = 0;
  std::size_t count = 1;
};

class Environment {
 public:
  // `setup` must outlive the use of this object. `snapshot` is null without
  // parameters.
  absl::Status Run(const BatchSetup& setup,
                   std::shared_ptr<const ModelSnapshot> snapshot,
                   std::span<const double> inputs, std::size_t memory_budget,
                   EnvironmentScratch& scratch);

  // Marks a motion that Run left unfinished as diverged.
  void Mask();

  absl::Status Jvp(const StridedRows<const double>& directions,
                   const StridedRows<double>& result,
                   EnvironmentScratch& scratch);
  absl::Status Vjp(const StridedRows<const double>& weights,
                   const StridedRows<double>& result,
                   EnvironmentScratch& scratch);

  // Fails unless simulating again gives the same motion.
  absl::Status CheckUnchanged(EnvironmentScratch& scratch);

  void Release() { kept_.Release(); }

  std::span<const double> inputs() const { return inputs_; }
  std::span<const double> outputs() const { return outputs_; }
  bool diverged() const { return diverged_; }
  double growth() const { return growth_; }
  ReportWriter& reporter() { return reporter_; }

 private:
  struct Point {
    int action;
    int step;  // The steps taken before it.
    bool steps;
    bool senses;
    bool opens_action;
    bool closes_action;  // Its step is the action's last.
  };

  const mjModel* model() const;
  int PointsPerAction() const;
  int num_points() const { return setup_->problem.actions * PointsPerAction(); }
  Point PointAt(int index) const;
  std::span<double> Saved(int index);

  absl::Status Begin(EnvironmentScratch& scratch);
  absl::Status Enter(const Point& point, Motion& motion) const;
  absl::Status Visit(int index, std::size_t memory_budget, Motion& motion);

  // Goes through a point again, and linearises it unless `step` is null.
  absl::Status Redo(int index, LinearizedPoint* step,
                    EnvironmentScratch& scratch);

  void PassForward(const Point& point, const LinearizedPoint& step,
                   std::span<const double> direction, std::span<double> carried,
                   std::span<double> result, SlotValues& slots) const;
  absl::Status PassBackward(const Point& point, const LinearizedPoint& step,
                            std::span<const double> weights,
                            std::span<double> carried, std::span<double> result,
                            SlotValues& slots) const;
  std::size_t CarriedSize() const;

  const BatchSetup* setup_ = nullptr;
  std::shared_ptr<const ModelSnapshot> snapshot_;
  std::vector<double> inputs_;
  std::vector<double> outputs_;
  std::vector<double> saved_;  // The data at each point, and at the end.
  KeptSteps kept_;             // Of the first points.
  ReportWriter reporter_;
  bool diverged_ = false;
  double growth_ = std::numeric_limits<double>::quiet_NaN();
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_BATCH_ENVIRONMENT_H_
