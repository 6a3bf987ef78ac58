// Products along an environment's motion.
//
// Numbers that are not finite never enter a tape, where they would fail a soft
// body's solve for good. They make NaN of all that the point gives.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "plugin/batch/environment.h"
#include "plugin/batch/row_layout.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/linearization/products.h"
#include "plugin/math/replay.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/trajectory/loss_sum.h"
#include "plugin/trajectory/motion.h"
#include "plugin/trajectory/rollout_runner.h"

namespace mjgrad {
namespace {

constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

// The part of a tape's inputs that an action sets.
std::span<double> ActionPart(const LinearizedPoint& step,
                             std::span<double> carried) {
  const int first = step.inputs.first(InputGroup::kCtrl);
  return carried.subspan(first,
                         step.inputs.first(InputGroup::kAcceleration) - first);
}

// Of the outputs, which end with impulses after a time-of-impact step.
std::span<const Var> NextState(const LinearizedPoint& step) {
  return std::span(step.outputs).first(step.inputs.first(InputGroup::kCtrl));
}

}  // namespace

std::size_t Environment::CarriedSize() const {
  return setup_->layout.num_tape_inputs() +
         (snapshot_ != nullptr ? snapshot_->tangents.inputs.size() : 0);
}

void Environment::PassForward(const Point& point, const LinearizedPoint& step,
                              std::span<const double> direction,
                              std::span<double> carried,
                              std::span<double> result,
                              SlotValues& slots) const {
  const RowLayout& layout = setup_->layout;
  if (point.opens_action) {
    std::ranges::fill(ActionPart(step, carried), 0);
    layout.Action(inputs_, point.action).ToTangent(direction, carried);
  }
  const bool finite = std::isfinite(LargestEntry(carried));
  if (finite) {
    slots.Reset(step.tape);
    std::ranges::copy(carried, slots.inputs(step.tape).begin());
    slots.Forward(step.tape, step.tape.num_inputs());
  }
  const auto tangent = [&](const Var& x) {
    return finite ? slots.Tangent(x) : kUnknown;
  };
  if (point.senses) {
    std::ranges::transform(
        step.sensors, layout.Sensors(result, point.action).begin(), tangent);
  }
  if (!point.steps) return;
  std::ranges::transform(NextState(step), carried.begin(), tangent);
  for (const auto& [entry, value] : step.history)
    carried[step.inputs.first(InputGroup::kHistory) + entry] = tangent(value);
  if (point.closes_action)
    layout.End(outputs_, point.action).ToRow(carried, result);
}

absl::Status Environment::Jvp(const StridedRows<const double>& directions,
                              const StridedRows<double>& result,
                              EnvironmentScratch& scratch) {
  for (std::size_t k = 0; k < result.count; ++k)
    std::ranges::fill(result[k], 0);
  if (diverged_) return absl::OkStatus();
  const RowLayout& layout = setup_->layout;
  const std::size_t size = CarriedSize();
  scratch.carried.assign(result.count * size, 0);
  const StridedRows<double> carried = {scratch.carried.data(), size, size};
  for (std::size_t k = 0; k < result.count; ++k) {
    layout.Start(inputs_).ToTangent(directions[k], carried[k]);
    if (snapshot_ == nullptr) continue;
    for (const auto [input, coordinate, slope] : snapshot_->tangents.slopes) {
      carried[k][layout.num_tape_inputs() + input] +=
          slope * layout.Coordinates(directions[k])[coordinate];
    }
  }

  if (std::ssize(kept_.steps()) < num_points())
    MJGRAD_RETURN_IF_ERROR(Begin(scratch));
  auto kept = kept_.steps().begin();
  for (int index = 0; index < num_points(); ++index) {
    const bool redone = index >= std::ssize(kept_.steps());
    if (redone) MJGRAD_RETURN_IF_ERROR(Redo(index, &scratch.redone, scratch));
    const LinearizedPoint& step = redone ? scratch.redone : *kept++;
    for (std::size_t k = 0; k < result.count; ++k)
      PassForward(PointAt(index), step, directions[k], carried[k], result[k],
                  scratch.slots);
    MJGRAD_RETURN_IF_ERROR(ReplayStatus(step));
  }
  return absl::OkStatus();
}

absl::Status Environment::PassBackward(const Point& point,
                                       const LinearizedPoint& step,
                                       std::span<const double> weights,
                                       std::span<double> carried,
                                       std::span<double> result,
                                       SlotValues& slots) const {
  const RowLayout& layout = setup_->layout;
  if (point.closes_action)
    layout.End(outputs_, point.action).ToTangent(weights, carried);
  slots.Reset(step.tape);
  bool finite = true;
  const auto weigh = [&](double weight, const Var& x) {
    finite &= std::isfinite(weight);
    slots.AddWeight(weight, x);
  };
  if (point.steps) {
    const std::span<const Var> next = NextState(step);
    for (std::size_t i = 0; i < next.size(); ++i)
      weigh(std::exchange(carried[i], 0), next[i]);
    for (const auto& [entry, value] : step.history)
      weigh(std::exchange(
                carried[step.inputs.first(InputGroup::kHistory) + entry], 0),
            value);
  }
  if (point.senses) {
    const std::span<const double> by_sensors =
        layout.Sensors(weights, point.action);
    MJGRAD_RETURN_IF_ERROR(RefuseLossOnLastImpact(model(), by_sensors));
    for (std::size_t i = 0; i < by_sensors.size(); ++i)
      weigh(by_sensors[i], step.sensors[i]);
  }
  if (finite) {
    slots.Backward(step.tape);
    const std::span<const double> by_inputs = slots.inputs(step.tape);
    for (std::size_t i = 0; i < carried.size(); ++i) carried[i] += by_inputs[i];
  } else {
    std::ranges::fill(carried, kUnknown);
  }
  if (point.opens_action) {
    layout.Action(inputs_, point.action).ToRow(carried, result);
    std::ranges::fill(ActionPart(step, carried), 0);
  }
  return ReplayStatus(step);
}

absl::Status Environment::Vjp(const StridedRows<const double>& weights,
                              const StridedRows<double>& result,
                              EnvironmentScratch& scratch) {
  for (std::size_t k = 0; k < result.count; ++k)
    std::ranges::fill(result[k], 0);
  growth_ = 0;
  if (diverged_) return absl::OkStatus();
  const RowLayout& layout = setup_->layout;
  const std::size_t size = CarriedSize();
  scratch.carried.assign(result.count * size, 0);
  const StridedRows<double> carried = {scratch.carried.data(), size, size};

  if (std::ssize(kept_.steps()) < num_points())
    MJGRAD_RETURN_IF_ERROR(Begin(scratch));
  auto kept = kept_.steps().rbegin();
  double largest = 0;
  for (int index = num_points() - 1; index >= 0; --index) {
    const bool redone = index >= std::ssize(kept_.steps());
    if (redone) MJGRAD_RETURN_IF_ERROR(Redo(index, &scratch.redone, scratch));
    const LinearizedPoint& step = redone ? scratch.redone : *kept++;
    for (std::size_t k = 0; k < result.count; ++k) {
      MJGRAD_RETURN_IF_ERROR(PassBackward(PointAt(index), step, weights[k],
                                          carried[k], result[k],
                                          scratch.slots));
      largest = std::max(largest,
                         LargestEntry(carried[k].first(TangentSize(model()))));
    }
  }

  double largest_weight = 0;
  for (std::size_t k = 0; k < result.count; ++k) {
    largest_weight = std::max(largest_weight, LargestEntry(weights[k]));
    layout.Start(inputs_).ToRow(carried[k], result[k]);
    if (snapshot_ == nullptr) continue;
    for (const auto [input, coordinate, slope] : snapshot_->tangents.slopes) {
      layout.Coordinates(result[k])[coordinate] +=
          slope * carried[k][layout.num_tape_inputs() + input];
    }
  }
  if (largest_weight > 0) growth_ = largest / largest_weight;
  NoteGrowth(growth_, reporter_);
  return absl::OkStatus();
}

}  // namespace mjgrad
