#include "plugin/traced_step/stage.h"

#include <mujoco/mujoco.h>

#include <optional>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "plugin/collision/contact_geometry.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/math/var.h"
#include "plugin/reporting/element_name.h"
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
  status_ = absl::OkStatus();
}

const TracedTendon& Stage::Tendon(int id) {
  return tendons_.Get(id, [&](TracedTendon& tendon) {
    tendon.length = TraceTendon(kinematics_, id, tendon.jacobian);
    tendon.velocity = tendon.jacobian.Times(qvel());
    Expect(tendon.length, d()->ten_length[id], 1, mjOBJ_TENDON, id, "length");
  });
}

TracedContact Stage::TraceContact(const ContactFeature& feature) {
  const auto state_of = [this](int geom) {
    return GeomState<Var>{kinematics_.GeomPose(geom),
                          model().Get3(ModelField::kGeomSize, 3 * geom)};
  };
  const auto [first, second] = feature.geom;
  const ContactGeometry<Var> geometry =
      EvaluateContact(m(), feature, state_of(first), state_of(second));
  if (feature.degenerate) {
    NoteKink("%v and %v are aligned, so that their contact points can jump",
             Element{m(), mjOBJ_GEOM, first}, Element{m(), mjOBJ_GEOM, second});
  }
  return {{m()->geom_bodyid[first], m()->geom_bodyid[second]},
          geometry.distance,
          geometry.position,
          ContactFrame(geometry)};
}

const TracedContact& Stage::Contact(int index) {
  return contacts_.Get(index, [&](TracedContact& contact) {
    const std::optional<ContactFeature>& feature =
        simulator_->features()[index];
    if (feature.has_value()) {
      contact = TraceContact(*feature);
      return;
    }
    contact = {};
    Unsupported(
        absl::StrFormat("the contact between %v and %v has no analytic form",
                        ContactSide(m(), d()->contact[index], 0),
                        ContactSide(m(), d()->contact[index], 1)));
  });
}

}  // namespace mjgrad
