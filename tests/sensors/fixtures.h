// A robot with something in every field of mjData, and callbacks for it.

#ifndef MJGRAD_TESTS_SENSORS_FIXTURES_H_
#define MJGRAD_TESTS_SENSORS_FIXTURES_H_

#include <mujoco/mujoco.h>

#include <functional>
#include <string>

#include "mjgrad/transition.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {

// It has 10 dofs, an activation, two controls, three contacts, a weld, a tendon
// and a mocap body. `sensors` come first in sensordata, and a gyro and an
// accelerometer follow.
Scene SensorRig(const std::string& sensors, const std::string& options = "");

// Sets mjcb_sensor while it lives, and counts its calls. It also counts those
// in which the inertia matrix is new, since MuJoCo has run its position stage.
class ScopedSensorCallback {
 public:
  using Body = std::function<void(const mjModel* m, mjData* d, int stage)>;

  explicit ScopedSensorCallback(Body body);
  ~ScopedSensorCallback();
  ScopedSensorCallback(const ScopedSensorCallback&) = delete;
  ScopedSensorCallback& operator=(const ScopedSensorCallback&) = delete;

  int calls = 0;
  int position_stages = 0;

 private:
  Body body_;
  double inertia_ = 0;
};

// Transition. A failure throws.
Jacobians DifferentiateWith(const Scene& scene, const StepOptions& options);

// The worst of [C D]'s rows from `first` to `end` − 1, each on its own
// scale.
double RowError(const Jacobians& ours, const Jacobians& oracle, int first,
                int end);

}  // namespace mjgrad::testing

#endif  // MJGRAD_TESTS_SENSORS_FIXTURES_H_
