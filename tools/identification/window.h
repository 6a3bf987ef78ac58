// Simulates a stretch of a recording and compares it with the readings.

#ifndef MJGRAD_TOOLS_IDENTIFICATION_WINDOW_H_
#define MJGRAD_TOOLS_IDENTIFICATION_WINDOW_H_

#include <mujoco/mujoco.h>

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "mjgrad/parameters.h"
#include "mjgrad/rollout.h"
#include "mjgrad/workspace.h"
#include "tools/identification/least_squares.h"
#include "tools/identification/recording.h"
#include "tools/identification/unknowns.h"
#include "tools/support/model.h"

namespace mjgrad::tools {

class Noise;

struct Window {
  const Recording* recording = nullptr;
  const mjModel* m = nullptr;
  int first_row = 0;
  int rows = 0;
  bool known_start = true;
  // qpos, qvel and act, at the last step that is not after the first row.
  std::vector<double> start;
  // An unknown start is tied weakly to this, which settles what the sensors
  // cannot see.
  std::vector<double> anchor;
  // Simulated minus logged, for the rows simulated last × channels. NaN where
  // there is no reading.
  std::vector<double> errors;

  int RowsInFirst(int parts) const { return (rows + parts - 1) / parts; }
  int first_step() const {
    return static_cast<int>(recording->positions[first_row]);
  }

  // The unknowns that its start adds.
  int start_size() const { return known_start ? 0 : 2 * m->nv + m->na; }

  // A start's offsets are in the tangent space, in units of a large change.
  void MoveStart(std::span<const double> offset);
  std::vector<double> OffsetFromAnchor() const;
};

// What the windows of one model are simulated with.
struct Simulation {
  const Unknowns* unknowns = nullptr;
  int model = 0;
  DataPtr keyframe;  // For what no log or window gives.
  bool time_of_impact = false;
  // For each sensor, the steps for which it still shows what came before the
  // start. Those readings are left out.
  std::vector<double> blind_steps;
};

struct Slopes {
  bool smooth = false;  // The smoothed derivative, in place of the exact one.
  // Set to leave out the readings that are too sensitive to be linear, as after
  // a chaotic stretch. What remains is the cost's trend.
  bool trend = false;
  // If positive, each recording's rows are split into blocks of about so many.
  int block_rows = 0;
};

// For one thread and one model. Every method uses the parameters' present
// values. Those that return false leave the reason in failure().
class WindowSimulator {
 public:
  explicit WindowSimulator(const Simulation& simulation);

  // Finds the errors of the first `rows`.
  bool Simulate(Window& window, int rows);

  // Also gives the least-squares problem of each block, in the start's offsets
  // if it is unknown, and then the unknowns.
  bool Linearize(Window& window, int rows, const Noise& noise,
                 const Slopes& slopes, std::map<int, LinearProblem>& blocks);

  // Starts `next` where the motion of `window` arrives.
  bool Continue(const Window& window, Window& next);

  // Shows `watch` each of the first `steps` points, until the motion fails.
  void Play(const Window& window, int steps,
            const std::function<void(const RolloutPoint&)>& watch);

  const std::string& failure() const { return failure_; }

  // The first note that a step used finite differences, or "".
  const std::string& fallback() const { return fallback_; }

  // True once the smoothed derivative has differed from the exact one.
  bool smoothed() const { return smoothed_; }

 private:
  void SetHistory(const Window& window);
  bool Run(const Window& window, int steps, bool smooth, RolloutResult& result,
           const Loss& watch = {});

  // Runs the steps of the first `rows`. Fills readings_, and with `slopes` its
  // Jacobians.
  bool Read(const Window& window, int rows, const Slopes* slopes);

  // Calls visit(channel, row, error, at, shares) for each reading: it is
  // shares[0] times entry `at` of readings_, plus shares[1] times the next
  // step's.
  template <typename Visit>
  void Compare(Window& window, int rows, const Visit& visit) const;

  const Simulation& simulation_;
  const Parameters& parameters_;
  const mjModel* m_;
  DataPtr data_;
  Workspace workspace_;
  // For each step, the sensors and, if a channel needs it, the state.
  std::size_t width_ = 0;
  std::vector<double> readings_, by_start_, by_parameters_;
  std::string failure_, fallback_;
  bool smoothed_ = false;
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_IDENTIFICATION_WINDOW_H_
