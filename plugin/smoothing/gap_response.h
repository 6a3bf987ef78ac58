// Solves the constraints again with a few boundaries at other gaps, and with
// the velocity at the step's end.
//
// Those boundaries follow their full laws, and every other row stays in its
// regime. With H = M + Jᵀ G J as the exact derivative factored it, the change
// is a low-rank one:
//   δa = H⁻¹ Jᵀ e,   r = r̄ + W e,   W = J H⁻¹ Jᵀ,
//   e = f(r, gap) − [f₀ − G₀ (r − r₀)],
// where the excess force e is what the laws give beyond their linear model in
// H. It minimises a convex cost, and Newton's method finds it.

#ifndef MJGRAD_PLUGIN_SMOOTHING_GAP_RESPONSE_H_
#define MJGRAD_PLUGIN_SMOOTHING_GAP_RESPONSE_H_

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "plugin/math/block_solver.h"
#include "plugin/smoothing/boundary_law.h"
#include "plugin/smoothing/boundary_set.h"
#include "plugin/smoothing/dof_rows.h"

namespace mjgrad {

class GapResponse {
 public:
  // Bounds the work of a solve. It holds eight contacts with sliding friction.
  static constexpr int kMaxRows = 24;

  // One entry for each row of the members, in their order.
  using Vector = std::array<double, kMaxRows>;

  struct Member {
    const NearBoundary* boundary;
    int first_row;  // In a Vector.
    // Nothing if it is open.
    std::optional<BoundaryLaw::Depth> depth;
  };

  // Both must outlive the use of this object.
  void Reset(const BoundarySet& set, const BlockSolver& hessian, int nv);

  // Starts a solve whose only member is `boundary`.
  void Begin(const NearBoundary& boundary);

  // Adds a member, unless it is one already, it is not coupled to the first or
  // there is no room.
  bool Join(const NearBoundary& boundary,
            const std::optional<BoundaryLaw::Depth>& depth);

  // Adds the closed boundaries whose regimes change so much from one solution
  // to the other that the difference is wrong. True if there were any.
  bool JoinThoseThatSwitch(const Vector& from, const Vector& to);

  std::span<const Member> members() const { return members_; }

  // Whether a boundary found no room since Begin.
  bool overflowed() const { return overflowed_; }

  // W's entry for the first member's normal: its inverse mass, in 1/kg.
  double NormalCompliance() const { return coupling_[0][0]; }

  // Finds e with the first member at this depth, or open, from the guess that
  // `excess` holds.
  void Solve(const std::optional<BoundaryLaw::Depth>& depth, Vector& excess);

  // What e adds to the first member's normal acceleration.
  double NormalAcceleration(const Vector& excess) const;

 private:
  // The cost at some e, what is left of the equation for e, and G − G₀.
  struct Evaluation {
    double cost;
    Vector imbalance;
    std::array<FrameVector, kMaxRows> curvature;
  };

  int Whiten(const NearBoundary& boundary);
  bool IsCoupled(const NearBoundary& boundary);
  void Add(const NearBoundary& boundary,
           const std::optional<BoundaryLaw::Depth>& depth);
  void Spread(const Vector& excess, std::vector<double>& motion) const;
  FrameVector ExcessOfOther(const NearBoundary& boundary,
                            const std::vector<double>& motion);
  void Evaluate(const Vector& excess, Evaluation& result) const;
  void NewtonStep(const Evaluation& at, Vector& step) const;

  const BoundarySet* set_ = nullptr;
  const BlockSolver* hessian_ = nullptr;
  DofRows whitened_;                 // Rows y with yᵢ · yⱼ = Jᵢ H⁻¹ Jⱼᵀ.
  std::vector<int> first_whitened_;  // By boundary, or −1.
  std::vector<double> scratch_;      // nv zeros.
  std::array<std::vector<double>, 2> motions_;  // Σ eᵢ yᵢ, or nv zeros.

  std::vector<Member> members_;
  int rows_ = 0;
  bool overflowed_ = false;
  std::array<int, kMaxRows> whitened_row_;
  std::array<Vector, kMaxRows> coupling_;  // W
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_SMOOTHING_GAP_RESPONSE_H_
