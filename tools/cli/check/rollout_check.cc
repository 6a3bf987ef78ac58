#include "tools/cli/check/rollout_check.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "mjgrad/check.h"
#include "mjgrad/report.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tools/cli/check/whole_body_check.h"
#include "tools/support/cpu_time.h"
#include "tools/support/error.h"
#include "tools/support/model.h"
#include "tools/support/mujoco_runtime.h"
#include "tools/support/random_motion.h"
#include "tools/support/step_workloads.h"

namespace mjgrad::tools {
namespace {

// Up to `count` evenly spaced indices below `size`, ending with the last. The
// first is the least useful: models often start with contacts just touching.
std::vector<int> Spread(int count, int size) {
  count = std::min(count, size);
  std::vector<int> indices(count);
  for (int i = 0; i < count; ++i) {
    indices[i] = static_cast<int>(std::int64_t{i + 1} * size / count) - 1;
  }
  return indices;
}

// Events are rare, so evenly spaced states alone would miss them.
std::set<int> ChooseSteps(const mjModel* m, const CheckOptions& options) {
  RandomMotion rollout(m, options.rollout);
  std::vector<int> with_events;
  for (int step = 0; step < options.rollout.steps; ++step) {
    if (rollout.Step()) with_events.push_back(step);
  }
  const std::vector<int> even = Spread(options.states, options.rollout.steps);
  std::set<int> steps(even.begin(), even.end());
  for (const int i : Spread(options.states, with_events.size())) {
    steps.insert(with_events[i]);
  }
  return steps;
}

double SecondsPerCall(const std::function<void()>& call) {
  const double start = CpuSeconds();
  double elapsed = 0;
  int calls = 0;
  for (; elapsed < 2e-3; ++calls) {
    call();
    elapsed = CpuSeconds() - start;
  }
  return elapsed / calls;
}

class Checker {
 public:
  Checker(const mjModel* m, bool time_of_impact, double tolerance,
          const Derivative& derivative)
      : m_(m),
        tolerance_(tolerance),
        derivative_(derivative),
        options_{.time_of_impact = time_of_impact},
        data_(MakeData(m)) {
    const std::size_t nx = 2 * m->nv + m->na;
    a_.resize(nx * nx);
    b_.resize(nx * m->nu);
    c_.resize(m->nsensordata * nx);
    d_.resize(m->nsensordata * m->nu);
    result_.time_of_impact = time_of_impact;
    result_.peer_reason = StockObstacle(m);
  }

  void Add(int step, const mjData* state) {
    mj_copyData(data_.get(), m_, state);
    // An entry that the derivative leaves unwritten must not pass.
    for (std::vector<double>* block : {&a_, &b_, &c_, &d_}) {
      std::ranges::fill(*block, std::numeric_limits<double>::max());
    }
    Differentiate();
    TransitionCheck check;
    ThrowIfError(CheckTransition(m_, data_.get(), options_, jacobians(), check,
                                 reference_workspace_));
    result_.states.push_back(step);
    AddReport(step, workspace_.report(), check.smooth);
    AddErrors(step, check);
    AddTimes(state);
  }

  const CheckResult& result() const { return result_; }

 private:
  TransitionJacobians jacobians() { return {a_, b_, c_, d_}; }

  void Differentiate() {
    ThrowIfError(
        derivative_(m_, data_.get(), options_, jacobians(), workspace_));
  }

  // Returns the time of forward mjd_transitionFD, or notes why it has none.
  double TimeStockDifferences() {
    const auto or_null = [](std::vector<double>& block) {
      return block.empty() ? nullptr : block.data();
    };
    const std::function<void()> call = [&] {
      mjd_transitionFD(m_, data_.get(), options_.eps, /*flg_centered=*/false,
                       or_null(a_), or_null(b_), or_null(c_), or_null(d_));
    };
    double seconds = 0;
    const std::string error =
        CatchFatalError(data_.get(), [&] { seconds = SecondsPerCall(call); });
    if (!error.empty()) {
      result_.peer_reason =
          "mjd_transitionFD failed: " + error.substr(0, error.find('\n'));
      timed_states_ = 0;  // The mean must not mix two peers.
    }
    return seconds;
  }

  void AddTimes(const mjData* state) {
    const double seconds = SecondsPerCall([&] { Differentiate(); });
    double peer_seconds = 0;
    if (result_.peer_reason.empty()) peer_seconds = TimeStockDifferences();
    if (!result_.peer_reason.empty()) {
      mj_copyData(data_.get(), m_, state);
      StepOptions forward = options_;
      forward.centered = false;
      peer_seconds = SecondsPerCall([&] {
        ThrowIfError(TransitionByDifferences(
            m_, data_.get(), forward, jacobians(), reference_workspace_));
      });
    }
    ++timed_states_;
    result_.seconds += (seconds - result_.seconds) / timed_states_;
    result_.peer_seconds +=
        (peer_seconds - result_.peer_seconds) / timed_states_;
  }

  void AddReport(int step, const Report& report, bool smooth) {
    result_.analytic += report.analytic();
    result_.analytic_judged += report.analytic() && smooth;
    if (report.Has(Note::Kind::kTrueGeometry)) {
      ++result_.true_geometry;
      if (smooth) result_.judged_on_true_geometry.push_back(step);
    }
    result_.with_events += !report.events().empty();
    result_.with_events_judged += !report.events().empty() && smooth;
    result_.solver_residual =
        std::max(result_.solver_residual, report.solver_residual());
    for (const Note& note : report.notes()) {
      ++result_.notes[{note.kind, note.text}];
    }
    for (const Event& event : report.events()) {
      result_.events.push_back({step, event});
    }
  }

  void AddErrors(int step, const TransitionCheck& check) {
    if (!check.smooth) {
      result_.non_smooth.push_back(step);
      return;
    }
    BlockCheck blocks[] = {check.A, check.B, check.C, check.D};
    bool matched = true;
    for (std::size_t i = 0; i < result_.worst.size(); ++i) {
      BlockCheck& block = blocks[i];
      if (std::isnan(block.error)) {
        block.error = std::numeric_limits<double>::infinity();
      }
      matched = matched && block.error <= tolerance_;
      WorstEntry& worst = result_.worst[i];
      if (block.row >= 0 &&
          (worst.step < 0 || block.error > worst.check.error)) {
        worst.check = block;
        worst.step = step;
      }
    }
    if (const Report& report = workspace_.report();
        !matched && report.analytic()) {
      ++result_.analytic_mismatched;
      result_.mismatched_at_kink += report.Has(Note::Kind::kKink);
    }
    (matched ? result_.matched : result_.mismatched).push_back(step);
  }

  const mjModel* m_;
  double tolerance_;
  const Derivative& derivative_;
  StepOptions options_;
  DataPtr data_;
  std::vector<double> a_, b_, c_, d_;
  Workspace workspace_, reference_workspace_;
  int timed_states_ = 0;
  CheckResult result_;
};

}  // namespace

Verdict CheckResult::verdict() const {
  if (!mismatched.empty() || !wrong_terms.empty()) return Verdict::kMismatch;
  return matched.size() < non_smooth.size() ? Verdict::kInconclusive
                                            : Verdict::kPass;
}

CheckResult CheckRollout(const mjModel* m, const CheckOptions& options,
                         const Derivative& derivative,
                         const WholeBodyFunction& whole_body) {
  if (options.states < 1) throw Error("--states must be at least 1");
  if (!(options.tolerance > 0 && std::isfinite(options.tolerance))) {
    throw Error("--tolerance must be a positive number");
  }
  if (m->nv == 0) throw Error("the model has no joints, so nothing moves");

  options.on_task("Simulating");
  const std::set<int> steps = ChooseSteps(m, options);
  RandomMotion rollout(m, options.rollout);
  Checker checker(m, rollout.time_of_impact(), options.tolerance, derivative);
  WholeBodyChecker terms(m, whole_body);
  for (int step = 0; step < options.rollout.steps; ++step) {
    try {
      if (steps.contains(step)) {
        options.on_task(absl::StrFormat("Checking state %d of %d",
                                        checker.result().states.size() + 1,
                                        steps.size()));
        checker.Add(step, rollout.data());
        terms.Add(step, rollout.data());
      }
    } catch (const Error& error) {
      throw Error(absl::StrFormat("step %d: %s", step, error.what()));
    }
    rollout.Step();
  }
  CheckResult result = checker.result();
  result.whole_body = terms.errors();
  for (const TermError& term : result.whole_body) {
    if (term.error > options.tolerance) result.wrong_terms.push_back(term.term);
  }
  return result;
}

}  // namespace mjgrad::tools
