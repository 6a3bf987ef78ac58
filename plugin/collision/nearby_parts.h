// The parts of a solid near a point of its surface, and tests of whether a part
// is the right one. Everything is in the solid's own frame.

#ifndef MJGRAD_PLUGIN_COLLISION_NEARBY_PARTS_H_
#define MJGRAD_PLUGIN_COLLISION_NEARBY_PARTS_H_

#include <array>
#include <cstddef>
#include <span>

#include "plugin/collision/feature_parts.h"
#include "plugin/collision/solid.h"
#include "plugin/math/vec3.h"

namespace mjgrad {

// How wrong an estimate of a contact may be.
struct SearchRadius {
  double length;  // Of its points, in metres.
  double angle;   // Of its normal, in radians.
};

class NearbyParts {
 public:
  // The parts that could hold the surface point `witness` with the normal
  // `outward`. If there are too many, the nearest.
  NearbyParts(const Solid<double>& solid, const Vec3d& witness,
              const Vec3d& outward, const SearchRadius& radius);

  std::span<const Part> parts() const { return {parts_.data(), count_}; }

 private:
  static constexpr std::size_t kCapacity = 32;

  void AddCylinder();
  void AddPrism();
  void AddMesh();
  void AddFace(std::array<int, 4> corners);
  void AddEdge(int from, int to);
  void Add(const Part& part);

  const Solid<double>& solid_;
  Vec3d witness_;
  Vec3d outward_;
  SearchRadius radius_;
  std::size_t count_ = 0;
  std::array<Part, kCapacity> parts_;
  std::array<double, kCapacity> remoteness_;
};

// How far `point`, projected on a line or a plane, lies beyond its boundary.
double Overhang(const Solid<double>& solid, const Part& part,
                const Vec3d& point);

// The support function: the solid's extent along the unit vector `direction`.
double Extent(const Solid<double>& solid, const Vec3d& direction);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_COLLISION_NEARBY_PARTS_H_
