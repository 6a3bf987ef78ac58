// A second copy of the data, on which one part of a stage is differenced, such
// as a callback's result. The rest of the step stays analytic.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_LOCAL_DIFFERENCES_H_
#define MJGRAD_PLUGIN_TRACED_STEP_LOCAL_DIFFERENCES_H_

#include "absl/status/status.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/finite_difference/differencer.h"
#include "plugin/math/var.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {

class LocalDifferences {
 public:
  void set_scheme(const DifferenceScheme& scheme) { scheme_ = scheme; }
  const DifferenceScheme& scheme() const { return scheme_; }

  // Holds the tangent of the stage's time, which events shift under RK4.
  void set_time(const Var& time) { time_ = time; }
  const Var& time() const { return time_; }

  // Gives copy() the stage's inputs. Unimplemented if the stage is, or if the
  // model has inputs, which a copy of the data cannot move.
  absl::Status BindCopy(const Stage& stage);
  Simulator& copy() { return copy_; }

 private:
  DifferenceScheme scheme_;
  Var time_;
  Simulator copy_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_LOCAL_DIFFERENCES_H_
