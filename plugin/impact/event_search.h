// Finds the first time at which a boundary is crossed faster than min_speed.
//
// MuJoCo's own collision pass says which contact points exist at a probed time.
// Each one that is new is followed back by its features to its root, and a
// probe just after that root confirms it.

#ifndef MJGRAD_PLUGIN_IMPACT_EVENT_SEARCH_H_
#define MJGRAD_PLUGIN_IMPACT_EVENT_SEARCH_H_

#include <mujoco/mujoco.h>

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "plugin/collision/contact_geometry.h"
#include "plugin/converged_step/boundary.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/impact/step_path.h"
#include "plugin/impact/swept_pairs.h"
#include "plugin/math/vec3.h"

namespace mjgrad {

// Crossings within this distance of the first, in m or rad, are looked at with
// it: a box that lands flat to within it lands on all its corners at once.
inline constexpr double kEventWindow = 2e-5;

struct Crossing {
  double time;
  Boundary* boundary;
};

class EventSearch {
 public:
  using Holder = absl::FunctionRef<bool(const Boundary&)>;

  // Starts a search from the boundaries that act in `start`, and those `held`.
  // `features` may be empty.
  void Reset(const mjModel* m, const mjData* start,
             std::span<const std::optional<ContactFeature>> features,
             std::span<const Boundary> held, double min_speed);

  // For a path that is not exact: whether an exact one could hold an event.
  absl::StatusOr<bool> Screen(StepPath& path);

  // Fills `crossings` with the first event and those within the window of it,
  // in order of time. They point into this object. `hold` is told of each
  // boundary whose state the path must keep, and returns true if the path
  // changes.
  absl::Status Find(StepPath& path, Holder hold,
                    std::vector<Crossing>& crossings);

  // What acts at the start, or is held.
  std::span<const Boundary> tracked() const { return tracked_; }

  // True if the boundary's geoms had no closed contact among those.
  bool IsAlone(const Boundary& boundary) const;

 private:
  void SelectSweptPairs(StepPath& path);
  void MuteSweptPairs(StepPath& path);
  bool CanEstimate(const StepPath& path, double earliest, double latest) const;
  bool MayCrossFast(StepPath& path, Boundary& boundary) const;
  bool IsSuspect(StepPath& path, double earliest, double latest);

  // Calls `look(earliest, latest)` for each interval that needs a probe at its
  // end, in order, until it returns true.
  absl::Status Scan(StepPath& path,
                    absl::FunctionRef<bool(double, double)> look);

  // Fills candidates_ with the boundaries whose state at `time` is not the
  // tracked one, leaving out those that are plainly slow.
  void Probe(StepPath& path, double earliest, double time);
  bool IsTracked(const mjModel* m, const mjContact& contact) const;
  void AddNewContacts(const Simulator& probe);
  void AddHiddenCorners(const Simulator& probe, const ContactFeature& found,
                        const mjContact& contact);
  void AddNewLimits(const Simulator& probe, Boundary::Kind kind,
                    std::span<const mjtBool> limited);

  std::optional<double> FastCrossing(StepPath& path, Boundary& boundary,
                                     double earliest, double latest) const;
  bool HasCrossed(StepPath& path, const Boundary& boundary, double time) const;
  std::optional<Crossing> FirstCrossing(StepPath& path, double earliest,
                                        double latest);
  std::optional<Crossing> ProbeAndSolve(StepPath& path, double earliest,
                                        double time, Holder hold);

  // Fills `crossings`, or returns false with `resume` at the last probe.
  bool Confirm(StepPath& path, std::optional<Crossing> first, double earliest,
               double latest, Holder hold, double& resume,
               std::vector<Crossing>& crossings);
  bool Search(StepPath& path, double earliest, double latest, int depth,
              Holder hold, std::vector<Crossing>& crossings);
  void ListNeighbours(StepPath& path, const Crossing& first, double earliest,
                      double latest, std::vector<Crossing>& crossings);

  double min_speed_ = 0;
  std::vector<Boundary> tracked_;
  std::vector<Vec3d> tracked_points_;
  std::vector<Boundary> candidates_;
  std::vector<double> gaps_;
  // Of the last probe: a new pair whose features were closed already.
  std::optional<Boundary> unexplained_;
  SweptPairs swept_;
  std::vector<std::array<int, 2>> muted_;
  absl::Status status_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_IMPACT_EVENT_SEARCH_H_
