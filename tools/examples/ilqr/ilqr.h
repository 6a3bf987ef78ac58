// iLQR with control limits (Tassa, Mansard and Todorov, ICRA 2014), written
// against plain MuJoCo. It knows nothing of mjgrad.

#ifndef MJGRAD_TOOLS_EXAMPLES_ILQR_ILQR_H_
#define MJGRAD_TOOLS_EXAMPLES_ILQR_ILQR_H_

#include <mujoco/mujoco.h>

#include <functional>
#include <memory>
#include <utility>
#include <vector>

namespace ilqr {

// mjd_transitionFD, or anything that can be called like it.
using Derivative = std::function<void(const mjModel*, mjData*, mjtNum, mjtBool,
                                      mjtNum*, mjtNum*, mjtNum*, mjtNum*)>;

// mj_step, which also writes that step's A, B and, unless it is null, C.
using LinearizingStep =
    std::function<void(const mjModel*, mjData*, mjtNum*, mjtNum*, mjtNum*)>;

// r = Σ factor × sensordata[index] − target costs weight (√(r² + knee²) − knee)
// a second: quadratic up to about the knee, and then linear.
struct Residual {
  std::vector<std::pair<int, double>> terms;  // (index, factor)
  double target = 0;
  double weight = 0;
  double knee = 0;
};

// With e the state's distance from rest at `goal`, in the tangent space,
//
//   cost = Σ h (eᵀ diag(running) e + effort |u|²) / 2 + eᵀ diag(final) e / 2,
//
// plus the residuals' costs. The model must have no activations, and a range
// for every control.
struct Problem {
  // The cost of a second at the state, controls and sensors in `d`.
  double CostRate(const mjModel* m, const mjData* d) const;

  int steps = 0;
  std::vector<double> goal;     // nq
  std::vector<double> running;  // 2 nv
  std::vector<double> final;    // 2 nv
  double effort = 0;
  std::vector<Residual> residuals;  // They must not depend on the controls.
};

class Solver {
 public:
  // Plans from the state in `start`, whose controls are the first guess. `m`
  // and `problem` must outlive this object.
  Solver(const mjModel* m, const Problem& problem, const mjData* start);
  ~Solver();

  double cost() const;

  // One iteration is these two.
  void Linearize(const Derivative& derivative);
  void Improve();

  // Writes the plan's feedback control for the state in `d`, `time` seconds
  // after the plan's start.
  void Control(double time, mjData* d) const;

  // Drops the plan's first steps, and follows the rest from the state in `d`.
  void Recede(int steps, const mjData* d);

  // Recede and Linearize in one pass, which takes each step only once.
  void Recede(int steps, const mjData* d, const LinearizingStep& step);

 private:
  class Impl;

  std::unique_ptr<Impl> impl_;
};

}  // namespace ilqr

#endif  // MJGRAD_TOOLS_EXAMPLES_ILQR_ILQR_H_
