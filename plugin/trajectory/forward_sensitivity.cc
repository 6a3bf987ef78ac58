#include "plugin/trajectory/forward_sensitivity.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "mjgrad/rollout.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/linearization/products.h"
#include "plugin/math/replay.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/parameters/tangent_map.h"
#include "plugin/trajectory/delays.h"
#include "plugin/trajectory/motion.h"

namespace mjgrad {

void ForwardSensitivity::Reset(const mjModel* m, const TangentMap* tangents,
                               const RolloutJacobians& jacobians) {
  const bool by_parameters = !jacobians.sensors_by_parameters.empty() ||
                             !jacobians.states_by_parameters.empty();
  const bool by_start =
      !jacobians.sensors_by_start.empty() || !jacobians.states_by_start.empty();
  jacobians_ = jacobians;
  slopes_ = {};
  if (by_parameters) slopes_ = tangents->slopes;
  state_size_ = TangentSize(m);
  parameter_columns_ = by_parameters ? tangents->num_coordinates : 0;
  constexpr int kMultiple = JacobianReplay::kColumnMultiple;
  const int used = parameter_columns_ + (by_start ? state_size_ : 0);
  columns_ = (used + kMultiple - 1) / kMultiple * kMultiple;
  const std::size_t columns = columns_;
  state_.assign(state_size_ * columns, 0);
  for (int i = 0; by_start && i < state_size_; ++i)
    state_[i * columns + parameter_columns_ + i] = 1;
}

void ForwardSensitivity::Store(int point, std::span<const double> matrix,
                               std::span<double> by_parameters,
                               std::span<double> by_start) const {
  const std::size_t rows = matrix.size() / columns_;
  const auto copy = [&](int first, int count, std::span<double> target) {
    for (std::size_t i = 0; i < rows && !target.empty(); ++i) {
      std::copy_n(&matrix[i * columns_ + first], count,
                  &target[(point * rows + i) * count]);
    }
  };
  copy(0, parameter_columns_, by_parameters);
  copy(parameter_columns_, state_size_, by_start);
}

absl::Status ForwardSensitivity::Pass(int point, const LinearizedPoint& step) {
  Store(point, state_, jacobians_.states_by_parameters,
        jacobians_.states_by_start);
  const std::size_t columns = columns_;
  if (point == 0) {  // Only the state's and the history's rows will change.
    seeds_.assign(step.tape.num_inputs() * columns, 0);
    for (const auto [input, coordinate, value] : slopes_)
      seeds_[(step.inputs.size() + input) * columns + coordinate] += value;
  }
  std::ranges::copy(state_, seeds_.begin());
  outputs_.assign(step.outputs.begin(), step.outputs.begin() + state_size_);
  outputs_.insert(outputs_.end(), step.sensors.begin(), step.sensors.end());
  for (const HistoryChange& change : step.history)
    outputs_.push_back(change.value);
  tangents_.resize(outputs_.size() * columns);
  replay_.Propagate(step.tape, seeds_, columns_, outputs_, tangents_);
  std::copy_n(tangents_.begin(), state_.size(), state_.begin());
  const std::span<const double> sensors = std::span(tangents_).subspan(
      state_.size(), step.sensors.size() * columns);
  Store(point, sensors, jacobians_.sensors_by_parameters,
        jacobians_.sensors_by_start);
  const double* row = sensors.data() + sensors.size();
  for (const HistoryChange& change : step.history) {
    const int input = step.inputs.first(InputGroup::kHistory) + change.entry;
    std::copy_n(row, columns, &seeds_[input * columns]);
    row += columns;
  }
  return ReplayStatus(step);
}

}  // namespace mjgrad
