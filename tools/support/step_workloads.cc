#include "tools/support/step_workloads.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <numeric>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "mjgrad/report.h"
#include "mjgrad/rollout.h"
#include "mjgrad/transition.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

double* OrNull(std::span<double> block) {
  return block.empty() ? nullptr : block.data();
}

double SumOfRates(const RolloutPoint& point, const PointGradient& by) {
  std::ranges::fill(by.state.subspan(point.qvel.size(), point.qvel.size()), 1);
  return std::reduce(point.qvel.begin(), point.qvel.end());
}

}  // namespace

std::string StockObstacle(const mjModel* m) {
  if (m->opt.integrator == mjINT_RK4) return "mjd_transitionFD refuses RK4";
  if (m->nhistory > 0) return "mjd_transitionFD refuses delays";
  if (m->opt.enableflags & mjENBL_SLEEP) {
    return "mjd_transitionFD fails when sleep is enabled";
  }
  return "";
}

StepWorkloads::StepWorkloads(const mjModel* m, const MotionOptions& options,
                             int states)
    : m_(m),
      steps_(options.steps),
      start_(MakeData(m)),
      data_(MakeData(m)),
      weights_(2 * m->nv + m->na, 1),
      by_state_(weights_.size()) {
  RandomMotion motion(m, options);
  if (states < 1 || states > steps_)
    throw Error("--states must be from 1 to --steps");
  mj_copyData(start_.get(), m, motion.data());
  for (int step = 1; step <= steps_; ++step) {
    controls_.insert(controls_.end(), motion.data()->ctrl,
                     motion.data()->ctrl + m->nu);
    motion.Step();
    if (step % (steps_ / states) != 0 || std::ssize(states_) == states)
      continue;
    states_.emplace_back(mj_stateSize(m, mjSTATE_INTEGRATION));
    mj_getState(m, motion.data(), states_.back().data(), mjSTATE_INTEGRATION);
  }
  by_controls_.resize(controls_.size());
}

double StepWorkloads::mean_contacts() const {
  double contacts = 0;
  for (const std::vector<double>& state : states_) {
    mj_setState(m_, data_.get(), state.data(), mjSTATE_INTEGRATION);
    mj_fwdPosition(m_, data_.get());
    contacts += data_->ncon;
  }
  return contacts / states();
}

void StepWorkloads::KeepQuietStates() {
  std::erase_if(states_, [&](const std::vector<double>& state) {
    mj_setState(m_, data_.get(), state.data(), mjSTATE_INTEGRATION);
    ThrowIfError(StepToi(m_, data_.get(), workspace_));
    return !workspace_.report().events().empty();
  });
  if (states_.empty()) throw Error("every state has an event");
}

void StepWorkloads::SetSmoothing(bool smooth, double reach) {
  options_ = {.smooth = smooth, .reach = reach};
}

int StepWorkloads::CountSmoothedStates() {
  int count = 0;
  AtEachState("", [&] {
    ThrowIfError(TransitionVjp(m_, data_.get(), {.smooth = true}, {weights_},
                               {by_state_}, workspace_));
    count += workspace_.report().Has(Note::Kind::kSmoothed) ? 1 : 0;
  }).run();
  return count;
}

Workload StepWorkloads::AtEachState(const std::string& name,
                                    std::function<void()> call) {
  return {name, [this, call = std::move(call)] {
            for (const std::vector<double>& state : states_) {
              mj_setState(m_, data_.get(), state.data(), mjSTATE_INTEGRATION);
              call();
            }
          }};
}

TransitionJacobians StepWorkloads::Jacobians(bool sensors) {
  const std::size_t nx = weights_.size();
  a_.resize(nx * nx);
  b_.resize(nx * m_->nu);
  if (!sensors) return {a_, b_};
  c_.resize(m_->nsensordata * nx);
  d_.resize(m_->nsensordata * m_->nu);
  return {a_, b_, c_, d_};
}

Workload StepWorkloads::Step(const std::string& name, bool time_of_impact) {
  if (!time_of_impact)
    return AtEachState(name, [this] { mj_step(m_, data_.get()); });
  return AtEachState(
      name, [this] { ThrowIfError(StepToi(m_, data_.get(), workspace_)); });
}

Workload StepWorkloads::Analytic(const std::string& name, bool sensors,
                                 bool time_of_impact) {
  StepOptions options = options_;
  options.time_of_impact = time_of_impact;
  options.centered = false;
  return AtEachState(name, [this, options, jacobians = Jacobians(sensors)] {
    ThrowIfError(Transition(m_, data_.get(), options, jacobians, workspace_));
    for (const Note& note : workspace_.report().notes()) {
      if (note.kind == Note::Kind::kFallback) fallbacks_.insert(note.text);
    }
  });
}

Workload StepWorkloads::Differences(const std::string& name, bool sensors) {
  const TransitionJacobians out = Jacobians(sensors);
  if (StockObstacle(m_).empty()) {
    return AtEachState(name, [this, out] {
      mjd_transitionFD(m_, data_.get(), 1e-6, /*flg_centered=*/false,
                       OrNull(out.A), OrNull(out.B), OrNull(out.C),
                       OrNull(out.D));
    });
  }
  return AtEachState(name, [this, out] {
    ThrowIfError(TransitionByDifferences(m_, data_.get(), {.centered = false},
                                         out, workspace_));
  });
}

Workload StepWorkloads::Vjp(const std::string& name) {
  return AtEachState(name, [this, options = options_] {
    ThrowIfError(TransitionVjp(
        m_, data_.get(), options, {weights_},
        {by_state_, std::span(by_controls_).first(m_->nu)}, workspace_));
  });
}

Workload StepWorkloads::StockMotion(const std::string& name) {
  return {name, [this] {
            mj_copyState(m_, start_.get(), data_.get(), mjSTATE_INTEGRATION);
            for (int step = 0; step < steps_; ++step) {
              std::copy_n(controls_.begin() + step * m_->nu, m_->nu,
                          data_->ctrl);
              mj_step(m_, data_.get());
            }
          }};
}

Workload StepWorkloads::MotionGradient(const std::string& name) {
  return {name, [this, options = options_] {
            RolloutResult result = {.by_start = by_state_,
                                    .by_controls = by_controls_};
            ThrowIfError(Rollout(m_, start_.get(),
                                 {.steps = steps_,
                                  .controls = controls_,
                                  .final_loss = SumOfRates,
                                  .options = options},
                                 result, workspace_));
          }};
}

}  // namespace mjgrad::tools
