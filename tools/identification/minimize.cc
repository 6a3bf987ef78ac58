#include "tools/identification/minimize.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "tools/identification/least_squares.h"

namespace mjgrad::tools {
namespace {

// In the unknowns' scale: a factor of 7 in a positive quantity.
constexpr double kLongestStep = 2;

// So many small gains in a row are a creep towards a jump.
constexpr int kMaxIdleSteps = 2;

double Length(const std::vector<double>& step) {
  return mju_norm(step.data(), step.size());
}

// In a dip between jumps, the slopes show the valley but no way down it. This
// lengthens their step until it changes the readings as much as the errors do.
void Lengthen(const LinearProblem& problem, std::vector<double>& step) {
  constexpr double kFarthest = 0.3;  // In the unknowns' scale.
  const double scale = std::min(std::sqrt(problem.Cost() / problem.Gain(step)),
                                kFarthest / Length(step));
  if (scale > 1 && std::isfinite(scale)) {
    mju_scl(step.data(), step.data(), scale, step.size());
  }
}

}  // namespace

Ending Minimize(const Minimization& task) {
  const auto step_of = [&](const LinearProblem& problem, double radius) {
    return problem.Step(radius,
                        task.room ? task.room() : std::vector<Interval>());
  };
  double radius = task.radius, least = INFINITY;
  for (int idle = 0;;) {
    const std::optional<Minimization::Model> model = task.linearize(idle);
    if (!model || !std::isfinite(model->problem.Cost())) {
      return Ending::kBlocked;
    }
    const LinearProblem& problem = model->problem;
    const bool jumps = model->slack > 0;
    const double tolerance =
        task.absolute_tolerance + task.relative_tolerance * problem.Cost();
    if (!jumps) {
      if (problem.Gain(step_of(problem, kLongestStep)) <= tolerance) {
        return Ending::kConverged;
      }
      if (idle == kMaxIdleSteps) return Ending::kStalled;
    }
    least = std::min(least, model->cost);
    double cost = INFINITY;
    bool lengthen = jumps && idle % 3 == 2;
    for (double reach = radius;; lengthen = false) {
      if (task.cut_short()) return Ending::kCutShort;
      std::vector<double> step = step_of(problem, reach);
      if (lengthen) Lengthen(problem, step);
      const double promised = problem.Gain(step);
      cost = task.try_step(step);
      if (cost < least + model->slack) {
        task.accept();
        if (model->cost - cost > promised / 4) {
          radius = std::min(std::max(2 * Length(step), reach), kLongestStep);
        } else {  // A jump says little about the slopes.
          radius = jumps ? 0.8 * reach : Length(step) / 2;
        }
        break;
      }
      reach = Length(step) / 3;
      if (std::abs(promised) > tolerance) continue;
      if (jumps) break;
      return std::isinf(cost) ? Ending::kBlocked : Ending::kStalled;
    }
    idle = cost < least - tolerance ? 0 : idle + 1;
    if (jumps && idle >= task.patience) return Ending::kStalled;
  }
}

}  // namespace mjgrad::tools
