#include "plugin/trajectory/adjoint_rollout.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <span>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/report.h"
#include "mjgrad/rollout.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/linearization/linearizer.h"
#include "plugin/linearization/products.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/parameters/tangent_map.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/traced_step/coverage.h"

namespace mjgrad {
namespace {

constexpr std::size_t kMaxReportedEvents = 4096;
constexpr double kUsefulGrowth = 1e6;

absl::Status AtStep(int step, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(),
          absl::StrFormat("at step %d: %s", step, status.message())};
}

// Infinite if an entry is not finite.
double LargestEntry(std::span<const double> values) {
  double largest = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) return std::numeric_limits<double>::infinity();
    largest = std::max(largest, std::abs(value));
  }
  return largest;
}

void AddTo(std::span<double> sum, std::span<const double> values) {
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += values[i];
}

// The last-impact sensor remembers earlier steps, and that memory is no part of
// the state that a rollout carries.
absl::Status RefuseLossOnLastImpact(const mjModel* m,
                                    std::span<const double> by_sensors) {
  for (int id = 0; id < m->nsensor; ++id) {
    if (!IsLastImpactSensor(m, id) ||
        LargestEntry(
            by_sensors.subspan(m->sensor_adr[id], m->sensor_dim[id])) == 0)
      continue;
    return absl::InvalidArgumentError(
        absl::StrFormat("%v gives the last impact, which has no gradient; "
                        "write the loss on the state",
                        Element{m, mjOBJ_SENSOR, id}));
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

std::size_t Bytes(const Linearization& step) {
  return step.tape.bytes() +
         sizeof(Var) * (2 * step.inputs.size() + 2 * step.outputs.size() +
                        step.sensors.size());
}

}  // namespace

RolloutPoint AdjointRollout::Point(int point) const {
  const mjData* d = data_.get();
  return {point,
          d->time,
          std::span(d->qpos, m_->nq),
          std::span(d->qvel, m_->nv),
          std::span(d->act, m_->na),
          std::span(d->ctrl, m_->nu),
          problem_->uses_sensors ? std::span<const double>(sensors_)
                                 : std::span<const double>()};
}

absl::Status AdjointRollout::Arrive(int point) {
  mjData* d = data_.get();
  if (point < problem_->steps) {
    std::copy_n(problem_->controls.empty()
                    ? start_->ctrl
                    : &problem_->controls[point * m_->nu],
                m_->nu, d->ctrl);
    if (problem_->policy.control) {
      RolloutPoint seen = Point(point);
      seen.sensordata = {};
      MJGRAD_RETURN_IF_ERROR(TrapErrors(nullptr, [&] {
        problem_->policy.control(seen, std::span(d->ctrl, m_->nu));
      }));
    }
  }
  if (differentiates_) checkpoints_.Save(point, d);
  return CheckModelAndData(m_, d);
}

absl::Status AdjointRollout::Linearize(int point, Linearization& step) {
  LinearizationRequest request = RequestFor(problem_->options);
  request.active = {
      .state = true,
      .ctrl = !result_->by_controls.empty() || problem_->policy.backward,
      .joint_force = !result_->by_qfrc_applied.empty(),
      .body_force = !result_->by_xfrc_applied.empty()};
  request.model_inputs = tangents_ != nullptr ? &tangents_->inputs : nullptr;
  request.outputs = point < problem_->steps;
  request.sensors = traces_sensors_;
  MJGRAD_RETURN_IF_ERROR(
      linearizer_.Linearize(m_, data_.get(), request, *reporter_, step));
  for (std::size_t i = 0; i < step.sensors.size(); ++i)
    sensors_[i] = step.sensors[i].value;
  return absl::OkStatus();
}

absl::Status AdjointRollout::Leave(int point, Linearization* kept) {
  mjData* d = data_.get();
  const bool last = point == problem_->steps;
  if (!sensors_.empty() && (kept != nullptr ? !traces_sensors_ : last)) {
    MJGRAD_RETURN_IF_ERROR(linearizer_.Sense(m_, d, *reporter_, sensors_));
  }
  if (kept != nullptr) {
    MJGRAD_RETURN_IF_ERROR(Linearize(point, *kept));
    end_ = kept->end;
  } else if (!last) {
    MJGRAD_RETURN_IF_ERROR(linearizer_.Step(
        m_, d, problem_->options.time_of_impact, *reporter_, end_, sensors_));
  }
  if (!differentiates_) MJGRAD_RETURN_IF_ERROR(AddLoss(point));
  if (last) return absl::OkStatus();
  end_.WriteTo(d);
  std::ranges::copy(linearizer_.warm_start(), d->qacc_warmstart);
  return absl::OkStatus();
}

absl::Status AdjointRollout::RunForward() {
  std::size_t bytes = differentiates_ ? checkpoints_.bytes() : 0;
  num_kept_ = 0;
  for (int point = 0; point <= problem_->steps; ++point) {
    MJGRAD_RETURN_IF_ERROR(AtStep(point, Arrive(point)));
    if (!result_->states.empty()) {
      mj_getState(m_, data_.get(),
                  &result_->states[point * (m_->nq + m_->nv + m_->na)],
                  mjSTATE_QPOS | mjSTATE_QVEL | mjSTATE_ACT);
    }
    const bool keep = differentiates_ && bytes < problem_->memory_budget &&
                      point < problem_->steps;
    if (keep && num_kept_++ == std::ssize(kept_)) {
      kept_.emplace_back().tape.Reserve(
          point > 0 ? kept_[point - 1].tape.num_terms() : 0);
    }
    Linearization* unkept = sensitivity_.wanted() ? &redone_ : nullptr;
    Linearization* step = keep ? &kept_[point] : unkept;
    MJGRAD_RETURN_IF_ERROR(AtStep(point, Leave(point, step)));
    if (sensitivity_.wanted())
      MJGRAD_RETURN_IF_ERROR(AtStep(point, sensitivity_.Pass(point, *step)));
    if (keep) bytes += Bytes(kept_[point]);
    if (!result_->sensors.empty()) {
      std::ranges::copy(sensors_, &result_->sensors[point * m_->nsensordata]);
    }
    reporter_->KeepEvents(
        std::min(reporter_->report().events().size(), kMaxReportedEvents));
  }
  if (bytes >= problem_->memory_budget) kept_.resize(num_kept_);
  return absl::OkStatus();
}

// Puts the scratch data at a point, simulating from its checkpoint if need be.
absl::Status AdjointRollout::Revisit(int point) {
  const int first =
      checkpoints_.Has(point) ? point : checkpoints_.Previous(point);
  checkpoints_.Load(first, data_.get());
  for (int k = first; k < point; ++k) {
    MJGRAD_RETURN_IF_ERROR(Leave(k, nullptr));
    MJGRAD_RETURN_IF_ERROR(Arrive(k + 1));
  }
  return absl::OkStatus();
}

absl::Status AdjointRollout::AddLoss(int point) {
  loss_by_state_.assign(TangentSize(m_), 0);
  loss_by_ctrl_.assign(m_->nu, 0);
  loss_by_sensors_.assign(problem_->uses_sensors ? m_->nsensordata : 0, 0);
  const Loss& loss =
      point < problem_->steps ? problem_->running_loss : problem_->final_loss;
  if (!loss) return absl::OkStatus();
  MJGRAD_RETURN_IF_ERROR(TrapErrors(nullptr, [&] {
    result_->loss +=
        loss(Point(point), {loss_by_state_, loss_by_ctrl_, loss_by_sensors_});
  }));
  if (!loss_by_sensors_.empty())
    MJGRAD_RETURN_IF_ERROR(RefuseLossOnLastImpact(m_, loss_by_sensors_));
  largest_input_ =
      std::max({largest_input_, LargestEntry(loss_by_state_),
                LargestEntry(loss_by_ctrl_), LargestEntry(loss_by_sensors_)});
  if (std::isfinite(result_->loss) && std::isfinite(largest_input_))
    return absl::OkStatus();
  return absl::OutOfRangeError("the loss or its gradient is not finite");
}

absl::Status AdjointRollout::StepBack(int point, const Linearization& step) {
  for (std::size_t i = 0; i < step.sensors.size(); ++i)
    sensors_[i] = step.sensors[i].value;
  MJGRAD_RETURN_IF_ERROR(AddLoss(point));
  // The last point has no step, and shares its controls with the one before.
  const bool last = point == problem_->steps;
  if (point + 1 == problem_->steps) AddTo(loss_by_ctrl_, by_ctrl_);
  by_next_state_.swap(by_state_);
  MJGRAD_RETURN_IF_ERROR(ApplyBackward(
      step, {last ? std::span<double>() : by_next_state_, loss_by_sensors_},
      {by_state_, by_ctrl_}, slots_));
  AddTo(by_state_, loss_by_state_);
  AddTo(by_ctrl_, loss_by_ctrl_);
  const std::span<const double> by_inputs = slots_.inputs(step.tape);
  AddTo(by_model_inputs_, by_inputs.subspan(step.inputs.size()));
  AddTo(result_->by_qfrc_applied,
        by_inputs.subspan(step.inputs.first(InputGroup::kJointForce)));
  AddTo(result_->by_xfrc_applied,
        by_inputs.subspan(step.inputs.first(InputGroup::kBodyForce)));
  if (!last && problem_->policy.backward) {
    MJGRAD_RETURN_IF_ERROR(TrapErrors(nullptr, [&] {
      problem_->policy.backward(Point(point), by_ctrl_, by_state_);
    }));
  }
  if (!last && !result_->by_controls.empty()) {
    std::ranges::copy(by_ctrl_, &result_->by_controls[point * m_->nu]);
  }
  result_->growth = std::max(result_->growth, LargestEntry(by_state_));
  if (std::isfinite(result_->growth)) return absl::OkStatus();
  return absl::OutOfRangeError(
      "the gradient overflowed; differentiate a shorter motion");
}

absl::Status AdjointRollout::RunBackward() {
  const std::size_t num_events = reporter_->report().events().size();
  by_state_.assign(TangentSize(m_), 0);
  by_next_state_ = by_state_;
  by_ctrl_.assign(m_->nu, 0);
  std::ranges::fill(result_->by_qfrc_applied, 0);
  std::ranges::fill(result_->by_xfrc_applied, 0);
  for (int point = problem_->steps; point >= 0; --point) {
    MJGRAD_RETURN_IF_ERROR(AtStep(point, Revisit(point)));
    if (point >= num_kept_)
      MJGRAD_RETURN_IF_ERROR(AtStep(point, Linearize(point, redone_)));
    MJGRAD_RETURN_IF_ERROR(AtStep(
        point, StepBack(point, point < num_kept_ ? kept_[point] : redone_)));
    reporter_->KeepEvents(num_events);
  }
  std::copy_n(by_state_.begin(), result_->by_start.size(),
              result_->by_start.begin());
  if (!result_->by_parameters.empty()) {
    std::ranges::fill(result_->by_parameters, 0);
    for (const auto [input, coordinate, slope] : tangents_->slopes)
      result_->by_parameters[coordinate] += slope * by_model_inputs_[input];
  }
  if (largest_input_ > 0) result_->growth /= largest_input_;
  if (result_->growth > kUsefulGrowth) {
    reporter_->Add(Note::Kind::kInfo,
                   "the gradient grew by %.1e on its way back; it holds only "
                   "for tiny changes, "
                   "so differentiate a shorter motion",
                   result_->growth);
  }
  return absl::OkStatus();
}

absl::Status AdjointRollout::Run(const mjModel* m, const mjData* start,
                                 const RolloutProblem& problem,
                                 const TangentMap* tangents,
                                 ReportWriter& reporter,
                                 RolloutResult& result) {
  m_ = m;
  start_ = start;
  problem_ = &problem;
  tangents_ = tangents;
  reporter_ = &reporter;
  result_ = &result;
  result.loss = result.growth = largest_input_ = 0;
  differentiates_ = !result.by_start.empty() || !result.by_controls.empty() ||
                    !result.by_parameters.empty() ||
                    !result.by_qfrc_applied.empty() ||
                    !result.by_xfrc_applied.empty() || problem.policy.backward;
  sensitivity_.Reset(m, tangents, result.jacobians);
  traces_sensors_ = problem.uses_sensors || sensitivity_.wants_sensors();
  if (sensitivity_.wanted() && problem.policy.control) {
    return absl::InvalidArgumentError(
        "a motion's Jacobians hold the controls fixed, so they allow no "
        "policy");
  }
  if (differentiates_ && problem.policy.control && !problem.policy.backward) {
    return absl::InvalidArgumentError(
        "a gradient through policy.control needs policy.backward");
  }
  for (int instance = 0; instance < m->nplugin; ++instance) {
    if (m->plugin_statenum[instance] == 0) continue;
    return absl::InvalidArgumentError(
        absl::StrFormat("%v keeps plugin_state, which a rollout cannot "
                        "differentiate; keep that state in act",
                        Element{m, mjOBJ_PLUGIN, instance}));
  }
  if (mjcb_control != nullptr) {
    reporter.Add(Note::Kind::kInfo,
                 "rollouts do not call mjcb_control; use a Policy");
  }
  MJGRAD_RETURN_IF_ERROR(data_.Fit(m));
  mj_copyState(m, start, data_.get(), mjSTATE_INTEGRATION);
  sensors_.resize(traces_sensors_ || !result.sensors.empty() ? m->nsensordata
                                                             : 0);
  if (!sensors_.empty()) NoteLastImpactSensors(m, reporter);
  by_model_inputs_.assign(tangents != nullptr ? tangents->inputs.size() : 0, 0);
  if (differentiates_)
    checkpoints_.Reset(m, problem.steps, problem.memory_budget / 2);
  MJGRAD_RETURN_IF_ERROR(RunForward());
  return differentiates_ ? RunBackward() : absl::OkStatus();
}

}  // namespace mjgrad
