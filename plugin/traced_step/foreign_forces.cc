#include "plugin/traced_step/foreign_forces.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <span>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/finite_difference/differencer.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/caller.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/traced_step/local_differences.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {
namespace {

// In each input's unit. A result in single precision still shows it.
constexpr double kTrialNudge = 1e-4;

double Unequal(int i) { return 1.5 + std::cos(2.4 * i * i); }

bool IsMotion(const TracedInputs& inputs, int index) {
  return StageBefore(inputs, index) < mjSTAGE_VEL;
}

}  // namespace

void ForeignForces::Read(const mjModel* m, const mjData* d,
                         std::span<double> result) const {
  if (actuators_) {
    std::copy_n(d->actuator_force, m->nout,
                std::copy_n(d->act_dot, m->na, result.begin()));
  } else {
    std::copy_n(d->qfrc_passive, m->nv, result.begin());
  }
}

// For kAnything, the caller has updated the position stage.
void ForeignForces::Compute(const mjModel* m, mjData* d, Reads reads,
                            mjtStage kept, std::span<double> result) const {
  if (kept < mjSTAGE_POS && reads == Reads::kBodies) {
    mj_kinematics(m, d);
    mj_comPos(m, d);
  } else if (kept < mjSTAGE_POS && reads == Reads::kTransmissions) {
    mj_fwdKinematics(m, d);
    mj_transmission(m, d);
  }
  if (kept < mjSTAGE_VEL && reads >= Reads::kTransmissions) {
    mj_fwdVelocity(m, d);  // It calls mj_passive.
  } else {
    if (kept < mjSTAGE_VEL && reads == Reads::kBodies) mj_comVel(m, d);
    if (!actuators_) mj_passive(m, d);
  }
  if (actuators_) mj_fwdActuation(m, d);
  Read(m, d, result);
}

absl::Status ForeignForces::Evaluate(Simulator& copy, Reads reads,
                                     mjtStage kept, std::span<double> result) {
  if (kept < mjSTAGE_POS && reads == Reads::kAnything)
    MJGRAD_RETURN_IF_ERROR(copy.Position());
  return Caller::Run(copy.m(), copy.d(), [&](const mjModel* m, mjData* d) {
    watch_.Run(m, d, [&] { Compute(m, d, reads, kept, result); });
  });
}

// Moves all positions and velocities, or all other inputs, by unequal amounts.
// Controls move toward the middle of their ranges.
void ForeignForces::Nudge(const mjModel* m, mjData* d, bool motion) const {
  for (int i = 0; i < inputs_.size(); ++i) {
    if (!inputs_.all()[i].active() || IsMotion(inputs_, i) != motion) continue;
    double step = kTrialNudge * Unequal(i);
    const int control = i - inputs_.first(InputGroup::kCtrl);
    if (control >= 0 && control < m->nu) {
      const double* range = m->actuator_ctrlrange + 2 * control;
      if (2 * d->ctrl[control] > range[0] + range[1]) step = -step;
    }
    inputs_.Nudge(m, d, i, step);
  }
}

// The columns run no sensors. Needs the nominal forces in `copy`.
absl::Status ForeignForces::CheckSensorsAreUnread(const Stage& stage,
                                                  Simulator& copy) {
  trials_.resize(nominal_.size());
  const auto changes = [&](const mjModel* m, mjData* d, double nudge) {
    for (int i = 0; i < m->nsensordata; ++i)
      d->sensordata[i] = stage.d()->sensordata[i] + nudge * Unequal(i);
    Compute(m, d, Reads::kInputs, mjSTAGE_VEL, trials_);
    return trials_ != nominal_;
  };
  bool read = false;
  MJGRAD_RETURN_IF_ERROR(
      Caller::Run(copy.m(), copy.d(), [&](const mjModel* m, mjData* d) {
        // Noise changes the result either way.
        read = changes(m, d, kTrialNudge) && !changes(m, d, 0);
        CopySensorsForCallbacks(m, stage.d()->sensordata, d);
      }));
  return read ? absl::UnimplementedError(
                    "a force's callback reads sensordata, where values from an "
                    "earlier step count as constant")
              : absl::OkStatus();
}

// A result that is the same to the last bit, with some fields left stale, has
// almost surely not read them.
absl::Status ForeignForces::Probe(Simulator& copy) {
  const mjModel* m = copy.m();
  const std::size_t size = nominal_.size();
  constexpr int kLevels = static_cast<int>(Reads::kAnything) + 1;
  trials_.resize(kLevels * size);
  const auto trial = [&](int level) {
    return std::span(trials_).subspan(level * size, size);
  };
  copy.carried().Replay();

  const auto trials = [&](const mjModel* model, mjData* d) {
    Nudge(model, d, /*motion=*/false);
    watch_.Run(model, d, [&] {
      Compute(model, d, Reads::kInputs, mjSTAGE_VEL, trial(0));
    });
    if (std::ranges::equal(trial(0), nominal_)) {
      for (int g = 0; g < static_cast<int>(InputGroup::kCount); ++g) {
        const auto group = static_cast<InputGroup>(g);
        if (inputs_.size(group) == 0 || IsMotion(inputs_, inputs_.first(group)))
          continue;
        for (Var& input : inputs_[group]) input = input.value;
      }
    }
    Nudge(model, d, /*motion=*/true);
    watch_.Run(model, d, [&] {
      for (int level = 0; level + 1 < kLevels; ++level)
        Compute(model, d, static_cast<Reads>(level), mjSTAGE_NONE,
                trial(level));
    });
  };
  MJGRAD_RETURN_IF_ERROR(Caller::Run(m, copy.d(), trials));
  int level = kLevels - 1;
  MJGRAD_RETURN_IF_ERROR(
      Evaluate(copy, Reads::kAnything, mjSTAGE_NONE, trial(level)));
  while (level > 0 && std::ranges::equal(trial(level - 1), trial(level)))
    --level;
  reads_ = static_cast<Reads>(level);
  return watch_.status();
}

// Showing a callback the caller's data costs more than one of these columns, so
// they all run in one showing.
absl::Status ForeignForces::DifferenceKinematic(const Stage& stage,
                                                Simulator& copy,
                                                const DifferenceScheme& scheme,
                                                std::span<Var> outputs) {
  absl::Status status;
  const auto columns = [&](const mjModel* m, mjData* d) {
    status = differencer_.TraceStaged(
        m, stage.d(), d, inputs_, scheme,
        [&](mjtStage kept, std::span<double> result) {
          return TrapErrors(d, [&] { Compute(m, d, reads_, kept, result); });
        },
        outputs);
  };
  MJGRAD_RETURN_IF_ERROR(Caller::Run(copy.m(), copy.d(), columns));
  return status;
}

// Adds ∂f/∂t δt.
absl::Status ForeignForces::AddTimeShift(const Stage& stage,
                                         LocalDifferences& differences,
                                         std::span<Var> outputs) {
  if (!differences.time().active()) return absl::OkStatus();
  Simulator& copy = differences.copy();
  const std::size_t size = outputs.size();
  const double eps = differences.scheme().eps;
  const std::array times = {stage.d()->time - eps, stage.d()->time + eps};
  if (times[0] == times[1])
    return absl::UnimplementedError("eps is lost in the rounding of the time");
  trials_.resize(2 * size);
  for (std::size_t side = 0; side < 2; ++side) {
    RestoreInputs(stage.m(), stage.d(), copy.d());
    copy.d()->time = times[side];
    copy.carried().Replay();
    MJGRAD_RETURN_IF_ERROR(
        Evaluate(copy, reads_, mjSTAGE_NONE,
                 std::span(trials_).subspan(side * size, size)));
  }
  for (std::size_t i = 0; i < size; ++i) {
    const double slope =
        (trials_[size + i] - trials_[i]) / (times[1] - times[0]);
    outputs[i] += Chain(0, slope, differences.time());
  }
  return absl::OkStatus();
}

absl::Status ForeignForces::Trace(const Stage& stage,
                                  LocalDifferences& differences,
                                  std::span<Var> outputs) {
  MJGRAD_RETURN_IF_ERROR(differences.BindCopy(stage));
  Simulator& copy = differences.copy();
  const absl::Cleanup stop = [&] { copy.carried().Stop(); };
  inputs_ = stage.inputs();
  watch_.Forget();
  nominal_.resize(outputs.size());
  Read(stage.m(), stage.d(), nominal_);
  std::ranges::copy(nominal_, outputs.begin());

  RestoreInputs(stage.m(), stage.d(), copy.d());
  copy.carried().Record();
  reads_ = Reads::kAnything;
  MJGRAD_RETURN_IF_ERROR(Evaluate(copy, reads_, mjSTAGE_NONE, nominal_));
  if (stage.m()->nsensor > 0 && UsesForceCallback(stage.m()))
    MJGRAD_RETURN_IF_ERROR(CheckSensorsAreUnread(stage, copy));
  // A product needs fewer evaluations than the probe.
  DifferenceScheme scheme = differences.scheme();
  if (scheme.direction.empty()) MJGRAD_RETURN_IF_ERROR(Probe(copy));
  if (scheme.frugal && reads_ >= Reads::kTransmissions)
    scheme.side = DifferenceScheme::Side::kForward;
  const auto column = [&](mjtStage kept, std::span<double> result) {
    copy.carried().Replay();
    return Evaluate(copy, reads_, kept, result);
  };
  MJGRAD_RETURN_IF_ERROR(
      reads_ != Reads::kAnything
          ? DifferenceKinematic(stage, copy, scheme, outputs)
          : differencer_.TraceStaged(stage.m(), stage.d(), copy.d(), inputs_,
                                     scheme, column, outputs));
  MJGRAD_RETURN_IF_ERROR(AddTimeShift(stage, differences, outputs));
  return watch_.status();
}

absl::Status ForeignForces::TracePassive(const Stage& stage,
                                         LocalDifferences& differences,
                                         std::span<Var> outputs) {
  actuators_ = false;
  return Trace(stage, differences, outputs);
}

absl::Status ForeignForces::TraceActuators(const Stage& stage,
                                           LocalDifferences& differences,
                                           std::span<Var> outputs) {
  if (stage.simulator().control_time() != stage.d()->time) {
    return absl::UnimplementedError(
        "a split step has both delays and an actuator's callback or plugin");
  }
  actuators_ = true;
  return Trace(stage, differences, outputs);
}

}  // namespace mjgrad
