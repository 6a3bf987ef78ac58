#include "plugin/traced_step/equality_rows.h"

#include <mujoco/mujoco.h>

#include <array>

#include "plugin/math/quaternion.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/reporting/unknown_value.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/kinematics.h"
#include "plugin/tree/sparse_row.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {
namespace {

Quaternion BodyQuaternion(Kinematics& kinematics, int body) {
  return Quaternion::Of(kinematics.d()->xquat + 4 * body,
                        kinematics.BodyPose(body).rotation.spin);
}

Quaternion SiteQuaternion(Kinematics& kinematics, int site) {
  const mjModel* m = kinematics.m();
  std::array<double, 4> value;
  mju_mulQuat(value.data(), kinematics.d()->xquat + 4 * m->site_bodyid[site],
              m->site_quat + 4 * site);
  return Quaternion::Of(value.data(), kinematics.SitePose(site).rotation.spin);
}

Quaternion Pure(const Vec3v& vector) { return {0, vector}; }

// error = first anchor − second anchor.
void TraceAnchors(Stage& stage, int id, EqualityRows& rows) {
  const mjModel* m = stage.m();
  Kinematics& kinematics = stage.kinematics();
  for (int side = 0; side < 2; ++side) {
    const int object = (side == 0 ? m->eq_obj1id : m->eq_obj2id)[id];
    if (m->eq_objtype[id] == mjOBJ_SITE) {
      rows.body[side] = m->site_bodyid[object];
      rows.anchor[side] = kinematics.SitePose(object).position;
      continue;
    }
    const int slot = m->eq_type[id] == mjEQ_WELD ? 1 - side : side;
    rows.body[side] = object;
    rows.anchor[side] = kinematics.BodyPose(object).ToWorld(stage.model().Get3(
        ModelField::kEqualityData, mjNEQDATA * id + 3 * slot));
  }
  const auto [first, second] = rows.body;
  const Vec3v drift = stage.drift().AtPoint(first, rows.anchor[0]) -
                      stage.drift().AtPoint(second, rows.anchor[1]);
  for (int k = 0; k < 3; ++k) {
    rows.error[k] = rows.anchor[0][k] - rows.anchor[1][k];
    rows.drift[k] = drift[k];
    kinematics.AddToRow(first, rows.anchor[0], UnitVector(k), {}, 0,
                        rows.jacobian[k]);
    kinematics.AddToRow(second, rows.anchor[1], -UnitVector(k), {}, 0,
                        rows.jacobian[k]);
  }
}

// error = torquescale × vec(q₂* q₁), with each q the welded frame's.
void TraceOrientations(Stage& stage, int id, EqualityRows& rows) {
  const mjModel* m = stage.m();
  Kinematics& kinematics = stage.kinematics();
  const auto [first, second] = rows.body;
  const int data = mjNEQDATA * id;
  const bool sites = m->eq_objtype[id] == mjOBJ_SITE;
  const Quaternion q1 =
      sites ? SiteQuaternion(kinematics, m->eq_obj1id[id])
            : BodyQuaternion(kinematics, first) *
                  Quaternion{
                      stage.model().Get(ModelField::kEqualityData, data + 6),
                      stage.model().Get3(ModelField::kEqualityData, data + 7)};
  const Quaternion q2 = sites ? SiteQuaternion(kinematics, m->eq_obj2id[id])
                              : BodyQuaternion(kinematics, second);
  const double scale = m->eq_data[data + 10];

  // The error's rate is ½ vec(q₂* (ω₁ − ω₂) q₁); differentiate it once more.
  const Vec3v omega1 = stage.velocity().OfBody(first).angular;
  const Vec3v omega2 = stage.velocity().OfBody(second).angular;
  const Vec3v relative = omega1 - omega2;
  const Quaternion middle = {-0.5 * Dot(relative, relative),
                             AddCross(stage.drift().OfBody(first).angular -
                                          stage.drift().OfBody(second).angular,
                                      omega1, omega2)};
  const Vec3v drift = (q2.Conjugate() * middle * q1).vector;
  const Vec3v error = (q2.Conjugate() * q1).vector;
  for (int k = 0; k < 3; ++k) {
    rows.error[3 + k] = scale * error[k];
    rows.drift[3 + k] = scale / 2 * drift[k];
    const Vec3v torque =
        (q2 * Pure(scale / 2 * UnitVector(k)) * q1.Conjugate()).vector;
    kinematics.AddRelativeToRow(second, {}, first, {}, {}, torque,
                                rows.jacobian[3 + k]);
  }
}

void TraceBodies(Stage& stage, int id, EqualityRows& rows) {
  rows.size = stage.m()->eq_type[id] == mjEQ_WELD ? 6 : 3;
  TraceAnchors(stage, id, rows);
  if (rows.size == 6) TraceOrientations(stage, id, rows);
  Sum squared;
  for (int k = 0; k < rows.size; ++k) {
    squared.Add(rows.error[k] * rows.error[k]);
    rows.inverse_weight[k] =
        stage.model().Get(ModelField::kBodyInvWeight,
                          2 * rows.body[0] + k / 3) +
        stage.model().Get(ModelField::kBodyInvWeight, 2 * rows.body[1] + k / 3);
  }
  rows.violation = Sqrt(squared.Total());
}

// error = y − quartic(x), for joint positions or tendon lengths y and x, each
// measured from its reference.
void TraceCoupling(Stage& stage, int id, EqualityRows& rows) {
  const mjModel* m = stage.m();
  const TracedModel& model = stage.model();
  const bool joints = m->eq_type[id] == mjEQ_JOINT;
  const auto offset = [&](int object) {
    return joints ? stage.kinematics().JointPosition(object) -
                        model.Get(ModelField::kJointReference,
                                  m->jnt_qposadr[object])
                  : stage.Tendon(object).length -
                        model.Get(ModelField::kTendonLength0, object);
  };
  const auto add = [&](int object, const Var& slope) {
    if (joints) {
      rows.jacobian[0].Add(m->jnt_dofadr[object], slope);
      return model.Get(ModelField::kDofInvWeight, m->jnt_dofadr[object]);
    }
    rows.jacobian[0].AddRow(slope, stage.Tendon(object).jacobian);
    return model.Get(ModelField::kTendonInvWeight, object);
  };
  const double* c = m->eq_data + mjNEQDATA * id;
  rows.size = 1;
  rows.drift[0] = 0;
  rows.error[0] = offset(m->eq_obj1id[id]) - c[0];
  rows.inverse_weight[0] = add(m->eq_obj1id[id], 1);
  if (const int second = m->eq_obj2id[id]; second >= 0) {
    const Var x = offset(second);
    rows.error[0] -= x * (c[1] + x * (c[2] + x * (c[3] + x * c[4])));
    rows.inverse_weight[0] +=
        add(second, -(c[1] + x * (2 * c[2] + x * (3 * c[3] + x * (4 * c[4])))));
  }
  rows.violation = rows.error[0];
}

}  // namespace

void EqualityRows::Trace(Stage& stage, int id) {
  for (SparseRow& row : jacobian) row.Clear();
  switch (const int type = stage.m()->eq_type[id]) {
    case mjEQ_CONNECT:
    case mjEQ_WELD:
      TraceBodies(stage, id, *this);
      break;
    case mjEQ_JOINT:
    case mjEQ_TENDON:
      TraceCoupling(stage, id, *this);
      break;
    default:
      RefuseUnknown("equality type", type);
  }
}

}  // namespace mjgrad
