// Finds when to look for contact between geoms that move far enough in one step
// to pass through each other. For all other pairs the step's end suffices.
//
// It uses conservative advancement: a pair at distance s that closes no faster
// than u cannot touch for s / u.

#ifndef MJGRAD_PLUGIN_CONVERGED_STEP_SWEPT_PAIRS_H_
#define MJGRAD_PLUGIN_CONVERGED_STEP_SWEPT_PAIRS_H_

#include <mujoco/mujoco.h>

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/converged_step/body_twists.h"

namespace mjgrad {

// Half the least width of a geom's box, or zero for a plane or a height field.
double HalfThickness(const mjModel* m, int geom);

// The margin if MuJoCo may collide these geoms. It errs towards yes.
std::optional<double> PairMargin(const mjModel* m, int first, int second);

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
  // `start_qvel` to the state posed in `end`.
  absl::Status Select(const mjModel* m, const double* start_qvel, mjData* end,
                      double duration);

  std::span<const SweptPair> pairs() const { return pairs_; }

  // After Select, for a contact in `d`: a bound on how fast its gap changes
  // within `time` of that pose. It needs no features.
  double GapSpeed(const mjData* d, const mjContact& contact, double time) const;

 private:
  struct Extent {
    int geom;
    bool fast;
    double low;  // Along x.
    double high;
  };

  // A bound on how fast two geoms move against each other. Without `sliding`, a
  // shift against a plane does not count.
  double Speed(std::span<const int, 2> geom, bool sliding = true) const;
  void Consider(int first, int second);

  const mjModel* m_ = nullptr;
  mjData* end_ = nullptr;
  double duration_ = 0;
  std::array<std::vector<double>, 2> rates_;  // At the two ends of the path.
  std::array<BodyTwists, 2> twists_;
  std::vector<Extent> extents_;
  std::vector<SweptPair> pairs_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_CONVERGED_STEP_SWEPT_PAIRS_H_
