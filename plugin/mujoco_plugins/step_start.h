// Finds the state from which MuJoCo's last step began. A plugin's `advance`
// runs when that state has been overwritten.

#ifndef MJGRAD_PLUGIN_MUJOCO_PLUGINS_STEP_START_H_
#define MJGRAD_PLUGIN_MUJOCO_PLUGINS_STEP_START_H_

#include <mujoco/mujoco.h>

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/mujoco_data/state.h"

namespace mjgrad {

class StepStart {
 public:
  void Forget();
  void CopyFrom(const StepStart& other);

  // Call whenever MuJoCo evaluates the dynamics.
  void Note(const mjModel* m, const mjData* d);

  // Call once after each step. Sets state() and integrator().
  absl::Status Find(const mjModel* m, mjData* d);

  const State& state() const { return start_; }

  // Empty if the start was not seen, in which case no actuator ran.
  std::span<const double> history() const { return history_; }

  // The one that took the step: mj_step2 uses Euler in RK4's place.
  int integrator() const { return integrator_; }

 private:
  struct Snapshot {
    State state;
    unsigned forwards = 0;  // How many mj_forward calls had ended by then.
    bool fresh = false;     // No step has ended since.
  };

  absl::Status UndoStep(const mjModel* m, mjData* d);

  std::array<Snapshot, 4> snapshots_;  // A ring: RK4 visits three times.
  std::size_t newest_ = 0;
  std::vector<double> history_;  // The same in every stage of a step.
  State start_;
  int integrator_ = mjINT_EULER;
  State end_;
  std::vector<double> warm_start_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MUJOCO_PLUGINS_STEP_START_H_
