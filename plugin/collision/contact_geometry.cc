#include "plugin/collision/contact_geometry.h"

#include <mujoco/mujoco.h>

#include <optional>

#include "plugin/collision/capsule_box.h"
#include "plugin/collision/collider.h"
#include "plugin/collision/convex_contact.h"
#include "plugin/collision/feature_parts.h"
#include "plugin/collision/observed_contact.h"
#include "plugin/collision/plane_contact.h"
#include "plugin/collision/polytope_contact.h"
#include "plugin/collision/prism_facet.h"
#include "plugin/collision/round_contact.h"

namespace mjgrad {
namespace {

// MuJoCo orders each pair so that first ≤ second.
bool Identify(const ObservedContact& contact, ContactFeature& feature) {
  const int first = contact.Type(0);
  const int second = contact.Type(1);
  if (second > mjGEOM_MESH || !HasStockCollider(contact.m, contact.geom)) {
    return false;
  }
  if (first == mjGEOM_PLANE) return IdentifyPlaneContact(contact, feature);
  if ((first == mjGEOM_SPHERE && second != mjGEOM_ELLIPSOID &&
       second != mjGEOM_MESH) ||
      (first == mjGEOM_CAPSULE && second == mjGEOM_CAPSULE)) {
    return IdentifyRoundContact(contact, feature);
  }
  if (first == mjGEOM_CAPSULE && second == mjGEOM_BOX) {
    return IdentifyCapsuleBox(contact, feature);
  }
  if (first == mjGEOM_BOX && second == mjGEOM_BOX) {
    return IdentifyPolytopeContact(contact, feature);
  }
  return IdentifyConvexContact(contact, feature);
}

}  // namespace

std::optional<ContactFeature> IdentifyContact(const mjModel* m, const mjData* d,
                                              int index) {
  const int* geom = d->contact[index].geom;
  std::optional<ContactFeature> feature;
  if (geom[0] >= 0 && geom[1] >= 0) {
    feature.emplace().geom = {geom[0], geom[1]};
    if (!Identify(ObservedContact(m, d, index), *feature)) feature.reset();
  }
  return feature;
}

template <typename T>
ContactGeometry<T> EvaluateContact(const mjModel* m,
                                   const ContactFeature& feature,
                                   const GeomState<T>& first,
                                   const GeomState<T>& second) {
  if (feature.kind < ContactKind::kSphereSphere) {
    return EvaluatePlaneContact(m, feature, first, second);
  }
  if (feature.kind < ContactKind::kCapsuleEndBox) {
    return EvaluateRoundContact(m, feature, first, second);
  }
  if (feature.kind < ContactKind::kClippedByFirst) {
    return EvaluateCapsuleBox(m, feature, first, second);
  }
  if (feature.kind < ContactKind::kConvex) {
    return EvaluatePolytopeContact(m, feature, first, second);
  }
  if (feature.kind < ContactKind::kPrismFacet) {
    return EvaluateConvexContact(m, feature, first, second);
  }
  return EvaluatePrismFacet(m, feature, first, second);
}

MJGRAD_INSTANTIATE_EVALUATOR(EvaluateContact);

}  // namespace mjgrad
