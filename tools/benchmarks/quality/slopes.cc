#include "tools/benchmarks/quality/slopes.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mjgrad/plugins.h"
#include "mjgrad/report.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tools/benchmarks/quality/scenes.h"
#include "tools/support/cpu_time.h"
#include "tools/support/error.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

// A prime, so that the phases also spread evenly over a sub-step.
constexpr int kPhases = 13;

int StepCount(const Scene& scene, double timestep) {
  return static_cast<int>(std::lround(scene.duration / timestep));
}

Slope Outputs(const Scene& scene, const std::vector<double>& tangent) {
  Slope slope;
  for (const int entry : scene.outputs) slope.push_back(tangent.at(entry));
  return slope;
}

double RelativeError(const Slope& slope, const Slope& reference) {
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < slope.size(); ++i) {
    error = std::hypot(error, slope[i] - reference[i]);
    size = std::hypot(size, reference[i]);
  }
  return error / size;
}

// MuJoCo restarts a simulation that diverges, which would pass for a result.
void CheckEnd(const Scene& scene, const mjData* d) {
  if (std::abs(d->time - scene.duration) > 1e-9) {
    throw Error(absl::StrCat(scene.name, " ended at ", d->time,
                             " s instead of ", scene.duration,
                             " s: it diverged, or the timestep does not fit"));
  }
}

// Steps last phase × h, h, …, h, (1 − phase) × h. `before_step` may read the
// step's length in `m`.
DataPtr RunAtPhase(const Scene& scene, mjModel* m, double timestep,
                   double phase, double nudge,
                   const std::function<void(mjData*)>& before_step) {
  DataPtr d = StartScene(scene, m, nudge);
  const int last = StepCount(scene, timestep);
  for (int i = 0; i <= last; ++i) {
    const double share = i == 0 ? phase : 1 - (i == last ? phase : 0);
    m->opt.timestep = share * timestep;
    before_step(d.get());
    mj_step(m, d.get());
  }
  CheckEnd(scene, d.get());
  return d;
}

Slope CentralDifference(const Scene& scene, mjModel* m, double timestep,
                        double phase, double width) {
  const auto run = [&](double nudge) {
    return RunAtPhase(scene, m, timestep, phase, nudge, [](mjData*) {});
  };
  const DataPtr low = run(-width);
  const DataPtr high = run(width);
  std::vector<double> tangent(2 * m->nv);
  mj_differentiatePos(m, tangent.data(), 2 * width, low->qpos, high->qpos);
  for (int dof = 0; dof < m->nv; ++dof) {
    tangent[m->nv + dof] = (high->qvel[dof] - low->qvel[dof]) / (2 * width);
  }
  return Outputs(scene, tangent);
}

// With the impact plugin in `m`, both mj_step and its derivative are the
// time-of-impact ones.
Slope Chain(const Scene& scene, mjModel* m, const Method& method, double phase,
            Workspace& workspace, Accuracy& counts) {
  std::vector<double> tangent(2 * m->nv + m->na);
  std::vector<double> next(tangent.size());
  tangent.at(scene.input) = 1;
  RunAtPhase(scene, m, method.timestep, phase, 0, [&](mjData* d) {
    ThrowIfError(TransitionJvp(m, d, {.smooth = method.smooth},
                               {.state = tangent}, {.next_state = next},
                               workspace));
    counts.events += static_cast<double>(workspace.report().events().size());
    counts.noted += workspace.report().Has(Note::Kind::kStockTiming);
    counts.fallbacks += !workspace.report().analytic();
    tangent.swap(next);
  });
  return Outputs(scene, tangent);
}

}  // namespace

Reference MeasureReference(const Scene& scene) {
  const ModelPtr m = Compile(ParseScene(scene).get());
  Reference reference;
  for (const int coarser : {1, 2}) {
    for (const int wider : {1, 2}) {
      const Slope slope =
          CentralDifference(scene, m.get(), coarser * scene.reference_timestep,
                            0.5, wider * scene.reference_width);
      if (reference.slope.empty()) reference.slope = slope;
      reference.spread =
          std::max(reference.spread, RelativeError(slope, reference.slope));
    }
  }
  return reference;
}

double StepSizeError(const Scene& scene, double timestep,
                     const Slope& reference) {
  const ModelPtr m = Compile(ParseScene(scene).get());
  Slope mean(reference.size());
  for (int k = 0; k < kPhases; ++k) {
    const Slope slope = CentralDifference(
        scene, m.get(), timestep, (k + 0.5) / kPhases, scene.reference_width);
    for (std::size_t i = 0; i < mean.size(); ++i) mean[i] += slope[i] / kPhases;
  }
  return RelativeError(mean, reference);
}

Accuracy MeasureAccuracy(const Scene& scene, const Method& method,
                         const Slope& reference) {
  const SpecPtr spec = ParseScene(scene);
  if (method.runge_kutta) spec->option.integrator = mjINT_RK4;
  if (method.impact.has_value()) {
    ThrowIfError(AttachImpactPlugin(spec.get(), *method.impact));
  }
  const ModelPtr m = Compile(spec.get());

  Accuracy accuracy;
  Workspace workspace;
  Slope mean(reference.size());
  std::vector<double> errors;
  const double start = CpuSeconds();
  for (int k = 0; k < kPhases; ++k) {
    const Slope slope =
        Chain(scene, m.get(), method, (k + 0.5) / kPhases, workspace, accuracy);
    accuracy.slopes.push_back(slope);
    errors.push_back(RelativeError(slope, reference));
    for (std::size_t i = 0; i < mean.size(); ++i) mean[i] += slope[i] / kPhases;
  }
  accuracy.cpu_seconds = (CpuSeconds() - start) / kPhases;
  std::ranges::sort(errors);
  accuracy.typical = errors[kPhases / 2];
  accuracy.worst = errors.back();
  accuracy.of_mean = RelativeError(mean, reference);
  accuracy.events /= kPhases;
  accuracy.noted /= kPhases;
  return accuracy;
}

}  // namespace mjgrad::tools
