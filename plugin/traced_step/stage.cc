#include "plugin/traced_step/stage.h"

#include <mujoco/mujoco.h>

#include "absl/status/status.h"
#include "plugin/collision/contact_geometry.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/math/var.h"
#include "plugin/traced_step/contact_tangents.h"
#include "plugin/traced_step/tendon_path.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {

void Stage::Reset(const TracedModel& model, const Simulator& simulator,
                  const TracedInputs& inputs) {
  simulator_ = &simulator;
  inputs_ = &inputs;
  kinematics_.Reset(model, d(), inputs[InputGroup::kPosition],
                    inputs[InputGroup::kMocap]);
  velocity_.Reset(kinematics_, inputs[InputGroup::kVelocity]);
  drift_.ResetToEngineDrift(velocity_);
  tendons_.Reset(m()->ntendon);
  contacts_.Reset(d()->ncon);
  collider_differences_.Forget();
  status_ = simulator.inputs().status();
}

const TracedTendon& Stage::Tendon(int id) {
  return tendons_.Get(id, [&](TracedTendon& tendon) {
    tendon.length = TraceTendon(kinematics_, id, tendon.jacobian);
    tendon.velocity = tendon.jacobian.Times(qvel());
    Expect(tendon.length, d()->ten_length[id], 1, mjOBJ_TENDON, id, "length");
  });
}

TracedContact Stage::TraceContact(const ContactFeature& feature) {
  return TraceFeature(*this, feature);
}

const TracedContact& Stage::Contact(int index) {
  return contacts_.Get(index, [&](TracedContact& contact) {
    contact = TraceFoundContact(*this, index);
  });
}

}  // namespace mjgrad
