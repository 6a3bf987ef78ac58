// The states F(x, u, t) that steps of any length t reach from one start, and
// the gaps of boundaries along them.

#ifndef MJGRAD_PLUGIN_IMPACT_STEP_PATH_H_
#define MJGRAD_PLUGIN_IMPACT_STEP_PATH_H_

#include <mujoco/mujoco.h>

#include <optional>
#include <span>

#include "absl/status/status.h"
#include "plugin/converged_step/boundary.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/mujoco_data/state.h"

namespace mjgrad {

class StepPath {
 public:
  // `probe` is moved along the path. `simulator` needs Forward at `start`,
  // whose step of `duration` ends in `end`. Without a simulator the path is
  // known at those two times only, and its velocity is taken to change evenly.
  // `posed`, if not null, keeps the start's poses and tendon lengths, which
  // saves moving the probe there.
  void Reset(Simulator* simulator, Simulator& probe, const State& start,
             const mjData* posed, const State& end, double duration);

  // Forgets every state found, after a change to what is held.
  void Invalidate();

  bool exact() const { return simulator_ != nullptr; }
  double duration() const { return duration_; }
  const State& start() const { return *start_; }
  const mjData* posed_start() const { return posed_start_; }
  Simulator* simulator() const { return simulator_; }
  Simulator& probe() const { return *probe_; }

  // Places the probe at time t.
  void MoveTo(double time);

  // The mean of the boundaries' gaps at time t. It may move the probe.
  double GapAt(std::span<Boundary* const> boundaries, double time);
  double GapAt(Boundary* boundary, double time) {
    return GapAt({&boundary, 1}, time);
  }

  // The gap's rate for the velocity at time t. That differs from its slope
  // along the path, since a longer step also changes the velocity that moves
  // it.
  double SpeedAt(Boundary* boundary, double time);

  // A root of GapAt, which must change sign from `earliest` to `latest`.
  double Root(std::span<Boundary* const> boundaries, double earliest,
              double latest);

  // The first error of any move. Gaps mean nothing after one.
  const absl::Status& status() const { return status_; }

 private:
  void Place(const State& state);
  double StartGap(const Boundary& boundary) const;
  void Interpolate(double time);

  Simulator* simulator_ = nullptr;
  Simulator* probe_ = nullptr;
  const State* start_ = nullptr;
  const mjData* posed_start_ = nullptr;
  const State* end_ = nullptr;
  bool end_known_ = false;
  double duration_ = 0;
  std::optional<double> placed_at_;
  State state_;
  absl::Status status_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_IMPACT_STEP_PATH_H_
