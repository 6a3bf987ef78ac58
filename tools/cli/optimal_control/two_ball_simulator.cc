#include "tools/cli/optimal_control/two_ball_simulator.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <complex>
#include <span>
#include <vector>

#include "tools/cli/optimal_control/minimize.h"
#include "tools/cli/optimal_control/shooting.h"

namespace mjgrad::tools {
namespace {

// Derivatives are by the complex step, f′(x) = Im f(x + i δ) / δ. It subtracts
// nothing, so δ can be tiny and the result is exact to rounding.
using Number = std::complex<double>;
constexpr double kImaginaryStep = 1e-40;

// Everything that a step reads. These are the offsets of its x and y pairs.
enum { kP1 = 0, kP2 = 2, kV1 = 4, kV2 = 6, kForce = 8, kSize = 10 };
using State = std::array<Number, kSize>;

// MuJoCo's semi-implicit Euler step, without contact.
State Fly(State s, Number time) {
  for (int i = 0; i < 2; ++i) {
    s[kV1 + i] += time * s[kForce + i];
    s[kP1 + i] += time * s[kV1 + i];
    s[kP2 + i] += time * s[kV2 + i];
  }
  return s;
}

struct Approach {
  Number distance;               // Between the centres.
  std::array<Number, 2> normal;  // From ball 1 to ball 2.
  Number speed;                  // Positive when closing.
};

Approach ApproachAt(const State& s) {
  const Number dx = s[kP2] - s[kP1];
  const Number dy = s[kP2 + 1] - s[kP1 + 1];
  const Number distance = std::sqrt(dx * dx + dy * dy);
  return {distance,
          {dx / distance, dy / distance},
          (dx * (s[kV1] - s[kV2]) + dy * (s[kV1 + 1] - s[kV2 + 1])) / distance};
}

// Newton's method on distance(Fly(s, τ)) = diameter. The force has moved ball 1
// by τ² u, so the distance falls at speed + τ n·u.
Number TimeOfImpact(const State& s, double diameter) {
  Number time = 0;
  for (int iteration = 0; iteration < 8; ++iteration) {
    const Approach at = ApproachAt(Fly(s, time));
    const Number push = at.normal[0] * s[kForce] + at.normal[1] * s[kForce + 1];
    time += (at.distance - diameter) / (at.speed + time * push);
  }
  return time;
}

State Step(const mjModel* m, Correction correction, const State& start) {
  const double h = m->opt.timestep;
  const double diameter = 2 * m->geom_size[0];
  const State free = Fly(start, h);
  const Approach penetrated = ApproachAt(free);
  if (penetrated.distance.real() >= diameter || penetrated.speed.real() <= 0) {
    return free;
  }
  const Number time =
      correction == Correction::kNone ? 0 : TimeOfImpact(start, diameter);
  State s = Fly(start, time);
  const Approach hit =
      correction == Correction::kBoth ? ApproachAt(s) : penetrated;
  // Equal elastic balls swap their normal velocities.
  for (int i = 0; i < 2; ++i) {
    s[kV1 + i] -= hit.speed * hit.normal[i];
    s[kV2 + i] += hit.speed * hit.normal[i];
  }
  return Fly(s, h - time);
}

// The gradient by a step's inputs, from that by its next state.
std::array<double, kSize> StepBack(const mjModel* m, Correction correction,
                                   const State& start,
                                   const std::array<double, kSize>& by_next) {
  std::array<double, kSize> by_start = {};
  for (int input = 0; input < kSize; ++input) {
    State nudged = start;
    nudged[input].imag(kImaginaryStep);
    const State next = Step(m, correction, nudged);
    for (int output = 0; output < kForce; ++output) {
      by_start[input] += by_next[output] * next[output].imag() / kImaginaryStep;
    }
  }
  return by_start;
}

}  // namespace

Objective TwoBallObjective(const mjModel* m, const Task& task,
                           Correction correction) {
  return [m, &task, correction](std::span<const double> controls,
                                std::span<double> gradient) {
    std::vector<State> states(task.steps + 1);
    std::copy_n(m->qpos0, 4, states[0].begin());
    for (int k = 0; k < task.steps; ++k) {
      std::copy_n(&controls[2 * k], 2, &states[k][kForce]);
      states[k + 1] = Step(m, correction, states[k]);
    }

    const double dx = states.back()[kP2].real() - task.target.x;
    const double dy = states.back()[kP2 + 1].real() - task.target.y;
    const double weight = task.effort * m->opt.timestep;
    double loss = dx * dx + dy * dy;
    std::array<double, kSize> by_state = {0, 0, 2 * dx, 2 * dy};
    for (int k = task.steps - 1; k >= 0; --k) {
      by_state = StepBack(m, correction, states[k], by_state);
      for (int i = 0; i < 2; ++i) {
        const double u = controls[2 * k + i];
        loss += weight * u * u;
        gradient[2 * k + i] = by_state[kForce + i] + 2 * weight * u;
      }
    }
    return loss;
  };
}

}  // namespace mjgrad::tools
