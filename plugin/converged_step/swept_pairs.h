// Finds when to look for contact between geoms that move far enough in one step
// to pass through each other. For all other pairs the step's end suffices.
//
// It uses conservative advancement: a pair at distance s that closes no faster
// than u cannot touch for s / u.

#ifndef MJGRAD_PLUGIN_CONVERGED_STEP_SWEPT_PAIRS_H_
#define MJGRAD_PLUGIN_CONVERGED_STEP_SWEPT_PAIRS_H_

#include <mujoco/mujoco.h>

#include <array>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/converged_step/nearby_boundaries.h"

namespace mjgrad {

struct SweptPair {
  std::array<int, 2> geom;
  double margin;
  double speed;
  double stride;     // The time in which it may move unseen.
  double next_time;  // When it must next be measured.
  double last_time;  // From then on it is too far apart to touch.
};

// Measures the pairs that are due at `time`, with `d` at that pose. True if any
// touches. It may raise a MuJoCo error.
bool MeasureSweptPairs(const mjModel* m, mjData* d, double time,
                       std::span<SweptPair> pairs);

class SweptPairs {
 public:
  // Finds the fast pairs that come near each other in a step of `duration` from
  // `start_qvel` to the state posed in `end`. Unless it `collides`, it has
  // none.
  absl::Status Select(const mjModel* m, const double* start_qvel, mjData* end,
                      double duration, bool collides);

  std::span<const SweptPair> pairs() const { return pairs_; }

  // After Select: what that step's motion can reach, from its end.
  NearbyBoundaries& nearby() { return nearby_; }

  // After Select, for a contact in `d`: a bound on how fast its gap changes
  // within `time` of that pose. It needs no features.
  double GapSpeed(const mjData* d, const mjContact& contact, double time) const;

 private:
  // A bound on how fast two geoms move against each other.
  double Speed(std::span<const int, 2> geom, bool sliding = true) const;
  void Consider(mjData* end, SweptPair pair);

  const mjModel* m_ = nullptr;
  double duration_ = 0;
  std::vector<double> stride_;
  std::vector<double> bend_;
  NearbyBoundaries nearby_;
  std::vector<SweptPair> pairs_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_CONVERGED_STEP_SWEPT_PAIRS_H_
