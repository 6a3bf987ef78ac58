// A repeatable rollout under smooth random controls.

#ifndef MJGRAD_TOOLS_SUPPORT_RANDOM_MOTION_H_
#define MJGRAD_TOOLS_SUPPORT_RANDOM_MOTION_H_

#include <mujoco/mujoco.h>

#include <array>
#include <vector>

#include "mjgrad/workspace.h"
#include "tools/support/model.h"

namespace mjgrad::tools {

struct MotionOptions {
  int steps = 400;
  int seed = 0;
  int keyframe = -1;  // -1: the model's default state.
  // The largest swing of a control, as a share of half its range. A control
  // without a range counts as ±1.
  double amplitude = 0.3;
  bool time_of_impact = false;
};

class RandomMotion {
 public:
  // Throws Error on bad options.
  RandomMotion(const mjModel* m, const MotionOptions& options);

  // The state before the next step, with that step's controls.
  const mjData* data() const { return data_.get(); }

  // True if asked for, or if the model has the mjgrad.impact plugin.
  bool time_of_impact() const { return time_of_impact_; }

  // The controls that it will have that many steps from now.
  std::vector<double> ControlsAfter(int steps) const;

  // Returns whether the step resolved an event. Throws Error if it diverges.
  bool Step();

 private:
  // u(t) = center + swing · mean of sin(frequency t + phase).
  struct Signal {
    double center, swing;
    std::array<double, 3> frequency, phase;
  };

  void SetControls();

  const mjModel* m_;
  DataPtr data_;
  bool time_of_impact_;
  int step_ = 0;
  std::vector<Signal> signals_;
  Workspace workspace_;
};

// MuJoCo resets a diverged simulation and leaves only warnings behind.
bool Diverged(const mjData* d);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_SUPPORT_RANDOM_MOTION_H_
