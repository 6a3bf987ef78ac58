#include "plugin/traced_step/transmission.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>
#include <span>

#include "plugin/math/rotation.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/reporting/unknown_value.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/kinematics.h"
#include "plugin/tree/sparse_row.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {
namespace {

void AddTriple(int dof, const Vec3v& values, SparseRow& row) {
  for (int k = 0; k < 3; ++k) row.Add(dof + k, values[k]);
}

void TraceJoint(Kinematics& kinematics, int joint, bool in_parent,
                const Vec3v& gear, const Vec3v& second_gear,
                ActuatorOutput& out) {
  const int type = kinematics.m()->jnt_type[joint];
  const int dof = kinematics.m()->jnt_dofadr[joint];
  if (type == mjJNT_HINGE || type == mjJNT_SLIDE) {
    out.length = gear[0] * kinematics.JointPosition(joint);
    out.moment.Add(dof, gear[0]);
    return;
  }
  const Rotation<Var> rotation = kinematics.JointRotation(joint);
  Vec3v axis = type == mjJNT_BALL ? gear : second_gear;
  if (in_parent) axis = Unrotate(rotation, axis);
  if (type == mjJNT_BALL) {
    out.length = Dot(RotationLog(rotation), axis);
    AddTriple(dof, axis, out.moment);
  } else {
    AddTriple(dof, gear, out.moment);
    AddTriple(dof + 3, axis, out.moment);
  }
}

// The slider's position along its z axis a, for a rod to the crank at offset c:
// a·c − √((a·c)² + rod² − |c|²).
void TraceSliderCrank(Kinematics& kinematics, int crank, int slider, double rod,
                      const Var& gear, ActuatorOutput& out) {
  const Pose<Var> pose = kinematics.SitePose(slider);
  const Vec3v pin = kinematics.SitePose(crank).position;
  const Vec3v axis = pose.Axis(2);
  const Vec3v offset = pin - pose.position;
  const Var along = Dot(axis, offset);
  const Var squared = along * along + rod * rod - Dot(offset, offset);
  Vec3v gradient = axis;
  out.length = gear * along;
  if (squared.value > 0) {
    const Var root = Sqrt(squared);
    out.length -= gear * root;
    gradient = AddScaled(offset / root, 1 - along / root, axis);
  }
  const int* bodies = kinematics.m()->site_bodyid;
  kinematics.AddRelativeToRow(bodies[slider], pin, bodies[crank], pin,
                              gear * gradient, {}, out.moment);
}

// A site's rotation from a reference site's, as a vector. MuJoCo composes each
// site's own rotation on the left of its body's here.
Vec3v RelativeRotation(Kinematics& kinematics, int site, int reference) {
  const mjModel* m = kinematics.m();
  const auto rotation = [&](int id) {
    const Mat3 own = QuaternionToMatrix(m->site_quat + 4 * id);
    const Vec3v turn =
        kinematics.model().Tangent3(ModelField::kSiteRotation, 3 * id);
    return Rotation<Var>{own, own * turn} *
           kinematics.BodyPose(m->site_bodyid[id]).rotation;
  };
  return RotationLog(Inverse(rotation(reference)) * rotation(site));
}

void TraceSite(Kinematics& kinematics, int site, int reference,
               const Vec3v& force, const Vec3v& torque, ActuatorOutput& out) {
  const int* bodies = kinematics.m()->site_bodyid;
  const Pose<Var> pose = kinematics.SitePose(site);
  if (reference < 0) {
    kinematics.AddToRow(bodies[site], pose.position, pose.rotation * force,
                        pose.rotation * torque, 0, out.moment);
    return;
  }
  const Pose<Var> frame = kinematics.SitePose(reference);
  out.length = Dot(force, frame.ToLocal(pose.position)) +
               Dot(torque, RelativeRotation(kinematics, site, reference));
  kinematics.AddRelativeToRow(bodies[reference], frame.position, bodies[site],
                              pose.position, frame.rotation * force,
                              frame.rotation * torque, out.moment);
}

void TraceOrientation(Kinematics& kinematics, int id, int reference,
                      std::span<ActuatorOutput> outputs) {
  const mjModel* m = kinematics.m();
  const Vec3v rotation = reference < 0
                             ? RotationLog(kinematics.JointRotation(id))
                             : RelativeRotation(kinematics, id, reference);
  for (int k = 0; k < 3; ++k) {
    outputs[k].length = rotation[k];
    if (reference < 0) {
      outputs[k].moment.Add(m->jnt_dofadr[id] + k, 1);
    } else {
      kinematics.AddRelativeToRow(
          m->site_bodyid[reference], {}, m->site_bodyid[id], {}, {},
          kinematics.SitePose(id).Axis(k), outputs[k].moment);
    }
  }
}

// Minus the mean normal Jacobian of the body's contacts, those in the gap too.
void TraceAdhesion(Stage& stage, int body, SparseRow& moment) {
  const auto counts = [&](const mjContact& contact) {
    const int* bodies = stage.m()->geom_bodyid;
    return contact.exclude <= 1 && contact.geom[0] >= 0 &&
           contact.geom[1] >= 0 &&
           (bodies[contact.geom[0]] == body || bodies[contact.geom[1]] == body);
  };
  const std::span contacts(stage.d()->contact, stage.d()->ncon);
  const auto count =
      static_cast<double>(std::ranges::count_if(contacts, counts));
  for (int i = 0; i < stage.d()->ncon; ++i) {
    if (!counts(contacts[i])) continue;
    const TracedContact& contact = stage.Contact(i);
    stage.kinematics().AddRelativeToRow(contact.body[0], contact.position,
                                        contact.body[1], contact.position,
                                        contact.frame[0] / -count, {}, moment);
  }
}

}  // namespace

void TraceTransmission(Stage& stage, int actuator,
                       std::span<ActuatorOutput> outputs) {
  const mjModel* m = stage.m();
  Kinematics& kinematics = stage.kinematics();
  const int first = m->actuator_outadr[actuator];
  const int id = m->actuator_trnid[2 * actuator];
  const int second_id = m->actuator_trnid[2 * actuator + 1];
  const Vec3v gear = stage.model().Get3(ModelField::kActuatorGear, 6 * first);
  const Vec3v second_gear =
      stage.model().Get3(ModelField::kActuatorGear, 6 * first + 3);
  for (ActuatorOutput& output : outputs) {
    output.length = 0;
    output.moment.Clear();
  }
  ActuatorOutput& out = outputs[0];
  switch (const int type = m->actuator_trntype[actuator]) {
    case mjTRN_JOINT:
    case mjTRN_JOINTINPARENT:
      TraceJoint(kinematics, id, type == mjTRN_JOINTINPARENT, gear, second_gear,
                 out);
      break;
    case mjTRN_SLIDERCRANK:
      TraceSliderCrank(kinematics, id, second_id,
                       m->actuator_cranklength[first], gear[0], out);
      break;
    case mjTRN_TENDON:
      out.length = gear[0] * stage.Tendon(id).length;
      out.moment.AddRow(gear[0], stage.Tendon(id).jacobian);
      break;
    case mjTRN_SITE:
      TraceSite(kinematics, id, second_id, gear, second_gear, out);
      break;
    case mjTRN_SO3:
      TraceOrientation(kinematics, id, second_id, outputs);
      break;
    case mjTRN_BODY:
      TraceAdhesion(stage, id, out.moment);
      break;
    default:
      RefuseUnknown("transmission", type);
  }
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    outputs[k].velocity = outputs[k].moment.Times(stage.qvel());
    stage.Expect(outputs[k].length, stage.d()->actuator_length[first + k], 1,
                 mjOBJ_ACTUATOR, actuator, "length");
  }
}

}  // namespace mjgrad
