#include "plugin/traced_step/contact_tangents.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <optional>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/report.h"
#include "plugin/collision/collider.h"
#include "plugin/collision/contact_geometry.h"
#include "plugin/collision/flush_contact.h"
#include "plugin/converged_step/carried_contacts.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/reporting/element_name.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {
namespace {

using Strain = std::optional<std::array<Vec3v, 3>>;

// Nothing unless the geom is a mesh whose scale is a parameter.
Strain StrainOf(const TracedModel& model, int geom) {
  if (!model.has_inputs() || model.m()->geom_type[geom] != mjGEOM_MESH)
    return {};
  const int first = 6 * model.m()->geom_dataid[geom];
  const Vec3v on = model.Tangent3(ModelField::kMeshStrain, first);
  const Vec3v off = model.Tangent3(ModelField::kMeshStrain, first + 3);
  if (std::ranges::none_of(on.entries, &Var::active)) return {};
  return {{Vec3v(on[0], off[0], off[1]), Vec3v(off[0], on[1], off[2]),
           Vec3v(off[1], off[2], on[2])}};
}

// `strain` must outlive the result.
GeomState<Var> TracedGeom(Stage& stage, int geom, const Strain& strain) {
  return {stage.kinematics().GeomPose(geom),
          stage.model().Get3(ModelField::kGeomSize, 3 * geom),
          strain.has_value() ? &*strain : nullptr};
}

ContactGeometry<Var> TrueGeometry(Stage& stage, const ContactFeature& feature) {
  const mjModel* m = stage.m();
  const auto [first, second] = feature.geom;
  if (feature.degenerate) {
    stage.NoteKink(
        "%v and %v are aligned, so that their contact points can jump",
        Element{m, mjOBJ_GEOM, first}, Element{m, mjOBJ_GEOM, second});
  }
  return EvaluateContact(
      m, feature, TracedGeom(stage, first, StrainOf(stage.model(), first)),
      TracedGeom(stage, second, StrainOf(stage.model(), second)));
}

TracedContact WithFrame(const mjModel* m, int first, int second,
                        const ContactGeometry<Var>& geometry) {
  return {{m->geom_bodyid[first], m->geom_bodyid[second]},
          geometry.distance,
          geometry.position,
          ContactFrame(geometry)};
}

// A collider of the user's own may read more than the poses, and differences of
// a pose say nothing about a geom's shape.
bool CanDifference(Stage& stage, const std::array<int, 2>& geom) {
  return std::ranges::all_of(
             geom,
             [&](int id) {
               return id >= 0 && !StrainOf(stage.model(), id).has_value() &&
                      !IsActive(
                          stage.model().Get3(ModelField::kGeomSize, 3 * id));
             }) &&
         HasStockCollider(stage.m(), geom);
}

TracedContact DifferenceContact(Stage& stage, int index) {
  const mjModel* m = stage.m();
  const mjContact& found = stage.d()->contact[index];
  const auto [first, second] = found.geom;
  if (!CanDifference(stage, {first, second})) {
    stage.Unsupported(
        absl::StrFormat("the contact between %v and %v has no analytic form",
                        ContactSide(m, found, 0), ContactSide(m, found, 1)));
    return {};
  }
  ColliderDifferences& differences = stage.collider_differences();
  ContactGeometry<Var> geometry;
  const absl::Status status = differences.Trace(
      m, stage.simulator().d(), index,
      {stage.kinematics().GeomPose(first), stage.kinematics().GeomPose(second)},
      geometry);
  if (!status.ok()) {
    stage.Unsupported(status.message());
    return {};
  }
  stage.simulator().reporter().Add(
      Note::Kind::kFallback,
      "a contact between %v and %v has no analytic form, so their collider "
      "alone was differenced",
      ContactSide(m, found, 0), ContactSide(m, found, 1));
  if (differences.jumps()) {
    stage.NoteKink("a contact between %v and %v jumps within eps of this state",
                   ContactSide(m, found, 0), ContactSide(m, found, 1));
  }
  return WithFrame(m, first, second, geometry);
}

}  // namespace

TracedContact TraceFeature(Stage& stage, const ContactFeature& feature) {
  return WithFrame(stage.m(), feature.geom[0], feature.geom[1],
                   TrueGeometry(stage, feature));
}

TracedContact TraceFoundContact(Stage& stage, int index) {
  const mjModel* m = stage.m();
  const mjContact& found = stage.d()->contact[index];
  std::optional<ContactFeature> feature;
  if (!stage.simulator().is_held(index))
    feature = IdentifyFlushContact(m, stage.d(), index);
  if (!feature.has_value()) feature = stage.simulator().feature(index);
  if (!feature.has_value()) return DifferenceContact(stage, index);
  ContactGeometry<Var> geometry = TrueGeometry(stage, *feature);
  if (feature->approximate) {
    NoteTrueGeometry(m, found, stage.simulator().reporter());
    const ColliderError error(m, stage.d(), found,
                              {geometry.distance.value,
                               Value(geometry.position),
                               Value(geometry.normal),
                               {}});
    geometry = error.AddTo(geometry,
                           stage.kinematics().GeomPose(error.geom()).rotation);
  }
  // A narrow solimp magnifies even the rounding error of the distance.
  stage.Expect(geometry.distance, found.dist, 1, mjOBJ_GEOM, found.geom[1],
               "contact distance");
  geometry.distance.value = found.dist;
  return WithFrame(m, found.geom[0], found.geom[1], geometry);
}

}  // namespace mjgrad
