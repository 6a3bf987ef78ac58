// The parts of a solid near a point of its surface, and tests of whether a part
// is the right one. Everything is in the solid's own frame.

#ifndef MJGRAD_PLUGIN_COLLISION_NEARBY_PARTS_H_
#define MJGRAD_PLUGIN_COLLISION_NEARBY_PARTS_H_

#include <array>
#include <cstddef>
#include <span>

#include "plugin/collision/contact_geometry.h"
#include "plugin/collision/feature_parts.h"
#include "plugin/collision/solid.h"
#include "plugin/collision/tolerances.h"
#include "plugin/math/vec3.h"

namespace mjgrad {

class NearbyParts {
 public:
  // The parts of solid `side` that could hold the contact near `estimate`. If
  // there are too many, the nearest.
  NearbyParts(const SolidPair<double>& solids, int side,
              const ContactGeometry<double>& estimate,
              const SearchRadius& radius);

  std::span<const Part> parts() const { return {parts_.data(), count_}; }

  const Vec3d& outward() const { return outward_; }

  // The estimate's point on the surface, less the rounding of `part`.
  Vec3d WitnessUnder(const Part& part) const {
    return AddScaled(witness_, -solid_.Radius(part), outward_);
  }

 private:
  static constexpr std::size_t kCapacity = 32;

  void AddBox();
  void AddCylinder();
  void AddPrism();
  void AddMesh();
  void AddFace(std::array<int, 4> corners);
  void AddEdge(int from, int to);
  void Add(const Part& part);

  const Solid<double>& solid_;
  Vec3d outward_;
  Vec3d witness_;
  SearchRadius radius_;
  std::size_t count_ = 0;
  std::size_t remotest_ = 0;  // Once they are full.
  std::array<Part, kCapacity> parts_;
  std::array<double, kCapacity> remoteness_;
};

// 1 for a line, 2 for a plane, and otherwise 0.
inline int FlatDimension(const Part& part) {
  if (part.shape == PartShape::kPlane) return 2;
  return part.shape == PartShape::kLine ? 1 : 0;
}

// How far `point`, projected on a line or a plane, lies within its boundary.
// Negative beyond it, and zero for any other part.
double Clearance(const Solid<double>& solid, const Part& part,
                 const Vec3d& point);

inline double Overhang(const Solid<double>& solid, const Part& part,
                       const Vec3d& point) {
  return Max(-Clearance(solid, part, point), 0);
}

// The support function: the solid's extent along the unit vector `direction`.
double Extent(const Solid<double>& solid, const Vec3d& direction);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_COLLISION_NEARBY_PARTS_H_
