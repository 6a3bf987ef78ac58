// Finds when to look for contact between geoms that move far enough in one step
// to pass through each other. For all other pairs the step's end suffices.
//
// It uses conservative advancement: a pair at distance s that closes no faster
// than u cannot touch for s / u.

#ifndef MJGRAD_PLUGIN_IMPACT_SWEPT_PAIRS_H_
#define MJGRAD_PLUGIN_IMPACT_SWEPT_PAIRS_H_

#include <mujoco/mujoco.h>

#include <array>
#include <span>
#include <vector>

#include "plugin/math/spatial.h"
#include "plugin/math/vec3.h"

namespace mjgrad {

// Half the least width of a geom's box, or zero for a plane or a height field.
double HalfThickness(const mjModel* m, int geom);

class SweptPairs {
 public:
  struct Pair {
    std::array<int, 2> geom;
    double margin;
    double speed;
    double stride;  // The distance that it may move unseen.
    double next_time;
  };

  // Finds the fast pairs that come near each other in a step of `duration` from
  // `start_qvel` to the state in `end`. That needs mj_fwdKinematics.
  void Select(const mjModel* m, std::span<const double> start_qvel,
              const mjData* end, double duration);

  std::span<const Pair> pairs() const { return pairs_; }
  bool Has(std::array<int, 2> geom) const;

  // True if some pair's velocity changes so much in the step that only the
  // exact path can be swept.
  bool needs_exact_path() const { return needs_exact_path_; }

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
    double change;   // The most that any point's velocity changes.
    double half_thickness;
    bool fast;
    double lowest_x;
    double highest_x;
  };

  void FindTwists(const mjModel* m, std::span<const double> start_qvel,
                  const mjData* end);
  void Consider(const mjModel* m, const mjData* end, const Sweep& first,
                const Sweep& second, double duration);

  std::vector<Sweep> sweeps_;
  std::vector<Pair> pairs_;
  std::vector<Spatiald> twists_;
  std::vector<Spatiald> changes_;  // Of the twists, over the step.
  bool needs_exact_path_ = false;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_IMPACT_SWEPT_PAIRS_H_
