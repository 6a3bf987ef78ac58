#include "plugin/traced_step/kinks.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "plugin/collision/rocking_face.h"
#include "plugin/converged_step/boundary.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/unknown_value.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {
namespace {

constexpr double kNearGap = 1e-8;     // m or rad.
constexpr double kNearSwitch = 1e-7;  // Relative to the row's accelerations.

// How far a row's residual is from switching its force law, in m/s² or rad/s².
double DistanceToSwitch(const mjData* d, std::span<const double> residuals,
                        int row) {
  const double residual = residuals[row];
  if (row < d->ne + d->nf) {
    return std::abs(std::abs(residual) -
                    d->efc_R[row] * d->efc_frictionloss[row]);
  }
  if (d->efc_type[row] != mjCNSTR_CONTACT_ELLIPTIC) return std::abs(residual);
  const mjContact& contact = d->contact[d->efc_id[row]];
  const double* own = &residuals[contact.efc_address];
  double squared = 0;
  for (int k = 1; k < contact.dim; ++k) {
    const double slip = own[k] * contact.friction[k - 1];
    squared += slip * slip;
  }
  const double slip = std::sqrt(squared);
  return std::min(std::abs(own[0] - slip),
                  std::abs(own[0] + slip / (contact.mu * contact.mu)));
}

void NoteSwitchingRows(Stage& stage) {
  const mjModel* m = stage.m();
  const mjData* d = stage.d();
  for (int row = d->ne; row < d->nefc; ++row) {
    if (DistanceToSwitch(d, stage.simulator().row_residuals(), row) >
        kNearSwitch * (1e-3 + std::abs(d->efc_aref[row]))) {
      continue;
    }
    const int id = d->efc_id[row];
    switch (const int type = d->efc_type[row]) {
      case mjCNSTR_FRICTION_DOF:
      case mjCNSTR_LIMIT_JOINT:
        stage.NoteKink(
            "the constraint force on %v is about to switch",
            Element{m, mjOBJ_JOINT,
                    type == mjCNSTR_LIMIT_JOINT ? id : m->dof_jntid[id]});
        break;
      case mjCNSTR_FRICTION_TENDON:
      case mjCNSTR_LIMIT_TENDON:
        stage.NoteKink("the constraint force on %v is about to switch",
                       Element{m, mjOBJ_TENDON, id});
        break;
      case mjCNSTR_CONTACT_FRICTIONLESS:
      case mjCNSTR_CONTACT_PYRAMIDAL:
      case mjCNSTR_CONTACT_ELLIPTIC:
        stage.NoteKink("%v and %v are about to stick, slip or let go",
                       ContactSide(m, d->contact[id], 0),
                       ContactSide(m, d->contact[id], 1));
        break;
      default:
        RefuseUnknown("constraint type", type);
    }
  }
}

void NoteLimits(Stage& stage, Boundary::Kind kind, mjtObj type, mjtSize count,
                const mjtBool* limited, const double* margins) {
  for (int id = 0; id < count; ++id) {
    if (!limited[id]) continue;
    for (const int side : {-1, 1}) {
      if (std::abs(LimitDistance(stage.m(), stage.d(), kind, id, side) -
                   margins[id]) < kNearGap) {
        stage.NoteKink("%v is exactly at its limit; the slope is one-sided",
                       Element{stage.m(), type, id});
      }
    }
  }
}

}  // namespace

void NoteKinks(Stage& stage) {
  const mjModel* m = stage.m();
  NoteSwitchingRows(stage);
  // Within a split step, boundaries are touched on purpose.
  if (stage.simulator().holds_boundaries() || Disabled(m, mjDSBL_CONSTRAINT))
    return;
  for (const mjContact& contact :
       std::span(stage.d()->contact, stage.d()->ncon)) {
    if (std::abs(contact.dist - contact.includemargin) < kNearGap) {
      stage.NoteKink("%v and %v touch at zero distance; the slope is one-sided",
                     ContactSide(m, contact, 0), ContactSide(m, contact, 1));
    }
  }
  if (Disabled(m, mjDSBL_LIMIT)) return;
  NoteLimits(stage, Boundary::Kind::kJointLimit, mjOBJ_JOINT, m->njnt,
             m->jnt_limited, m->jnt_margin);
  NoteLimits(stage, Boundary::Kind::kTendonLimit, mjOBJ_TENDON, m->ntendon,
             m->tendon_limited, m->tendon_margin);
}

void NoteRockingFaces(Stage& stage) {
  const mjModel* m = stage.m();
  const mjData* d = stage.d();
  for (int index = 0; index < d->ncon; ++index) {
    if (!FindRockingFace(m, d, index).has_value()) continue;
    stage.NoteKink(
        "%v and %v rock on too few contact points, so chained slopes can grow "
        "far too large; %s",
        ContactSide(m, d->contact[index], 0),
        ContactSide(m, d->contact[index], 1),
        m->geom_type[d->contact[index].geom[0]] == mjGEOM_PLANE
            ? "set smooth"
            : "enable multiccd");
  }
}

}  // namespace mjgrad
