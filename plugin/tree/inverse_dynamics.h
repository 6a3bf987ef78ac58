// Rigid-body inverse dynamics M(q) a + c(q, v), with its derivative in closed
// form: two sweeps, then one dot product for each pair of axes on a branch.
// The method follows Carpentier and Mansard, RSS 2018.
//
// Seen from the bodies that axis j carries, a nudge of qⱼ or vⱼ changes each
// one's wrench by I χ + B ψ, with B from CoriolisFactor and
//   for qⱼ:  ψ = V_base × Sⱼ,   χ = A_base × Sⱼ + V_base × ψ,
//   for vⱼ:  ψ = Sⱼ,            χ = (V_base + V_tip) × Sⱼ.
// Sums of I and B over subtrees then give every entry.

#ifndef MJGRAD_PLUGIN_TREE_INVERSE_DYNAMICS_H_
#define MJGRAD_PLUGIN_TREE_INVERSE_DYNAMICS_H_

#include <cstddef>
#include <span>
#include <vector>

#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/tree/axis_tree.h"
#include "plugin/tree/composite_bodies.h"
#include "plugin/tree/force_sum.h"
#include "plugin/tree/kinematics.h"

namespace mjgrad {

class InverseDynamics {
 public:
  // forces += factor × (M a + c), without armature. An empty `qvel` or `qacc`
  // counts as zero.
  void Add(double factor, Kinematics& kinematics, std::span<const Var> qvel,
           std::span<const Var> qacc, const Vec3v& gravity, ForceSum& forces);

 private:
  // The effect of a unit nudge of one input along one axis.
  struct Nudge {
    Term input;
    Vec3d psi;  // Angular half.
    Spatiald chi;
  };

  // Where the components of these vectors start in table_: Iᵀ S and Bᵀ S of an
  // axis's subtree, the wrench that a nudge adds on it, and the slopes by the
  // carrying axis at each depth.
  enum Row { kByChi = 0, kByPsi = 6, kWrench = 9, kSlopes = 15 };

  double* RowOf(int row) { return table_.data() + row * stride_; }
  void FindResponses(const AxisTree& tree);
  void SetNudge(int axis, const Nudge& nudge, const Spatiald& wrench);
  void FindPositionNudges(const Kinematics& kinematics);
  void FindRateNudges(const AxisTree& tree, std::span<const Var> rates,
                      bool velocities);
  void FindSlopesByCarriers(const AxisTree& tree);
  void AddNudges(double factor, const AxisTree& tree, std::span<Sum> forces);
  void AddParameterWrenches(double factor, const Kinematics& kinematics,
                            const Vec3v& gravity, ForceSum& forces) const;

  std::vector<double> qvel_;
  std::vector<double> qacc_;
  MotionSweep sweep_;
  CompositeBodies subtrees_;
  std::vector<Nudge> nudges_;   // By axis, for one kind of input at a time.
  std::vector<Term> carriers_;  // The inputs on the way to one axis, by depth.
  // A column for each axis, so that neighbours share a vector register.
  std::vector<double> table_;
  std::ptrdiff_t stride_ = 0;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TREE_INVERSE_DYNAMICS_H_
