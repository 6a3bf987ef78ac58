// The terms that whole-body controllers need: Jacobian rates, centroidal
// momentum, the Coriolis matrix and the inertial regressor.
//
// The conventions are those of transition.h. These calls leave `d` as it was,
// and read none of its derived fields, so they need no prior call and are safe
// inside mjcb_control. To find qacc with other callbacks set, WholeBody borrows
// `d` as a rollout does. Mocap bodies are at rest, and sleeping bodies count as
// awake.

#ifndef MJGRAD_WHOLE_BODY_H_
#define MJGRAD_WHOLE_BODY_H_

#include <mujoco/mujoco.h>

#include <array>
#include <span>

#include "mjgrad/export.h"
#include "mjgrad/status.h"
#include "mjgrad/workspace.h"

namespace mjgrad {

// A moving origin with axes. Its velocity J v is its angular velocity, then the
// velocity of its origin.
struct Frame {
  enum class Kind {
    kBody,        // At xpos, as in mj_jacBody.
    kBodyCom,     // The inertial frame, as in mj_jacBodyCom.
    kSite,        // As in mj_jacSite.
    kGeom,        // As in mj_jacGeom.
    kSubtreeCom,  // At a subtree's centre of mass, with its top body's axes.
    kPoint,       // Fixed to a body and now at `point` in the world, as mj_jac.
    kOffset,      // Fixed to a body, at `point` in the body's frame.
  };

  static Frame Body(int body) { return {Kind::kBody, body}; }
  static Frame BodyCom(int body) { return {Kind::kBodyCom, body}; }
  static Frame Site(int site) { return {Kind::kSite, site}; }
  static Frame Geom(int geom) { return {Kind::kGeom, geom}; }
  static Frame SubtreeCom(int body) { return {Kind::kSubtreeCom, body}; }
  static Frame Point(int body, const std::array<double, 3>& in_world) {
    return {Kind::kPoint, body, in_world};
  }
  static Frame Offset(int body, const std::array<double, 3>& in_body) {
    return {Kind::kOffset, body, in_body};
  }

  // This frame with its terms in its own axes R, not the world's. J becomes
  // Rᵀ J, and J̇ is the rate of that product.
  Frame Local() const { return {kind, id, point, true}; }

  Kind kind = Kind::kBody;
  int id = -1;
  std::array<double, 3> point = {};  // m
  bool local = false;
};

struct WholeBodyQuery {
  std::span<const Frame> frames;

  // The nv accelerations behind `acceleration` and `regressor`. If empty, they
  // are those that mj_forward would find with the controls now in `d`;
  // mjcb_control is not called.
  std::span<const double> qacc;

  // The top of the subtree whose momentum is wanted. The world's subtree holds
  // every body, scenery included.
  int centroidal_body = 0;
};

struct WholeBodyTerms {
  // One block for each of the query's n frames.
  std::span<double> position;       // n × 3, always in the world
  std::span<double> orientation;    // n × 9, R as in xmat
  std::span<double> velocity;       // n × 6, J v
  std::span<double> jacobian;       // n × 6 × nv, J
  std::span<double> jacobian_rate;  // n × 6 × nv, J̇
  std::span<double> drift;          // n × 6, J̇ v, found without J̇
  // n × 6, the classical acceleration, with no gravity offset. It is
  // J qacc + J̇ v. In local axes its linear part is that plus ω × velocity.
  std::span<double> acceleration;

  // A v is the subtree's angular momentum about its centre of mass, then its
  // linear momentum, in world axes.
  std::span<double> centroidal_matrix;  // 6 × nv, A
  std::span<double> centroidal_rate;    // 6 × nv, Ȧ
  std::span<double> centroidal_drift;   // 6, Ȧ v

  // C v + gravity is qfrc_bias, and Ṁ = C + Cᵀ. Both include the armature of
  // spatial tendons; all other armature is constant and adds nothing.
  std::span<double> coriolis;          // nv × nv, C
  std::span<double> mass_matrix_rate;  // nv × nv, Ṁ

  // Y θ is the rigid-body inverse dynamics of mj_rne: gravity, but no armature.
  // Each body's θ is its mass, its mass × centre of mass, and its inertia (xx,
  // yy, zz, xy, xz, yz) about the origin of its frame, all in that frame.
  std::span<double> regressor;            // nv × 10 nbody, Y
  std::span<double> inertial_parameters;  // 10 nbody, θ
};

// Fills the non-empty `terms`, analytically. They share one kinematic pass.
MJGRAD_API Status WholeBody(const mjModel* m, const mjData* d,
                            const WholeBodyQuery& query,
                            const WholeBodyTerms& terms, Workspace& workspace);

struct EstimatorOptions {
  // How far the fastest joint turns in one step of the differences, in rad.
  double eps = 1e-5;
  // If false, no sample lies behind qpos. Both schemes are of second order.
  bool centered = true;
};

struct JacobianRates {
  std::span<double> jacobian_rate;  // n × 6 × nv, J̇
  std::span<double> drift;          // n × 6, J̇ v
};

// The cross-check: moves qpos along qvel with mj_integratePos, and differences
// MuJoCo's own Jacobians.
MJGRAD_API Status EstimateJacobianRates(const mjModel* m, const mjData* d,
                                        std::span<const Frame> frames,
                                        const EstimatorOptions& options,
                                        const JacobianRates& rates,
                                        Workspace& workspace);

}  // namespace mjgrad

#endif  // MJGRAD_WHOLE_BODY_H_
