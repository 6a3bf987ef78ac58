// Every threshold of contact geometry. A "share" is a fraction of the smaller
// geom's bounding radius, unless it says otherwise.

#ifndef MJGRAD_PLUGIN_COLLISION_TOLERANCES_H_
#define MJGRAD_PLUGIN_COLLISION_TOLERANCES_H_

#include <array>

namespace mjgrad {

// Rounding.

// m. Zero gap: a point this near a corner, an edge or a surface lies on it. It
// is well above the rounding of coordinates of a kilometre.
inline constexpr double kZeroGap = 5e-11;

// m or rad. A feature reproduces MuJoCo's contact. Each of its two points may
// have been snapped to its part across a zero gap.
inline constexpr double kExact = 2 * kZeroGap;

// m or rad. Two choices of feature are tied, and the contact is degenerate.
// Wider than kExact, so that every pose where either would do is marked.
inline constexpr double kTie = 10 * kExact;

// m or rad. kExact, where MuJoCo's own formula is ill-conditioned.
inline constexpr double kRoughlyExact = 100 * kExact;

// Relative. The rounding of a point that GJK or EPA sums from three vertices.
inline constexpr double kWitnessRounding = 4e-15;

// A share of a mesh's own radius. Its vertices are floats, so its hull is
// convex, and its faces flat, only to this.
inline constexpr double kMeshRoughness = 1e-6;

// Angles between parts.

// rad. Lines that cross at less make the crossing point ill-conditioned: its
// rounding, ε / angle², can pass kExact.
inline constexpr double kShallowAngle = 1.5e-2;

// rad. Parts are parallel. Across 10 cm they part by less than MuJoCo's default
// ccd_tolerance, so that its collider cannot tell which end is lower.
inline constexpr double kParallel = 1e-5;

// rad. Rounding decides which way a cylinder or a capsule on a plane leans.
inline constexpr double kUpright = 1e-6;

// rad. MuJoCo's: MultiCCD turns each geom by this to look for more points.
inline constexpr double kRetryAngle = 1e-3;

// A multiple of ccd_tolerance. On a smaller rounded geom, parts whose ends
// differ in depth by this are parallel too: either end may be off by one.
inline constexpr double kUnresolvedDepth = 2;

// rad. That holds up to this, so that a retry's tilt is never taken for none.
inline constexpr double kWidestParallel = kRetryAngle / 2;

// rad. Parts lie flush. Retries reach both ends of a contact up to a tilt of
// 2 kRetryAngle, and a loaded object chatters about that tilt.
inline constexpr double kFlushAngle = 4 * kRetryAngle;

// rad. The least tilt in that chatter.
inline constexpr double kLeaningAngle = 1.8 * kRetryAngle;

// Steps. A face rocks if its load would stop its turning within these. Rocking
// reaches about two steps' worth, and a mesh that rolls has far more.
inline constexpr double kRockingSteps = 8;

// rad. MuJoCo's: a mesh's polygons merge triangles that differ by this.
inline constexpr double kPolygonWarp = 0.02;

// A cosine. MuJoCo's: MultiCCD clips faces that are aligned this well.
inline constexpr double kAlignedCosine = 0.996;

// Matching MuJoCo's estimate of a curved contact.

// How wrong an estimate may be.
struct SearchRadius {
  double length;  // Of its points: m, or in the constants below a share.
  double angle;   // Of its normal, in rad.
};

// EPA's facet of a surface of radius r errs by √(2 r ccd_tolerance), which the
// first covers. The second covers thin or sharp parts, and the third an EPA
// that ran out of iterations.
inline constexpr std::array<SearchRadius, 3> kSearches = {
    {{5e-3, 1e-2}, {0.1, 0.1}, {2.5, 0.5}}};

// The first search, widened by the depth that a retry borrows and by the facets
// of a rod of 1 mm.
inline constexpr SearchRadius kFlushSearch = {0.02, 0.05};

// A share. The true depth differs from that of an unconverged EPA by less.
inline constexpr double kDepthSlack = 0.02;

// A share. MuJoCo's: MultiCCD takes points this close to be the same.
inline constexpr double kSamePoint = 1e-3;

// Ratios, for ranking candidates. EPA's depth is far better than its point. A
// retry has no depth of its own, and is told from the others by its normal.
inline constexpr double kDepthWeight = 10;
inline constexpr double kRetryNormalWeight = 4;

// A ratio. A second retry that fits within this of the best is a tie.
inline constexpr double kAmbiguousFit = 1.5;

// A fraction of kMeshRoughness, for each dimension of a part. It lets a face
// beat the creases within it, whose curvature no step could see.
inline constexpr double kFacePreference = 0.05;

// Newton's method between curved parts.

inline constexpr int kNewtonSteps = 40;  // Enough to go round a rim twice.

// rad. A longer step can leave for the contact on the far side.
inline constexpr double kNewtonTurn = 0.4;

// m or rad. The error after a step this short is at the level of rounding.
inline constexpr double kNewtonLastStep = 1e-9;

// Differences of a collider.

// Of a contact's point or normal, for each m or rad of a geom's pose. Anything
// steeper is the collider's jump to another facet.
inline constexpr double kSteepestSlope = 1e3;

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_COLLISION_TOLERANCES_H_
