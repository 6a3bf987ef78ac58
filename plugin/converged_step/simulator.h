// The step that mjgrad differentiates: MuJoCo's own pipeline on private data,
// with the constraint solve converged, nothing asleep, and the controls held
// fixed.

#ifndef MJGRAD_PLUGIN_CONVERGED_STEP_SIMULATOR_H_
#define MJGRAD_PLUGIN_CONVERGED_STEP_SIMULATOR_H_

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "plugin/collision/contact_geometry.h"
#include "plugin/converged_step/boundary.h"
#include "plugin/converged_step/carried_contacts.h"
#include "plugin/converged_step/dense_newton.h"
#include "plugin/converged_step/placement.h"  // IWYU pragma: export
#include "plugin/mujoco_data/input_watch.h"
#include "plugin/mujoco_data/scratch_data.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {

class Simulator {
 public:
  // Copies the state and all inputs from `source`. `m` and `reporter` must
  // outlive the use of this object.
  absl::Status Bind(const mjModel* m, const mjData* source,
                    ReportWriter& reporter);

  // Starts again from `source`, with the same model.
  void Restart(const mjData* source);

  // The caller's own model, unless it has sleep enabled.
  const mjModel* m() const { return model_; }
  mjData* d() const { return scratch_.get(); }
  ReportWriter& reporter() const { return *reporter_; }
  void set_reporter(ReportWriter& reporter) { reporter_ = &reporter; }

  // Instead of Forward, takes over what MuJoCo found in `source` at this same
  // state. That serves Advance alone, with the integrators of one stage.
  void Adopt(const mjData* source);

  // Keeps these boundaries open or closed whatever their gaps, from the next
  // Forward on. With `only`, all others stay open. Trees whose entry in `idle`
  // is not zero have no contacts. Both lists must outlive their use.
  void Hold(std::span<const Boundary> held, std::span<const char> idle = {},
            bool only = false) {
    held_ = held;
    idle_ = idle;
    holds_all_ = only;
  }
  void Release() { Hold({}); }

  // Whether d()'s contact `index` is one of those, which follow MuJoCo's own.
  bool is_held(int index) const {
    return index >= d()->ncon - std::ranges::count_if(held_, [](const auto& b) {
                      return b.closed && b.kind == Boundary::Kind::kContact;
                    });
  }

  bool holds_boundaries() const { return !held_.empty() || holds_all_; }

  // Until the next Restart, each part of the step that starts now reads delayed
  // controls when the whole step would. They then do not move with an event.
  void PinDelays();
  double control_time() const {
    return step_start_.has_value()
               ? *step_start_ + stage_node_ * model_->opt.timestep
               : d()->time;
  }

  // mj_fwdPosition.
  absl::Status Position();

  // mj_forward, without mjcb_control. `kept` is as for SmoothForces.
  absl::Status Forward(bool sensors, mjtStage kept = mjSTAGE_NONE);

  // The same with d()->qacc given instead of solved for, as in mj_inverse.
  absl::Status ForwardAtAcceleration(bool sensors);

  // The sensors of a model for which SensesOnlyMotion holds. Besides them, d()
  // then has only poses and the bodies' velocities, and no constraints.
  absl::Status SenseMotion();

  // The parts of Forward, for callers that find qacc in their own way. The
  // first skips the stages up to `kept`, whose inputs must not have changed.
  absl::Status SmoothForces(mjtStage kept, bool sensors);
  absl::Status Solve();  // Finds the optimum, then calls UpdateRows.
  // Makes the rows' forces, states and cone Hessians those of d()->qacc.
  absl::Status UpdateRows();
  absl::Status RemoveSlip();  // The noslip solver, if the model has it.
  absl::Status SenseAcceleration();

  // Whether noslip moved qacc and efc_force on from the optimum. The rows'
  // states and residuals, and the imbalance, are still the optimum's.
  bool removed_slip() const { return removed_slip_; }
  std::span<const double> optimum() const { return optimum_; }

  // Called once for each evaluation of the dynamics, while d() holds it: stage
  // 0, then stages 1 to 3 under RK4. Under the implicit integrators, qDeriv is
  // ready too.
  using StageVisitor = absl::FunctionRef<absl::Status(int stage)>;

  // Finds the state that one step of length `duration` reaches. Needs Forward,
  // and may be repeated: the state in d() stays.
  absl::Status Advance(double duration, State& end);

  // The same with a length for each clock (islands.h). Trees that a force
  // couples must have equal lengths.
  absl::Status Advance(std::span<const double> durations, State& end);
  absl::Status Advance(std::span<const double> durations, State& end,
                       StageVisitor visit);

  // Repeats Forward if RK4 has overwritten its results.
  absl::Status ReturnToStart();

  // For one of d()'s contacts, or each; empty where it has no analytic form.
  // They are identified when first asked for, so the poses must not have moved.
  const std::optional<ContactFeature>& feature(int index) const;
  std::span<const std::optional<ContactFeature>> features() const;

  // What callbacks other than mjcb_control have written since Restart.
  const InputWatch& inputs() const { return inputs_; }

  // For finite differences. Bind and Restart leave it as it is.
  CarriedContacts& carried() { return carried_; }

  // J qacc − aref, for each constraint row.
  std::span<const double> row_residuals() const { return row_residuals_; }

  // qfrc_smooth + qfrc_constraint − M qacc, and the largest of those forces.
  std::span<const double> imbalance() const { return imbalance_; }
  double force_scale() const { return force_scale_; }

  // What found the present optimum, or null if MuJoCo did.
  const DenseNewton* newton() const {
    return newton_evaluation_ == evaluation_ ? &newton_ : nullptr;
  }

  // Changes whenever the dynamics are evaluated.
  std::uint64_t evaluation() const { return evaluation_; }

 private:
  void Watch(const mjData* d, absl::FunctionRef<void()> stages);
  absl::Status MeasureForces();
  void IgnoreContacts();
  void ForgetFeatures();
  void HoldContact(const Boundary& boundary, int num_found);
  void HoldLimits();

  // In simulator_advance.cc.
  using Integrator = void (*)(const mjModel*, mjData*);
  absl::Status Integrate(double duration, Integrator integrator, State& end);
  absl::Status Integrate(std::span<const double> durations,
                         Integrator integrator, State& end);
  void MovePositions(std::span<const double> durations, double share,
                     const double* rates, double* qpos);
  absl::Status AdvanceRungeKutta(std::span<const double> durations, State& end,
                                 StageVisitor visit);

  const mjModel* model_ = nullptr;
  mjModel awake_{};    // Views: they share the caller's arrays.
  mjModel private_{};  // With our solver settings, step length and margins.
  ScratchData scratch_;
  ReportWriter* reporter_ = nullptr;
  std::span<const Boundary> held_;
  std::span<const char> idle_;
  bool holds_all_ = false;
  std::vector<double> margins_;
  mutable std::vector<std::optional<ContactFeature>> features_;
  mutable std::vector<bool> identified_;
  CarriedContacts carried_;
  InputWatch inputs_;
  std::vector<double> optimum_;
  std::vector<int> row_states_;
  bool removed_slip_ = false;
  DenseNewton newton_;
  std::optional<std::uint64_t> newton_evaluation_;
  std::vector<double> row_residuals_;
  std::vector<double> imbalance_;
  double force_scale_ = 0;
  std::uint64_t evaluation_ = 0;
  bool at_later_stage_ = false;  // RK4 overwrote the derived fields.

  std::optional<double> step_start_;  // Only if there are delays to pin.
  double stage_node_ = 0;             // Of RK4's present stage.
  State start_;
  std::vector<double> plugin_state_;
  State mean_rates_;  // Of qpos (in its tangent space), qvel and act.
  std::vector<double> durations_;
  std::vector<double> shift_;
  std::vector<double> saved_;
  State act_end_;
};

// Whether all sensors read nothing but the motion of joints and bodies.
bool SensesOnlyMotion(const mjModel* m);

// The last stage of `kept` that is still good when only inputs have changed.
// Foreign passive forces may read and write them.
mjtStage KeptForPassiveForces(const mjModel* m, mjtStage kept);

// The first stage whose sensors can change when the stages up to `kept` do not.
// Unless they are `wanted`, only a force's callback can need any.
mjtStage FirstStageToSense(const mjModel* m, mjtStage kept, bool wanted);

// With flexes, the CG solver and an implicit integrator, MuJoCo puts the step
// length into the solver's metric. Nothing can be held then.
bool MayUseFlexMetric(const mjModel* m);

// Classical RK4: where stages 1 to 3 sit in the step, and the stages' weights.
inline constexpr std::array<double, 3> kRungeKuttaNodes = {0.5, 0.5, 1};
inline constexpr std::array<double, 4> kRungeKuttaWeights = {1.0 / 6, 1.0 / 3,
                                                             1.0 / 3, 1.0 / 6};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_CONVERGED_STEP_SIMULATOR_H_
