// The contact points and limits that a step may open, close or stiffen, each
// with its force law and its Jacobian.

#ifndef MJGRAD_PLUGIN_SMOOTHING_BOUNDARY_SET_H_
#define MJGRAD_PLUGIN_SMOOTHING_BOUNDARY_SET_H_

#include <mujoco/mujoco.h>

#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/converged_step/boundary.h"
#include "plugin/converged_step/nearby_boundaries.h"
#include "plugin/converged_step/nearby_contacts.h"
#include "plugin/math/var.h"
#include "plugin/smoothing/boundary_law.h"
#include "plugin/smoothing/dof_rows.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/sparse_row.h"

namespace mjgrad {

// What one step does to the state that its dynamics were evaluated at. Each has
// nv entries.
struct StepMotion {
  std::vector<double> displacement;
  std::vector<double> velocity_change;
  // The change of qacc that the change of velocity causes through the
  // constraints' damping, with each row in its present regime.
  std::vector<double> acceleration_change;
};

struct NearBoundary {
  // Whether MuJoCo has rows for it.
  bool closed() const { return start_depth.has_value(); }

  BoundaryLaw law;
  double gap = 0;     // In m or rad. It acts where this is negative.
  double travel = 0;  // The gap's change over the step.

  // At the step's start, if it is closed.
  std::optional<BoundaryLaw::Depth> start_depth;
  BoundaryForce start_force;

  // J a + B J v, which is the residual but for the spring: at the step's start,
  // and with the velocity at its end.
  FrameVector start_residual = {};
  FrameVector end_residual = {};

  int first_row = 0;  // Of J, in BoundarySet::jacobian().

  const mjContact* contact = nullptr;  // Null for this limit:
  Boundary::Kind kind = Boundary::Kind::kContact;
  int id = -1;
  int side = 0;
};

class BoundarySet {
 public:
  // `timestep` is in s. Contacts are also listed if they come within `reach`
  // metres.
  absl::Status Find(Stage& stage, const StepMotion& motion, double timestep,
                    double reach);

  std::span<const NearBoundary> all() const { return boundaries_; }
  const DofRows& jacobian() const { return jacobian_; }

  // The gap's tangent, on the tape.
  Var TraceGap(Stage& stage, const NearBoundary& boundary);

 private:
  void AddContact(Stage& stage, const StepMotion& motion,
                  const mjContact& contact, bool closed, double gap);
  void AddLimit(Stage& stage, const StepMotion& motion, Boundary::Kind kind,
                int id, int side, bool closed);
  void AddLimits(Stage& stage, const StepMotion& motion);
  void Measure(const Stage& stage, const StepMotion& motion, bool closed,
               NearBoundary& boundary) const;

  NearbyBoundaries nearby_;
  NearbyContacts contacts_;
  std::vector<NearBoundary> boundaries_;
  DofRows jacobian_;
  SparseRow limit_row_;
  // Two moves of the dofs that together bound how far the windows extend.
  std::vector<double> stride_;
  std::vector<double> bend_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_SMOOTHING_BOUNDARY_SET_H_
