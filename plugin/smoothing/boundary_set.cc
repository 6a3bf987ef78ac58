#include "plugin/smoothing/boundary_set.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "absl/status/status.h"
#include "mjgrad/report.h"
#include "plugin/collision/contact_geometry.h"
#include "plugin/converged_step/boundary.h"
#include "plugin/converged_step/nearby_contacts.h"
#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/smoothing/boundary_law.h"
#include "plugin/traced_step/contact_forces.h"
#include "plugin/traced_step/limit_row.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/point_jacobian.h"

namespace mjgrad {
namespace {

// A window ends t / 2 + h² |a + B v| from its gap at most, where t is the
// travel. refsafe keeps h B near or below 1, so this many times h |v|, plus
// h² |a|, covers it.
constexpr double kStridesAhead = 1.5;

double InFrame(const mjContact& contact, int component, const Spatiald& twist) {
  return Dot(LoadVec3(contact.frame + 3 * (component % 3)),
             component < 3 ? twist.linear : twist.angular);
}

// What `surfacevel` adds to the contact's sliding and spinning.
FrameVector SurfaceRates(Stage& stage, const mjContact& contact) {
  FrameVector rates = {};
  if (!stage.m()->flg_surfacevel) return rates;
  const Spatiald twist = Value(
      SurfaceVelocity(stage, contact, {.position = LoadVec3(contact.pos)}));
  for (int k = 1; k < 4; ++k) rates[k] = InFrame(contact, k, twist);
  return rates;
}

}  // namespace

void BoundarySet::Measure(const Stage& stage, const StepMotion& motion,
                          bool closed, NearBoundary& boundary) const {
  const mjData* d = stage.d();
  const double* qacc = stage.simulator().removed_slip()
                           ? stage.simulator().optimum().data()
                           : d->qacc;
  boundary.travel =
      jacobian_[boundary.first_row].Times(motion.displacement.data());
  for (int k = 0; k < boundary.law.size(); ++k) {
    const DofRow row = jacobian_[boundary.first_row + k];
    const double damping = boundary.law.damping(k);
    boundary.start_residual[k] +=
        row.Times(qacc) + damping * row.Times(d->qvel);
    boundary.end_residual[k] =
        boundary.start_residual[k] +
        row.Times(motion.acceleration_change.data()) +
        damping * row.Times(motion.velocity_change.data());
  }
  if (!closed) return;
  // A split step can keep a boundary closed just beyond its surface.
  boundary.start_depth = boundary.law.At(std::min(boundary.gap, 0.0));
  boundary.start_force =
      boundary.law.Force(boundary.start_residual, *boundary.start_depth);
}

void BoundarySet::AddContact(Stage& stage, const StepMotion& motion,
                             const mjContact& contact, bool closed,
                             double gap) {
  const mjModel* m = stage.m();
  if (contact.adhesion != 0) {
    stage.simulator().reporter().Add(
        Note::Kind::kInfo, "%v and %v adhere, so their contact is not smoothed",
        ContactSide(m, contact, 0), ContactSide(m, contact, 1));
    return;
  }
  NearBoundary& boundary =
      boundaries_.emplace_back(NearBoundary{.law = BoundaryLaw(m, contact),
                                            .gap = gap,
                                            .first_row = jacobian_.size(),
                                            .contact = &contact});
  std::array<int, 2> last_dof;
  int first = static_cast<int>(m->nv);
  for (int side = 0; side < 2; ++side) {
    const int dof = last_dof[side] =
        LastDof(m, m->geom_bodyid[contact.geom[side]]);
    if (dof >= 0) first = std::min(first, m->tree_dofadr[m->dof_treeid[dof]]);
  }
  const int end = std::max(std::ranges::max(last_dof) + 1, first);
  for (int k = 0; k < contact.dim; ++k) jacobian_.Append(first, end);
  for (int side = 0; side < 2; ++side) {
    // An open contact will act between the surfaces' own points.
    const double sign = side == 0 ? -1 : 1;
    const Vec3d point = LoadVec3(contact.pos) +
                        (closed ? 0 : sign * gap / 2) * LoadVec3(contact.frame);
    for (int dof = last_dof[side]; dof >= 0; dof = m->dof_parentid[dof]) {
      const Spatiald unit = UnitMotion(m, stage.d(), dof, point);
      for (int k = 0; k < contact.dim; ++k) {
        jacobian_.At(boundary.first_row + k, dof) +=
            sign * InFrame(contact, k, unit);
      }
    }
  }
  const FrameVector surface = SurfaceRates(stage, contact);
  for (int k = 1; k < contact.dim; ++k) {
    boundary.start_residual[k] = boundary.law.damping(k) * surface[k];
  }
  Measure(stage, motion, closed, boundary);
}

void BoundarySet::AddLimit(Stage& stage, const StepMotion& motion,
                           Boundary::Kind kind, int id, int side, bool closed) {
  const mjModel* m = stage.m();
  const bool joint = kind == Boundary::Kind::kJointLimit;
  const double distance = TraceLimit(stage, kind, id, side, limit_row_).value;
  if (limit_row_.entries().empty()) return;
  NearBoundary& boundary = boundaries_.emplace_back(NearBoundary{
      .law = joint ? BoundaryLaw(m, m->jnt_solref + mjNREF * id,
                                 m->jnt_solimp + mjNIMP * id,
                                 m->dof_invweight0[m->jnt_dofadr[id]])
                   : BoundaryLaw(m, m->tendon_solref_lim + mjNREF * id,
                                 m->tendon_solimp_lim + mjNIMP * id,
                                 m->tendon_invweight0[id]),
      .gap = distance - (joint ? m->jnt_margin : m->tendon_margin)[id],
      .first_row = jacobian_.size(),
      .kind = kind,
      .id = id,
      .side = side});
  const auto [first, last] =
      std::ranges::minmax(limit_row_.entries(), {}, &SparseRow::Entry::dof);
  jacobian_.Append(first.dof, last.dof + 1);
  for (const SparseRow::Entry& entry : limit_row_.entries()) {
    jacobian_.At(boundary.first_row, entry.dof) += entry.value.value;
  }
  Measure(stage, motion, closed, boundary);
}

void BoundarySet::AddLimits(Stage& stage, const StepMotion& motion) {
  const mjModel* m = stage.m();
  const mjData* d = stage.d();
  for (int row = d->ne + d->nf; row < d->ne + d->nf + d->nl; ++row) {
    AddLimit(stage, motion, LimitKind(d, row), d->efc_id[row],
             LimitSide(m, d, row), /*closed=*/true);
  }
  ForEachNearbyLimit(m, d, nearby_.dof_travel(),
                     [&](const Boundary& limit, double gap) {
                       if (gap < 0) return;
                       AddLimit(stage, motion, limit.kind, limit.id, limit.side,
                                /*closed=*/false);
                     });
}

absl::Status BoundarySet::Find(Stage& stage, const StepMotion& motion,
                               double timestep, double reach) {
  const mjModel* m = stage.m();
  const mjData* d = stage.d();
  stride_.resize(m->nv);
  bend_.resize(m->nv);
  for (int dof = 0; dof < m->nv; ++dof) {
    stride_[dof] =
        kStridesAhead * timestep * (d->qvel[dof] + motion.velocity_change[dof]);
    bend_[dof] = timestep * timestep * d->qacc[dof];
  }
  nearby_.Reset(m, d, stride_, bend_);
  MJGRAD_RETURN_IF_ERROR(contacts_.Find(m, d, nearby_, reach));

  boundaries_.clear();
  jacobian_.Clear();
  for (const mjContact& contact : std::span(d->contact, d->ncon)) {
    if (contact.efc_address < 0) continue;
    AddContact(stage, motion, contact, /*closed=*/true,
               contact.dist - contact.includemargin);
  }
  for (const auto& [contact, gap] : contacts_.open()) {
    AddContact(stage, motion, *contact, /*closed=*/false, gap);
  }
  AddLimits(stage, motion);
  return absl::OkStatus();
}

Var BoundarySet::TraceGap(Stage& stage, const NearBoundary& boundary) {
  const mjContact* contact = boundary.contact;
  if (contact == nullptr) {
    return TraceLimit(stage, boundary.kind, boundary.id, boundary.side,
                      limit_row_);
  }
  if (boundary.closed()) {
    return stage.Contact(static_cast<int>(contact - stage.d()->contact))
        .distance;
  }
  if (const std::optional<ContactFeature> feature =
          contacts_.Identify(*contact)) {
    return stage.TraceContact(*feature).distance;
  }
  // To first order, the distance between any two shapes follows their nearest
  // material points. Only the shapes' own parameters are then missed.
  const mjModel* m = stage.m();
  if (stage.model().has_inputs()) {
    stage.simulator().reporter().Add(
        Note::Kind::kInfo,
        "%v and %v are about to touch with no analytic form, so their "
        "smoothing "
        "ignores the geoms' size and placement parameters",
        ContactSide(m, *contact, 0), ContactSide(m, *contact, 1));
  }
  const auto point = [&](int side) {
    return stage.kinematics().Point(m->geom_bodyid[contact->geom[side]],
                                    LoadVec3(contact->pos));
  };
  return Dot(Vec3v(LoadVec3(contact->frame)), point(1) - point(0));
}

}  // namespace mjgrad
