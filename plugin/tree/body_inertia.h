// One body's traced momentum and Newton-Euler equations, in the c-frame.

#ifndef MJGRAD_PLUGIN_TREE_BODY_INERTIA_H_
#define MJGRAD_PLUGIN_TREE_BODY_INERTIA_H_

#include <array>

#include "plugin/math/rotation.h"
#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {

class BodyInertia {
 public:
  // `pose` is the body's frame, with its position relative to the reference
  // point.
  BodyInertia(const TracedModel& model, int body, const Pose<Var>& pose);

  // True if any of the body's inertial parameters is an input of the tape.
  static bool IsActive(const TracedModel& model, int body);

  // I V.
  Spatialv Momentum(const Spatialv& velocity) const;

  // I A + V ×* I V.
  Spatialv Wrench(const Spatialv& velocity, const Spatialv& acceleration) const;

 private:
  Vec3v TensorTimes(const Vec3v& local) const;

  Var mass_;
  Vec3v com_;
  Rotation<Var> rotation_;
  std::array<Vec3v, 3> tensor_;  // About the COM, in the body frame.
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TREE_BODY_INERTIA_H_
