// The forces of one contact at a given acceleration. Matches
// mj_instantiateContact, mj_makeImpedance and mj_referenceConstraint.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_CONTACT_FORCES_H_
#define MJGRAD_PLUGIN_TRACED_STEP_CONTACT_FORCES_H_

#include <mujoco/mujoco.h>

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/traced_step/contact_parameters.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/motion_field.h"

namespace mjgrad {

// How many rows a contact has in mjData.
inline int RowCount(const mjModel* m, const mjContact& contact) {
  return contact.dim > 1 && m->opt.cone == mjCONE_PYRAMIDAL
             ? 2 * (contact.dim - 1)
             : contact.dim;
}

// The bound that `refsafe` puts on solref's time constant, in s.
inline double MinTimeConstant(const mjModel* m) {
  return Disabled(m, mjDSBL_REFSAFE) ? 0 : 2 * m->opt.timestep;
}

// The twists that contacts' rows read: those of a + b v, for a damping b.
class ContactMotion {
 public:
  void Reset(Stage& stage, std::span<const Var> qacc);

  MotionField& acceleration() { return acceleration_; }

  // The field of a + b v, or null. Contacts mostly share one b, and only the
  // first to be asked for gets a field.
  MotionField* Damped(const Var& damping);

 private:
  Stage* stage_ = nullptr;
  MotionField acceleration_;
  MotionField damped_;
  std::optional<double> damping_;
  std::vector<Var> rates_;
};

// Fills the forces of the contact's rows.
void TraceContactRows(Stage& stage, int index,
                      const ContactParameters& parameters,
                      ContactMotion& motion, std::span<Var> forces);

// B in the friction rows' aref = −B J v, in 1/s.
Var FrictionDamping(const mjModel* m, const mjContact& engine,
                    const ContactParameters& parameters);

// The force and then the torque of a contact's rows, in its frame.
std::array<Var, 6> ResolveRowForces(int dim,
                                    const ContactParameters& parameters,
                                    std::span<const Var> forces);

// The torque and force that those rows put on the second geom, in the world
// frame, at the contact point.
Spatialv ContactWrench(Stage& stage, int index,
                       const ContactParameters& parameters,
                       std::span<const Var> forces);

// The velocity of the second geom's surface relative to the first's that
// `surfacevel` adds, as a twist about the contact point.
Spatialv SurfaceVelocity(Stage& stage, const mjContact& engine,
                         const TracedContact& contact);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_CONTACT_FORCES_H_
