#include "plugin/whole_body/coriolis.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <span>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/report.h"
#include "mjgrad/whole_body.h"
#include "plugin/math/spatial.h"
#include "plugin/math/vec3.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/tree/axis_tree.h"
#include "plugin/whole_body/frame_terms.h"
#include "plugin/whole_body/moving_tree.h"

namespace mjgrad {
namespace {

// The tendon's own, plus gear² × that of each actuator that pulls it.
double TendonArmature(const mjModel* m, int tendon) {
  double armature = m->tendon_armature[tendon];
  if (m->tendon_actuatorid[tendon] == -1) return armature;
  for (int i = 0; i < m->nactuator; ++i) {
    if (m->actuator_trntype[i] != mjTRN_TENDON ||
        m->actuator_trnid[2 * i] != tendon) {
      continue;
    }
    const double gear = m->actuator_gear[6 * m->actuator_outadr[i]];
    armature += gear * gear * m->actuator_armature[i];
  }
  return armature;
}

// True if MuJoCo's sparse M has room for every pair of the tendon's dofs.
bool FitsMassMatrix(const mjModel* m, int tendon) {
  const std::span dofs(m->ten_J_colind + m->ten_J_rowadr[tendon],
                       m->ten_J_rownnz[tendon]);
  if (dofs.empty()) return true;
  const int last = dofs.back();
  return std::ranges::includes(
      std::span(m->M_colind + m->M_rowadr[last], m->M_rownnz[last]), dofs);
}

Vec3d SiteVelocity(const MovingTree& moving, int site) {
  const int body = moving.m->site_bodyid[site];
  return ShiftMotion(moving.coasting[moving.tree.OfBody(body)].velocity,
                     LoadVec3(moving.d->site_xpos + 3 * site) -
                         Origin(moving.m, moving.d, body))
      .linear;
}

Vec3d LinearColumn(std::span<const double> jacobian, int dof, int nv) {
  return {jacobian[3 * nv + dof], jacobian[4 * nv + dof],
          jacobian[5 * nv + dof]};
}

}  // namespace

void CoriolisMatrix::WriteBodies(const MovingTree& moving,
                                 std::span<double> coriolis) {
  const AxisTree& tree = moving.tree;
  const int nv = moving.nv();
  moving.SumSubtree(/*top_body=*/0, composites_);
  axis_rates_.resize(tree.size());
  std::ranges::fill(coriolis, 0);
  for (int j = 1; j < tree.size(); ++j) {
    // Axis j and an axis i before it share the bodies that j moves.
    const SpatialInertia& inertia = composites_[j].inertia;
    const CoriolisFactor& factor = composites_[j].coriolis;
    const Spatiald& motion = tree[j].motion;
    axis_rates_[j] = moving.AxisRate(j);
    const Spatiald wrench = inertia * axis_rates_[j] + 0.5 * (factor * motion);
    const Spatiald by_rate = inertia * motion;
    const Vec3d by_motion = 0.5 * factor.TransposeTimes(motion);
    for (int i = j; i != 0; i = tree[i].parent) {
      coriolis[tree[i].dof * nv + tree[j].dof] = Dot(tree[i].motion, wrench);
      coriolis[tree[j].dof * nv + tree[i].dof] =
          Dot(by_rate, axis_rates_[i]) + Dot(by_motion, tree[i].motion.angular);
    }
  }
}

absl::Status CoriolisMatrix::FindLengthJacobian(const MovingTree& moving,
                                                int tendon) {
  const mjModel* m = moving.m;
  const int nv = moving.nv();
  site_jacobian_.resize(6 * nv);
  site_jacobian_rate_.resize(6 * nv);
  length_jacobian_.assign(nv, 0);
  length_jacobian_rate_.assign(nv, 0);
  // Adds uᵀ J and its rate.
  const auto add_end = [&](int site, const Vec3d& u, const Vec3d& u_rate) {
    WriteJacobians(moving, Frame::Site(site), composites_, site_jacobian_,
                   site_jacobian_rate_);
    for (int dof = 0; dof < nv; ++dof) {
      const Vec3d column = LinearColumn(site_jacobian_, dof, nv);
      length_jacobian_[dof] += Dot(u, column);
      length_jacobian_rate_[dof] +=
          Dot(u_rate, column) +
          Dot(u, LinearColumn(site_jacobian_rate_, dof, nv));
    }
  };
  const auto unsupported = [&](const char* reason) {
    return absl::FailedPreconditionError(absl::StrFormat(
        "%v has armature and %s", Element{m, mjOBJ_TENDON, tendon}, reason));
  };

  double divisor = 1;
  int previous = -1;  // The site before this one in the same branch.
  const int first = m->tendon_adr[tendon];
  for (int wrap = first; wrap < first + m->tendon_num[tendon]; ++wrap) {
    if (m->wrap_type[wrap] == mjWRAP_PULLEY) {
      divisor = m->wrap_prm[wrap];
      previous = -1;
      continue;
    }
    if (m->wrap_type[wrap] != mjWRAP_SITE) {
      return unsupported("wraps a geom, which MuJoCo refuses too; remove one");
    }
    const int site = m->wrap_objid[wrap];
    if (previous >= 0) {
      const Vec3d chord = LoadVec3(moving.d->site_xpos + 3 * site) -
                          LoadVec3(moving.d->site_xpos + 3 * previous);
      const double length = Norm(chord);
      if (length < mjMINVAL) {
        return unsupported("a segment of zero length; move its sites apart");
      }
      const Vec3d u = chord / length;
      const Vec3d chord_rate =
          SiteVelocity(moving, site) - SiteVelocity(moving, previous);
      const Vec3d u_rate = (chord_rate - Dot(u, chord_rate) * u) / length;
      add_end(site, u / divisor, u_rate / divisor);
      add_end(previous, -u / divisor, -u_rate / divisor);
    }
    previous = site;
  }
  return absl::OkStatus();
}

absl::Status CoriolisMatrix::Write(const MovingTree& moving,
                                   std::span<double> coriolis,
                                   std::span<double> mass_matrix_rate,
                                   ReportWriter& report) {
  const mjModel* m = moving.m;
  const int nv = moving.nv();
  if (coriolis.empty()) coriolis = mass_matrix_rate;  // Ṁ is formed in place.
  WriteBodies(moving, coriolis);

  // A tendon adds armature × Jᵀ J to M, and so armature × Jᵀ J̇ to C.
  for (int tendon = 0; tendon < m->ntendon; ++tendon) {
    if (m->wrap_type[m->tendon_adr[tendon]] == mjWRAP_JOINT) continue;
    const double armature = TendonArmature(m, tendon);
    if (armature == 0) continue;
    MJGRAD_RETURN_IF_ERROR(FindLengthJacobian(moving, tendon));
    for (int dof = 0; dof < nv; ++dof) {
      if (length_jacobian_[dof] == 0) continue;
      mju_addToScl(&coriolis[dof * nv], length_jacobian_rate_.data(),
                   armature * length_jacobian_[dof], nv);
    }
    if (!mass_matrix_rate.empty() && !FitsMassMatrix(m, tendon)) {
      report.Add(Note::Kind::kInfo,
                 "the armature of %v couples dofs that MuJoCo's sparse M does "
                 "not; mass_matrix_rate keeps those entries",
                 Element{m, mjOBJ_TENDON, tendon});
    }
  }

  if (mass_matrix_rate.empty()) return absl::OkStatus();
  for (int i = 0; i < nv; ++i) {
    for (int j = 0; j <= i; ++j) {
      const double sum = coriolis[i * nv + j] + coriolis[j * nv + i];
      mass_matrix_rate[i * nv + j] = mass_matrix_rate[j * nv + i] = sum;
    }
  }
  return absl::OkStatus();
}

}  // namespace mjgrad
