#include "plugin/converged_step/boundary.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <span>

#include "plugin/collision/contact_geometry.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/laws/impact_tolerances.h"
#include "plugin/math/spatial.h"
#include "plugin/math/vec3.h"
#include "plugin/tree/point_jacobian.h"

namespace mjgrad {
namespace {

bool AreClose(const mjModel* m, const ContactFeature& feature, const Vec3d& a,
              const Vec3d& b) {
  return Norm(a - b) < toi::kSamePoint * PairSize(m, feature);
}

}  // namespace

double PairSize(const mjModel* m, const ContactFeature& feature) {
  const double first = m->geom_rbound[feature.geom[0]];  // Zero for a plane.
  const double second = m->geom_rbound[feature.geom[1]];
  return first > 0 ? std::min(first, second) : second;
}

double LimitDistance(const mjModel* m, const mjData* d, Boundary::Kind kind,
                     int id, int side) {
  if (kind == Boundary::Kind::kTendonLimit)
    return side *
           (m->tendon_range[2 * id + (side + 1) / 2] - d->ten_length[id]);
  const double* position = d->qpos + m->jnt_qposadr[id];
  if (m->jnt_type[id] != mjJNT_BALL) {
    return side * (m->jnt_range[2 * id + (side + 1) / 2] - *position);
  }
  const double angle =
      2 * std::atan2(mju_norm3(position + 1), std::abs(position[0]));
  return std::max(m->jnt_range[2 * id], m->jnt_range[2 * id + 1]) - angle;
}

std::array<int, 2> TreesOfLimit(const mjModel* m, Boundary::Kind kind, int id) {
  if (kind == Boundary::Kind::kJointLimit)
    return {m->body_treeid[m->jnt_bodyid[id]], -1};
  const std::span dofs(m->ten_J_colind + m->ten_J_rowadr[id],
                       m->ten_J_rownnz[id]);
  if (dofs.empty()) return {-1, -1};
  return {m->dof_treeid[dofs.front()], m->dof_treeid[dofs.back()]};
}

std::array<int, 2> TreesOf(const mjModel* m, const Boundary& boundary) {
  if (!IsContact(boundary)) return TreesOfLimit(m, boundary.kind, boundary.id);
  const auto [first, second] = boundary.feature.geom;
  return {m->body_treeid[m->geom_bodyid[first]],
          m->body_treeid[m->geom_bodyid[second]]};
}

ContactGeometry<double> GeometryAt(const mjModel* m, const mjData* d,
                                   const ContactFeature& feature) {
  return EvaluateContact(m, feature, GeomStateOf(m, d, feature.geom[0]),
                         GeomStateOf(m, d, feature.geom[1]));
}

double Margin(const mjModel* m, const Boundary& boundary) {
  switch (boundary.kind) {
    case Boundary::Kind::kJointLimit:
      return m->jnt_margin[boundary.id];
    case Boundary::Kind::kTendonLimit:
      return m->tendon_margin[boundary.id];
    case Boundary::Kind::kContact:
      break;
  }
  return Margin(m, boundary.contact);
}

double Gap(const mjModel* m, const mjData* d, const Boundary& boundary) {
  const double distance =
      boundary.kind == Boundary::Kind::kContact
          ? GeometryAt(m, d, boundary.feature).distance
          : LimitDistance(m, d, boundary.kind, boundary.id, boundary.side);
  return distance - Margin(m, boundary);
}

double GapRate(const mjModel* m, const mjData* d, const Boundary& boundary,
               const double* qvel) {
  const int id = boundary.id;
  if (boundary.kind == Boundary::Kind::kJointLimit) {
    const double* rate = qvel + m->jnt_dofadr[id];
    if (m->jnt_type[id] != mjJNT_BALL) return -boundary.side * *rate;
    const double* turn = d->qpos + m->jnt_qposadr[id];
    return -mju_dot3(turn + 1, rate) /
           std::copysign(std::max(mju_norm3(turn + 1), mjMINVAL), turn[0]);
  }
  if (boundary.kind == Boundary::Kind::kTendonLimit) {
    double rate = 0;
    const int first = m->ten_J_rowadr[id];
    for (int k = first; k < first + m->ten_J_rownnz[id]; ++k)
      rate += d->ten_J[k] * qvel[m->ten_J_colind[k]];
    return -boundary.side * rate;
  }
  const ContactGeometry<double> geometry = GeometryAt(m, d, boundary.feature);
  return PartingSpeed(m, d, boundary.feature.geom, geometry.position,
                      geometry.normal, qvel);
}

double PartingSpeed(const mjModel* m, const mjData* d,
                    std::span<const int, 2> geom, const Vec3d& point,
                    const Vec3d& normal, const double* qvel) {
  const auto velocity = [&](int side) {
    return PointMotion(m, d, m->geom_bodyid[geom[side]], point, qvel).linear;
  };
  return Dot(normal, velocity(1) - velocity(0));
}

void SetGeometry(const ContactGeometry<double>& geometry, mjContact& contact) {
  contact.dist = geometry.distance;
  Store(geometry.position, contact.pos);
  const std::array<Vec3d, 3> frame = ContactFrame(geometry);
  for (int i = 0; i < 3; ++i) Store(frame[i], contact.frame + 3 * i);
}

bool IsSamePoint(const mjModel* m, const mjContact& contact,
                 const ContactFeature& feature, const Vec3d& position) {
  return contact.geom[0] == feature.geom[0] &&
         contact.geom[1] == feature.geom[1] &&
         AreClose(m, feature, LoadVec3(contact.pos), position);
}

int LimitSide(const mjModel* m, const mjData* d, int row) {
  // The row's Jacobian is the distance's gradient, so its sign tells.
  const int id = d->efc_id[row];
  const bool joint = LimitKind(d, row) == Boundary::Kind::kJointLimit;
  if (joint && m->jnt_type[id] == mjJNT_BALL) return 1;
  const auto entry = [&](int dof) {
    if (mj_isSparse(m) == 0) return d->efc_J[row * m->nv + dof];
    const int* columns = d->efc_J_colind + d->efc_J_rowadr[row];
    return d->efc_J[std::find(columns, columns + d->efc_J_rownnz[row], dof) -
                    d->efc_J_colind];
  };
  double along = joint ? entry(m->jnt_dofadr[id]) : 0;
  for (int k = 0; !joint && k < m->ten_J_rownnz[id]; ++k) {
    const int index = m->ten_J_rowadr[id] + k;
    along += d->ten_J[index] * entry(m->ten_J_colind[index]);
  }
  return along > 0 ? -1 : 1;
}

std::optional<Boundary> BoundaryOfRow(const mjModel* m, const mjData* d,
                                      int row, const Simulator* simulator) {
  const int id = d->efc_id[row];
  if (row < d->ne + d->nf) return std::nullopt;
  if (row < d->ne + d->nf + d->nl) {
    return Boundary{LimitKind(d, row), true, id, LimitSide(m, d, row)};
  }
  const mjContact& contact = d->contact[id];
  if (contact.efc_address != row || contact.adhesion != 0) return std::nullopt;
  const std::optional<ContactFeature> feature =
      simulator != nullptr ? simulator->feature(id) : IdentifyContact(m, d, id);
  if (!feature.has_value()) return std::nullopt;
  return Boundary{.closed = true, .feature = *feature, .contact = contact};
}

int FindSame(const mjModel* m, const mjData* d, std::span<const Boundary> list,
             const Boundary& boundary) {
  for (int i = 0; i < std::ssize(list); ++i) {
    const Boundary& other = list[i];
    if (other.kind != boundary.kind || other.id != boundary.id ||
        other.side != boundary.side ||
        other.feature.geom != boundary.feature.geom) {
      continue;
    }
    if (boundary.kind != Boundary::Kind::kContact ||
        AreClose(m, boundary.feature, GeometryAt(m, d, other.feature).position,
                 GeometryAt(m, d, boundary.feature).position)) {
      return i;
    }
  }
  return -1;
}

}  // namespace mjgrad
