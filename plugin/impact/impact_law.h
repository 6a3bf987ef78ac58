// The rigid impact law. It works in rounds. In each, the rigid boundaries that
// approach faster than min_speed rebound together, with Newton's restitution
// and Coulomb's friction, while equalities and closed soft boundaries hold.
// Touching rigid contacts thus pass an impact on, as in Newton's cradle (Smith
// et al., "Reflections on simultaneous impact", 2012).
//
// Newton's law with friction can add energy. A round that would is moved
// towards its perfectly inelastic outcome, just far enough to add none.

#ifndef MJGRAD_PLUGIN_IMPACT_IMPACT_LAW_H_
#define MJGRAD_PLUGIN_IMPACT_IMPACT_LAW_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/converged_step/boundary.h"
#include "plugin/impact/impact_settings.h"
#include "plugin/impact/impulse_system.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/traced_step/equality_rows.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/sparse_row.h"

namespace mjgrad {

struct BodyImpulse {
  int body = 0;
  Vec3v impulse;  // In the world frame; N s.
};

class ImpactLaw {
 public:
  struct Outcome {
    const Boundary* boundary;
    Vec3d impulse;  // On the second geom, in the world frame; N s.
    double speed;   // Of separation, afterwards.
  };

  // Changes `qvel` by the impact at `struck`, which the stage must hold open.
  // Unless `traced`, it finds values alone, at the cost of the trees involved.
  // Once Effort passes `deadline`, it ends as soon as it can. What its contacts
  // give each body is appended to `impulses`.
  absl::Status Apply(Stage& stage, const ImpactSettings& settings,
                     std::int64_t deadline, bool traced,
                     std::span<const Boundary> struck, std::span<Var> qvel,
                     std::vector<BodyImpulse>& impulses);

  // Those of `struck`, in order, then the other rigid boundaries that
  // rebounded.
  std::span<const Outcome> outcomes() const { return outcomes_; }

 private:
  // One block of rows.
  struct Participant {
    Boundary boundary;
    bool bilateral = false;
    std::optional<Var> restitution;  // Nothing: it holds.
    int size = 1;
    std::array<SparseRow, 3> rows;
    Vec3v surface_velocity;
    std::array<Vec3v, 3> directions;  // Of the rows, in the world frame.
    Vec3v impulse;
    bool rebounds = false;  // In this round.
    bool ever_rebounded = false;
  };

  Participant& AddParticipant();
  Participant& AddBoundary(Stage& stage, const Boundary& boundary);
  void AddNeighbours(Stage& stage, const ImpactSettings& settings,
                     std::span<const Var> qvel);
  void AddEquality(Stage& stage, int id);
  bool SolveRound(bool inelastic, bool friction, std::span<Var> qvel);
  bool LimitEnergy();
  bool BlendToNoGain();
  std::span<Participant> participants() {
    return std::span(participants_).first(count_);
  }

  std::vector<Participant> participants_;  // Beyond count_, kept for storage.
  std::size_t count_ = 0;
  ImpulseSystem system_;
  EqualityRows equality_;
  std::vector<int> islands_;
  std::vector<Outcome> outcomes_;
  bool was_elastic_ = false;  // Some round kept the energy exactly.

  // By row of this round, or by dof.
  std::vector<Var> before_;
  std::vector<Var> offsets_;
  std::vector<Var> inelastic_offsets_;
  std::vector<Var> impulses_;
  std::vector<Var> inelastic_impulses_;
  std::vector<Var> change_;
  std::vector<Var> inelastic_change_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_IMPACT_IMPACT_LAW_H_
