// The one rule for line and face contact.
//
// Parts that lie flush touch along a line or over a face, and geometry singles
// out no point of that. The points that MuJoCo picks race across it as the tilt
// changes by microradians, so their exact slopes say nothing about the motion.
// Each is therefore pinned to the geom whose boundary it is nearer to, as the
// corners of a box are.
//
// MultiCCD gives all of a pair's points the first one's depth, so nothing
// resists a tilt until the points gather on the low side. They do when the
// first is a point of its own, beside the four retries', and when the high side
// is about to lose its point. Then each point gets its own depth's slope, which
// rights the object as that switching does.

#ifndef MJGRAD_PLUGIN_COLLISION_FLUSH_CONTACT_H_
#define MJGRAD_PLUGIN_COLLISION_FLUSH_CONTACT_H_

#include <mujoco/mujoco.h>

#include <optional>

#include "plugin/collision/contact_geometry.h"
#include "plugin/collision/feature_parts.h"
#include "plugin/collision/nearby_parts.h"
#include "plugin/collision/solid.h"
#include "plugin/collision/touch_measurement.h"
#include "plugin/collision/touch_search.h"

namespace mjgrad {

// The pinned touch at the estimate, if two of these lines or planes touch there
// and are parallel within `angle`. `scale` is the size of the smaller solid.
std::optional<FoundTouch> FindFlushTouch(const SolidPair<double>& solids,
                                         const NearbyParts& first,
                                         const NearbyParts& second,
                                         double angle, double scale);

// MeasureTouch, for a touch that may be pinned.
template <typename T>
TouchMeasurement<T> MeasureAnyTouch(const SolidPair<T>& solids,
                                    const Touch& touch);

// d->contact[index] by that rule, if it is one of several points that MultiCCD
// spread over flush parts. IdentifyContact applies the rule only to parts that
// are parallel, because an impact's time and place need the exact points.
std::optional<ContactFeature> IdentifyFlushContact(const mjModel* m,
                                                   const mjData* d, int index);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_COLLISION_FLUSH_CONTACT_H_
