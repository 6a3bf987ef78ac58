// The contact points that are open now, but that a small motion could close.
//
// They come from MuJoCo's own collision pass, run on private data with each
// geom's `gap` widened by how far it can move. A wider gap changes what some
// colliders report, so the contacts that act never come from here.

#ifndef MJGRAD_PLUGIN_CONVERGED_STEP_NEARBY_CONTACTS_H_
#define MJGRAD_PLUGIN_CONVERGED_STEP_NEARBY_CONTACTS_H_

#include <mujoco/mujoco.h>

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/collision/contact_geometry.h"
#include "plugin/converged_step/nearby_boundaries.h"
#include "plugin/mujoco_data/scratch_data.h"

namespace mjgrad {

struct OpenContact {
  const mjContact* contact;  // For its point, frame and parameters.
  double gap;                // How far it is from acting, in m.
};

class NearbyContacts {
 public:
  // Finds those that the motion of `nearby` could close, or bring within
  // `reach` metres of closing, and perhaps more. `d` needs mj_fwdKinematics.
  absl::Status Find(const mjModel* m, const mjData* d,
                    const NearbyBoundaries& nearby, double reach);

  // A pair's points are adjacent. They last until the next Find.
  std::span<const OpenContact> open() const { return open_; }

  // Nothing if the contact has no analytic form.
  std::optional<ContactFeature> Identify(const mjContact& contact) const;

 private:
  void WidenGaps(const mjModel* m);
  absl::Status FindIfFilterHides(const mjModel* m, bool& hides);
  absl::Status FilterAgain(const mjModel* m);
  double StockGap(const mjModel* m, const mjContact& contact) const;

  mjModel wide_{};  // A view that shares the caller's arrays, but for these:
  std::vector<double> geom_gap_;
  std::vector<double> pair_gap_;
  std::vector<double> body_margin_;

  ScratchData probe_;
  std::vector<double> travel_;  // By geom, in m.
  std::vector<std::array<int, 2>> discarded_;
  std::vector<OpenContact> open_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_CONVERGED_STEP_NEARBY_CONTACTS_H_
