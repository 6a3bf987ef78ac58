// Finds the boundaries that a step's motion can reach. The smoothed derivative
// looks for contact points and limits among them, and the time-of-impact step
// for limits, for pairs that can tunnel, and for trees that can meet.

#ifndef MJGRAD_PLUGIN_CONVERGED_STEP_NEARBY_BOUNDARIES_H_
#define MJGRAD_PLUGIN_CONVERGED_STEP_NEARBY_BOUNDARIES_H_

#include <mujoco/mujoco.h>

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "plugin/converged_step/boundary.h"
#include "plugin/math/spatial.h"
#include "plugin/math/vec3.h"

namespace mjgrad {

// The margin if MuJoCo may collide these geoms. It errs towards yes.
std::optional<double> PairMargin(const mjModel* m, int first, int second);

// Half the least width of a geom's box, or zero for a plane or a height field.
double HalfThickness(const mjModel* m, int geom);

// Visits each limit whose gap in `d` is at most what `dof_travel` can close, as
// an open boundary with that gap. Without travel, those are the ones that act.
void ForEachNearbyLimit(const mjModel* m, const mjData* d,
                        std::span<const double> dof_travel,
                        absl::FunctionRef<void(const Boundary&, double)> visit);

// All bounds are to first order in the motion.
class NearbyBoundaries {
 public:
  // The motion is any share from −1 to 1 of `stride`, plus one of `bend`. Both
  // are tangents of qpos. `d` needs mj_comPos, and must outlive their use.
  void Reset(const mjModel* m, const mjData* d, std::span<const double> stride,
             std::span<const double> bend);

  // The most that each dof moves; and any point of each geom's surface, in m.
  std::span<const double> dof_travel() const { return dof_travel_; }
  std::span<const double> geom_travel() const { return geom_travel_; }

  // The same for the smaller of two geoms, as the larger one sees it. Without
  // `sliding`, a shift against a plane does not count.
  double RelativeTravel(std::span<const int, 2> geom, bool sliding) const;

  // Visits each pair that MuJoCo may collide, in its order of types and with
  // its margin, if the bounding spheres meet once `reach` has widened each by
  // that many metres. Only pairs with a geom that is `wanted` are looked at.
  void ForEachPair(absl::FunctionRef<double(int geom)> reach,
                   absl::FunctionRef<bool(int geom)> wanted,
                   absl::FunctionRef<void(std::array<int, 2>, double)> visit);

 private:
  struct Extent {
    int geom;
    bool wanted;
    double low;  // Along x.
    double radius;
  };

  // Of the point of a geom's body that is at `point`, in the world frame.
  Spatiald TwistAt(int move, int geom, const Vec3d& point) const;

  const mjModel* m_ = nullptr;
  const mjData* d_ = nullptr;
  std::vector<std::array<Spatiald, 2>> twists_;  // By body, for each move.
  std::vector<double> dof_travel_;
  std::vector<double> geom_travel_;
  std::vector<Extent> extents_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_CONVERGED_STEP_NEARBY_BOUNDARIES_H_
