// MuJoCo gives a mocap body no velocity: it jumps between steps. This notes the
// jumps that could pass over another geom.

#ifndef MJGRAD_PLUGIN_CONVERGED_STEP_MOCAP_WATCH_H_
#define MJGRAD_PLUGIN_CONVERGED_STEP_MOCAP_WATCH_H_

#include <mujoco/mujoco.h>

#include <vector>

#include "plugin/math/rotation.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {

class MocapWatch {
 public:
  // `d` holds the time and the poses at a step's start. They are compared with
  // those of an earlier call, if that was one timestep before.
  void See(const mjModel* m, const mjData* d, ReportWriter& reporter);

 private:
  struct Sight {
    double time = 0;
    std::vector<Pose<double>> poses;  // Of every geom.
  };

  Sight latest_;
  Sight earlier_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_CONVERGED_STEP_MOCAP_WATCH_H_
