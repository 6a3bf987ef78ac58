#include "plugin/sensors/subtree_sums.h"

#include <mujoco/mujoco.h>

#include "plugin/math/rotation.h"
#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/traced_step/contact_forces.h"
#include "plugin/traced_step/contact_parameters.h"
#include "plugin/traced_step/dynamics.h"
#include "plugin/traced_step/passive_forces.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/axis_tree.h"
#include "plugin/tree/body_inertia.h"
#include "plugin/tree/motion_field.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {

void SubtreeSums::Reset(Stage& stage, Dynamics& dynamics,
                        AccelerationField& acceleration) {
  stage_ = &stage;
  dynamics_ = &dynamics;
  acceleration_ = &acceleration;
  masses_.Reset(stage.m()->nbody);
  momenta_.Reset(stage.m()->nbody);
  wrenches_.Reset(stage.m()->nbody);
}

template <typename Visit>
void SubtreeSums::ForEachChild(int body, const Visit& visit) const {
  const mjModel* m = stage_->m();
  for (int i = body + 1; i < m->nbody && m->body_parentid[i] >= body; ++i) {
    if (m->body_parentid[i] == body) visit(i);
  }
}

Spatialv SubtreeSums::Shift(const Spatialv& wrench, int from, int to) const {
  const Vec3d arm = Origin(stage_->m(), stage_->d(), from) -
                    Origin(stage_->m(), stage_->d(), to);
  return {AddCross(wrench.angular, arm, wrench.linear), wrench.linear};
}

BodyInertia SubtreeSums::InertiaOf(int body) {
  Pose<Var> pose = stage_->kinematics().BodyPose(body);
  pose.position = stage_->kinematics().Arm(body, pose.position);
  return {stage_->model(), body, pose};
}

const SubtreeSums::Mass& SubtreeSums::MassOf(int body) {
  return masses_.Get(body, [&](Mass& mass) {
    mass.total = stage_->model().Get(ModelField::kBodyMass, body);
    mass.moment = mass.total * stage_->kinematics().InertialPose(body).position;
    ForEachChild(body, [&](int child) {
      mass.total += MassOf(child).total;
      mass.moment += MassOf(child).moment;
    });
  });
}

const Spatialv& SubtreeSums::Momentum(int body) {
  return momenta_.Get(body, [&](Spatialv& momentum) {
    momentum = InertiaOf(body).Momentum(stage_->velocity().OfBody(body));
    ForEachChild(body, [&](int child) {
      momentum += Shift(Momentum(child), child, body);
    });
  });
}

Vec3v SubtreeSums::CenterOfMass(int body) {
  const Mass& mass = MassOf(body);
  return mass.total.value < mjMINVAL
             ? stage_->kinematics().InertialPose(body).position
             : mass.moment / mass.total;
}

Vec3v SubtreeSums::Velocity(int body) {
  return Momentum(body).linear / Max(MassOf(body).total, mjMINVAL);
}

Vec3v SubtreeSums::AngularMomentum(int body) {
  const Spatialv& momentum = Momentum(body);
  return AddCross(momentum.angular, momentum.linear,
                  stage_->kinematics().Arm(body, CenterOfMass(body)));
}

Var SubtreeSums::GravityEnergy() {
  return -Dot(stage_->model().Gravity(), MassOf(0).moment);
}

Spatialv SubtreeSums::ContactWrenches(int body) {
  const mjModel* m = stage_->m();
  Spatialv total;
  for (int i = 0; i < stage_->d()->ncon; ++i) {
    const mjContact& engine = stage_->d()->contact[i];
    const int sign = static_cast<int>(m->geom_bodyid[engine.geom[1]] == body) -
                     static_cast<int>(m->geom_bodyid[engine.geom[0]] == body);
    if (sign == 0 || engine.efc_address < 0) continue;
    const TracedContact& contact = stage_->Contact(i);
    Spatialv wrench =
        ContactWrench(*stage_, i, ContactParameters::Of(*stage_, engine),
                      dynamics_->RowForces(*stage_).subspan(
                          engine.efc_address, RowCount(m, engine)));
    wrench.linear =
        AddScaled(wrench.linear, -engine.adhesion, contact.frame[0]);
    wrench.angular = AddCross(wrench.angular,
                              stage_->kinematics().Arm(body, contact.position),
                              wrench.linear);
    total = AddScaled(total, Var(sign), wrench);
  }
  return total;
}

// MuJoCo reads a weld's last three row forces as a torque in the world frame.
Spatialv SubtreeSums::EqualityWrenches(int body) {
  const mjModel* m = stage_->m();
  const mjData* d = stage_->d();
  Spatialv total;
  for (int row = 0; row < d->ne; ++row) {
    const int id = d->efc_id[row];
    const bool weld = m->eq_type[id] == mjEQ_WELD;
    if ((!weld && m->eq_type[id] != mjEQ_CONNECT) ||
        (row > 0 && d->efc_id[row - 1] == id)) {
      continue;
    }
    for (int side = 0; side < 2; ++side) {
      const int object = (side == 0 ? m->eq_obj1id : m->eq_obj2id)[id];
      if ((m->eq_objtype[id] == mjOBJ_SITE ? m->site_bodyid[object] : object) !=
          body)
        continue;
      equality_.Trace(*stage_, id);
      const Var* f = &dynamics_->RowForces(*stage_)[row];
      const Vec3v force = {f[0], f[1], f[2]};
      const Vec3v torque = AddCross(
          weld ? Vec3v(f[3], f[4], f[5]) : Vec3v(),
          stage_->kinematics().Arm(body, equality_.anchor[side]), force);
      total = AddScaled(total, Var(side == 0 ? 1 : -1), {torque, force});
    }
  }
  return total;
}

Spatialv SubtreeSums::ExternalWrench(int body) {
  return ContactWrenches(body) + EqualityWrenches(body) +
         AppliedWrench(*stage_, body).value_or(Spatialv{});
}

const Spatialv& SubtreeSums::InteractionWrench(int body) {
  return wrenches_.Get(body, [&](Spatialv& wrench) {
    wrench = {};
    if (body != 0) {
      wrench = InertiaOf(body).Wrench(stage_->velocity().OfBody(body),
                                      acceleration_->OfBody(body)) -
               ExternalWrench(body);
    }
    // MuJoCo adds the world's children without moving their reference points.
    ForEachChild(body, [&](int child) { wrench += InteractionWrench(child); });
  });
}

}  // namespace mjgrad
