// Compares the whole-body terms with MuJoCo's own quantities and their
// differences.

#ifndef MJGRAD_TOOLS_CLI_CHECK_WHOLE_BODY_CHECK_H_
#define MJGRAD_TOOLS_CLI_CHECK_WHOLE_BODY_CHECK_H_

#include <mujoco/mujoco.h>

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "mjgrad/status.h"
#include "mjgrad/whole_body.h"
#include "mjgrad/workspace.h"
#include "tools/support/model.h"

namespace mjgrad::tools {

// The terms under test. It has the signature of WholeBody.
using WholeBodyFunction =
    std::function<Status(const mjModel*, const mjData*, const WholeBodyQuery&,
                         const WholeBodyTerms&, Workspace&)>;

struct TermError {
  std::string term;  // The field of WholeBodyTerms.
  // The worst of max |term − reference| / max(1, max |reference|).
  double error = 0;
  int step = -1;
};

class WholeBodyChecker {
 public:
  WholeBodyChecker(const mjModel* m, WholeBodyFunction function);

  // These terms have no kinks, so every state is judged. Throws Error if a call
  // fails.
  void Add(int step, const mjData* state);

  const std::vector<TermError>& errors() const { return errors_; }

 private:
  void CheckFrames(const mjData* state);
  void CheckMomentum(const mjData* state);
  void CheckCoriolis(const mjData* state);
  void CheckRegressor(const mjData* state);

  // Runs mj_fwdPosition on the state, moved along its qvel for `time`.
  void Place(const mjData* state, double time = 0);

  // The rate along qvel of a function of data_, by central differences.
  std::vector<double> RateOf(const mjData* state,
                             const std::function<std::vector<double>()>& value);

  void Record(const char* term, std::span<const double> values,
              std::span<const double> reference);

  const mjModel* m_;
  mjModel awake_;      // Shares m_'s arrays, with sleep disabled.
  ModelPtr lopsided_;  // Other inertias, which the same regressor must serve.
  WholeBodyFunction function_;
  DataPtr data_;
  std::vector<Frame> frames_;
  std::vector<double> qacc_;
  Workspace workspace_;
  int step_ = 0;
  std::vector<TermError> errors_;
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_CHECK_WHOLE_BODY_CHECK_H_
