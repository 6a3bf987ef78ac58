#include "plugin/collision/prism_facet.h"

#include <mujoco/mujoco.h>

#include <array>
#include <limits>

#include "plugin/collision/solid.h"

namespace mjgrad {
namespace {

// Pairs of a height field's vertex and the geom's whose difference lies in the
// contact's plane.
struct VertexPairs {
  static constexpr int kCapacity = 24;
  std::array<std::array<int, 2>, kCapacity> pair{};
  int count = 0;
};

void AddPairs(const ObservedContact& contact, const Solid<double>& field,
              int field_vertex, double tolerance, VertexPairs& pairs) {
  const Pose<double>& pose = contact.state[1].pose;
  const Vec3d normal = Unrotate(pose.rotation, contact.normal);
  const Vec3d from =
      pose.ToLocal(field.state.pose.ToWorld(field.Vertex(field_vertex)));
  const double level = Dot(normal, from) + contact.distance;
  const auto consider = [&](int index, const Vec3d& vertex) {
    if (Abs(Dot(normal, vertex) - level) < tolerance &&
        pairs.count < VertexPairs::kCapacity) {
      pairs.pair[pairs.count++] = {field_vertex, index};
    }
  };
  if (contact.Type(1) == mjGEOM_BOX) {
    for (int i = 0; i < 8; ++i)
      consider(i, BoxCorner(contact.state[1].size, i));
    return;
  }
  const MeshHull hull(contact.m, contact.geom[1]);
  for (int i = 0; i < hull.num_vertices; ++i) {
    consider(hull.MeshIndex(i), hull.HullVertex(i));
  }
}

VertexPairs PairsInPlane(const ObservedContact& contact, double tolerance) {
  const Solid<double> field(contact.m, contact.geom[0], contact.state[0]);
  const Vec3d point = field.state.pose.ToLocal(contact.Witness(0));
  constexpr double kAnyReach = std::numeric_limits<double>::infinity();
  const auto [left, right] = CellsNear(field, 0, point, kAnyReach);
  const auto [near, far] = CellsNear(field, 1, point, kAnyReach);
  const int columns =
      contact.m->hfield_ncol[contact.m->geom_dataid[field.geom]];
  VertexPairs pairs;
  for (int row = near; row <= far + 1; ++row) {
    for (int column = left; column <= right + 1; ++column) {
      const int node = row * columns + column;
      AddPairs(contact, field, 2 * node, tolerance, pairs);
      AddPairs(contact, field, 2 * node + 1, tolerance, pairs);
    }
  }
  return pairs;
}

}  // namespace

bool IdentifyPrismFacet(const ObservedContact& contact,
                        ContactFeature& feature) {
  const double tolerance = kExact + contact.NormalNoise();
  const VertexPairs pairs = PairsInPlane(contact, tolerance);
  ContactFeature facet{.geom = feature.geom, .kind = ContactKind::kPrismFacet};
  facet.touch.local = Unrotate(contact.state[0].pose.rotation, contact.normal);
  const auto set = [&](int corner, int index) {
    facet.touch.part[0].vertex[corner] = pairs.pair[index][0];
    facet.touch.part[1].vertex[corner] = pairs.pair[index][1];
  };
  for (int i = 0; i < pairs.count; ++i) {
    set(0, i);
    for (int j = 0; j < i; ++j) {
      set(1, j);
      for (int k = 0; k < j; ++k) {
        set(2, k);
        const ContactGeometry<double> ours = contact.Evaluate(facet);
        if (!contact.Matches(ours, tolerance)) continue;
        facet.approximate = !contact.Matches(ours);
        // Two edges give four pairs. More mean that parts lie parallel.
        facet.degenerate = pairs.count > 4;
        feature = facet;
        return true;
      }
    }
  }
  return false;
}

template <typename T>
ContactGeometry<T> EvaluatePrismFacet(const mjModel* m,
                                      const ContactFeature& feature,
                                      const GeomState<T>& first,
                                      const GeomState<T>& second) {
  const Solid<T> field(m, feature.geom[0], first);
  const Solid<T> geom(m, feature.geom[1], second);
  std::array<Vec3<T>, 3> a;
  std::array<Vec3<T>, 3> w;
  for (int i = 0; i < 3; ++i) {
    a[i] = first.pose.ToWorld(field.Vertex(feature.touch.part[0].vertex[i]));
    w[i] = second.pose.ToWorld(geom.Vertex(feature.touch.part[1].vertex[i])) -
           a[i];
  }
  Vec3<T> normal = Normalized(Cross(w[1] - w[0], w[2] - w[0]));
  if (Dot(Value(normal), first.pose.rotation.matrix * feature.touch.local) <
      0) {
    normal = -normal;
  }
  const T distance = Dot(normal, w[0]);

  // The barycentric weights of distance × normal in the triangle of the wᵢ.
  std::array<T, 3> area;
  for (int i = 0; i < 3; ++i) {
    area[i] = Dot(normal, Cross(w[(i + 1) % 3], w[(i + 2) % 3]));
  }
  const T total = area[0] + area[1] + area[2];
  Vec3<T> position = AddScaled(a[0], 0.5 * distance, normal);
  for (int i = 1; i < 3 && Abs(Value(total)) > mjMINVAL; ++i) {
    position = AddScaled(position, area[i] / total, a[i] - a[0]);
  }
  return {distance, position, normal, {}};
}

MJGRAD_INSTANTIATE_EVALUATOR(EvaluatePrismFacet);

}  // namespace mjgrad
