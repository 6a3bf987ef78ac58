// A convex geom, or one prism of a height field, as numbered vertices.

#ifndef MJGRAD_PLUGIN_COLLISION_SOLID_H_
#define MJGRAD_PLUGIN_COLLISION_SOLID_H_

#include <mujoco/mujoco.h>

#include <array>
#include <span>

#include "plugin/collision/contact_geometry.h"
#include "plugin/collision/feature_parts.h"
#include "plugin/math/vec3.h"
#include "plugin/reporting/unknown_value.h"

namespace mjgrad {

// Bit i of `corner` selects the positive side along axis i.
template <typename T>
Vec3<T> BoxCorner(Vec3<T> size, int corner) {
  for (int i = 0; i < 3; ++i) {
    if ((corner >> i & 1) == 0) size[i] = -size[i];
  }
  return size;
}

// The corner in the same octant as `local`.
inline int CornerToward(const Vec3d& local) {
  return (local[0] > 0 ? 1 : 0) | (local[1] > 0 ? 2 : 0) |
         (local[2] > 0 ? 4 : 0);
}

// A mesh's convex hull, by indices into its vertices.
struct MeshHull {
  MeshHull(const mjModel* m, int geom) {
    const int mesh = m->geom_dataid[geom];
    coordinates = m->mesh_vert + 3 * m->mesh_vertadr[mesh];
    if (m->mesh_graphadr[mesh] < 0) {
      num_vertices = m->mesh_vertnum[mesh];
      triangles = std::span(m->mesh_face + 3 * m->mesh_faceadr[mesh],
                            3 * m->mesh_facenum[mesh]);
      return;
    }
    const int* graph = m->mesh_graph + m->mesh_graphadr[mesh];
    num_vertices = graph[0];
    first_neighbor = graph + 2;
    indices = graph + 2 + graph[0];
    neighbors = graph + 2 + 2 * graph[0];
    triangles = std::span(graph + 2 + 3 * (graph[0] + graph[1]), 3 * graph[1]);
  }

  Vec3d MeshVertex(int index) const {
    return LoadVec3(coordinates + 3 * index);
  }
  int MeshIndex(int i) const { return indices != nullptr ? indices[i] : i; }
  Vec3d HullVertex(int i) const { return MeshVertex(MeshIndex(i)); }

  const float* coordinates;
  const int* indices = nullptr;  // Null if the compiler made no hull.
  // Hull vertex i's neighbours start at first_neighbor[i], and end with −1.
  const int* first_neighbor = nullptr;
  const int* neighbors = nullptr;
  int num_vertices;
  std::span<const int> triangles;
};

template <typename T>
struct Solid {
  Solid(const mjModel* m, int geom, const GeomState<T>& state)
      : m(m), geom(geom), type(m->geom_type[geom]), state(state) {}

  // In the geom's frame. Boxes are numbered as by BoxCorner. The axis of a
  // capsule or a cylinder runs from 0 to 1. Node i of a height field has 2i on
  // the base and 2i + 1 on the surface.
  Vec3<T> Vertex(int index) const {
    switch (type) {
      case mjGEOM_BOX:
        return BoxCorner(state.size, index);
      case mjGEOM_CAPSULE:
      case mjGEOM_CYLINDER:
        return {0.0, 0.0, index == 1 ? state.size[1] : -state.size[1]};
      case mjGEOM_MESH:
        return Strained(
            LoadVec3(m->mesh_vert +
                     3 * (m->mesh_vertadr[m->geom_dataid[geom]] + index)));
      case mjGEOM_HFIELD:
        return FieldVertex(index);
      case mjGEOM_PLANE:
      case mjGEOM_SPHERE:
      case mjGEOM_ELLIPSOID:
      case mjGEOM_SDF:
        return {};
      default:
        RefuseUnknown("geom type", type);
    }
  }

  // A material point in coordinates that scale with the geom's size, and back.
  Vec3d Pin(const Vec3d& local) const {
    const Vec3d unit = Value(PinUnits());
    return {local[0] / unit[0], local[1] / unit[1], local[2] / unit[2]};
  }
  Vec3<T> Unpin(const Vec3d& pin) const {
    if (type == mjGEOM_MESH) return Strained(pin);
    const Vec3<T> unit = PinUnits();
    return {pin[0] * unit[0], pin[1] * unit[1], pin[2] * unit[2]};
  }

  // How far the surface lies outside `part`.
  T Radius(const Part& part) const {
    const bool rounded =
        type == mjGEOM_SPHERE || type == mjGEOM_CAPSULE ||
        (type == mjGEOM_CYLINDER && part.shape == PartShape::kLine);
    return rounded ? state.size[0] + skin : T(skin);
  }

  // In the geom's frame: a line's unit direction or a plane's outward normal.
  Vec3d Direction(const Part& part) const {
    const Vec3d origin = Value(Vertex(part.vertex[0]));
    if (part.vertex[1] < 0) return Normalized(origin);  // A cylinder's cap.
    const Vec3d edge = Value(Vertex(part.vertex[1])) - origin;
    if (part.shape == PartShape::kLine) return Normalized(edge);
    return Normalized(Cross(edge, Value(Vertex(part.vertex[2])) - origin));
  }

  // The same, and any face's unit normal, as they follow the strain.
  Vec3<T> StrainedDirection(const Part& part) const {
    return Turned(Direction(part), part.shape == PartShape::kLine ? 1 : -1);
  }
  Vec3<T> StrainedNormal(const Vec3d& normal) const {
    return Turned(normal, -1);
  }

  const mjModel* m;
  int geom;
  int type;
  GeomState<T> state;
  double skin = 0;                       // Inflates the geom.
  double lift = 0;                       // Raises a height field's surface.
  std::array<int, 3> prism = {0, 0, 0};  // Its nodes; for identification only.
  mutable int summit = -1;  // The hull vertex at which Extent last ended.

 private:
  Vec3<T> Strained(const Vec3d& x, double sign = 1) const {
    Vec3<T> moved = x;
    for (int i = 0; state.strain != nullptr && i < 3; ++i)
      moved[i] += sign * Dot((*state.strain)[i], Vec3<T>(x));
    return moved;
  }

  // An edge follows 1 + G, and a normal follows its inverse.
  Vec3<T> Turned(const Vec3d& unit, double sign) const {
    if (state.strain == nullptr) return unit;
    return Normalized(Strained(unit, sign));
  }

  Vec3<T> PinUnits() const {
    if (type == mjGEOM_BOX) return state.size;
    if (type == mjGEOM_CAPSULE || type == mjGEOM_CYLINDER) {
      return {state.size[0], state.size[0], state.size[1]};
    }
    return Vec3d(1, 1, 1);
  }

  Vec3d FieldVertex(int index) const {
    const int field = m->geom_dataid[geom];
    const double* size = m->hfield_size + 4 * field;
    const int columns = m->hfield_ncol[field];
    const int node = index / 2;
    const int row = node / columns;
    const double height = m->hfield_data[m->hfield_adr[field] + node];
    return {2 * size[0] / (columns - 1) * (node % columns) - size[0],
            2 * size[1] / (m->hfield_nrow[field] - 1) * row - size[1],
            index % 2 == 1 ? height * size[2] + lift : -size[3]};
  }
};

template <typename T>
using SolidPair = std::array<Solid<T>, 2>;

// The first and last cell of a height field, along x or y, within `reach` of
// `point` in its frame. Never more than three.
inline std::array<int, 2> CellsNear(const Solid<double>& solid, int axis,
                                    const Vec3d& point, double reach) {
  const mjModel* m = solid.m;
  const int field = m->geom_dataid[solid.geom];
  const int nodes = axis == 0 ? m->hfield_ncol[field] : m->hfield_nrow[field];
  const double half = m->hfield_size[4 * field + axis];
  const double width = 2 * half / (nodes - 1);
  const auto cell = [&](double x) {
    return static_cast<int>(Clip((x + half) / width, 0, nodes - 2));
  };
  return {cell(point[axis] - Min(reach, width)),
          cell(point[axis] + Min(reach, width))};
}

// The corners of a box's face, anticlockwise from outside. Faces 2i and 2i + 1
// are the negative and the positive side along axis i.
inline std::array<int, 4> BoxFaceCorners(int face) {
  const int axis = face / 2;
  const int base = (face % 2) << axis;
  const int u = 1 << (axis + 2 - face % 2) % 3;
  const int v = 1 << (axis + 1 + face % 2) % 3;
  return {base, base | u, base | u | v, base | v};
}

// The distance from `point` to the segment from `a` to `b`.
inline double SegmentDistance(const Vec3d& point, const Vec3d& a,
                              const Vec3d& b) {
  const Vec3d edge = b - a;
  const double along =
      Dot(point - a, edge) / Max(Dot(edge, edge), mjMINVAL * mjMINVAL);
  return Norm(AddScaled(a, Clip(along, 0, 1), edge) - point);
}

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_COLLISION_SOLID_H_
