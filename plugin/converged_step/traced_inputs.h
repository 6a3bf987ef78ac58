// Everything in mjData that a step depends on smoothly, as variables.

#ifndef MJGRAD_PLUGIN_CONVERGED_STEP_TRACED_INPUTS_H_
#define MJGRAD_PLUGIN_CONVERGED_STEP_TRACED_INPUTS_H_

#include <mujoco/mujoco.h>

#include <array>
#include <span>
#include <vector>

#include "plugin/math/var.h"

namespace mjgrad {

enum class InputGroup {
  kPosition,  // Tangents alone: the value is zero.
  kVelocity,
  kAct,
  kCtrl,
  kJointForce,    // qfrc_applied
  kBodyForce,     // xfrc_applied
  kMocap,         // Tangents alone: position, then local rotation.
  kAcceleration,  // qacc, for inverse dynamics.
  kHistory,       // The buffers of delayed actuators and sensors.
  kCount,
};

// Which groups are inputs of the tape. The others are constants.
struct ActiveInputs {
  bool state = false;
  bool ctrl = false;
  bool joint_force = false;
  bool body_force = false;
  bool mocap = false;
  bool acceleration = false;

  // The group is empty without this. With it, the active entries are only the
  // past controls that this step reads, and those only if `ctrl` is active.
  bool history = false;
};

class TracedInputs {
 public:
  // Entry i of all() is the tape's input i, if its group is active.
  void Reset(const mjModel* m, const mjData* d, const ActiveInputs& active);

  std::span<const Var> all() const { return all_; }
  int size() const { return static_cast<int>(all_.size()); }
  int first(InputGroup group) const { return first_[static_cast<int>(group)]; }
  int size(InputGroup group) const {
    return first_[static_cast<int>(group) + 1] - first(group);
  }

  std::span<Var> operator[](InputGroup group) {
    return std::span(all_).subspan(first(group), size(group));
  }
  std::span<const Var> operator[](InputGroup group) const {
    return all().subspan(first(group), size(group));
  }

  // Position, velocity and act together.
  std::span<Var> state() {
    return std::span(all_).first(first(InputGroup::kCtrl));
  }

  // Moves the input with this index in `d` by `step`.
  void Nudge(const mjModel* m, mjData* d, int index, double step) const;

 private:
  std::vector<Var> all_;
  std::array<int, static_cast<int>(InputGroup::kCount) + 1> first_{};
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_CONVERGED_STEP_TRACED_INPUTS_H_
