// The slopes of mj_setConst's weights (the invweight0 arrays, dof_M0 and
// actuator_acc0) by one body's inertia or pose, or by one joint's armature.
// Only that tree's weights change, and the work is linear in its size.
//
// Each weight is a mean of J M⁻¹ Jᵀ over a few rows J, at qpos0. With
// x = M⁻¹ Jᵀ, the motion after a unit impulse along a row, its change is
// −xᵀ δM x, where xᵀ δM x is, for a change
//   of inertia:   δmass |v|² + 2 mass v · (ω × δcom) + ωᵀ δinertia ω,
//   of pose:      −2 h · (ξ × V),
//   of armature:  δarmature |r|².
// Here v and ω are the body's velocities at its COM, and r the joint's rates. A
// pose moves the body's subtree by the twist ξ; V is the parent's velocity, and
// h the subtree's momentum. Each of these is G x for a few rows G, so solving
// for M⁻¹ Gᵀ gives them for all rows J at once.

#ifndef MJGRAD_PLUGIN_PARAMETERS_WEIGHT_SLOPES_H_
#define MJGRAD_PLUGIN_PARAMETERS_WEIGHT_SLOPES_H_

#include <mujoco/mujoco.h>

#include <array>
#include <span>
#include <vector>

#include "plugin/math/spatial.h"
#include "plugin/tree/inertia_solve.h"

namespace mjgrad::parameters {

// Each comment lists the numbers that change.
enum class Cause {
  kInertia,   // mass, com (3), inertia (6); as in Inertial.
  kPose,      // ξ (6), as in mjData::cvel.
  kArmature,  // armature
};
using CauseNumbers = std::array<double, 10>;

struct WeightSlope {
  double* weight;  // In the model.
  CauseNumbers slopes;
};

// A tendon's weight or a muscle's acc0, whose change is −leftᵀ δM right.
struct PathWeight {
  double* weight;
  std::vector<double> left;  // These two have nv entries.
  std::vector<double> right;
};

class WeightSlopes {
 public:
  // `id` is a joint for kArmature, and otherwise a body of a tree. `d` has the
  // factor of M at qpos0. The result lasts until the next call.
  std::span<const WeightSlope> Find(mjModel* m, const mjData* d,
                                    std::span<const PathWeight> paths,
                                    Cause cause, int id);

 private:
  // G x: (ω, v) in the body's frame; or V and h; or r.
  struct Response {
    friend Response operator*(double s, const Response& a) {
      return {s * a.motion, s * a.momentum};
    }
    Response& operator+=(const Response& b) {
      return *this = {motion + b.motion, momentum + b.momentum};
    }
    Response& operator-=(const Response& b) { return *this += -1 * b; }

    Spatiald motion;
    Spatiald momentum;
  };

  void FindColumns(int id);
  CauseNumbers Energy(const Response& row) const;
  void Add(double& weight, double share, std::span<const Response> rows);
  void AddBody(int body);
  void AddDofs();
  void AddPath(const PathWeight& path);
  void AddSlider();

  mjModel* m_ = nullptr;
  const mjData* d_ = nullptr;
  Cause cause_ = Cause::kInertia;
  int body_ = 0;
  int subtree_end_ = 0;  // The first body after body_'s descendants.
  DofRange dofs_;        // The tree's.

  std::vector<Response> columns_;                    // G, by dof.
  std::vector<int> used_dofs_;                       // Where that is not zero.
  std::vector<Response> solved_;                     // M⁻¹ Gᵀ, likewise.
  std::vector<std::array<Response, 6>> velocities_;  // By body, as in cvel.
  std::vector<WeightSlope> slopes_;
};

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_WEIGHT_SLOPES_H_
