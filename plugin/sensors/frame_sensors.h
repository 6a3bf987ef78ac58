// Sensors of one frame's pose and motion, maybe relative to another frame.
// Matches mj_computeSensor.

#ifndef MJGRAD_PLUGIN_SENSORS_FRAME_SENSORS_H_
#define MJGRAD_PLUGIN_SENSORS_FRAME_SENSORS_H_

#include <algorithm>
#include <span>

#include "plugin/math/quaternion.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/motion_field.h"

namespace mjgrad {

// Fills `out` and returns true, or returns false for a sensor that is of
// another kind or has no analytic form.
bool TraceFrameSensor(Stage& stage, AccelerationField& acceleration, int id,
                      std::span<Var> out);

inline void Put(const Vec3v& vector, std::span<Var> out) {
  std::ranges::copy(vector.entries, out.begin());
}

inline void Put(const Quaternion& quaternion, std::span<Var> out) {
  out[0] = quaternion.scalar;
  Put(quaternion.vector, out.subspan(1));
}

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_SENSORS_FRAME_SENSORS_H_
