// An environment's motion. Its products are in environment_products.cc.

#include "plugin/batch/environment.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <memory>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "mjgrad/linearized_batch.h"
#include "plugin/batch/model_snapshot.h"
#include "plugin/batch/row_layout.h"
#include "plugin/linearization/linearizer.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/parameters/sensor_calibration.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/trajectory/motion.h"
#include "plugin/trajectory/rollout_runner.h"

namespace mjgrad {
namespace {

constexpr int kRowState = mjSTATE_QPOS | mjSTATE_QVEL | mjSTATE_ACT;
constexpr int kSavedState =
    mjSTATE_TIME | kRowState | mjSTATE_HISTORY | mjSTATE_WARMSTART;

// Relative to one plus an entry. A step that is taken again repeats its
// arithmetic, so this allows only for rounding.
constexpr double kSameMotion = 1e-9;

bool SameNumbers(std::span<const double> a, std::span<const double> b) {
  return std::ranges::equal(a, b, [](double x, double y) {
    return std::abs(x - y) <= kSameMotion * (1 + std::abs(y));
  });
}

// The data belongs to the model, so only its values can be at fault.
absl::Status CheckValues(const mjModel* m, const mjData* d) {
  const absl::Status status = CheckModelAndData(m, d);
  return status.ok() ? status : absl::OutOfRangeError(status.message());
}

}  // namespace

const mjModel* Environment::model() const {
  return snapshot_ != nullptr ? snapshot_->model.get() : setup_->m;
}

int Environment::PointsPerAction() const {
  const BatchProblem& problem = setup_->problem;
  return problem.substeps +
         (problem.sensors == BatchProblem::Sensors::kAfterAction ? 1 : 0);
}

Environment::Point Environment::PointAt(int index) const {
  const BatchProblem& problem = setup_->problem;
  const int action = index / PointsPerAction();
  const int substep = index % PointsPerAction();
  const bool before = problem.sensors == BatchProblem::Sensors::kBeforeAction;
  return {.action = action,
          .step = action * problem.substeps + substep,
          .steps = substep < problem.substeps,
          .senses = substep == (before ? 0 : problem.substeps),
          .opens_action = substep == 0,
          .closes_action = substep + 1 == problem.substeps};
}

std::span<double> Environment::Saved(int index) {
  const std::size_t size = saved_.size() / (num_points() + std::size_t{1});
  return std::span(saved_).subspan(index * size, size);
}

absl::Status Environment::Begin(EnvironmentScratch& scratch) {
  const mjModel* m = model();
  MJGRAD_RETURN_IF_ERROR(scratch.start.Fit(m));
  mj_setState(m, scratch.start.get(), setup_->data.data(), mjSTATE_INTEGRATION);
  scratch.one_step.options = setup_->problem.options;
  LinearizationRequest request = RequestFor(setup_->problem.options);
  request.active = setup_->layout.active();
  request.sensors = setup_->problem.sensors != BatchProblem::Sensors::kNone;
  SensorCalibration calibration;
  if (snapshot_ != nullptr) {
    request.model_inputs = &snapshot_->tangents.inputs;
    calibration = {snapshot_->sensor_gains, snapshot_->sensor_biases};
  }
  return scratch.motion.Begin(m, scratch.start.get(), scratch.one_step, request,
                              request.sensors, calibration, reporter_);
}

absl::Status Environment::Enter(const Point& point, Motion& motion) const {
  motion.Resume(point.steps ? 0 : 1);
  // A delayed sensor has to feel every step.
  motion.TraceSensors(point.senses || (model()->nhistory > 0 &&
                                       setup_->problem.sensors !=
                                           BatchProblem::Sensors::kNone));
  setup_->layout.SetAction(inputs_, point.action, motion.d());
  return CheckValues(model(), motion.d());
}

absl::Status Environment::Visit(int index, std::size_t memory_budget,
                                Motion& motion) {
  const Point point = PointAt(index);
  MJGRAD_RETURN_IF_ERROR(Enter(point, motion));
  LinearizedPoint* step =
      std::ssize(kept_.steps()) == index ? kept_.Add(memory_budget) : nullptr;
  MJGRAD_RETURN_IF_ERROR(step != nullptr ? motion.Linearize(*step)
                                         : motion.Simulate());
  if (step != nullptr) kept_.Count();
  reporter_.KeepEvents(
      std::min(reporter_.report().events().size(), kMaxReportedEvents));

  const RowLayout& layout = setup_->layout;
  const std::span<double> outputs = outputs_;
  if (point.senses)
    std::ranges::copy(motion.sensors(),
                      layout.Sensors(outputs, point.action).begin());
  if (point.steps) motion.Advance();
  mj_getState(model(), motion.d(), Saved(index + 1).data(), kSavedState);
  if (!point.closes_action) return absl::OkStatus();
  mj_getState(model(), motion.d(),
              layout.StateAfter(outputs, point.action).data(), kRowState);
  return CheckValues(model(), motion.d());
}

absl::Status Environment::Run(const BatchSetup& setup,
                              std::shared_ptr<const ModelSnapshot> snapshot,
                              std::span<const double> inputs,
                              std::size_t memory_budget,
                              EnvironmentScratch& scratch) {
  setup_ = &setup;
  snapshot_ = std::move(snapshot);
  inputs_.assign(inputs.begin(), inputs.end());
  outputs_.resize(setup.layout.output_size());
  saved_.resize((num_points() + std::size_t{1}) *
                mj_stateSize(model(), kSavedState));
  kept_.Release();
  reporter_.Clear();
  diverged_ = false;
  growth_ = std::numeric_limits<double>::quiet_NaN();

  MJGRAD_RETURN_IF_ERROR(Begin(scratch));
  Motion& motion = scratch.motion;
  mj_setState(model(), motion.d(), inputs.data(), kRowState);
  mj_getState(model(), motion.d(), Saved(0).data(), kSavedState);
  for (int index = 0; index < num_points(); ++index)
    MJGRAD_RETURN_IF_ERROR(
        AtStep(PointAt(index).step, Visit(index, memory_budget, motion)));
  return absl::OkStatus();
}

void Environment::Mask() {
  diverged_ = true;
  kept_.Release();
  std::ranges::fill(outputs_, 0);
  for (int action = 0; action < setup_->problem.actions; ++action) {
    std::ranges::copy(
        setup_->reset,
        setup_->layout.StateAfter(std::span(outputs_), action).begin());
  }
}

absl::Status Environment::Redo(int index, LinearizedPoint* step,
                               EnvironmentScratch& scratch) {
  const Point point = PointAt(index);
  Motion& motion = scratch.motion;
  const std::size_t num_events = reporter_.report().events().size();
  mj_setState(model(), motion.d(), Saved(index).data(), kSavedState);
  MJGRAD_RETURN_IF_ERROR(Enter(point, motion));
  MJGRAD_RETURN_IF_ERROR(AtStep(point.step, step != nullptr
                                                ? motion.Linearize(*step)
                                                : motion.Simulate()));
  reporter_.KeepEvents(num_events);
  if (point.steps) motion.Advance();

  // A saved point starts with the time.
  scratch.state.resize(setup_->layout.state_size());
  mj_getState(model(), motion.d(), scratch.state.data(), kRowState);
  if (SameNumbers(scratch.state,
                  Saved(index + 1).subspan(1, scratch.state.size())) &&
      (!point.senses ||
       SameNumbers(motion.sensors(),
                   setup_->layout.Sensors(outputs(), point.action))))
    return absl::OkStatus();
  return absl::FailedPreconditionError(
      "the motion is not that of the forward pass; leave the model as it is "
      "until the derivatives have been taken");
}

absl::Status Environment::CheckUnchanged(EnvironmentScratch& scratch) {
  MJGRAD_RETURN_IF_ERROR(Begin(scratch));
  for (int index = 0; index < num_points(); ++index)
    MJGRAD_RETURN_IF_ERROR(Redo(index, nullptr, scratch));
  return absl::OkStatus();
}

}  // namespace mjgrad
