#include "mjgrad/check.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "plugin/api/memory_limit.h"
#include "plugin/api/workspace_access.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/linearization/control_callback.h"
#include "plugin/linearization/linearizer.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {
namespace {

// The step sizes that a column may try, in order. The first suits most. Wider
// ones get clear of round-off, and narrower ones of a nearby switch, such as a
// contact's. Powers of two make the nudges exact.
constexpr std::array kCheckSteps = {0x1p-19, 0x1p-16, 0x1p-13,
                                    0x1p-10, 0x1p-22, 0x1p-25};
constexpr std::size_t kFirstNarrowStep = 4;

// Relative amounts beyond which differences cannot judge an error of 1e-6.
constexpr double kMaxUncertainty = 3e-7;
constexpr double kMaxKink = 1e-6;

// A column with more than this share of them looks for a better step size.
constexpr double kComfortableDoubt = 0.3;

// How far two samples of the same round-off may differ by chance.
constexpr double kNoiseSpread = 32;

constexpr double kSmallestScale = 0.01;

// One thing for the next state, and one for the sensors.
template <typename T>
using ByOutput = std::array<T, 2>;

// One column of one block, by differences.
struct ColumnEstimates {
  // Richardson's extrapolation removes the error in step².
  double Reference(std::size_t i) const {
    return (4 * central[1][i] - central[0][i]) / 3;
  }

  // The smallest scale of a block in which this column can judge.
  double NeededScale() const {
    double needed = round_off / kMaxUncertainty;
    for (std::size_t i = 0; i < central[0].size(); ++i) {
      const double second_opinion = (4 * central[2][i] - central[1][i]) / 3;
      // Forward minus central halves with the step, except at a kink.
      const double kink =
          2 * (forward[1][i] - central[1][i]) - (forward[0][i] - central[0][i]);
      needed = std::max(
          {needed, std::abs(Reference(i) - second_opinion) / kMaxUncertainty,
           std::abs(kink) / kMaxKink});
    }
    return needed;
  }

  // At halving steps.
  std::array<std::vector<double>, 3> central;
  std::array<std::vector<double>, 2> forward;
  // What rounding the outputs may cost, even if all the estimates agree.
  double round_off = 0;
};

// Differences whole converged steps by one input at a time.
class ColumnDifferencer {
 public:
  // The report is that of the step from `d` itself.
  absl::Status Reset(const mjModel* m, const mjData* d, bool time_of_impact,
                     ReportWriter& reporter) {
    m_ = m;
    d_ = d;
    time_of_impact_ = time_of_impact;
    inputs_.Reset(m, d, {});
    sensors_.resize(m->nsensordata);
    MJGRAD_RETURN_IF_ERROR(start_.Bind(m, d, unread_));
    return stepper_.Step(m, d, time_of_impact, reporter, end_, sensors_);
  }

  // Outputs that are not `wanted` have no rows.
  absl::Status Estimate(int input, double step, ByOutput<bool> wanted,
                        ByOutput<ColumnEstimates>& result) {
    const auto [below, above] = Room(input);
    // A control near the end of its range is nudged inward only, and one
    // beyond it outward only.
    const double room = std::min(below, above);
    const bool one_sided = room < step;
    if (one_sided && (above < below) == (room >= 0)) step = -step;
    const double round_off =
        std::numeric_limits<double>::epsilon() * 1.5 / std::abs(step);
    result[0].round_off =
        round_off * std::max({1.0, Largest(end_.qpos), Largest(end_.qvel),
                              Largest(end_.act)});
    result[1].round_off = round_off * Largest(sensors_);

    ByOutput<std::vector<double>> near, far;
    for (int k = 0; k < 3; ++k, step /= 2) {
      MJGRAD_RETURN_IF_ERROR(Slopes(input, step, near));
      MJGRAD_RETURN_IF_ERROR(Slopes(input, one_sided ? 2 * step : -step, far));
      // A one-sided formula of the same order stands in for the central one.
      const double weight = one_sided ? 2 : 0.5;
      for (int part = 0; part < 2; ++part) {
        if (!wanted[part]) {
          result[part] = {};
          continue;
        }
        if (k < 2) result[part].forward[k] = near[part];
        for (std::size_t i = 0; i < near[part].size(); ++i) {
          near[part][i] = weight * near[part][i] + (1 - weight) * far[part][i];
        }
        result[part].central[k] = near[part];
      }
    }
    return absl::OkStatus();
  }

  // The next state's central slope along a direction of the positions.
  absl::Status SlopeAlong(std::span<const double> direction, double step,
                          std::vector<double>& slope) {
    std::array<ByOutput<std::vector<double>>, 2> sides;
    for (ByOutput<std::vector<double>>& side : sides) {
      start_.Restart(d_);
      mj_integratePos(m_, start_.d()->qpos, direction.data(), step);
      MJGRAD_RETURN_IF_ERROR(SlopesFromStart(step, side));
      step = -step;
    }
    slope = sides[0][0];
    for (std::size_t i = 0; i < slope.size(); ++i)
      slope[i] = (slope[i] + sides[1][0][i]) / 2;
    return absl::OkStatus();
  }

 private:
  static double Largest(std::span<const double> values) {
    double largest = 0;
    for (const double x : values) largest = std::max(largest, std::abs(x));
    return largest;
  }

  // How far an input can fall and rise before it is clamped.
  std::pair<double, double> Room(int input) const {
    const int control = input - inputs_.first(InputGroup::kCtrl);
    if (control < 0 || !m_->actuator_ctrllimited[control] ||
        Disabled(m_, mjDSBL_CLAMPCTRL)) {
      return {mjMAXVAL, mjMAXVAL};
    }
    const double* range = m_->actuator_ctrlrange + 2 * control;
    return {d_->ctrl[control] - range[0], range[1] - d_->ctrl[control]};
  }

  // (f(x + step) − f(x)) / step
  absl::Status Slopes(int input, double step,
                      ByOutput<std::vector<double>>& slopes) {
    start_.Restart(d_);
    inputs_.Nudge(m_, start_.d(), input, step);
    return SlopesFromStart(step, slopes);
  }

  absl::Status SlopesFromStart(double step,
                               ByOutput<std::vector<double>>& slopes) {
    auto& [state, sensors] = slopes;
    state.resize(TangentSize(m_));
    sensors.resize(sensors_.size());
    unread_.Clear();
    MJGRAD_RETURN_IF_ERROR(stepper_.Step(m_, start_.d(), time_of_impact_,
                                         unread_, nudged_end_, sensors));
    StateDifference(m_, end_, nudged_end_, state);
    mju_subFrom(sensors.data(), sensors_.data(), m_->nsensordata);
    for (std::vector<double>& part : slopes) {
      for (double& slope : part) {
        slope /= step;
        if (std::isfinite(slope)) continue;
        return absl::OutOfRangeError(
            "a step's result is not finite; check the model and any callbacks");
      }
    }
    return absl::OkStatus();
  }

  const mjModel* m_ = nullptr;
  const mjData* d_ = nullptr;
  bool time_of_impact_ = false;
  TracedInputs inputs_;
  Simulator start_;  // Only holds the nudged state.
  Linearizer stepper_;
  ReportWriter unread_;
  State end_, nudged_end_;
  std::vector<double> sensors_;
};

// The reference for two blocks with the same inputs: A and C, or B and D.
class BlockPairCheck {
 public:
  BlockPairCheck(ColumnDifferencer& differencer, int first_input, int inputs,
                 ByOutput<std::span<const double>> candidate)
      : differencer_(differencer),
        first_input_(first_input),
        candidate_(candidate),
        wanted_{!candidate[0].empty(), !candidate[1].empty()},
        columns_(wanted_[0] || wanted_[1] ? inputs : 0) {}

  absl::Status Estimate() {
    for (std::size_t j = 0; j < columns_.size(); ++j) {
      MJGRAD_RETURN_IF_ERROR(differencer_.Estimate(
          first_input_ + j, kCheckSteps[0], wanted_, columns_[j].estimates));
    }
    return absl::OkStatus();
  }

  // Finds each column a step size that can judge it, or returns false. A column
  // that straddled a jump inflated the scales, so this repeats until they hold.
  bool Settle() {
    for (ByOutput<double> before = {}; before != FindScales();) {
      before = scales_;
      for (std::size_t j = 0; j < columns_.size(); ++j) {
        Refine(j);
        if (Doubt(columns_[j].estimates) > 1) return false;
      }
    }
    return true;
  }

  // Whether the first `nv` columns add up to the slope along a mixed direction.
  // Each may be smooth although they do not: between parallel faces, MuJoCo
  // takes the normal of whichever box was not nudged.
  bool ColumnsAddUp(int nv) {
    if (!wanted_[0] || nv == 0) return true;
    std::vector<double> direction(nv);
    for (int j = 0; j < nv; ++j) direction[j] = std::cos(1 + 2.4 * j * j);
    const double tolerance =
        kMaxKink * scales_[0] * mju_norm(direction.data(), nv);
    return std::ranges::any_of(kCheckSteps, [&](double step) {
      std::vector<double> gap;
      if (!differencer_.SlopeAlong(direction, step, gap).ok()) return false;
      for (std::size_t i = 0; i < gap.size(); ++i) {
        for (int j = 0; j < nv; ++j)
          gap[i] -= direction[j] * columns_[j].estimates[0].Reference(i);
        if (std::abs(gap[i]) > tolerance) return false;
      }
      return true;
    });
  }

  BlockCheck Compare(int part) const {
    BlockCheck worst;
    for (std::size_t i = 0; i < candidate_[part].size(); ++i) {
      const int row = static_cast<int>(i / columns_.size());
      const int column = static_cast<int>(i % columns_.size());
      const double gap =
          candidate_[part][i] - columns_[column].estimates[part].Reference(row);
      const double error = std::isfinite(gap)
                               ? std::abs(gap) / scales_[part]
                               : std::numeric_limits<double>::infinity();
      if (worst.row < 0 || error > worst.error) worst = {error, row, column};
    }
    return worst;
  }

 private:
  struct Column {
    ByOutput<ColumnEstimates> estimates;
    std::size_t next_step = 1;
    double noise = 0;  // Doubt times step size, at the first.
  };

  ByOutput<double> FindScales() {
    for (int part = 0; part < 2; ++part) {
      scales_[part] = kSmallestScale;
      for (const Column& column : columns_) {
        for (const double entry : column.estimates[part].central[1])
          scales_[part] = std::max(scales_[part], std::abs(entry));
      }
    }
    return scales_;
  }

  // Above 1, the estimates cannot judge.
  double Doubt(const ByOutput<ColumnEstimates>& estimates) const {
    return std::max(estimates[0].NeededScale() / scales_[0],
                    estimates[1].NeededScale() / scales_[1]);
  }

  // Steps widen only while the doubt falls as round-off does, in inverse
  // proportion. Otherwise they could pass over a narrow regime.
  void Refine(std::size_t j) {
    auto& [best, next, noise] = columns_[j];
    if (next == 1) noise = Doubt(best) * kCheckSteps[0];
    while (next < kCheckSteps.size() && Doubt(best) > kComfortableDoubt) {
      const double step = kCheckSteps[next++];
      ByOutput<ColumnEstimates> trial;
      if (!differencer_.Estimate(first_input_ + j, step, wanted_, trial).ok() ||
          Doubt(trial) * step > kNoiseSpread * noise) {
        next = std::max(next, kFirstNarrowStep);
      } else if (Doubt(trial) < Doubt(best) / 2) {
        best = std::move(trial);
      }
    }
  }

  ColumnDifferencer& differencer_;
  int first_input_;
  ByOutput<std::span<const double>> candidate_;
  ByOutput<bool> wanted_;
  std::vector<Column> columns_;
  ByOutput<double> scales_ = {};
};

struct CheckBuffers {
  ControlCallback control;
  ColumnDifferencer differencer;
};

absl::Status CheckCandidate(const mjModel* m, const TransitionJacobians& j) {
  // Five estimates stand beside each entry.
  MJGRAD_RETURN_IF_ERROR(CheckFitsInMemory(
      6 * (j.A.size() + j.B.size() + j.C.size() + j.D.size())));
  const std::size_t nx = TangentSize(m);
  MJGRAD_RETURN_IF_ERROR(CheckSize("A", j.A, nx * nx));
  MJGRAD_RETURN_IF_ERROR(CheckSize("B", j.B, nx * m->nu));
  MJGRAD_RETURN_IF_ERROR(CheckSize("C", j.C, m->nsensordata * nx));
  return CheckSize("D", j.D, m->nsensordata * m->nu);
}

}  // namespace

Status CheckTransition(const mjModel* m, mjData* d, const StepOptions& options,
                       const TransitionJacobians& candidate,
                       TransitionCheck& check, Workspace& workspace) {
  check = {};
  return WorkspaceAccess::Call(workspace, {}, [&] {
    MJGRAD_RETURN_IF_ERROR(CheckModelAndData(m, d));
    MJGRAD_RETURN_IF_ERROR(CheckCandidate(m, candidate));
    auto& buffers = WorkspaceAccess::Get<CheckBuffers>(workspace);
    ReportWriter& reporter = WorkspaceAccess::Reporter(workspace);
    return buffers.control.With(m, d, reporter, [&] {
      ColumnDifferencer& differencer = buffers.differencer;
      MJGRAD_RETURN_IF_ERROR(
          differencer.Reset(m, d, options.time_of_impact, reporter));
      const int nx = TangentSize(m);
      BlockPairCheck by_state(differencer, 0, nx, {candidate.A, candidate.C});
      BlockPairCheck by_ctrl(differencer, nx, m->nu,
                             {candidate.B, candidate.D});
      MJGRAD_RETURN_IF_ERROR(by_state.Estimate());
      MJGRAD_RETURN_IF_ERROR(by_ctrl.Estimate());
      check.smooth = by_state.Settle() && by_state.ColumnsAddUp(m->nv);
      check.smooth &= by_ctrl.Settle();
      check.A = by_state.Compare(0);
      check.B = by_ctrl.Compare(0);
      check.C = by_state.Compare(1);
      check.D = by_ctrl.Compare(1);
      return absl::OkStatus();
    });
  });
}

}  // namespace mjgrad
