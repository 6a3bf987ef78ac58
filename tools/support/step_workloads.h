// The calls whose speed matters, on states from a model's random motion.

#ifndef MJGRAD_TOOLS_SUPPORT_STEP_WORKLOADS_H_
#define MJGRAD_TOOLS_SUPPORT_STEP_WORKLOADS_H_

#include <mujoco/mujoco.h>

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tools/support/model.h"
#include "tools/support/random_motion.h"
#include "tools/support/timing.h"

namespace mjgrad::tools {

// Each workload does its call once at every state, which are evenly spaced
// along the motion. It must not outlive this object. Failures throw Error.
class StepWorkloads {
 public:
  StepWorkloads(const mjModel* m, const MotionOptions& options, int states);

  int states() const { return static_cast<int>(states_.size()); }
  double mean_contacts() const;

  // Drops the states whose step has a time-of-impact event.
  void KeepQuietStates();

  // The analytic workloads that are made from now on are smoothed or not.
  void SetSmoothing(bool smooth, double reach = 0);

  // How many of the states have a contact or a limit to smooth.
  int CountSmoothedStates();

  // mj_step or mjgrad_stepTOI.
  Workload Step(const std::string& name, bool time_of_impact);

  // A and B, and with `sensors` C and D. What needs differences takes forward
  // ones, as the peer does.
  Workload Analytic(const std::string& name, bool sensors,
                    bool time_of_impact = false);

  // The same by forward mjd_transitionFD. Where that cannot run, by mjgrad's
  // forward differences.
  Workload Differences(const std::string& name, bool sensors);

  Workload Vjp(const std::string& name);

  // These run the whole motion once: with mj_step, or as a rollout with the
  // gradient of a final loss by the start and the controls.
  Workload StockMotion(const std::string& name);
  Workload MotionGradient(const std::string& name);

  // What fell back in the workloads that have run.
  const std::set<std::string>& fallbacks() const { return fallbacks_; }

 private:
  Workload AtEachState(const std::string& name, std::function<void()> call);
  TransitionJacobians Jacobians(bool sensors);

  const mjModel* m_;
  int steps_;
  DataPtr start_;
  DataPtr data_;
  std::vector<std::vector<double>> states_;
  std::vector<double> controls_;
  std::vector<double> a_, b_, c_, d_, weights_, by_state_, by_controls_;
  std::set<std::string> fallbacks_;
  StepOptions options_;
  Workspace workspace_;
};

// Why mjd_transitionFD is known not to work on this model, or nothing.
std::string StockObstacle(const mjModel* m);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_SUPPORT_STEP_WORKLOADS_H_
