#include "tools/support/random_motion.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <random>
#include <string_view>

#include "absl/strings/str_format.h"
#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "tools/support/error.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

bool HasImpactInstance(const mjModel* m) {
  return std::any_of(m->plugin, m->plugin + m->nplugin, [](int slot) {
    return std::string_view(mjp_getPluginAtSlot(slot)->name) == "mjgrad.impact";
  });
}

}  // namespace

bool Diverged(const mjData* d) {
  return d->warning[mjWARN_BADQPOS].number > 0 ||
         d->warning[mjWARN_BADQVEL].number > 0 ||
         d->warning[mjWARN_BADQACC].number > 0;
}

RandomMotion::RandomMotion(const mjModel* m, const MotionOptions& options)
    : m_(m),
      data_(MakeData(m)),
      time_of_impact_(options.time_of_impact || HasImpactInstance(m)) {
  if (options.steps < 1) throw Error("--steps must be at least 1");
  if (!(options.amplitude >= 0 && options.amplitude <= 1)) {
    throw Error("--amplitude must be from 0 to 1");
  }
  if (options.keyframe >= 0) {
    mj_resetDataKeyframe(m, data_.get(), options.keyframe);
  }

  // The standard fixes the engine's numbers, but not its distributions'.
  std::mt19937 engine(options.seed);
  const auto uniform = [&] { return static_cast<double>(engine()) / 0x1p32; };
  constexpr double kTurn = 2 * std::numbers::pi;
  for (int i = 0; i < m->nu; ++i) {
    Signal signal = {.center = data_->ctrl[i], .swing = options.amplitude};
    if (m->actuator_ctrllimited[i]) {
      // Stay inside the range: at its ends the step has a kink.
      const double* range = m->actuator_ctrlrange + 2 * i;
      signal.swing *= (range[1] - range[0]) / 2;
      signal.center = std::min(std::max(signal.center, range[0] + signal.swing),
                               range[1] - signal.swing);
    }
    for (std::size_t k = 0; k < signal.phase.size(); ++k) {
      signal.frequency[k] = kTurn * (0.3 + 2.7 * uniform());  // 0.3 to 3 Hz.
      signal.phase[k] = kTurn * uniform();
    }
    signals_.push_back(signal);
  }
  SetControls();
}

bool RandomMotion::Step() {
  if (time_of_impact_) {
    const Status status = StepToi(m_, data_.get(), workspace_);
    if (!status.ok()) {
      throw Error(absl::StrFormat("step %d: %s", step_, status.message()));
    }
  } else {
    mj_step(m_, data_.get());
  }
  if (Diverged(data_.get())) {
    throw Error(absl::StrFormat(
        "the simulation diverged at step %d; lower --amplitude or --steps, or "
        "the model's timestep",
        step_));
  }
  ++step_;
  SetControls();
  return !workspace_.report().events().empty();
}

std::vector<double> RandomMotion::ControlsAfter(int steps) const {
  const double time = (step_ + steps) * m_->opt.timestep;
  std::vector<double> controls(m_->nu);
  for (int i = 0; i < m_->nu; ++i) {
    const Signal& signal = signals_[i];
    double sum = 0;
    for (std::size_t k = 0; k < signal.phase.size(); ++k) {
      sum += std::sin(signal.frequency[k] * time + signal.phase[k]);
    }
    controls[i] = signal.center + signal.swing * sum / signal.phase.size();
  }
  return controls;
}

void RandomMotion::SetControls() {
  std::ranges::copy(ControlsAfter(0), data_->ctrl);
}

}  // namespace mjgrad::tools
