#include "plugin/trajectory/forward_sensitivity.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>
#include <span>

#include "mjgrad/rollout.h"
#include "plugin/derivative/linearizer.h"
#include "plugin/engine/state.h"
#include "plugin/parameters/tangent_map.h"

namespace mjgrad {

void ForwardSensitivity::Reset(const mjModel* m, const TangentMap* tangents,
                               const RolloutJacobians& jacobians) {
  const bool by_parameters = !jacobians.sensors_by_parameters.empty() ||
                             !jacobians.states_by_parameters.empty();
  const bool by_start =
      !jacobians.sensors_by_start.empty() || !jacobians.states_by_start.empty();
  jacobians_ = jacobians;
  tangents_ = by_parameters ? tangents : nullptr;
  state_size_ = TangentSize(m);
  parameter_columns_ = by_parameters ? tangents->num_coordinates : 0;
  columns_ = parameter_columns_ + (by_start ? state_size_ : 0);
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

void ForwardSensitivity::Pass(int point, const Linearization& step) {
  Store(point, state_, jacobians_.states_by_parameters,
        jacobians_.states_by_start);
  const std::size_t columns = columns_;
  seeds_.assign(step.tape.num_inputs() * columns, 0);
  std::ranges::copy(state_, seeds_.begin());
  if (tangents_ != nullptr) {
    for (const auto [input, coordinate, value] : tangents_->slopes)
      seeds_[(step.inputs.size() + input) * columns + coordinate] = value;
  }
  sensors_.resize(step.sensors.size() * columns);
  for (std::size_t k = 0; k < columns; ++k) {
    slots_.Reset(step.tape);
    const std::span<double> inputs = slots_.inputs(step.tape);
    for (std::size_t i = 0; i < inputs.size(); ++i)
      inputs[i] = seeds_[i * columns + k];
    slots_.Forward(step.tape, step.tape.num_inputs());
    for (std::size_t i = 0; i < step.outputs.size(); ++i)
      state_[i * columns + k] = slots_.Tangent(step.outputs[i]);
    for (std::size_t i = 0; i < step.sensors.size(); ++i)
      sensors_[i * columns + k] = slots_.Tangent(step.sensors[i]);
  }
  Store(point, sensors_, jacobians_.sensors_by_parameters,
        jacobians_.sensors_by_start);
}

}  // namespace mjgrad
