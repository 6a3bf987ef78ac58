// The geometry of one contact point as a smooth function of its geoms' poses.
//
// MuJoCo's colliders choose features (a corner, an edge, a face) and then
// measure between them. IdentifyContact recovers that choice from a contact,
// and EvaluateContact repeats the measurement with the choice frozen. That
// gives the contact's derivative, and lets one contact point be followed
// through a step.

#ifndef MJGRAD_PLUGIN_COLLISION_CONTACT_GEOMETRY_H_
#define MJGRAD_PLUGIN_COLLISION_CONTACT_GEOMETRY_H_

#include <mujoco/mujoco.h>

#include <array>
#include <optional>

#include "plugin/collision/feature_parts.h"
#include "plugin/math/rotation.h"
#include "plugin/math/vec3.h"

namespace mjgrad {

template <typename T>
struct GeomState {
  Pose<T> pose;  // In the world frame.
  Vec3<T> size;  // mjModel's geom_size.

  // The rows of G, where a mesh's scale moves each vertex by δx = G x in the
  // geom's frame. G is symmetric, and its value is zero. Null if it is
  // constant.
  const std::array<Vec3<T>, 3>* strain = nullptr;
};

// The geom as mj_kinematics left it in `d`.
inline GeomState<double> GeomStateOf(const mjModel* m, const mjData* d,
                                     int geom) {
  return {{LoadVec3(d->geom_xpos + 3 * geom),
           {Mat3::Load(d->geom_xmat + 9 * geom)}},
          LoadVec3(m->geom_size + 3 * geom)};
}

// The fields of mjContact, in the world frame.
template <typename T>
struct ContactGeometry {
  T distance;        // Negative in penetration.
  Vec3<T> position;  // Midway between the surfaces.
  Vec3<T> normal;    // From the first geom to the second.
  // What mju_makeFrame is given for the first tangent; zero for its default.
  Vec3<T> tangent_seed;
};

// Which parts of two geoms touch. Plain data, cheap to copy.
struct ContactFeature {
  std::array<int, 2> geom = {-1, -1};

  // MuJoCo found this contact by iteration on a curved shape, so its numbers
  // only approximate those of EvaluateContact.
  bool approximate = false;

  // The choice of features is tied, or MuJoCo's collider jumps here.
  bool degenerate = false;

  // The rest is private to plugin/collision.
  ContactKind kind = ContactKind::kPlaneSphere;
  EdgeTie tie = EdgeTie::kNone;
  std::array<int, 2> choice = {0, 0};  // Each kind's evaluator explains these.
  Touch touch;
  Touch first_touch;  // Of the pair's first contact, for kConvexRetry.
  double margin = 0;  // The pair's margin plus gap, for a height field.
};

// The features of d->contact[index]. `d` must hold the poses and the contacts
// of one mj_collision. Returns nothing for a contact with no analytic form:
// flexes, SDFs, libccd, or features that do not reproduce the contact.
std::optional<ContactFeature> IdentifyContact(const mjModel* m, const mjData* d,
                                              int index);

// The contact at any poses near those it was identified at, touching or not.
// T is double or Var.
template <typename T>
ContactGeometry<T> EvaluateContact(const mjModel* m,
                                   const ContactFeature& feature,
                                   const GeomState<T>& first,
                                   const GeomState<T>& second);

// The rows of mjContact's frame: the normal and two tangents. Matches
// mju_makeFrame.
template <typename T>
std::array<Vec3<T>, 3> ContactFrame(const ContactGeometry<T>& contact) {
  const Vec3<T>& normal = contact.normal;
  Vec3<T> seed = contact.tangent_seed;
  if (Norm(Value(seed)) < 0.5) {
    seed = UnitVector(Abs(Value(normal[1])) < 0.5 ? 1 : 2);
  }
  const Vec3<T> tangent =
      Normalized(AddScaled(seed, -Dot(normal, seed), normal));
  return {normal, tangent, Cross(normal, tangent)};
}

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_COLLISION_CONTACT_GEOMETRY_H_
