// MuJoCo's own collider for a pair of geoms, and its finite differences.

#ifndef MJGRAD_PLUGIN_COLLISION_COLLIDER_H_
#define MJGRAD_PLUGIN_COLLISION_COLLIDER_H_

#include <mujoco/mujoco.h>

#include <array>
#include <vector>

#include "absl/status/status.h"
#include "plugin/collision/contact_geometry.h"
#include "plugin/math/var.h"

namespace mjgrad {

// Whether mjCOLLISIONFUNC still has the entry that it had when we were loaded.
bool HasStockCollider(const mjModel* m, const std::array<int, 2>& geom);

// Whether that is the general one, by GJK and EPA.
bool HasConvexCollider(const mjModel* m, const std::array<int, 2>& geom);

// What the collider is given as its margin.
double MarginPlusGap(const mjModel* m, const std::array<int, 2>& geom);

// The tangents of contacts that no feature explains. The collider runs once or
// twice for each active coordinate of the two poses, for all of a pair's
// contacts together.
class ColliderDifferences {
 public:
  void set_scheme(double eps, bool centered) {
    eps_ = eps;
    centered_ = centered;
  }

  // Call this when the poses change.
  void Forget() { first_ = end_ = 0; }

  // d->contact[index], with tangents by its geoms' `poses`, which must have
  // the values in `d`. Those are put back before it returns.
  absl::Status Trace(const mjModel* m, mjData* d, int index,
                     const std::array<Pose<Var>, 2>& poses,
                     ContactGeometry<Var>& contact);

  // Whether the contact last traced jumps within a nudge. Its slope is then
  // from the other side, or failing that, of a point between the two geoms.
  bool jumps() const { return jumps_; }

 private:
  // For each geom, along the world's axes and then about them.
  static constexpr int kCoordinates = 12;

  using Numbers = std::array<double, 7>;  // Distance, position and normal.

  struct Slopes {
    std::array<Numbers, kCoordinates> by{};
    std::array<int, kCoordinates> sides{};  // How many are summed in `by`.
    bool jumps = false;
  };

  absl::Status AddSide(const mjModel* m, mjData* d, int coordinate,
                       double step);

  double eps_ = 1e-6;
  bool centered_ = true;
  int first_ = 0;  // The contacts that `slopes_` describes.
  int end_ = 0;
  bool jumps_ = false;
  std::vector<Slopes> slopes_;
  std::vector<mjPreContact> nudged_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_COLLISION_COLLIDER_H_
