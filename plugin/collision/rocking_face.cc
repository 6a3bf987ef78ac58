#include "plugin/collision/rocking_face.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "plugin/collision/collider.h"
#include "plugin/collision/observed_contact.h"
#include "plugin/collision/polytope_face.h"
#include "plugin/collision/solid.h"
#include "plugin/collision/tolerances.h"
#include "plugin/mujoco_data/flags.h"

namespace mjgrad {
namespace {

struct FlatSide {
  Vec3d outward;  // In the geom's frame.
  double radius;
  bool has_spare_corner = true;  // One that is not among the pair's points.
};

bool IsPointOfPair(const ObservedContact& contact, const Vec3d& point) {
  for (int i = contact.index; contact.SamePair(i); ++i) {
    const Vec3d offset = LoadVec3(contact.d->contact[i].pos) - point;
    if (Norm(Cross(offset, contact.normal)) < kRoughlyExact) return true;
  }
  return false;
}

std::optional<FlatSide> FlatSideOf(const ObservedContact& contact, int side) {
  const Solid<double> solid(contact.m, contact.geom[side], contact.state[side]);
  const Vec3d outward =
      Unrotate(solid.state.pose.rotation, contact.Outward(side));
  if (solid.type == mjGEOM_PLANE)
    return {{UnitVector(2), std::numeric_limits<double>::infinity()}};
  if (solid.type == mjGEOM_CYLINDER)
    return {{{0, 0, outward[2] > 0 ? 1.0 : -1.0}, solid.state.size[0]}};
  if ((solid.type != mjGEOM_BOX && solid.type != mjGEOM_MESH) ||
      Face::Count(solid) == 0) {
    return {};
  }
  const Face face(solid, FaceToward(solid, outward));
  Vec3d center;
  for (int k = 0; k < face.size(); ++k)
    center = AddScaled(center, 1.0 / face.size(), solid.Vertex(face.Corner(k)));
  FlatSide flat = {face.normal(), 0, false};
  for (int k = 0; k < face.size(); ++k) {
    const Vec3d corner = solid.Vertex(face.Corner(k));
    flat.radius = std::max(flat.radius, Norm(corner - center));
    flat.has_spare_corner |=
        !IsPointOfPair(contact, solid.state.pose.ToWorld(corner));
  }
  return flat;
}

// In N.
double PairLoad(const ObservedContact& contact) {
  double load = 0;
  for (int i = contact.index; contact.SamePair(i); ++i) {
    std::array<double, 6> force;
    mj_contactForce(contact.m, contact.d, i, force.data());
    load += force[0];
  }
  return load;
}

}  // namespace

std::optional<RockingFace> FindRockingFace(const mjModel* m, const mjData* d,
                                           int index) {
  const mjContact& found = d->contact[index];
  const std::array geom = std::to_array(found.geom);
  if (found.efc_address < 0 || geom[0] < 0 || geom[1] < 0) return {};
  const bool has_few_points =
      m->geom_type[geom[0]] == mjGEOM_PLANE
          ? m->geom_type[geom[1]] == mjGEOM_MESH
          : Disabled(m, mjDSBL_MULTICCD) && HasConvexCollider(m, geom);
  if (!has_few_points) return {};
  const ObservedContact contact(m, d, index);
  if (contact.SamePair(index - 1)) return {};
  const std::optional<FlatSide> first = FlatSideOf(contact, 0);
  const std::optional<FlatSide> second = FlatSideOf(contact, 1);
  if (!first || !second || !second->has_spare_corner) return {};

  RockingFace face = {{first->outward, -second->outward}, 0};
  std::array<Vec3d, 2> normal;
  Vec3d spin;
  for (const int side : {0, 1}) {
    const int body = m->geom_bodyid[geom[side]];
    normal[side] = contact.state[side].pose.rotation * face.normal[side];
    spin = LoadVec3(d->cvel + 6 * body) - spin;
    face.inverse_weight += m->body_invweight0[2 * body + 1];
  }
  // The face's centre is sunk, and the load can stop its turning at once.
  const double radius = std::min(first->radius, second->radius);
  const double righting = PairLoad(contact) * radius * face.inverse_weight;
  if (radius * Norm(Cross(normal[0], normal[1])) >=
          found.includemargin - found.dist ||
      Norm(Cross(spin, contact.normal)) >=
          kRockingSteps * m->opt.timestep * righting) {
    return {};
  }
  return face;
}

}  // namespace mjgrad
