#include "plugin/finite_difference/differencer.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/math/lanes.h"
#include "plugin/math/tape.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/caller.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad {
namespace {

// A replay skips the slots that its present inputs do not reach. So a dense row
// is recorded in runs of this many columns, or replaying it would cost n².
constexpr int kColumnsPerSlot = 32;

constexpr std::size_t kRowsAtOnce = 4;

bool AreZero(const double* values) {
  std::uint64_t bits = 0;
  for (const double value : std::span(values, kRowsAtOnce))
    bits |= std::bit_cast<std::uint64_t>(value);
  return bits << 1 == 0;  // Of either sign.
}

// The only sign that a nudge of this input may have, or 0 for either. Nothing
// if the input is clamped, and so has no effect.
std::optional<int> InwardSign(const mjModel* m, const TracedInputs& inputs,
                              int index, double eps) {
  const int control = index - inputs.first(InputGroup::kCtrl);
  if (control < 0 || control >= m->nu || !m->actuator_ctrllimited[control] ||
      Disabled(m, mjDSBL_CLAMPCTRL)) {
    return 0;
  }
  const double value = inputs.all()[index].value;
  const double above_lower = value - m->actuator_ctrlrange[2 * control];
  const double below_upper = m->actuator_ctrlrange[2 * control + 1] - value;
  if (above_lower < 0 || below_upper < 0) return std::nullopt;
  if (std::min(above_lower, below_upper) >= eps) return 0;
  return above_lower < below_upper ? 1 : -1;
}

}  // namespace

mjtStage StageBefore(const TracedInputs& inputs, int index) {
  const auto in = [&](InputGroup group) {
    return index >= inputs.first(group) &&
           index < inputs.first(group) + inputs.size(group);
  };
  if (in(InputGroup::kPosition) || in(InputGroup::kMocap)) return mjSTAGE_NONE;
  return in(InputGroup::kVelocity) ? mjSTAGE_POS : mjSTAGE_VEL;
}

absl::Status CheckScheme(const DifferenceScheme& scheme) {
  if (scheme.eps > 0 && std::isfinite(scheme.eps)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrFormat("eps is %g; it must be positive", scheme.eps));
}

void RestoreInputs(const mjModel* m, const mjData* nominal, mjData* work) {
  // In mjData's buffer, all but these two lie between qpos and the end of qacc.
  work->time = nominal->time;
  std::copy_n(nominal->userdata, m->nuserdata, work->userdata);
  std::memmove(work->qpos, nominal->qpos,
               (work->qacc + m->nv - work->qpos) * sizeof(double));
  CopySensorsForCallbacks(m, nominal->sensordata, work);
}

void Differencer::Begin(std::span<const Var> outputs) {
  const std::size_t rows = outputs.size();
  for (std::vector<double>* values : {&nominal_, &other_, &slopes_})
    values->resize(rows);
  has_nominal_ = false;
  num_columns_ = 0;
  for (std::vector<Sum>* sums : {&recent_, &totals_}) {
    if (sums->size() < rows) sums->resize(rows);
    for (Sum& sum : std::span(*sums).first(rows)) sum.Clear();
  }
}

void Differencer::AddColumn(const Var& input) {
  // Most slopes are zero, so they are passed over several at a time.
  const double* slopes = slopes_.data();
  const std::size_t rows = slopes_.size();
  for (std::size_t first = 0; first < rows; first += kRowsAtOnce) {
    const std::size_t end = std::min(first + kRowsAtOnce, rows);
    if (end - first == kRowsAtOnce && AreZero(slopes + first)) continue;
    for (std::size_t row = first; row < end; ++row)
      recent_[row].AddTangent(slopes[row], input);
  }
  if (++num_columns_ % kColumnsPerSlot != 0) return;
  for (std::size_t row = 0; row < slopes_.size(); ++row) {
    totals_[row].Add(recent_[row].Total());
    recent_[row].Clear();
  }
}

void Differencer::End(std::span<Var> outputs) {
  for (std::size_t row = 0; row < outputs.size(); ++row) {
    totals_[row].Add(recent_[row].Total());
    outputs[row] = WithValue(outputs[row].value, totals_[row].Total());
  }
}

absl::Status Differencer::FindSlopes(const DifferenceScheme& scheme, int inward,
                                     Line line) {
  const bool second_order = scheme.side == DifferenceScheme::Side::kCentered;
  const bool both_sides = second_order && inward == 0;
  const double step = inward < 0 ? -scheme.eps : scheme.eps;
  if (!both_sides && !std::exchange(has_nominal_, true))
    MJGRAD_RETURN_IF_ERROR(line(0, nominal_));
  MJGRAD_RETURN_IF_ERROR(line(step, slopes_));
  if (second_order)
    MJGRAD_RETURN_IF_ERROR(line(both_sides ? -step : 2 * step, other_));

  const double rate = 1 / step;
  RunWide([=, slopes = std::span(slopes_), nominal = nominal_.data(),
           other = other_.data()] {
    const double* base = both_sides ? other : nominal;
    const double factor = both_sides ? rate / 2 : rate;
    for (std::size_t row = 0; row < slopes.size(); ++row) {
      double change = slopes[row] - base[row];
      if (second_order && !both_sides)
        change = 2 * change - (other[row] - nominal[row]) / 2;
      slopes[row] = factor * change;
    }
  });
  return absl::OkStatus();
}

absl::Status Differencer::Trace(const mjModel* m, const mjData* nominal,
                                mjData* work, const TracedInputs& inputs,
                                const DifferenceScheme& scheme,
                                Function function, std::span<Var> outputs) {
  Begin(outputs);
  RestoreInputs(m, nominal, work);
  MJGRAD_RETURN_IF_ERROR(function(-1, 0, nominal_));
  has_nominal_ = true;
  // Last first, so that the stages of the nominal run serve for longest.
  for (int index = inputs.size() - 1; index >= 0; --index) {
    const Var& input = inputs.all()[index];
    if (!input.active()) continue;
    const std::optional<int> inward = InwardSign(m, inputs, index, scheme.eps);
    if (!inward.has_value()) continue;
    MJGRAD_RETURN_IF_ERROR(
        FindSlopes(scheme, *inward, [&](double step, std::span<double> result) {
          RestoreInputs(m, nominal, work);
          inputs.Nudge(m, work, index, step);
          return function(index, step, result);
        }));
    AddColumn(input);
  }
  End(outputs);
  return absl::OkStatus();
}

// The direction is split in up to three parts: the inputs that may move both
// ways, and the controls that may move only with it, or only against it.
absl::Status Differencer::TraceDirection(const mjModel* m,
                                         const mjData* nominal, mjData* work,
                                         const TracedInputs& inputs,
                                         const DifferenceScheme& scheme,
                                         StagedFunction function,
                                         std::span<Var> outputs) {
  const Tape& tape = Tape::Current();
  tangents_.Reset(tape);
  std::ranges::copy(scheme.direction, tangents_.inputs(tape).begin());
  tangents_.Forward(tape, tape.num_inputs());
  // The result is recorded as a slope by the direction's largest entry.
  const auto pivot = std::ranges::max_element(
      scheme.direction, {}, [](double x) { return std::abs(x); });
  const Var carrier =
      Var::Input(0, static_cast<int>(pivot - scheme.direction.begin()));

  Begin(outputs);
  for (const int part : {0, 1, -1}) {
    const auto rate = [&](int index) {
      const double tangent = tangents_.Tangent(inputs.all()[index]);
      return InwardSign(m, inputs, index, scheme.eps) ==
                     (tangent < 0 ? -part : part)
                 ? tangent
                 : 0;
    };
    double largest = 0;
    for (int i = 0; i < inputs.size(); ++i)
      largest = std::max(largest, std::abs(rate(i)));
    if (largest == 0) continue;
    MJGRAD_RETURN_IF_ERROR(
        FindSlopes(scheme, part, [&](double step, std::span<double> result) {
          RestoreInputs(m, nominal, work);
          for (int i = 0; i < inputs.size(); ++i) {
            if (const double nudge = step * (rate(i) / largest); nudge != 0)
              inputs.Nudge(m, work, i, nudge);
          }
          return function(mjSTAGE_NONE, result);
        }));
    AddColumn(largest / *pivot * carrier);
  }
  End(outputs);
  return absl::OkStatus();
}

absl::Status Differencer::TraceStaged(const mjModel* m, const mjData* nominal,
                                      mjData* work, const TracedInputs& inputs,
                                      const DifferenceScheme& scheme,
                                      StagedFunction function,
                                      std::span<Var> outputs) {
  if (!scheme.direction.empty())
    return TraceDirection(m, nominal, work, inputs, scheme, function, outputs);
  mjtStage before = mjSTAGE_NONE;
  return Trace(
      m, nominal, work, inputs, scheme,
      [&](int index, double, std::span<double> result) {
        const mjtStage now = StageBefore(inputs, index);
        return function(std::min(std::exchange(before, now), now), result);
      },
      outputs);
}

}  // namespace mjgrad
