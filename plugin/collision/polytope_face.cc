#include "plugin/collision/polytope_face.h"

#include <limits>
#include <optional>

#include "plugin/collision/tolerances.h"

namespace mjgrad {

int FaceToward(const Solid<double>& solid, const Vec3d& direction) {
  int best = 0;
  double least = std::numeric_limits<double>::infinity();
  for (int f = 0, count = Face::Count(solid); f < count; ++f) {
    const Vec3d error = Face(solid, f).normal() - direction;
    if (Dot(error, error) < least) {
      least = Dot(error, error);
      best = f;
    }
  }
  return best;
}

int FaceHolding(const Solid<double>& solid, const Vec3d& direction,
                const Vec3d& point) {
  int best = FaceToward(solid, direction);
  if (solid.type == mjGEOM_BOX) return best;
  const Vec3d normal = Face(solid, best).normal();
  double least = std::numeric_limits<double>::infinity();
  for (int f = 0, count = Face::Count(solid); f < count; ++f) {
    const Face face(solid, f);
    const Vec3d error = face.normal() - normal;
    if (Dot(error, error) > kExact * kExact) continue;
    if (LocateOnFace(solid, face, point, {}).shape != PartShape::kPlane)
      return f;
    const double height =
        Abs(Dot(normal, point - solid.Vertex(face.Corner(0))));
    if (height < least) {
      least = height;
      best = f;
    }
  }
  return best;
}

std::optional<int> FaceBelow(const Solid<double>& solid, const Vec3d& direction,
                             const Vec3d& point, double height) {
  std::optional<int> best;
  double least = kTie;
  for (int f = 0, count = Face::Count(solid); f < count; ++f) {
    const Face face(solid, f);
    if (Dot(face.normal(), direction) < kAlignedCosine - kTie) continue;
    const double error =
        Abs(Dot(face.normal(), point - solid.Vertex(face.Anchor())) - height);
    if (error < least) {
      least = error;
      best = f;
    }
  }
  return best;
}

Part LocateOnFace(const Solid<double>& solid, const Face& face,
                  const Vec3d& point, const Vec3d& ignored) {
  const auto offset = [&](int k) {
    const Vec3d to_corner = solid.Vertex(face.Corner(k)) - point;
    return AddScaled(to_corner, -Dot(ignored, to_corner), ignored);
  };
  Part part{.shape = PartShape::kPlane, .vertex = {face.Corner(0), -1, -1, -1}};
  Vec3d from = offset(0);
  for (int k = 0; k < face.size(); ++k) {
    if (Norm(from) < kZeroGap) return {.vertex = {face.Corner(k), -1, -1, -1}};
    const Vec3d to = offset(k + 1);
    if (SegmentDistance({}, from, to) < kZeroGap) {
      part = {.shape = PartShape::kLine,
              .vertex = {face.Corner(k), face.Corner(k + 1), -1, -1}};
    }
    from = to;
  }
  return part;
}

Part LocateOnExtendedEdges(const Solid<double>& solid, const Face& face,
                           const Vec3d& point) {
  Part found{.shape = PartShape::kPlane};
  for (int k = 0; k < face.size(); ++k) {
    const Part edge{.shape = PartShape::kLine,
                    .vertex = {face.Corner(k), face.Corner(k + 1), -1, -1}};
    const Vec3d wall = Cross(solid.Direction(edge), face.normal());
    if (Abs(Dot(wall, point - solid.Vertex(face.Corner(k)))) < kZeroGap) {
      if (found.shape == PartShape::kLine) return {.pinned = true};
      found = edge;
    }
  }
  return found;
}

Part LocateOnAnyFace(const Solid<double>& solid, const Vec3d& direction,
                     const Vec3d& point) {
  for (int f = 0, count = Face::Count(solid); f < count; ++f) {
    const Face face(solid, f);
    const double height =
        Dot(face.normal(), point - solid.Vertex(face.Anchor()));
    if (Dot(face.normal(), direction) < -kSearches[1].angle ||
        Abs(height) > 2 * kPolygonWarp * solid.m->geom_rbound[solid.geom]) {
      continue;
    }
    const Part part = LocateOnFace(solid, face, point, {});
    if (part.shape != PartShape::kPlane) return part;
  }
  return {.shape = PartShape::kPlane};
}

}  // namespace mjgrad
