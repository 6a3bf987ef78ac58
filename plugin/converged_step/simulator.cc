#include "plugin/converged_step/simulator.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <optional>
#include <span>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/report.h"
#include "plugin/collision/contact_geometry.h"
#include "plugin/converged_step/boundary.h"
#include "plugin/converged_step/carried_contacts.h"
#include "plugin/converged_step/history.h"
#include "plugin/converged_step/placement.h"
#include "plugin/mujoco_data/callback_probe.h"
#include "plugin/mujoco_data/caller.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/soft/soft_body.h"

namespace mjgrad {
namespace {

// MuJoCo's tolerance bounds the cost, which is quadratic in the error.
constexpr double kSolverTolerance = 1e-24;
constexpr double kLineSearchSlope = 1e-12;
constexpr double kFlexMetricTolerance = 1e-14;  // Relative force; round-off.
constexpr int kNewtonIterations = 200;
constexpr int kConjugateGradientIterations = 5000;
constexpr double kWorstExpectedResidual = 1e-7;

// In m: far above the error of an iterative collider in a shallow depth.
constexpr double kColliderError = 1e-4;

// The mjContact::exclude that constraints and adhesion both skip.
constexpr int kIgnored = 2;

// Newton converges furthest, but only CG has the flex metric.
void ChooseSolver(bool flex_metric, mjOption& option) {
  option.solver = flex_metric ? mjSOL_CG : mjSOL_NEWTON;
  option.iterations =
      flex_metric ? kConjugateGradientIterations : kNewtonIterations;
}

bool HasFrictionRows(const mjData* d) {
  return d->nf > 0 ||
         std::any_of(d->efc_type, d->efc_type + d->nefc, [](int type) {
           return type == mjCNSTR_CONTACT_PYRAMIDAL ||
                  type == mjCNSTR_CONTACT_ELLIPTIC;
         });
}

// Whether SmoothForces may reach a callback, with sensors from this stage on.
bool CallsBackBeforeSolve(const mjModel* m, int first_sensed) {
  if (mjcb_control != nullptr || UsesForceCallback(m)) return true;
  for (int id = 0; first_sensed < mjSTAGE_ACC && id < m->nsensor; ++id) {
    if (m->sensor_type[id] == mjSENS_USER &&
        m->sensor_needstage[id] < mjSTAGE_ACC)
      return true;
  }
  return false;
}

}  // namespace

bool SensesOnlyMotion(const mjModel* m) {
  static constexpr std::array kTypes = {
      mjSENS_JOINTPOS,     mjSENS_JOINTVEL,    mjSENS_BALLQUAT,
      mjSENS_BALLANGVEL,   mjSENS_FRAMEPOS,    mjSENS_FRAMEQUAT,
      mjSENS_FRAMEXAXIS,   mjSENS_FRAMEYAXIS,  mjSENS_FRAMEZAXIS,
      mjSENS_FRAMELINVEL,  mjSENS_FRAMEANGVEL, mjSENS_VELOCIMETER,
      mjSENS_GYRO,         mjSENS_SUBTREECOM,  mjSENS_SUBTREELINVEL,
      mjSENS_SUBTREEANGMOM};
  // A camera that tracks or aims has no formula.
  const auto is_moving_camera = [m](int type, int id) {
    return type == mjOBJ_CAMERA && id >= 0 &&
           m->cam_mode[id] != mjCAMLIGHT_FIXED;
  };
  for (int id = 0; id < m->nsensor; ++id) {
    if (std::ranges::count(kTypes, m->sensor_type[id]) == 0 ||
        is_moving_camera(m->sensor_objtype[id], m->sensor_objid[id]) ||
        is_moving_camera(m->sensor_reftype[id], m->sensor_refid[id])) {
      return false;
    }
  }
  return m->nplugin == 0 && m->nflex == 0;
}

mjtStage KeptForPassiveForces(const mjModel* m, mjtStage kept) {
  return mjcb_passive != nullptr || m->nplugin > 0 ? std::min(kept, mjSTAGE_POS)
                                                   : kept;
}

// A user's code may read any input, whatever its stage. MuJoCo puts kinetic
// energy in the position stage.
mjtStage FirstStageToSense(const mjModel* m, mjtStage kept, bool wanted) {
  if (UsesForceCallback(m)) return mjSTAGE_POS;
  if (!wanted) return mjSTAGE_ACC;
  const auto reads_ahead = [](int type) {
    return type == mjSENS_USER || type == mjSENS_PLUGIN ||
           type == mjSENS_E_KINETIC;
  };
  return std::any_of(m->sensor_type, m->sensor_type + m->nsensor, reads_ahead)
             ? mjSTAGE_POS
             : static_cast<mjtStage>(kept + 1);
}

bool MayUseFlexMetric(const mjModel* m) {
  return m->nflex > 0 && m->opt.solver == mjSOL_CG &&
         (m->opt.integrator == mjINT_IMPLICIT ||
          m->opt.integrator == mjINT_IMPLICITFAST);
}

absl::Status Simulator::Bind(const mjModel* m, const mjData* source,
                             ReportWriter& reporter) {
  MJGRAD_RETURN_IF_ERROR(scratch_.Fit(m));
  reporter_ = &reporter;
  model_ = m;
  if (Enabled(m, mjENBL_SLEEP)) {
    awake_ = *m;
    awake_.opt.enableflags &= ~mjENBL_SLEEP;
    model_ = &awake_;
    reporter.Add(Note::Kind::kInfo,
                 "sleep is enabled; every tree was treated as awake");
  }
  std::memmove(&private_, model_, sizeof(mjModel));  // Thrice as fast as =.
  private_.nhistory = 0;
  mjOption& option = private_.opt;
  option.tolerance = kSolverTolerance;
  option.ls_tolerance = kLineSearchSlope / kSolverTolerance;
  option.ls_iterations = std::max(option.ls_iterations, 50);
  option.disableflags &= ~mjDSBL_WARMSTART;
  // Islands change only the time taken, except that noslip stops for each.
  if (option.noslip_iterations == 0) option.disableflags &= ~mjDSBL_ISLAND;
  if (m->ntree == 1) option.disableflags |= mjDSBL_ISLAND;
  ChooseSolver(/*flex_metric=*/false, option);
  Restart(source);
  return absl::OkStatus();
}

void Simulator::Restart(const mjData* source) {
  Release();
  step_start_.reset();
  stage_node_ = 0;
  inputs_.Forget();
  mj_copyState(model_, source, d(), mjSTATE_INTEGRATION);
  CopySensorsForCallbacks(model_, source->sensordata, d());
  for (int instance = 0; instance < model_->nplugin; ++instance) {
    soft::SoftBody::CopyOverride(source, d(), instance);
  }
}

void Simulator::PinDelays() {
  if (HasDelayedActuators(model_)) step_start_ = d()->time;
}

void Simulator::ForgetFeatures() {
  features_.resize(d()->ncon);
  identified_.assign(d()->ncon, false);
}

const std::optional<ContactFeature>& Simulator::feature(int index) const {
  if (!identified_[index]) {
    identified_[index] = true;
    features_[index] = IdentifyContact(model_, d(), index);
  }
  return features_[index];
}

std::span<const std::optional<ContactFeature>> Simulator::features() const {
  for (int i = 0; i < std::ssize(features_); ++i) feature(i);
  return features_;
}

void Simulator::HoldContact(const Boundary& boundary, int num_found) {
  const ContactGeometry<double> geometry =
      GeometryAt(model_, d(), boundary.feature);
  for (int i = 0; i < num_found; ++i) {
    mjContact& found = d()->contact[i];
    if (!std::ranges::equal(found.geom, boundary.feature.geom)) continue;
    if (boundary.overrules_pair) found.exclude = kIgnored;
    // Features are costly, and a point far deeper cannot be this one.
    if (found.exclude == kIgnored ||
        geometry.distance - found.dist > kColliderError)
      continue;
    const std::optional<ContactFeature>& own = feature(i);
    mjContact exact = found;
    if (own.has_value()) SetGeometry(GeometryAt(model_, d(), *own), exact);
    if (!own.has_value() ||
        IsSamePoint(model_, exact, boundary.feature, geometry.position)) {
      found.exclude = kIgnored;
    }
  }
  if (!boundary.closed) return;
  mjContact contact = boundary.contact;
  SetGeometry(geometry, contact);
  contact.exclude = 0;
  contact.efc_address = -1;
  if (mj_addContact(model_, d(), &contact) != 0) return;
  features_.emplace_back(boundary.feature);
  identified_.push_back(true);
}

// A limit acts where its distance is below its margin, so a private copy of the
// margins decides it.
void Simulator::HoldLimits() {
  private_.jnt_margin = model_->jnt_margin;
  private_.tendon_margin = model_->tendon_margin;
  if (!holds_boundaries()) return;
  margins_.assign(model_->jnt_margin, model_->jnt_margin + model_->njnt);
  margins_.insert(margins_.end(), model_->tendon_margin,
                  model_->tendon_margin + model_->ntendon);
  if (holds_all_) std::ranges::fill(margins_, -mjMAXVAL);
  private_.jnt_margin = margins_.data();
  private_.tendon_margin = margins_.data() + model_->njnt;
  for (const Boundary& limit : held_) {
    if (limit.kind == Boundary::Kind::kContact) continue;
    double& margin = limit.kind == Boundary::Kind::kJointLimit
                         ? private_.jnt_margin[limit.id]
                         : private_.tendon_margin[limit.id];
    const double distance =
        LimitDistance(model_, d(), limit.kind, limit.id, limit.side);
    constexpr double kRounding = 4e-15;
    margin = limit.closed
                 ? std::max(Margin(model_, limit), distance + kRounding)
                 : std::min(margin, distance - kRounding);
  }
}

void Simulator::IgnoreContacts() {
  for (int i = 0; i < d()->ncon; ++i) {
    mjContact& contact = d()->contact[i];
    const auto is_idle = [&](int geom) {
      const int tree =
          geom < 0 ? -1 : model_->body_treeid[model_->geom_bodyid[geom]];
      return tree >= 0 && idle_[tree] != 0;
    };
    if ((!idle_.empty() && std::ranges::any_of(contact.geom, is_idle)) ||
        (holds_all_ && contact.adhesion == 0 && feature(i).has_value()))
      contact.exclude = kIgnored;
  }
}

absl::Status Simulator::Position() {
  ++evaluation_;
  at_later_stage_ = false;
  mjData* data = d();
  data->flg_energypos = data->flg_energyvel = false;
  data->efm_active = 0;
  if (MayUseFlexMetric(model_)) {
    // Under the caller's model, with sleep, it would skip the static bodies.
    if (model_ == &awake_) MJGRAD_RETURN_IF_ERROR(PlaceBodies(model_, data));
    MJGRAD_RETURN_IF_ERROR(Caller::Run(model_, data, mj_fwdPosition));
    ChooseSolver(data->efm_active != 0, private_.opt);
    features_.assign(data->ncon, std::nullopt);
    identified_.assign(data->ncon, true);
    return CheckArena(data);
  }
  MJGRAD_RETURN_IF_ERROR(PlaceBodies(model_, data));
  MJGRAD_RETURN_IF_ERROR(CollideGeoms(model_, private_, data));
  carried_.Visit(model_, data, *reporter_);
  ForgetFeatures();
  const int num_found = data->ncon;
  if (holds_all_ || !idle_.empty()) IgnoreContacts();
  for (const Boundary& boundary : held_) {
    if (boundary.kind == Boundary::Kind::kContact)
      HoldContact(boundary, num_found);
  }
  HoldLimits();
  private_.opt.timestep = model_->opt.timestep;  // It bounds solref.
  MJGRAD_RETURN_IF_ERROR(TrapErrors(data, [&] {
    mj_camlight(model_, data);
    mj_makeM(model_, data);
    mj_factorM(model_, data);
    mj_makeConstraint(&private_, data);
    mj_island(&private_, data);
    mj_projectConstraint(&private_, data);
    mj_transmission(model_, data);
  }));
  return CheckArena(data);
}

absl::Status Simulator::UpdateRows() {
  mjData* data = d();
  optimum_.assign(data->qacc, data->qacc + model_->nv);
  row_residuals_.resize(data->nefc);
  mj_mulJacVec(model_, data, row_residuals_.data(), data->qacc);
  mju_subFrom(row_residuals_.data(), data->efc_aref, data->nefc);
  if (data->nefc == 0) {
    std::fill_n(data->qfrc_constraint, model_->nv, 0);
  } else {
    mj_constraintUpdate(model_, data, row_residuals_.data(), nullptr, 1);
  }

  imbalance_.resize(model_->nv);
  mj_mulM(model_, data, imbalance_.data(), data->qacc);
  return MeasureForces();
}

// Needs M qacc in imbalance_.
absl::Status Simulator::MeasureForces() {
  const mjData* data = d();
  force_scale_ = mjMINVAL;
  for (int i = 0; i < model_->nv; ++i) {
    if (!(std::abs(data->qacc[i]) <= mjMAXVAL)) {
      return absl::OutOfRangeError(absl::StrFormat(
          "the simulation diverged: the acceleration of %v is %g",
          Element{model_, mjOBJ_JOINT, model_->dof_jntid[i]}, data->qacc[i]));
    }
    force_scale_ = std::max(
        {force_scale_, std::abs(imbalance_[i]), std::abs(data->qfrc_bias[i]),
         std::abs(data->qfrc_passive[i]), std::abs(data->qfrc_actuator[i]),
         std::abs(data->qfrc_smooth[i])});
    imbalance_[i] =
        data->qfrc_smooth[i] + data->qfrc_constraint[i] - imbalance_[i];
  }
  for (const double force : std::span(data->efc_force, data->nefc)) {
    force_scale_ = std::max(force_scale_, std::abs(force));
  }
  return absl::OkStatus();
}

void Simulator::Watch(const mjData* d, absl::FunctionRef<void()> stages) {
  const char* known = inputs_.written();
  inputs_.Run(model_, d, stages);
  if (inputs_.written() == known) return;
  reporter_->Add(Note::Kind::kInfo,
                 "a callback writes %s; it should assign that anew at each "
                 "call, since a split step repeats calls, and a rollout keeps "
                 "nothing for the next step",
                 inputs_.written());
}

absl::Status Simulator::SmoothForces(mjtStage kept, bool sensors) {
  if (kept < mjSTAGE_POS) MJGRAD_RETURN_IF_ERROR(Position());
  if (kept >= mjSTAGE_POS) ++evaluation_;
  removed_slip_ = false;
  kept = KeptForPassiveForces(model_, kept);
  // As in MuJoCo, RK4's later stages keep the sensors of the first.
  const int first_sensed =
      stage_node_ > 0 ? mjSTAGE_ACC : FirstStageToSense(model_, kept, sensors);
  if (kept < mjSTAGE_VEL) d()->flg_energyvel = false;
  const bool energy = Enabled(model_, mjENBL_ENERGY);
  const auto before_control = [&](const mjModel* m, mjData* d) {
    if (first_sensed <= mjSTAGE_POS) mj_sensorPos(m, d);
    if (first_sensed <= mjSTAGE_POS && energy) mj_energyPos(m, d);
    if (kept < mjSTAGE_VEL) mj_fwdVelocity(m, d);
    if (first_sensed <= mjSTAGE_VEL) mj_sensorVel(m, d);
    if (first_sensed <= mjSTAGE_VEL && energy) mj_energyVel(m, d);
  };
  const auto after_control = [&](const mjModel* m, mjData* d) {
    const double time = d->time;
    if (step_start_.has_value()) d->time = control_time();
    mj_fwdActuation(m, d);
    d->time = time;
    // In the flex metric qacc_smooth takes iterations, which Solve runs.
    const int flex_metric = std::exchange(d->efm_active, 0);
    mj_fwdAcceleration(m, d);
    d->efm_active = flex_metric;
  };
  if (!CallsBackBeforeSolve(model_, first_sensed)) {
    return TrapErrors(d(), [&] {
      before_control(model_, d());
      after_control(model_, d());
    });
  }
  return Caller::Run(model_, d(), [&](const mjModel* m, mjData* d) {
    Watch(d, [&] { before_control(m, d); });
    Caller::CallControl(m, d);
    Watch(d, [&] { after_control(m, d); });
  });
}

absl::Status Simulator::Solve() {
  mjData* data = d();
  newton_evaluation_.reset();
  if (data->nefc == 0 && data->efm_active == 0) {
    const std::span<const double> qacc(data->qacc_smooth, model_->nv);
    std::ranges::copy(qacc, data->qacc);
    std::fill_n(data->qfrc_constraint, model_->nv, 0);
    optimum_.assign(qacc.begin(), qacc.end());
    row_residuals_.clear();
    imbalance_.assign(data->qfrc_smooth, data->qfrc_smooth + model_->nv);
    return MeasureForces();
  }
  mjOption& option = private_.opt;
  const mjOption usual = option;
  const absl::Status status = TrapErrors(data, [&] {
    if (data->efm_active != 0) {
      option.tolerance = kFlexMetricTolerance;
      mj_fwdAcceleration(&private_, data);
      option.tolerance = usual.tolerance;
    }
    option.noslip_iterations = 0;
    if (newton_.Solve(&private_, data)) {
      newton_evaluation_ = evaluation_;
    } else {
      mj_fwdConstraint(&private_, data);
    }
  });
  option = usual;
  return status.ok() ? UpdateRows() : status;
}

// MuJoCo runs noslip only after a solve, so it gets one that ends at once.
absl::Status Simulator::RemoveSlip() {
  mjData* data = d();
  removed_slip_ = model_->opt.noslip_iterations > 0 && HasFrictionRows(data);
  if (!removed_slip_) return absl::OkStatus();
  row_states_.assign(data->efc_state, data->efc_state + data->nefc);
  std::ranges::copy(optimum_, data->qacc_warmstart);
  const mjOption usual = private_.opt;
  private_.opt.solver = mjSOL_CG;  // Newton would factor its Hessian first.
  private_.opt.iterations = 0;
  private_.opt.tolerance = mjMAXVAL;
  const absl::Status status =
      TrapErrors(data, [&] { mj_fwdConstraint(&private_, data); });
  private_.opt = usual;
  std::ranges::copy(row_states_, data->efc_state);
  return status;
}

absl::Status Simulator::SenseAcceleration() {
  d()->flg_rnepost = false;
  if (mjcb_sensor == nullptr) return Caller::Run(model_, d(), mj_sensorAcc);
  return Caller::Run(model_, d(), [&](const mjModel* m, mjData* d) {
    Watch(d, [&] { mj_sensorAcc(m, d); });
  });
}

absl::Status Simulator::Forward(bool sensors, mjtStage kept) {
  MJGRAD_RETURN_IF_ERROR(SmoothForces(kept, sensors));
  MJGRAD_RETURN_IF_ERROR(Solve());
  MJGRAD_RETURN_IF_ERROR(RemoveSlip());
  if (sensors) MJGRAD_RETURN_IF_ERROR(SenseAcceleration());
  if (!carried_.replaying())  // The nominal run speaks for the nudged ones.
    MJGRAD_RETURN_IF_ERROR(CallbackProbe::CheckResults(model_, d(), sensors));
  if (d()->efm_active != 0) return absl::OkStatus();  // M is not the metric.
  double residual = 0;
  for (const double force : imbalance_) {
    residual = std::max(residual, std::abs(force) / force_scale_);
  }
  reporter_->AddSolverResidual(residual);
  if (residual > kWorstExpectedResidual && force_scale_ > 1e-9) {
    reporter_->Add(
        Note::Kind::kInfo,
        "the constraint solve did not converge; the derivative is no "
        "better than the solver residual");
  }
  return absl::OkStatus();
}

absl::Status Simulator::ForwardAtAcceleration(bool sensors) {
  MJGRAD_RETURN_IF_ERROR(SmoothForces(mjSTAGE_NONE, sensors));
  MJGRAD_RETURN_IF_ERROR(UpdateRows());
  return sensors ? SenseAcceleration() : absl::OkStatus();
}

absl::Status Simulator::SenseMotion() {
  ++evaluation_;
  mjData* data = d();
  data->ncon = data->nefc = data->ne = data->nf = data->nl = 0;
  data->flg_subtreevel = false;
  ForgetFeatures();
  MJGRAD_RETURN_IF_ERROR(PlaceBodies(model_, data));
  return TrapErrors(data, [&] {
    mj_camlight(model_, data);
    mj_comVel(model_, data);
    mj_sensorPos(model_, data);
    mj_sensorVel(model_, data);
  });
}

}  // namespace mjgrad
