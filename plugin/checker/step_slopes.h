// Slopes of whole converged steps by one input at a time, each with an estimate
// of its own error.

#ifndef MJGRAD_PLUGIN_CHECKER_STEP_SLOPES_H_
#define MJGRAD_PLUGIN_CHECKER_STEP_SLOPES_H_

#include <mujoco/mujoco.h>

#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "plugin/checker/blocks.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/linearization/stepper.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {

// The relative error that a check must be able to tell from none.
inline constexpr double kJudgedError = 1e-6;

struct ColumnEstimate {
  std::vector<double> slopes;  // By row.
  // By block of rows: how far those slopes may be from a derivative.
  std::vector<double> uncertainty;
};

class StepSlopes {
 public:
  // The report is that of the step from `d` itself.
  absl::Status Reset(const mjModel* m, const mjData* d, bool time_of_impact,
                     bool sensors, ReportWriter& reporter);

  const mjModel* m() const { return m_; }

  // Extrapolates central differences at `step`, its half and its quarter.
  absl::Status Estimate(int input, double step,
                        std::span<const RowBlock> blocks,
                        ColumnEstimate& result);

  // The central slope along a direction of the positions.
  absl::Status Along(std::span<const double> direction, double step,
                     std::vector<double>& slopes);

 private:
  // How far an input can fall and rise before it is clamped.
  std::pair<double, double> Room(int input) const;

  // (f(x + step) − f(x)) / step, for a nudge of one input, or one made already.
  absl::Status Secant(int input, double step, std::vector<double>& slopes);
  absl::Status FinishSecant(double step, std::vector<double>& slopes);

  // What rounding the outputs may cost a slope, even if all estimates agree.
  double RoundOff(const RowBlock& block, double step) const;

  const mjModel* m_ = nullptr;
  const mjData* d_ = nullptr;
  TracedInputs inputs_;
  Stepper stepper_;
  ReportWriter unread_;
  State end_;
  State nudged_end_;
  std::vector<double> sensors_;
  std::vector<double> sensor_sizes_;  // Of the numbers that are rounded.
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_CHECKER_STEP_SLOPES_H_
