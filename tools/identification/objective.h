// The cost of a model over a set of recordings, and its linearisation.
//
// An unknown starting state is moved to where it fits its own window best, and
// then follows the parameters (variable projection). So the work is linear in
// the number of windows, and they are independent of each other.

#ifndef MJGRAD_TOOLS_IDENTIFICATION_OBJECTIVE_H_
#define MJGRAD_TOOLS_IDENTIFICATION_OBJECTIVE_H_

#include <mujoco/mujoco.h>

#include <cmath>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/identification/least_squares.h"
#include "tools/identification/noise.h"
#include "tools/identification/options.h"
#include "tools/identification/recording.h"
#include "tools/identification/unknowns.h"
#include "tools/identification/window.h"

namespace mjgrad::tools {

// Everything that a fit changes.
struct Candidate {
  std::vector<double> x;  // The unknowns.
  std::vector<Window> windows;
  double cost = INFINITY;  // Of the windows' errors and unknown starts.
};

struct Linearized {
  // In the unknowns, weighted by noise. See Slopes::block_rows.
  std::vector<LinearProblem> blocks;
  // For each window, how its start follows the unknowns.
  std::vector<std::vector<double>> responses;

  LinearProblem Sum() const;
};

// Methods with `parts` use the first of so many equal parts of each window.
// Those that return false, or nothing, leave the reason in failure().
class Objective {
 public:
  Objective(Unknowns& unknowns, std::span<const Simulation> simulations,
            const Noise& noise, const FitOptions& options);

  // Cuts the recordings into windows of about this many seconds, if given. The
  // unknowns are zero.
  Candidate Begin(std::span<const Recording> recordings,
                  std::optional<double> window) const;

  // Evaluates what Begin gave at `x`. Only the unknown starts are fitted.
  Candidate Predict(Candidate blank, const std::vector<double>& x);

  // Finds each unknown start from afar. `afresh`, a window begins where the one
  // before it ends.
  bool FindStarts(Candidate& candidate, int parts, bool afresh);

  // Sets the errors and the cost.
  bool Evaluate(Candidate& candidate, int parts);

  // The candidate must have been evaluated. Its unknown starts improve.
  std::optional<Linearized> Linearize(Candidate& candidate, int parts,
                                      const Slopes& slopes);

  // Evaluates the candidate one step from `base`.
  Candidate Step(const Candidate& base, const Linearized& linearized,
                 std::span<const double> step, int parts);

  // The unknowns, and the entries of the unknown starts.
  int CountUnknowns(const Candidate& candidate) const;

  Unknowns& unknowns() const { return unknowns_; }
  const Noise& noise() const { return assumed_; }
  const std::string& failure() const { return failure_; }
  std::string fallback() const;  // Both as in WindowSimulator.
  bool smoothed() const;

 private:
  struct Settling {
    int rows;
    const Noise& noise;
    Slopes slopes;
    int max_steps;
  };

  bool MoveTo(Candidate& candidate);
  void SetCost(Candidate& candidate) const;

  // Calls `work` with the place of each window, on all threads.
  bool ForEach(std::span<const Window> windows,
               const std::function<bool(WindowSimulator&, int)>& work);

  // Moves an unknown start, and leaves the window's problems in `blocks`.
  bool Settle(WindowSimulator& simulator, Window& window,
              const Settling& settling,
              std::map<int, LinearProblem>& blocks) const;

  Unknowns& unknowns_;
  std::span<const Simulation> simulations_;  // For each model.
  const FitOptions& options_;
  Noise assumed_;
  std::deque<WindowSimulator> simulators_;  // Threads × models.
  std::string failure_;
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_IDENTIFICATION_OBJECTIVE_H_
