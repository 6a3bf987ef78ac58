// Compares step derivatives with finite differences along a rollout.

#ifndef MJGRAD_TOOLS_CLI_CHECK_ROLLOUT_CHECK_H_
#define MJGRAD_TOOLS_CLI_CHECK_ROLLOUT_CHECK_H_

#include <mujoco/mujoco.h>

#include <array>
#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "mjgrad/check.h"
#include "mjgrad/report.h"
#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "mjgrad/whole_body.h"
#include "mjgrad/workspace.h"
#include "tools/cli/check/whole_body_check.h"
#include "tools/support/random_motion.h"

namespace mjgrad::tools {

// The derivative under test. It has the signature of Transition.
using Derivative =
    std::function<Status(const mjModel*, mjData*, const StepOptions&,
                         const TransitionJacobians&, Workspace&)>;

struct CheckOptions {
  MotionOptions rollout;
  int states = 20;  // Evenly spaced. Up to as many steps with events are added.
  double tolerance = 1e-6;
  // Told of each task as it starts.
  std::function<void(const std::string&)> on_task = [](const std::string&) {};
};

// The value is the program's exit status.
enum class Verdict { kPass = 0, kMismatch = 1, kInconclusive = 3 };

struct WorstEntry {
  char block;
  BlockCheck check;  // Its row is -1 if the block is empty or was never judged.
  int step = -1;
};

struct CheckedEvent {
  int step;
  Event event;
};

struct CheckResult {
  // A pass needs at least half of the states to have been judged.
  Verdict verdict() const;

  std::size_t judged() const { return matched.size() + mismatched.size(); }

  // The function whose speed is compared.
  const char* peer() const {
    return peer_reason.empty() ? "mjd_transitionFD" : "TransitionByDifferences";
  }

  bool time_of_impact = false;
  std::array<WorstEntry, 4> worst = {{{'A'}, {'B'}, {'C'}, {'D'}}};

  // Step numbers, counted from 0. Every state is matched, mismatched or
  // non-smooth.
  std::vector<int> states, matched, mismatched, non_smooth;
  // Those judged states whose reference has a contact on the exact curved
  // shapes, and so is not quite mj_step.
  std::vector<int> judged_on_true_geometry;

  std::vector<TermError> whole_body;
  std::vector<std::string> wrong_terms;  // Those beyond the tolerance.

  // Counts of states.
  int analytic = 0;
  int analytic_judged = 0;
  int analytic_mismatched = 0;
  int mismatched_at_kink = 0;  // Of the analytic ones.
  int true_geometry = 0;
  int with_events = 0;
  int with_events_judged = 0;
  std::map<std::pair<Note::Kind, std::string>, int> notes;

  std::vector<CheckedEvent> events;
  double solver_residual = 0;  // The largest.

  // Mean CPU time of one call, in s.
  double seconds = 0;
  double peer_seconds = 0;
  std::string peer_reason;  // Why the peer is not mjd_transitionFD, if so.
};

// Throws Error on bad options, a diverging rollout or a failed call.
CheckResult CheckRollout(const mjModel* m, const CheckOptions& options,
                         const Derivative& derivative = Transition,
                         const WholeBodyFunction& whole_body = WholeBody);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_CHECK_ROLLOUT_CHECK_H_
