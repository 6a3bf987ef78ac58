// The boundaries of one island that are crossed faster than min_speed, between
// a part's start and one probed time.
//
// MuJoCo's own collision pass says which contact points exist then. Each is
// followed back by its features, along the parabola through its gaps at both
// times and its speed at the start. That cheap path needs no kinematics.

#ifndef MJGRAD_PLUGIN_IMPACT_CROSSINGS_H_
#define MJGRAD_PLUGIN_IMPACT_CROSSINGS_H_

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <vector>

#include "plugin/converged_step/boundary.h"
#include "plugin/converged_step/root_finder.h"
#include "plugin/impact/impact_settings.h"
#include "plugin/impact/schedule.h"
#include "plugin/math/vec3.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {

// What the searches of all islands read.
struct SearchContext {
  // A boundary's distance from switching, and its speed towards that.
  double Ahead(const mjData* d, const Boundary& boundary) const {
    return Orientation(boundary) * Gap(m, d, boundary);
  }
  double Approach(const mjData* d, const Boundary& boundary) const {
    return -Orientation(boundary) * GapRate(m, d, boundary, d->qvel);
  }

  bool IsImpact(const Boundary& boundary) const {
    return !boundary.closed &&
           settings.Restitution(model, boundary).has_value();
  }

  const mjModel* m = nullptr;
  const mjData* start = nullptr;  // Evaluated at the part's start.
  mjData* posed = nullptr;        // Each island at the time that it asked for.
  ImpactSettings settings;
  TracedModel model;  // Constant.
  TieOrder order = TieOrder::kFirst;
  ReportWriter* reporter = nullptr;
};

struct Crossing {
  Boundary boundary;
  RootFinder root;
  bool dropped = false;  // It proved to be no event.
};

class Crossings {
 public:
  void Reset(const SearchContext& context);

  // Give the boundaries that are held first, then the other rows that act.
  void Hold(const Boundary& boundary);
  void TrackRow(int row);

  // A contact that acts and cannot open, so that only its pair matters.
  void AddLasting(const mjContact& contact) {
    lasting_.push_back(std::to_array(contact.geom));
  }
  bool Lasts(std::array<int, 2> geom) const {
    return std::ranges::count(lasting_, geom) > 0;
  }

  // Looks at the island at `time`: call Begin, then the others for each contact
  // and each limit that MuJoCo finds closed there. A fast pair's features say
  // little about the start, so those of a `swept` one are followed from `time`.
  void Begin(double time);
  void AddContact(int index, bool swept, bool all_corners);
  void AddLimit(const Boundary& limit);

  std::span<Crossing> found() { return found_; }

  // A pair that has met, although its present features were closed all along.
  const std::optional<Boundary>& unexplained() const { return unexplained_; }
  void SetUnexplained(const Boundary& boundary);

  // True if none of a pair's points acts at the start, or is held.
  bool IsAlone(std::array<int, 2> geom) const;

  // Leaves a pair's new contacts to MuJoCo from now on.
  void Ignore(std::array<int, 2> geom) { ignored_.push_back(geom); }

  // What acts at the start or is held, and the latter alone.
  std::span<const Boundary> tracked() const { return tracked_; }
  std::span<const Boundary> held() const { return tracked().first(num_held_); }

 private:
  bool IsTracked(const mjContact& contact) const;
  void Consider(const Boundary& boundary, bool swept);

  const SearchContext* context_ = nullptr;
  std::vector<Boundary> tracked_;
  std::vector<Vec3d> points_;  // Of tracked contacts, at the pose last seen.
  int num_held_ = 0;
  double time_ = 0;
  std::vector<Crossing> found_;
  std::optional<Boundary> unexplained_;
  std::vector<std::array<int, 2>> lasting_;
  std::vector<std::array<int, 2>> ignored_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_IMPACT_CROSSINGS_H_
