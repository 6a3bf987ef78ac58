// The faces of boxes and meshes, and where on them a point lies. Everything is
// in the geom's own frame.

#ifndef MJGRAD_PLUGIN_COLLISION_POLYTOPE_FACE_H_
#define MJGRAD_PLUGIN_COLLISION_POLYTOPE_FACE_H_

#include <mujoco/mujoco.h>

#include <array>
#include <optional>

#include "plugin/collision/feature_parts.h"
#include "plugin/collision/solid.h"
#include "plugin/math/vec3.h"

namespace mjgrad {

// A face of a box or a polygon of a mesh.
class Face {
 public:
  template <typename T>
  Face(const Solid<T>& solid, int face) {
    if (solid.type == mjGEOM_BOX) {
      normal_[face / 2] = face % 2 == 1 ? 1 : -1;
      box_corners_ = BoxFaceCorners(face);
      return;
    }
    const mjModel* m = solid.m;
    const int polygon = m->mesh_polyadr[m->geom_dataid[solid.geom]] + face;
    normal_ = LoadVec3(m->mesh_polynormal + 3 * polygon);
    mesh_corners_ = m->mesh_polyvert + m->mesh_polyvertadr[polygon];
    size_ = m->mesh_polyvertnum[polygon];
  }

  static int Count(const Solid<double>& solid) {
    if (solid.type == mjGEOM_BOX) return 6;
    return solid.m->mesh_polynum[solid.m->geom_dataid[solid.geom]];
  }

  const Vec3d& normal() const { return normal_; }
  int size() const { return size_; }

  // k may be size(), for the first corner again.
  int Corner(int k) const {
    if (k == size_) k = 0;
    return mesh_corners_ != nullptr ? mesh_corners_[k] : box_corners_[k];
  }

  // The corner from which MuJoCo measures depth.
  int Anchor() const { return Corner(size_ - 1); }

 private:
  Vec3d normal_;
  int size_ = 4;
  std::array<int, 4> box_corners_{};
  const int* mesh_corners_ = nullptr;
};

// The face whose normal is nearest to `direction`.
int FaceToward(const Solid<double>& solid, const Vec3d& direction);

// The same, for a face that holds `point`. Several polygons of a mesh can have
// one normal.
int FaceHolding(const Solid<double>& solid, const Vec3d& direction,
                const Vec3d& point);

// The face roughly toward `direction` that has `point` at `height` above it.
std::optional<int> FaceBelow(const Solid<double>& solid, const Vec3d& direction,
                             const Vec3d& point, double height);

// The corner or edge of `face` that holds `point`, or else its plane. Offsets
// along `ignored`, a unit vector or zero, do not count.
Part LocateOnFace(const Solid<double>& solid, const Face& face,
                  const Vec3d& point, const Vec3d& ignored);

// A polygon that is not convex also clips along the extensions of its edges.
// Returns the edge whose extension lies under `point`, a pinned point if two
// do, or else the plane.
Part LocateOnExtendedEdges(const Solid<double>& solid, const Face& face,
                           const Vec3d& point);

// The corner or edge of any face turned toward `direction` that holds `point`.
Part LocateOnAnyFace(const Solid<double>& solid, const Vec3d& direction,
                     const Vec3d& point);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_COLLISION_POLYTOPE_FACE_H_
