// Where things are in an environment's rows (linearized_batch.h), and how their
// entries relate to a tape's tangents.
//
// MuJoCo normalises a quaternion q that it is given, so an input's tangent is
// δφ = 2 vec(q* δq) / |q|². An output has unit length, and δq = ½ q (0, δφ).

#ifndef MJGRAD_PLUGIN_BATCH_ROW_LAYOUT_H_
#define MJGRAD_PLUGIN_BATCH_ROW_LAYOUT_H_

#include <mujoco/mujoco.h>

#include <cstddef>
#include <span>
#include <vector>

#include "mjgrad/linearized_batch.h"
#include "plugin/converged_step/traced_inputs.h"

namespace mjgrad {

// One number or one quaternion of a row, and its tangent.
struct RowLink {
  std::size_t entry = 0;   // For the first action.
  std::size_t stride = 0;  // From one action's to the next's.
  int tangent = 0;
  bool quaternion = false;
};

// Both maps between a row's changes and tangents, at the point `values`. Each
// is the other's transpose, and adds to its result.
struct RowChart {
  void ToTangent(std::span<const double> row, std::span<double> tangent) const;
  void ToRow(std::span<const double> tangent, std::span<double> row) const;

  std::span<const RowLink> links;
  std::span<const double> values;
  int action = 0;
  bool is_output = false;
};

class RowLayout {
 public:
  static std::size_t InputSize(const mjModel* m, const BatchProblem& problem);
  static std::size_t OutputSize(const mjModel* m, const BatchProblem& problem);

  void Reset(const mjModel* m, const mjData* d, const BatchProblem& problem);

  std::size_t input_size() const { return input_size_; }
  std::size_t output_size() const { return output_size_; }
  std::size_t state_size() const { return state_size_; }
  int num_tape_inputs() const {
    return tape_inputs_.size();
  }  // Besides the model's.
  const ActiveInputs& active() const { return active_; }

  // Writes an action's inputs into `d`.
  void SetAction(std::span<const double> inputs, int action, mjData* d) const;

  // The start, and an action's inputs, as inputs of a tape.
  RowChart Start(std::span<const double> inputs) const {
    return {state_links_, inputs};
  }
  RowChart Action(std::span<const double> inputs, int action) const {
    return {action_links_, inputs, action};
  }

  // The state after an action, as a tangent state.
  RowChart End(std::span<const double> outputs, int action) const {
    return {state_links_, outputs, action, true};
  }

  template <typename T>
  std::span<T> Coordinates(std::span<T> inputs) const {
    return inputs.last(num_coordinates_);
  }
  template <typename T>
  std::span<T> StateAfter(std::span<T> outputs, int action) const {
    return outputs.subspan(action * state_size_, state_size_);
  }
  template <typename T>
  std::span<T> Sensors(std::span<T> outputs, int action) const {
    return outputs.subspan(first_sensor_ + action * num_sensors_, num_sensors_);
  }

 private:
  struct Block {
    mjtNum* mjData::* field;
    std::size_t first;
    std::size_t width;
  };

  void LinkState(const mjModel* m);

  std::size_t input_size_ = 0;
  std::size_t output_size_ = 0;
  std::size_t state_size_ = 0;
  std::size_t num_coordinates_ = 0;
  std::size_t first_sensor_ = 0;
  std::size_t num_sensors_ = 0;
  ActiveInputs active_;
  TracedInputs tape_inputs_;
  std::vector<Block> blocks_;
  std::vector<RowLink> state_links_;
  std::vector<RowLink> action_links_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_BATCH_ROW_LAYOUT_H_
