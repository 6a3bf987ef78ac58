// A tendon's path over a sphere or a cylinder, in the geom's frame. Matches
// mju_wrap.

#ifndef MJGRAD_PLUGIN_LAWS_TENDON_WRAP_H_
#define MJGRAD_PLUGIN_LAWS_TENDON_WRAP_H_

#include <array>

#include "plugin/math/var.h"
#include "plugin/math/vec3.h"

namespace mjgrad {

struct WrapPath {
  std::array<Vec3v, 2> points;  // Where the tendon meets and leaves the geom.
  Var length;                   // Between them.
};

// The path from ends[0] to ends[1]. MuJoCo has chosen the side: `chosen` holds
// its two points, which coincide when the tendon is pulled against the geom
// from inside.
WrapPath TraceWrap(bool cylinder, const Var& radius,
                   const std::array<Vec3v, 2>& ends,
                   const std::array<Vec3d, 2>& chosen);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_LAWS_TENDON_WRAP_H_
