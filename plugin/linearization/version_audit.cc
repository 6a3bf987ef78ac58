#include "plugin/linearization/version_audit.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/report.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/linearization/linearizer.h"
#include "plugin/linearization/products.h"
#include "plugin/linearization/stock_step.h"
#include "plugin/math/replay.h"
#include "plugin/mujoco_data/caller.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/mujoco_data/version.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {
namespace {

// A trial costs a derivative and three steps, so this adds a few per cent.
constexpr int kCallsBetweenTrials = 64;

// Relative to what the step changes. Two converged solves agree to about 1e-8,
// and central differences with a right slope to about 1e-6.
constexpr double kStepTolerance = 1e-5;
constexpr double kSlopeTolerance = 1e-3;

// Relative to the values themselves.
constexpr double kAuditRounding = 1e-12;

// mj_step, but for mjcb_control.
void StepOpenLoop(const mjModel* m, mjData* d) {
  mj_fwdPosition(m, d);
  mj_sensorPos(m, d);
  mj_fwdVelocity(m, d);
  mj_sensorVel(m, d);
  mj_step2(m, d);
}

}  // namespace

// Its vectors list positions, velocities, activations and sensors. The first
// three are relative to the end of our own step.
class VersionAudit::Trial {
 public:
  Trial() { linearizer_.ServeAudit(); }

  // Unimplemented on a mismatch. Any other error leaves the question open.
  absl::Status Run(const mjModel* m, const mjData* d) {
    view_ = ConvergingView(m);
    const bool sensors = !UsesSensorCallback(m) && m->nhistory == 0;
    if (!sensors) view_.opt.disableflags |= mjDSBL_SENSOR;
    if (mjcb_control != nullptr && m->opt.integrator == mjINT_RK4)
      view_.opt.integrator = mjINT_EULER;  // As mj_step2 has it.
    notes_.Clear();
    MJGRAD_RETURN_IF_ERROR(stock_.Bind(&view_, d, notes_));
    ChooseDirection(d);
    MJGRAD_RETURN_IF_ERROR(
        linearizer_.Linearize(&view_, d,
                              {.active = {.state = true, .ctrl = true},
                               .sensors = sensors,
                               .scheme = {.direction = direction_}},
                              notes_, ours_));
    MJGRAD_RETURN_IF_ERROR(CompareSteps(d));
    // The tangents of curved shapes are not those of the collider's facets.
    if (notes_.report().Has(Note::Kind::kTrueGeometry)) return absl::OkStatus();
    const std::size_t nx = TangentSize(m);
    slope_.resize(nominal_.size());
    MJGRAD_RETURN_IF_ERROR(ApplyForward(
        ours_,
        {.state = std::span(direction_).first(nx),
         .ctrl = std::span(direction_).subspan(nx)},
        {std::span(slope_).first(nx), std::span(slope_).subspan(nx)}, slots_));
    // A collider's noise spoils small differences, and a stiff force such as
    // LuGre friction large ones. Only a wrong slope fails with all.
    absl::Status mismatch;
    for (const double eps : {1e-6, 1e-5, 1e-8}) {
      mismatch = CompareSlopes(d, eps);
      if (mismatch.ok()) return mismatch;
    }
    // The step jumps there, as for a box that starts exactly on the floor.
    return switched_ ? absl::AbortedError("constraints switch nearby")
                     : mismatch;
  }

 private:
  using Range = std::pair<std::size_t, std::size_t>;

  std::array<Range, 4> Blocks() const {
    const std::size_t nv = view_.nv;
    const std::size_t nx = TangentSize(&view_);
    return {{{0, nv}, {nv, 2 * nv}, {2 * nv, nx}, {nx, nominal_.size()}}};
  }

  // A control at the end of its range has no single slope, so it stays.
  void ChooseDirection(const mjData* d) {
    const int nx = TangentSize(&view_);
    direction_.resize(nx + view_.nu);
    std::uniform_real_distribution<double> uniform(-1, 1);
    for (double& entry : direction_) entry = uniform(random_);
    for (int i = 0; i < view_.nu; ++i) {
      const double* range = view_.actuator_ctrlrange + 2 * i;
      if (d->ctrl[i] == range[0] || d->ctrl[i] == range[1])
        direction_[nx + i] *= view_.actuator_ctrllimited[i] ? 0 : 1;
    }
  }

  absl::Status StepStock(const mjData* d, double nudge,
                         std::vector<double>& values) {
    const mjModel* m = &view_;
    const int nx = TangentSize(m);
    stock_.Restart(d);
    mjData* work = stock_.d();
    const double* direction = direction_.data();
    if (nudge != 0) mj_integratePos(m, work->qpos, direction, nudge);
    mju_addToScl(work->qvel, direction + m->nv, nudge, m->nv);
    mju_addToScl(work->act, direction + 2 * m->nv, nudge, m->na);
    mju_addToScl(work->ctrl, direction + nx, nudge, m->nu);
    MJGRAD_RETURN_IF_ERROR(TrapErrors(work, [&] {
      (mjcb_control != nullptr ? StepOpenLoop : mj_step)(m, work);
    }));
    if (nudge == 0) rows_ = work->nefc;
    switched_ = nudge != 0 && (switched_ || work->nefc != rows_);
    state_.ReadFrom(m, work);
    values.resize(nx + ours_.sensors.size());
    StateDifference(m, ours_.end, state_, values);
    std::copy_n(work->sensordata, ours_.sensors.size(), values.begin() + nx);
    return absl::OkStatus();
  }

  // What rounding may do to an entry.
  double Rounding(std::size_t row) const {
    const auto [begin, end] = Blocks()[3];
    return kAuditRounding *
           (1 + (row < begin ? mju_norm(ours_.end.qvel.data(), view_.nv)
                             : mju_norm(&nominal_[begin], end - begin)));
  }

  absl::Status Mismatch(const char* quantity, std::size_t row,
                        double error) const {
    const mjModel* m = &view_;
    const mjtSize index = row;
    const mjtSize sensor_entry = index - TangentSize(m);
    Element element = {m, mjOBJ_ACTUATOR, 0};
    if (index < 2 * m->nv) {
      element = {m, mjOBJ_JOINT, m->dof_jntid[index % m->nv]};
    } else if (sensor_entry >= 0) {
      const int* after = std::upper_bound(
          m->sensor_adr, m->sensor_adr + m->nsensor, sensor_entry);
      element = {m, mjOBJ_SENSOR, static_cast<int>(after - m->sensor_adr - 1)};
    } else {
      for (int id = 0; id < m->nactuator; ++id) {
        const int first = m->actuator_actadr[id];
        if (first >= 0 && first <= index - 2 * m->nv) element.id = id;
      }
    }
    return absl::UnimplementedError(absl::StrFormat(
        "mjgrad's %s differed from that of MuJoCo %s by %.2g at %v", quantity,
        mj_versionString(), error, element));
  }

  absl::Status CompareSteps(const mjData* d) {
    MJGRAD_RETURN_IF_ERROR(StepStock(d, 0, nominal_));
    state_.ReadFrom(&view_, d);
    ahead_.resize(nominal_.size());
    StateDifference(&view_, state_, ours_.end, ahead_);
    // At rest the velocity changes little, but gravity still sets the scale.
    const double fall = view_.opt.timestep * mju_norm3(view_.opt.gravity);
    const std::array<Range, 4> blocks = Blocks();
    for (const auto& [begin, end] : std::span(blocks).first(3)) {
      const double change = mju_norm(ahead_.data() + begin, end - begin) + fall;
      for (std::size_t row = begin; row < end; ++row) {
        const double error = std::abs(nominal_[row]);
        if (error > kStepTolerance * change + Rounding(row))
          return Mismatch("step", row, error);
      }
    }
    return absl::OkStatus();
  }

  // Where the slopes on the two sides differ, that much proves nothing.
  absl::Status CompareSlopes(const mjData* d, double eps) {
    MJGRAD_RETURN_IF_ERROR(StepStock(d, eps, ahead_));
    MJGRAD_RETURN_IF_ERROR(StepStock(d, -eps, behind_));
    const std::size_t nx = TangentSize(&view_);
    for (const auto& [begin, end] : Blocks()) {
      double size = 0;  // Without the identity, which would hide the dynamics.
      double bend = 0;
      for (std::size_t row = begin; row < end; ++row) {
        size = std::max(
            size, std::abs(slope_[row] - (row < nx ? direction_[row] : 0)));
        bend = std::max(
            bend, std::abs(ahead_[row] - 2 * nominal_[row] + behind_[row]));
      }
      for (std::size_t row = begin; row < end; ++row) {
        const double error =
            std::abs((ahead_[row] - behind_[row]) / (2 * eps) - slope_[row]);
        if (error > kSlopeTolerance * size + (2 * bend + Rounding(row)) / eps)
          return Mismatch("derivative", row, error);
      }
    }
    return absl::OkStatus();
  }

  mjModel view_{};
  ReportWriter notes_;
  Linearizer linearizer_;
  Linearization ours_;
  SlotValues slots_;
  Simulator stock_;          // Only for its data.
  std::minstd_rand random_;  // NOLINT: the same sequence in every run.
  State state_;
  int rows_ = 0;           // Of the nominal step's constraints.
  bool switched_ = false;  // A nudged step has had another number.
  std::vector<double> direction_;
  std::vector<double> slope_;
  std::vector<double> nominal_;
  std::vector<double> ahead_;
  std::vector<double> behind_;
};

VersionAudit::VersionAudit()
    : enabled_(mjVERSION_HEADER != kVerifiedMujoco ||
               std::getenv("MJGRAD_AUDIT") != nullptr) {}

VersionAudit::~VersionAudit() = default;

absl::Status VersionAudit::Check(const mjModel* m, const mjData* d,
                                 ReportWriter& reporter) {
  MJGRAD_RETURN_IF_ERROR(CheckKnownFeatures(m));
  if (!enabled_) return absl::OkStatus();
  const mjOption& option = m->opt;
  const Identity model = {m->buffer,         m->signature, option.timestep,
                          option.integrator, option.cone,  option.disableflags,
                          option.enableflags};
  if (std::exchange(model_, model) != model) {
    verdict_ = absl::OkStatus();
    calls_until_trial_ = 0;
  }
  if (!verdict_.ok()) return verdict_;
  // They must see the caller's model, whose solver need not converge.
  if (UsesForceCallback(m)) {
    reporter.Add(Note::Kind::kInfo,
                 "MuJoCo %s is not verified, and a model with force callbacks "
                 "cannot be audited",
                 mj_versionString());
    return absl::OkStatus();
  }
  if (calls_until_trial_-- > 0) return absl::OkStatus();
  if (trial_ == nullptr) trial_ = std::make_unique<Trial>();
  const absl::Status outcome = trial_->Run(m, d);
  if (absl::IsUnimplemented(outcome)) verdict_ = outcome;
  // A state that cannot be stepped is the caller's to report.
  calls_until_trial_ = outcome.ok() ? kCallsBetweenTrials - 1 : 0;
  return verdict_;
}

}  // namespace mjgrad
