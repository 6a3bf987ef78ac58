#include "plugin/trajectory/motion.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/report.h"
#include "mjgrad/rollout.h"
#include "plugin/linearization/linearizer.h"
#include "plugin/math/tape.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/callback_probe.h"
#include "plugin/mujoco_data/caller.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/parameters/sensor_calibration.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/traced_step/coverage.h"
#include "plugin/trajectory/delays.h"
#include "plugin/trajectory/input_rows.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {
namespace {

absl::Status RefusePluginState(const mjModel* m) {
  for (int instance = 0; instance < m->nplugin; ++instance) {
    if (m->plugin_statenum[instance] == 0) continue;
    return absl::InvalidArgumentError(
        absl::StrFormat("%v keeps plugin_state, which a rollout cannot "
                        "differentiate; keep that state in act",
                        Element{m, mjOBJ_PLUGIN, instance}));
  }
  return absl::OkStatus();
}

void NoteLastImpactSensors(const mjModel* m, ReportWriter& reporter) {
  for (int id = 0; id < m->nsensor; ++id) {
    if (!IsLastImpactSensor(m, id)) continue;
    reporter.Add(Note::Kind::kInfo,
                 "%v shows no impact in a rollout, and its derivatives are "
                 "zero; read the report's events, or a point's impulse",
                 Element{m, mjOBJ_SENSOR, id});
  }
}

}  // namespace

std::size_t LinearizedPoint::bytes() const {
  return tape.bytes() +
         sizeof(Var) *
             (2 * inputs.size() + 2 * outputs.size() + sensors.size()) +
         sizeof(HistoryChange) * history.size();
}

absl::Status Motion::Begin(const mjModel* m, const mjData* start,
                           const RolloutProblem& problem,
                           const LinearizationRequest& request, bool senses,
                           const SensorCalibration& calibration,
                           ReportWriter& reporter) {
  m_ = stepped_ = m;
  calibration_ = calibration;
  start_ = start;
  problem_ = &problem;
  request_ = request;
  request_.active.history = request_.impulses = true;
  impulse_.assign(3 * m->nbody, 0);
  linearizer_.CarryHistory();
  reporter_ = &reporter;
  MJGRAD_RETURN_IF_ERROR(RefusePluginState(m));
  MJGRAD_RETURN_IF_ERROR(CheckDelays(m, start, reporter));
  if (mjcb_control != nullptr) {
    reporter.Add(Note::Kind::kInfo,
                 "rollouts do not call mjcb_control; use a Policy");
  }
  MJGRAD_RETURN_IF_ERROR(data_.Fit(m));
  mj_copyState(m, start, d(), mjSTATE_INTEGRATION);
  CopySensorsForCallbacks(m, start->sensordata, d());
  sensors_.resize(senses || request.sensors ? m->nsensordata : 0);
  if (sensors_.empty()) return absl::OkStatus();
  NoteLastImpactSensors(m, reporter);
  no_history_.assign(2 * m->nsensor, 0);
  if (!std::equal(no_history_.begin(), no_history_.end(), m->sensor_history)) {
    undelayed_ = *m;
    undelayed_.sensor_history = no_history_.data();
    stepped_ = &undelayed_;
  }
  return absl::OkStatus();
}

void Motion::Resume(int point) {
  point_ = point;
  if (problem_->steps == 0) return;
  SetInputs(RowsOfInputs(m_, {}, problem_->external),
            std::min(point, problem_->steps - 1), d());
}

absl::Status Motion::Arrive(int point) {
  Resume(point);
  if (at_end()) return CheckModelAndData(m_, d());
  const std::span<double> ctrl(d()->ctrl, m_->nu);
  std::copy_n(problem_->controls.empty() ? start_->ctrl
                                         : &problem_->controls[point * m_->nu],
              m_->nu, ctrl.begin());
  if (problem_->policy.control) {
    RolloutPoint seen = View();
    seen.sensordata = seen.impulse = {};
    MJGRAD_RETURN_IF_ERROR(CallbackProbe::RunUserCode(
        [&] { problem_->policy.control(seen, ctrl); }));
  }
  return CheckModelAndData(m_, d());
}

absl::Status Motion::Simulate() {
  if (!at_end()) {
    MJGRAD_RETURN_IF_ERROR(linearizer_.Step(stepped_, d(),
                                            problem_->options.time_of_impact,
                                            *reporter_, end_, sensors_));
  } else if (!sensors_.empty()) {
    MJGRAD_RETURN_IF_ERROR(
        linearizer_.Sense(stepped_, d(), *reporter_, sensors_));
  }
  if (at_end()) {
    std::ranges::fill(impulse_, 0);
  } else {
    linearizer_.SumImpulses(impulse_);
  }
  Read(nullptr);
  return absl::OkStatus();
}

absl::Status Motion::Linearize(LinearizedPoint& step) {
  if (!sensors_.empty() && !request_.sensors)
    MJGRAD_RETURN_IF_ERROR(
        linearizer_.Sense(stepped_, d(), *reporter_, sensors_));
  request_.outputs = !at_end();
  MJGRAD_RETURN_IF_ERROR(
      linearizer_.Linearize(stepped_, d(), request_, *reporter_, step));
  end_ = step.end;
  ReadImpulses(step);
  const Tape::Recording recording(step.tape);
  Read(&step);
  step.history = history_;
  return absl::OkStatus();
}

void Motion::Read(LinearizedPoint* step) {
  const bool traced = step != nullptr;
  TracedModel model;
  model.Reset(m_, traced ? request_.model_inputs : nullptr,
              traced ? step->inputs.size() : 0);
  readings_.assign(sensors_.begin(), sensors_.end());
  const std::span<Var> readings =
      traced && request_.sensors ? step->sensors : readings_;
  ApplyDelays(model, d(), traced ? &step->inputs : nullptr, readings, history_);
  calibration_.Apply(model, readings);
  std::ranges::transform(readings, sensors_.begin(), &Var::value);
}

void Motion::ReadImpulses(const LinearizedPoint& step) {
  std::ranges::transform(std::span(step.outputs).subspan(TangentSize(m_)),
                         impulse_.begin(), &Var::value);
}

void Motion::Recall(const LinearizedPoint& step) {
  ReadImpulses(step);
  for (std::size_t i = 0; i < step.sensors.size(); ++i)
    sensors_[i] = step.sensors[i].value;
}

void Motion::Advance() {
  end_.WriteTo(d());
  for (const auto& [entry, value] : history_) d()->history[entry] = value.value;
  std::ranges::copy(linearizer_.warm_start(), d()->qacc_warmstart);
  if (!sensors_.empty()) CopySensorsForCallbacks(m_, sensors_.data(), d());
}

RolloutPoint Motion::View() const {
  return {point_,
          d()->time,
          std::span(d()->qpos, m_->nq),
          std::span(d()->qvel, m_->nv),
          std::span(d()->act, m_->na),
          std::span(d()->ctrl, m_->nu),
          problem_->uses_sensors ? sensors() : std::span<const double>(),
          impulse_};
}

absl::Status AtStep(int step, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(),
          absl::StrFormat("at step %d: %s", step, status.message())};
}

}  // namespace mjgrad
