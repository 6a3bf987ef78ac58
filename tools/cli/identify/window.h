// Simulates a stretch of a recording and compares it with the readings.

#ifndef MJGRAD_TOOLS_CLI_IDENTIFY_WINDOW_H_
#define MJGRAD_TOOLS_CLI_IDENTIFY_WINDOW_H_

#include <mujoco/mujoco.h>

#include <array>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "mjgrad/parameters.h"
#include "mjgrad/rollout.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tools/cli/identify/least_squares.h"
#include "tools/cli/identify/recording.h"
#include "tools/support/model.h"

namespace mjgrad::tools {

// A window's segments end at one part in each of these.
inline constexpr std::array kParts = {16, 8, 4, 2, 1};

// A reading's weight is its channel's times its segment's.
struct Weights {
  using Segments = std::array<double, kParts.size()>;

  std::vector<double> channels;  // One for each entry of sensordata.
  Segments segments = {1, 1, 1, 1, 1};
};

struct Window {
  const Recording* recording = nullptr;
  int first_row = 0;
  int rows = 0;
  bool known_start = true;
  // qpos, qvel and act, at the last step that is not after the first row.
  std::vector<double> start;
  // Simulated minus logged, rows × channels. NaN in a gap.
  std::vector<double> errors;

  int RowsInFirst(int parts) const { return (rows + parts - 1) / parts; }

  // `row` counts from the window's first.
  int Segment(int row) const {
    int segment = 0;
    while (row >= RowsInFirst(kParts[segment])) ++segment;
    return segment;
  }

  int first_step() const {
    return static_cast<int>(recording->positions[first_row]);
  }
};

// Every method uses the parameters' present values. Those that return nothing,
// or false, leave the reason in failure().
class WindowSimulator {
 public:
  // `start` gives everything but the state and the controls.
  WindowSimulator(Parameters& parameters, const mjData* start,
                  const StepOptions& options);

  // Sets the parameters. With a positive `secant`, slopes become central
  // differences over that distance in the coordinates, in place of derivatives.
  bool MoveTo(std::span<const double> coordinates, double secant);

  // How far the derivative of the weighted readings is from their secant slope,
  // along one direction and relative to that slope. It is near 0 unless the
  // motion is chaotic or has jumps, as when contacts chatter.
  double Roughness(std::span<const Window> windows, int parts,
                   std::span<const double> weights);

  // The least-squares problem in the parameters' coordinates, over the first of
  // `parts` equal parts.
  //
  // An unknown start is first moved to where it fits best, and then eliminated
  // (variable projection), so the work is linear in the number of windows. It
  // is tied weakly to `anchor`, which settles what the sensors cannot see.
  std::optional<LinearProblem> Project(Window& window, int parts,
                                       const Weights& weights,
                                       std::span<const double> anchor);

  // Starts `next` where the motion of `window` arrives.
  bool Continue(const Window& window, Window& next);

  const std::string& failure() const { return failure_; }

  // The first note that a step used finite differences, or "".
  const std::string& fallback() const { return fallback_; }

 private:
  // The models on either side of the parameters, along one direction.
  using Neighbors = std::array<ModelPtr, 2>;

  std::optional<Neighbors> MakeNeighbors(std::span<const double> offset);

  bool Simulate(const mjModel* m, const Window& window, int steps,
                RolloutResult& result);

  // Both fill sensors_, by_parameters_ and `nx` columns of by_start_.
  bool Differentiate(const Window& window, int steps, int nx);
  bool TakeSecants(const Window& window, int steps, int nx);

  // Adds `scale` times the sensors to one column of a matrix.
  bool AddSensors(const mjModel* m, const Window& window, int steps,
                  double scale, std::vector<double>& matrix, int column);

  // In the scaled start, if it is unknown, and then the coordinates.
  std::optional<LinearProblem> Linearize(Window& window, int parts,
                                         const Weights& weights);

  Parameters& parameters_;
  const mjModel* m_;
  StepOptions options_;
  DataPtr data_;
  double start_time_;
  std::vector<double> scales_;  // A large change in each tangent entry.
  double secant_ = 0;
  std::vector<Neighbors> neighbors_;  // For each coordinate, with secants.
  Workspace workspace_;
  std::vector<double> sensors_, by_start_, by_parameters_;
  std::string failure_, fallback_;
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_IDENTIFY_WINDOW_H_
