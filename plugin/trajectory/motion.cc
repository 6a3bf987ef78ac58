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
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/traced_step/coverage.h"
#include "plugin/trajectory/input_rows.h"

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
                 "zero; read the report's events",
                 Element{m, mjOBJ_SENSOR, id});
  }
}

}  // namespace

absl::Status Motion::Begin(const mjModel* m, const mjData* start,
                           const RolloutProblem& problem,
                           const LinearizationRequest& request, bool senses,
                           ReportWriter& reporter) {
  m_ = m;
  start_ = start;
  problem_ = &problem;
  request_ = request;
  reporter_ = &reporter;
  MJGRAD_RETURN_IF_ERROR(RefusePluginState(m));
  if (mjcb_control != nullptr) {
    reporter.Add(Note::Kind::kInfo,
                 "rollouts do not call mjcb_control; use a Policy");
  }
  MJGRAD_RETURN_IF_ERROR(data_.Fit(m));
  mj_copyState(m, start, d(), mjSTATE_INTEGRATION);
  sensors_.resize(senses || request.sensors ? m->nsensordata : 0);
  if (!sensors_.empty()) NoteLastImpactSensors(m, reporter);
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
    seen.sensordata = {};
    MJGRAD_RETURN_IF_ERROR(
        TrapErrors(nullptr, [&] { problem_->policy.control(seen, ctrl); }));
  }
  return CheckModelAndData(m_, d());
}

absl::Status Motion::Simulate() {
  if (!at_end()) {
    return linearizer_.Step(m_, d(), problem_->options.time_of_impact,
                            *reporter_, end_, sensors_);
  }
  if (sensors_.empty()) return absl::OkStatus();
  return linearizer_.Sense(m_, d(), *reporter_, sensors_);
}

absl::Status Motion::Linearize(Linearization& step) {
  if (!sensors_.empty() && !request_.sensors)
    MJGRAD_RETURN_IF_ERROR(linearizer_.Sense(m_, d(), *reporter_, sensors_));
  request_.outputs = !at_end();
  MJGRAD_RETURN_IF_ERROR(
      linearizer_.Linearize(m_, d(), request_, *reporter_, step));
  end_ = step.end;
  Recall(step);
  return absl::OkStatus();
}

void Motion::Recall(const Linearization& step) {
  for (std::size_t i = 0; i < step.sensors.size(); ++i)
    sensors_[i] = step.sensors[i].value;
}

void Motion::Advance() {
  end_.WriteTo(d());
  std::ranges::copy(linearizer_.warm_start(), d()->qacc_warmstart);
}

RolloutPoint Motion::View() const {
  return {point_,
          d()->time,
          std::span(d()->qpos, m_->nq),
          std::span(d()->qvel, m_->nv),
          std::span(d()->act, m_->na),
          std::span(d()->ctrl, m_->nu),
          problem_->uses_sensors ? sensors() : std::span<const double>()};
}

absl::Status AtStep(int step, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(),
          absl::StrFormat("at step %d: %s", step, status.message())};
}

}  // namespace mjgrad
