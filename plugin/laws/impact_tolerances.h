// Every threshold of the time-of-impact step, with its unit and its reason.
// Gaps are in m, or in rad for an angular limit.

#ifndef MJGRAD_PLUGIN_LAWS_IMPACT_TOLERANCES_H_
#define MJGRAD_PLUGIN_LAWS_IMPACT_TOLERANCES_H_

namespace mjgrad::toi {

// Gaps, from fine to coarse.

// Roots are polished to this, as noise in a root is noise in the step.
inline constexpr double kRootAccuracy = 2e-15;
// Rounding in the kinematics. Gaps closer than this are tied.
inline constexpr double kRounding = 1e-13;
// The worst root accepted, where iteration on a curved shape limits it.
inline constexpr double kAtRoot = 1e-9;
// Crossings this near the first are taken with it, so that a flat box lands on
// all its corners. It is above the 1e-6 to which MuJoCo's colliders converge.
inline constexpr double kWindow = 2e-5;
// This near its surface, only its history says which side a boundary is on.
inline constexpr double kUndecided = 2 * kWindow;
// Some colliders show a point only when it is this many windows deep.
inline constexpr double kLateWindows = 8;

// The search.

// The least min_speed, in m/s. At zero, rounding would count as impacts.
inline constexpr double kLeastSpeed = 1e-6;
// Share of a window by which a root may move and still be the same root.
inline constexpr double kSameRoot = 0.1;
// Share of min_speed for a bound on a speed, or for a gap's slope along the
// path. The derivative divides by that slope, so it must be clear of zero.
inline constexpr double kSlow = 0.5;
// Implicit damping bends a speed away from a straight line, by up to this share
// of its change, in the middle of a step.
inline constexpr double kBend = 0.05;
// Share of a pair's size within which two points are one. MuJoCo keeps its own
// twice as far apart.
inline constexpr double kSamePoint = 5e-4;
// Share of a pair's size within which MultiCCD's extra points are one point.
inline constexpr double kCrowded = 0.02;
// Share of its half-thickness that a geom may move unseen.
inline constexpr double kStride = 0.5;
// Speeds are taken at one pose, and joints turn during the step.
inline constexpr double kSpeedSafety = 1.25;
// A smooth gap needs about four samples; the rest are for bisection.
inline constexpr int kMaxRootSamples = 16;
// Collision passes spent on one contact before it is left to MuJoCo.
inline constexpr int kMaxProbes = 8;

// The bound on work, in mj_steps. The part that reaches it is finished, and the
// costs are estimates: this leaves room for both below 50.
inline constexpr double kWork = 28;
// A blow through a rack of balls needs impacts for each. So while they are
// harder than this, in m/s, the bound grows with an island's trees.
inline constexpr double kHardImpact = 0.5;
inline constexpr double kWorkPerTree = 8;
// A robot's Effort counts this much, since the passes that end the step find
// the same convex contacts' parts again.
inline constexpr double kEffortWeight = 1.5;
// One impact's own share, which for loose bodies is at least this many ticks.
// Beyond it the solver starts no more attempts, and the next round is the last.
inline constexpr double kImpactWork = 16;
inline constexpr double kLeastImpactWork = 8e5;

// Costs in the ticks of Effort, fitted to timings of robots: an mj_step of
// nothing, and what a dof, a convex contact and a constraint row add to it. A
// contact's row adds more under elliptic cones or noslip.
inline constexpr double kEmptyStep = 1000;
inline constexpr double kDof = 450;
inline constexpr int kConvexContact = 2000;
inline constexpr double kRow = 400;
inline constexpr double kConeRow = 2000;
// Our own overhead: of any pass over the model, and of a part's impacts.
inline constexpr double kPass = 300;
inline constexpr double kImpacts = 3500;
// Kinematics or collision, as a share of a step without constraints.
inline constexpr double kPassShare = 0.25;
// Against a cheaper step, a tumbling solid would get one event in each.
inline constexpr double kLeastStep = 12000;

// Notes and sleep.

// Inertias within this share are a sphere's, which has no gyroscopic force.
inline constexpr double kRoundInertia = 1e-6;
// A sleeper that ends below this many sleep tolerances was left undisturbed.
inline constexpr double kWakingSpeed = 10;

// The impact law. Speeds and energies are relative to the impact's own.

// Rebounds within one impact: a cradle needs one for each ball.
inline constexpr int kMaxRounds = 64;
// Zero but for rounding: a gain of energy, or the coupling of two impacts.
inline constexpr double kNegligible = 1e-9;
// The proximal weight ε, as a share of the least compliance.
inline constexpr double kRegularization = 1e-3;
// The most proximal iterations.
inline constexpr int kMaxIterations = 48;
// A heavy body on a light one converges only once ε is below its compliance. So
// from kPatience iterations on, ε shrinks by kShrink every kShrinkEvery.
inline constexpr int kPatience = 16;
inline constexpr int kShrinkEvery = 8;
inline constexpr double kShrink = 16;
// Errors in a velocity: converged, noted, worth a noisier ε, and a failure.
inline constexpr double kConverged = 1e-14;
inline constexpr double kTangentConverged = 1e-11;  // Its rounding is larger.
inline constexpr double kRough = 1e-6;
inline constexpr double kLarge = 1e-4;
inline constexpr double kJammed = 1e-3;
// Coulomb's law: Newton's residual relative to the impulses, after which one
// more step leaves only rounding; and the most steps, and the most restarts.
inline constexpr double kNewtonResidual = 1e-11;
inline constexpr int kMaxNewtonSteps = 12;
inline constexpr int kMaxRestarts = 7;

}  // namespace mjgrad::toi

#endif  // MJGRAD_PLUGIN_LAWS_IMPACT_TOLERANCES_H_
