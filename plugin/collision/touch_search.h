// Finds the parts of two convex solids that truly touch, near an estimate.
//
// The signed distance is the largest separation s(n) = −h₁(n) − h₂(−n) over
// unit n, with h the support functions. Each pair of nearby parts proposes an
// n. The right pair has the largest s(n), and its points lie within its parts.

#ifndef MJGRAD_PLUGIN_COLLISION_TOUCH_SEARCH_H_
#define MJGRAD_PLUGIN_COLLISION_TOUCH_SEARCH_H_

#include <optional>

#include "plugin/collision/contact_geometry.h"
#include "plugin/collision/feature_parts.h"
#include "plugin/collision/nearby_parts.h"
#include "plugin/collision/solid.h"

namespace mjgrad {

struct FoundTouch {
  Touch touch;
  ContactGeometry<double> contact;
  bool degenerate = false;
};

// `scale` is the size of the smaller solid. Flat parts that lie parallel touch
// at many points; the one at the estimate is then pinned.
std::optional<FoundTouch> FindTouch(const SolidPair<double>& solids,
                                    const ContactGeometry<double>& estimate,
                                    const SearchRadius& radius, double scale);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_COLLISION_TOUCH_SEARCH_H_
