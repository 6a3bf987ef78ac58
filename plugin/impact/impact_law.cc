#include "plugin/impact/impact_law.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "mjgrad/report.h"
#include "plugin/laws/effort.h"
#include "plugin/laws/impact_tolerances.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/traced_step/contact_forces.h"
#include "plugin/traced_step/contact_parameters.h"
#include "plugin/traced_step/limit_row.h"

namespace mjgrad {
namespace {

double Speed(const SparseRow& row, std::span<const Var> qvel) {
  double speed = 0;
  for (const auto& entry : row.entries())
    speed += entry.value.value * qvel[entry.dof].value;
  return speed;
}

}  // namespace

ImpactLaw::Participant& ImpactLaw::AddParticipant() {
  if (count_ == participants_.size()) participants_.emplace_back();
  Participant& added = participants_[count_++];
  added = {.rows = std::move(added.rows)};
  for (SparseRow& row : added.rows) row.Clear();
  return added;
}

ImpactLaw::Participant& ImpactLaw::AddBoundary(Stage& stage,
                                               const Boundary& boundary) {
  Participant& added = AddParticipant();
  added.boundary = boundary;
  if (!IsContact(boundary)) {
    TraceLimit(stage, boundary.kind, boundary.id, boundary.side, added.rows[0]);
    return added;
  }
  const TracedContact contact = stage.TraceContact(boundary.feature);
  const auto parameters = ContactParameters::Of(stage, boundary.contact);
  const Vec3v surface =
      stage.m()->flg_surfacevel
          ? SurfaceVelocity(stage, boundary.contact, contact).linear
          : Vec3v();
  // MuJoCo raises a friction of zero to mjMINMU.
  if (boundary.contact.dim > 1 && parameters.friction[0].value > mjMINMU)
    added.size = 3;
  for (int k = 0; k < added.size; ++k) {
    const Vec3v direction = k == 0
                                ? contact.frame[0]
                                : parameters.friction[k - 1] * contact.frame[k];
    stage.kinematics().AddRelativeToRow(contact.body[0], contact.position,
                                        contact.body[1], contact.position,
                                        direction, {}, added.rows[k]);
    added.directions[k] = direction;
    if (k > 0) added.surface_velocity[k] = Dot(direction, surface);
  }
  return added;
}

void ImpactLaw::AddEquality(Stage& stage, int id) {
  const int type = stage.m()->eq_type[id];
  if (type != mjEQ_CONNECT && type != mjEQ_WELD && type != mjEQ_JOINT &&
      type != mjEQ_TENDON)
    return;
  equality_.Trace(stage, id);
  for (int k = 0; k < equality_.size; ++k) {
    Participant& added = AddParticipant();
    added.bilateral = true;
    added.rows[0] = equality_.jacobian[k];
  }
}

// Everything closed in the constraint islands that the struck boundaries touch.
void ImpactLaw::AddNeighbours(Stage& stage, const ImpactSettings& settings,
                              std::span<const Var> qvel) {
  const mjModel* m = stage.m();
  const mjData* d = stage.d();
  const bool has_islands = d->nisland > 0;  // Not with just one tree.
  islands_.clear();
  for (const Participant& struck : participants()) {
    for (const auto& entry : struck.rows[0].entries()) {
      if (has_islands) islands_.push_back(d->dof_island[entry.dof]);
    }
  }
  for (int row = 0; row < d->nefc; ++row) {
    if (has_islands && std::ranges::count(islands_, d->efc_island[row]) == 0)
      continue;
    if (row < d->ne && (row == 0 || d->efc_id[row - 1] != d->efc_id[row])) {
      AddEquality(stage, d->efc_id[row]);
    }
    const std::optional<Boundary> boundary =
        BoundaryOfRow(m, d, row, &stage.simulator());
    if (!boundary.has_value()) continue;
    Participant& added = AddBoundary(stage, *boundary);
    // One that was sinking fast already is in the middle of a soft contact.
    if (Speed(added.rows[0], qvel) >= -settings.min_speed) {
      added.restitution = settings.Restitution(stage.model(), *boundary);
    }
  }
}

// The gain of kinetic energy is p · (u + J Δv / 2).
bool ImpactLaw::LimitEnergy() {
  const int n = system_.size();
  double gain = 0;
  double scale = 0;
  for (int i = 0; i < n; ++i) {
    gain += impulses_[i].value *
            (before_[i].value + Speed(system_.row(i), change_) / 2);
    scale += std::abs(impulses_[i].value * before_[i].value);
  }
  was_elastic_ |= std::abs(gain) <= toi::kNegligible * scale;
  if (gain <= toi::kNegligible * scale) return true;

  // A moving surface may rightly add energy.
  const bool driven = std::ranges::any_of(participants(), [](const auto& each) {
    return Norm(Value(each.surface_velocity)) > 0;
  });
  // An equality that keeps its slip can do work even in an inelastic impact. It
  // then gives up some of that slip too.
  for (const std::vector<Var>* offsets : {&inelastic_offsets_, &before_}) {
    if (!system_.Solve(*offsets, inelastic_impulses_)) return false;
    system_.Respond(inelastic_impulses_, inelastic_change_);
    if (BlendToNoGain() || driven) break;
    impulses_ = inelastic_impulses_;
    change_.swap(inelastic_change_);
  }
  return true;
}

// Between the inelastic outcome (s = 0) and the present one (s = 1), the gain
// is a quadratic in s. Returns false if the inelastic one does not lose energy.
bool ImpactLaw::BlendToNoGain() {
  const int n = system_.size();
  Var constant;
  Var linear;
  Var quadratic;
  for (int i = 0; i < n; ++i) {
    const Var response = system_.row(i).Times(inelastic_change_);
    const Var extra = impulses_[i] - inelastic_impulses_[i];
    constant += inelastic_impulses_[i] * (before_[i] + response / 2);
    linear += extra * (before_[i] + response);
    quadratic += extra * (system_.row(i).Times(change_) - response) / 2;
  }
  if (constant.value >= 0) return false;
  const Var share = -2 * constant /
                    (linear + Sqrt(linear * linear - 4 * quadratic * constant));
  const auto blend = [&share](const Var& inelastic, Var& elastic) {
    elastic = MultiplyAdd(inelastic, share, elastic - inelastic);
  };
  for (int i = 0; i < n; ++i) blend(inelastic_impulses_[i], impulses_[i]);
  for (const int i : system_.dofs()) blend(inelastic_change_[i], change_[i]);
  return true;
}

bool ImpactLaw::SolveRound(bool inelastic, bool friction, std::span<Var> qvel) {
  const auto row_count = [&](const Participant& each) {
    if (each.restitution.has_value() && !each.rebounds && !inelastic) return 0;
    return friction ? each.size : 1;
  };
  system_.ClearRows();
  before_.clear();
  offsets_.clear();
  inelastic_offsets_.clear();
  for (const Participant& each : participants()) {
    if (row_count(each) == 0) continue;
    system_.AddBlock(std::span(each.rows).first(row_count(each)),
                     each.bilateral);
    for (int k = 0; k < row_count(each); ++k) {
      Var velocity = each.rows[k].Times(qvel) + each.surface_velocity[k];
      before_.push_back(velocity);
      // What holds keeps its own motion, and takes no more.
      if (k == 0 && !each.restitution.has_value())
        velocity = each.bilateral ? 0 : Max(velocity, 0);
      inelastic_offsets_.push_back(velocity);
      const bool restitutes = k == 0 && each.rebounds && !inelastic;
      offsets_.push_back(restitutes ? (1 + *each.restitution) * velocity
                                    : velocity);
    }
  }
  system_.Assemble();
  if (!system_.Solve(offsets_, impulses_)) return false;
  system_.Respond(impulses_, change_);
  if (!LimitEnergy()) return false;

  for (const int dof : system_.dofs()) qvel[dof] += change_[dof];
  auto impulse = impulses_.begin();
  for (Participant& each : participants()) {
    for (int k = 0; k < row_count(each); ++k)
      each.impulse = AddScaled(each.impulse, *impulse++, each.directions[k]);
  }
  return true;
}

absl::Status ImpactLaw::Apply(Stage& stage, const ImpactSettings& settings,
                              std::int64_t deadline, bool traced,
                              std::span<const Boundary> struck,
                              std::span<Var> qvel,
                              std::vector<BodyImpulse>& impulses) {
  ReportWriter& reporter = stage.simulator().reporter();
  count_ = 0;
  was_elastic_ = false;
  for (const Boundary& boundary : struck) {
    AddBoundary(stage, boundary).restitution =
        settings.Restitution(stage.model(), boundary);
  }
  AddNeighbours(stage, settings, qvel);
  system_.Reset(stage, traced, deadline);

  bool inelastic = false;
  for (int round = 0; !inelastic; ++round) {
    bool any = false;
    for (Participant& each : participants()) {
      const bool is_struck =
          round == 0 && &each < participants_.data() + struck.size();
      each.rebounds =
          is_struck || (each.restitution.has_value() &&
                        Speed(each.rows[0], qvel) < -settings.min_speed);
      each.ever_rebounded |= each.rebounds;
      any |= each.rebounds;
    }
    if (!any) break;
    inelastic = round == toi::kMaxRounds || Effort::Now() > deadline;
    if (inelastic) {
      reporter.Add(
          Note::Kind::kInfo,
          "an impact reached its bound of %d rounds, and ended inelastically",
          round);
    }
    if (SolveRound(inelastic, /*friction=*/true, qvel)) continue;
    reporter.Add(Note::Kind::kInfo,
                 "Coulomb's law did not converge in an impact, so friction was "
                 "left out of it");
    if (!SolveRound(inelastic, /*friction=*/false, qvel)) {
      return absl::InternalError(
          "no impulses satisfy the impact law; look for conflicting "
          "constraints");
    }
  }
  // What holds may be moving, and its impulse then does work of either sign.
  if (was_elastic_ &&
      std::ranges::any_of(participants(), [](const Participant& each) {
        return !each.restitution.has_value();
      })) {
    stage.NoteKink(
        "an elastic impact on a held body is on the verge of adding energy, "
        "which the law cuts off");
  }
  outcomes_.clear();
  for (const Participant& each : participants()) {
    if (each.ever_rebounded)
      outcomes_.push_back(
          {&each.boundary, Value(each.impulse), Speed(each.rows[0], qvel)});
    if (each.bilateral || !IsContact(each.boundary)) continue;
    const auto [first, second] = each.boundary.feature.geom;
    impulses.push_back({stage.m()->geom_bodyid[first], -each.impulse});
    impulses.push_back({stage.m()->geom_bodyid[second], each.impulse});
  }
  return stage.status();
}

}  // namespace mjgrad
