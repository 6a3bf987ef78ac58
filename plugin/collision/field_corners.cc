#include "plugin/collision/field_corners.h"

#include <mujoco/mujoco.h>

#include <optional>

#include "plugin/collision/solid.h"

namespace mjgrad {
namespace {

// The surface triangle over or under `point`, which is in the field's frame.
std::optional<Part> TriangleAt(const Solid<double>& field, const Vec3d& point) {
  const mjModel* m = field.m;
  const int id = m->geom_dataid[field.geom];
  const double* half = m->hfield_size + 4 * id;
  if (Abs(point[0]) > half[0] || Abs(point[1]) > half[1]) return std::nullopt;
  const int columns = m->hfield_ncol[id];
  const int node = CellsNear(field, 1, point, 0)[0] * columns +
                   CellsNear(field, 0, point, 0)[0];
  const auto top = [node](int offset) { return 2 * (node + offset) + 1; };
  const Vec3d origin = field.Vertex(top(0));
  const Vec3d diagonal = field.Vertex(top(columns + 1)) - origin;
  Part triangle{.shape = PartShape::kPlane};
  if (Cross(diagonal, point - origin)[2] > 0) {
    triangle.vertex = {top(0), top(columns + 1), top(columns), -1};
  } else {
    triangle.vertex = {top(0), top(1), top(columns + 1), -1};
  }
  return triangle;
}

}  // namespace

void ForEachSunkenCorner(const mjModel* m, const mjData* d,
                         const ContactFeature& found,
                         absl::FunctionRef<void(const ContactFeature&)> visit) {
  const auto [first, second] = found.geom;
  if (m->geom_type[first] != mjGEOM_HFIELD || found.margin > 0) return;
  const Solid<double> field(m, first, GeomStateOf(m, d, first));
  const Solid<double> solid(m, second, GeomStateOf(m, d, second));
  const auto consider = [&](int vertex) {
    const Vec3d point = field.state.pose.ToLocal(
        solid.state.pose.ToWorld(solid.Vertex(vertex)));
    const std::optional<Part> triangle = TriangleAt(field, point);
    if (!triangle.has_value()) return;
    const Vec3d normal = field.Direction(*triangle);
    if (Dot(normal, point - field.Vertex(triangle->vertex[0])) >= 0) return;
    visit({.geom = found.geom,
           .kind = ContactKind::kConvex,
           .touch = {{*triangle, {.vertex = {vertex, -1, -1, -1}}}, normal}});
  };
  if (solid.type == mjGEOM_BOX) {
    for (int corner = 0; corner < 8; ++corner) consider(corner);
  } else if (solid.type == mjGEOM_MESH) {
    const MeshHull hull(m, second);
    for (int i = 0; i < hull.num_vertices; ++i) consider(hull.MeshIndex(i));
  }
}

}  // namespace mjgrad
