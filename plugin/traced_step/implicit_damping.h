// The acceleration that Euler and the implicit integrators apply:
//   (M − h D) a⁺ = M a,
// where D is MuJoCo's own approximation of ∂force/∂velocity. With e = a⁺ − a,
//   (M − h D) δe = δ(h D) a⁺ + h D δa − δM e.
// Where no constraint force depends on a, δa is not needed. Then the net force
// at a⁺ balances −h D a⁺, and one solve gives
//   (M − h D) δa⁺ = δ(net force at fixed a⁺) + δ(h D) a⁺.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_IMPLICIT_DAMPING_H_
#define MJGRAD_PLUGIN_TRACED_STEP_IMPLICIT_DAMPING_H_

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/math/block_solver.h"
#include "plugin/math/var.h"
#include "plugin/traced_step/dynamics.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/force_sum.h"
#include "plugin/tree/inverse_dynamics.h"
#include "plugin/tree/motion_field.h"

namespace mjgrad {

class ImplicitDamping {
 public:
  // Fills a⁺. The engine's integrator must have run, for its qDeriv. `steps`
  // has h for each clock.
  void Trace(Stage& stage, Dynamics& dynamics, std::span<const Var> steps,
             std::span<Var> applied);

  // Dynamics::TraceForward and Trace in one, if CanSkipAcceleration. It may
  // leave dynamics.qacc() constant.
  absl::Status TraceWithDynamics(Stage& stage, Dynamics& dynamics,
                                 std::span<const Var> steps,
                                 std::span<Var> applied);
  static bool CanSkipAcceleration(const Simulator& simulator);

  // forces += D direction, with D traced.
  void AddProduct(Stage& stage, Dynamics& dynamics, const Var& step,
                  std::span<const Var> direction, ForceSum& forces);

 private:
  struct Entry {
    int row;
    int column;
    double value;
  };

  void GatherMatrix(Stage& stage);
  void GatherLoneFreeBody(const Stage& stage, int body);
  [[nodiscard]] bool Factor(const Stage& stage, std::span<const Var> steps);

  // Finds the value of e, given that of a in `applied`, and adds it there.
  // False if there is none, or if the stage is unsupported.
  bool Correct(Stage& stage, std::span<const Var> steps,
               std::span<Var> applied);
  void TraceProduct(Stage& stage, Dynamics& dynamics, const Var& step,
                    std::span<const Var> applied);

  void AddBiasSlope(Stage& stage, std::span<const Var> direction,
                    ForceSum& forces);

  std::vector<Entry> entries_;  // D's values.
  bool symmetric_ = true;
  BlockSolver solver_;
  ForceSum forces_;
  MotionField direction_;
  InverseDynamics bias_;
  std::vector<Var> shifted_velocity_;
  std::vector<double> values_;   // Of e.
  std::vector<Var> correction_;  // e
  std::vector<Var> product_;     // D a⁺
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_IMPLICIT_DAMPING_H_
