// Finds when to look for contact between geoms that move far enough in one step
// to pass through each other. For all other pairs the step's end suffices.
//
// It uses conservative advancement: a pair at distance s that closes no faster
// than u cannot touch for s / u.

#ifndef MJGRAD_PLUGIN_IMPACT_SWEPT_PAIRS_H_
#define MJGRAD_PLUGIN_IMPACT_SWEPT_PAIRS_H_

#include <mujoco/mujoco.h>

#include <array>
#include <vector>

#include "plugin/math/vec3.h"

namespace mjgrad {

class SweptPairs {
 public:
  // Finds the fast pairs that come near each other, for a motion of `duration`
  // at the velocity in `end`. That needs mj_fwdKinematics, and gets mj_comVel.
  void Select(const mjModel* m, mjData* end, double duration);

  bool empty() const { return pairs_.empty(); }

  // When some pair must next be measured.
  double NextTime() const;

  // Measures the pairs that are due at `time`, with `d` at that pose. True if
  // any touches.
  bool Measure(const mjModel* m, mjData* d, double time);

 private:
  struct Sweep {
    int geom;
    Vec3d velocity;  // Of its centre.
    double spin;     // The most that rotation adds to a point's speed.
    double half_thickness;
    bool fast;
    double lowest_x;
    double highest_x;
  };

  struct Pair {
    std::array<int, 2> geom;
    double margin;
    double speed;
    double stride;  // The distance that it may move unseen.
    double next_time;
  };

  void Consider(const mjModel* m, const mjData* end, const Sweep& first,
                const Sweep& second, double duration);

  std::vector<Sweep> sweeps_;
  std::vector<Pair> pairs_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_IMPACT_SWEPT_PAIRS_H_
