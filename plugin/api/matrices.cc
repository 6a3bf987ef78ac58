#include "plugin/api/matrices.h"

#include <mujoco/mujoco.h>

#include <array>
#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "mjgrad/transition.h"
#include "plugin/api/workspace_access.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/linearization/linearizer.h"
#include "plugin/linearization/products.h"
#include "plugin/math/var.h"

namespace mjgrad {

std::array<Matrix, 10> MatricesOf(const TransitionJacobians& j) {
  using enum InputGroup;
  using enum Rows;
  return {{{"A", j.A, kNextState, kPosition},
           {"B", j.B, kNextState, kCtrl},
           {"C", j.C, kSensors, kPosition},
           {"D", j.D, kSensors, kCtrl},
           {"next_state_by.qfrc_applied", j.next_state_by.qfrc_applied,
            kNextState, kJointForce},
           {"next_state_by.xfrc_applied", j.next_state_by.xfrc_applied,
            kNextState, kBodyForce},
           {"next_state_by.mocap", j.next_state_by.mocap, kNextState, kMocap},
           {"sensors_by.qfrc_applied", j.sensors_by.qfrc_applied, kSensors,
            kJointForce},
           {"sensors_by.xfrc_applied", j.sensors_by.xfrc_applied, kSensors,
            kBodyForce},
           {"sensors_by.mocap", j.sensors_by.mocap, kSensors, kMocap}}};
}

std::array<OutputArray, 2> ArraysOf(const StepInputs<double>& result) {
  return {{{"state", result.state, result.state.size()},
           {"ctrl", result.ctrl, result.ctrl.size()}}};
}

std::array<OutputArray, 2> ArraysOf(const StepOutputs<double>& result) {
  return {{{"next_state", result.next_state, result.next_state.size()},
           {"sensors", result.sensors, result.sensors.size()}}};
}

std::size_t StepSizes::Count(Rows rows) const {
  return std::array{2 * nv + na, nv, na, nsensordata}[static_cast<int>(rows)];
}

std::size_t StepSizes::Count(InputGroup columns) const {
  switch (columns) {
    case InputGroup::kCtrl:
      return nu;
    case InputGroup::kJointForce:
      return nv;
    case InputGroup::kBodyForce:
      return 6 * nbody;
    case InputGroup::kMocap:
      return 6 * nmocap;
    default:
      return 2 * nv + na;
  }
}

absl::Status MatrixReplay::Compute(const StepSizes& sizes,
                                   const Linearization& step,
                                   std::span<const Matrix> matrices) {
  blocks_.clear();
  for (const auto& [name, values, rows, columns] : matrices) {
    if (values.empty()) continue;
    const std::span<const Var> outputs =
        rows == Rows::kSensors
            ? std::span(step.sensors)
            : std::span(step.outputs)
                  .subspan(rows == Rows::kActDot ? sizes.nv : 0,
                           sizes.Count(rows));
    blocks_.push_back({outputs, step.inputs.first(columns),
                       static_cast<int>(sizes.Count(columns)), values});
  }
  replay_.Compute(step.tape, blocks_);
  return ReplayStatus(step);
}

}  // namespace mjgrad
