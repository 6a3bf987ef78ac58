// A surface in configuration space where a constraint switches on or off: one
// contact point, or one side of a limit.

#ifndef MJGRAD_PLUGIN_CONVERGED_STEP_BOUNDARY_H_
#define MJGRAD_PLUGIN_CONVERGED_STEP_BOUNDARY_H_

#include <mujoco/mujoco.h>

#include <array>
#include <optional>
#include <span>

#include "plugin/collision/contact_geometry.h"
#include "plugin/math/vec3.h"
#include "plugin/reporting/element_name.h"

namespace mjgrad {

class Simulator;

struct Boundary {
  enum class Kind { kContact, kJointLimit, kTendonLimit };

  Kind kind = Kind::kContact;
  bool closed = false;  // Whether the constraint acts.

  // For a limit: the joint or tendon, and −1 for its lower or +1 for its upper
  // end. A ball joint has only an upper one.
  int id = -1;
  int side = 0;

  // For a contact: its features, and MuJoCo's parameters for it.
  ContactFeature feature;
  mjContact contact;

  // While held, it also overrules MuJoCo's other contacts between its geoms. At
  // zero depth those of the iterative colliders are noise.
  bool overrules_pair = false;
};

inline bool IsContact(const Boundary& boundary) {
  return boundary.kind == Boundary::Kind::kContact;
}

// The sign of the gap on the side where the boundary has its present state.
inline double Orientation(const Boundary& boundary) {
  return boundary.closed ? -1 : 1;
}

// A limit's distance from its range's end, as MuJoCo measures it. A tendon's
// needs mj_tendon.
double LimitDistance(const mjModel* m, const mjData* d, Boundary::Kind kind,
                     int id, int side);

// The trees at a boundary's two ends, or −1 for one that never moves.
std::array<int, 2> TreesOf(const mjModel* m, const Boundary& boundary);
std::array<int, 2> TreesOfLimit(const mjModel* m, Boundary::Kind kind, int id);

// A contact's geometry at the geom poses in `d`.
ContactGeometry<double> GeometryAt(const mjModel* m, const mjData* d,
                                   const ContactFeature& feature);

// Distance minus margin, in m or rad. MuJoCo's constraint acts where this is
// negative.
double Gap(const mjModel* m, const mjData* d, const Boundary& boundary);

// The gap's rate for the velocity `qvel`, at the poses in `d`. It needs
// mj_comPos.
double GapRate(const mjModel* m, const mjData* d, const Boundary& boundary,
               const double* qvel);

// The same for a contact of these geoms, given its point and its normal.
double PartingSpeed(const mjModel* m, const mjData* d,
                    std::span<const int, 2> geom, const Vec3d& point,
                    const Vec3d& normal, const double* qvel);

// The distance at which a boundary's constraint starts.
double Margin(const mjModel* m, const Boundary& boundary);

// A height field's collider swells the shapes by their margin, and reports only
// what then overlaps.
inline double Margin(const mjModel* m, const mjContact& contact) {
  const bool on_field =
      contact.geom[0] >= 0 && m->geom_type[contact.geom[0]] == mjGEOM_HFIELD;
  return on_field ? 0 : contact.includemargin;
}

// Of the contact or limit that has this row in `d`.
inline double GapOfRow(const mjModel* m, const mjData* d, int row) {
  if (row < d->ne + d->nf + d->nl) return d->efc_pos[row] - d->efc_margin[row];
  const mjContact& contact = d->contact[d->efc_id[row]];
  return contact.dist - Margin(m, contact);
}

// Overwrites a contact's distance, position and frame.
void SetGeometry(const ContactGeometry<double>& geometry, mjContact& contact);

// The smaller of two geoms' bounding radii.
double PairSize(const mjModel* m, const ContactFeature& feature);

// True if `contact` joins the same geoms as `feature`, at `position`.
bool IsSamePoint(const mjModel* m, const mjContact& contact,
                 const ContactFeature& feature, const Vec3d& position);

// Which end of its range a limit's row in mjData guards: −1 or +1.
int LimitSide(const mjModel* m, const mjData* d, int row);

inline Boundary::Kind LimitKind(const mjData* d, int row) {
  return d->efc_type[row] == mjCNSTR_LIMIT_JOINT ? Boundary::Kind::kJointLimit
                                                 : Boundary::Kind::kTendonLimit;
}

// The speed at which the contact or limit whose first row is `row` opens.
inline double NormalSpeed(const mjData* d, int row) {
  const bool pyramid = d->efc_type[row] == mjCNSTR_CONTACT_PYRAMIDAL;
  return pyramid ? (d->efc_vel[row] + d->efc_vel[row + 1]) / 2
                 : d->efc_vel[row];
}

// The joint or tendon of a limit.
inline Element LimitElement(const mjModel* m, const Boundary& limit) {
  return {
      m, limit.kind == Boundary::Kind::kJointLimit ? mjOBJ_JOINT : mjOBJ_TENDON,
      limit.id};
}

// The closed boundary whose first row in `d` is `row`. Adhesive contacts, and
// those with no analytic form, are not boundaries. Without `simulator`, whose
// data `d` would be, it finds the features itself.
std::optional<Boundary> BoundaryOfRow(const mjModel* m, const mjData* d,
                                      int row,
                                      const Simulator* simulator = nullptr);

// The index of the same limit, or of the same contact point at the poses in
// `d`; or −1.
int FindSame(const mjModel* m, const mjData* d, std::span<const Boundary> list,
             const Boundary& boundary);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_CONVERGED_STEP_BOUNDARY_H_
