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
#include "plugin/collision/touch_measurement.h"

namespace mjgrad {

struct FoundTouch {
  Touch touch;
  ContactGeometry<double> contact;
  bool degenerate = false;
};

// The touch between these parts, if they hold one that is a single point.
// `scale` is the size of the smaller solid.
std::optional<FoundTouch> FindTouch(const SolidPair<double>& solids,
                                    const NearbyParts& first,
                                    const NearbyParts& second, double scale);

// How far the points lie beyond their parts, plus how far the solids reach past
// them along the normal. Stops early once above `limit`.
double Violation(const SolidPair<double>& solids, const Touch& touch,
                 const TouchMeasurement<double>& measured, double limit);

// The violation that the right parts may still have, in m.
double Roughness(const SolidPair<double>& solids, double scale);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_COLLISION_TOUCH_SEARCH_H_
