#include "plugin/sensors/subtree_sums.h"

#include <mujoco/mujoco.h>

#include <array>
#include <utility>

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
#include "plugin/tree/composite_bodies.h"
#include "plugin/tree/motion_field.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {
namespace {

// B's skew part is −[angular momentum]×.
Spatiald MomentumOf(const CoriolisFactor& factor) {
  const auto& [x, y, z] = factor.rotational.rows;
  return {0.5 * Vec3d(y[2] - z[1], z[0] - x[2], x[1] - y[0]),
          factor.linear_momentum};
}

// A momentum about `from`, as one about `to`.
template <typename T>
Spatial<T> MoveMomentum(const Spatial<T>& momentum, const Vec3d& from,
                        const Vec3d& to) {
  return {AddCross(momentum.angular, Vec3<T>(from - to), momentum.linear),
          momentum.linear};
}

}  // namespace

void SubtreeSums::Reset(Stage& stage, Dynamics& dynamics,
                        AccelerationField& acceleration) {
  stage_ = &stage;
  dynamics_ = &dynamics;
  acceleration_ = &acceleration;
  totals_.Reset(stage.m()->nbody);
  has_motions_ = false;
  wrenches_.Reset(stage.m()->nbody);
}

template <typename Visit>
void SubtreeSums::ForEachChild(int body, const Visit& visit) const {
  const mjModel* m = stage_->m();
  for (int i = body + 1; i < m->nbody && m->body_parentid[i] >= body; ++i) {
    if (m->body_parentid[i] == body) visit(i);
  }
}

BodyInertia SubtreeSums::InertiaOf(int body) {
  Pose<Var> pose = stage_->kinematics().BodyPose(body);
  pose.position = stage_->kinematics().Arm(body, pose.position);
  return {stage_->model(), body, pose};
}

// With I and h summed over the subtree's bodies that an axis carries, a unit
// rate of it adds the momentum I S, and a unit nudge adds S ×* h + I (V_base ×
// S). That nudge moves Σ m x by the linear part of I S.
void SubtreeSums::AddMotion(int top, int end, Totals& totals) {
  const mjModel* m = stage_->m();
  const mjData* d = stage_->d();
  const Kinematics& kinematics = stage_->kinematics();
  const AxisTree& tree = kinematics.tree();
  if (!std::exchange(has_motions_, true))
    motions_.Run(tree, d->qvel, nullptr, {});
  composites_.Sum(d, tree, motions_, top, end);

  // Each kind of input gets slots of its own, which the other's columns skip.
  std::array<Sum, 3> moment;
  std::array<Sum, 6> by_position;
  std::array<Sum, 6> by_rate;
  for (int j = 1; j < tree.size(); ++j) {
    const Axis& axis = tree[j];
    const SpatialInertia& inertia = composites_[j].inertia;
    if (inertia.mass == 0) continue;
    const auto about_top = [&](const Spatiald& momentum) {
      return MoveMomentum(momentum, Origin(m, d, axis.body), Origin(m, d, top));
    };
    const Spatiald unit = about_top(inertia * axis.motion);
    const Spatiald turned = about_top(
        CrossForce(axis.motion, MomentumOf(composites_[j].coriolis)) +
        inertia * CrossMotion(motions_[axis.base].velocity, axis.motion));
    for (int k = 0; k < 6; ++k) {
      if (k < 3) moment[k].AddTangent(unit.linear[k], kinematics.Coordinate(j));
      by_position[k].AddTangent(turned[k], kinematics.Coordinate(j));
      if (axis.dof >= 0)
        by_rate[k].AddScaled(unit[k], stage_->qvel()[axis.dof]);
    }
  }
  for (int k = 0; k < 6; ++k) {
    if (k < 3) totals.moment[k] += moment[k].Total();
    totals.momentum[k] += by_position[k].Total() + by_rate[k].Total();
  }
}

// The tangents by the body's inertial parameters, at fixed motion.
void SubtreeSums::AddParameters(int body, int top, Totals& totals) const {
  const mjModel* m = stage_->m();
  const mjData* d = stage_->d();
  const TracedModel& model = stage_->model();
  const Mat3 rotation = Mat3::Load(d->xmat + 9 * body);
  const Vec3d origin = Origin(m, d, body);
  const Var mass = model.Tangent(ModelField::kBodyMass, body);
  totals.mass += mass;
  totals.moment +=
      mass * Vec3v(LoadVec3(d->xipos + 3 * body)) +
      m->body_mass[body] *
          (rotation * model.Tangent3(ModelField::kBodyCom, 3 * body));
  const Pose<Var> pose = {LoadVec3(d->xpos + 3 * body) - origin, {rotation}};
  const Spatialv momentum =
      BodyInertia(model, body, pose)
          .Momentum(Constant(LoadSpatial(d->cvel + 6 * body)));
  totals.momentum += MoveMomentum(momentum - Constant(Value(momentum)), origin,
                                  Origin(m, d, top));
}

const SubtreeSums::Totals& SubtreeSums::TotalsOf(int top) {
  return totals_.Get(top, [&](Totals& totals) {
    const mjModel* m = stage_->m();
    int end = top + 1;  // MuJoCo numbers bodies depth first.
    while (end < m->nbody && m->body_parentid[end] >= top) ++end;
    double mass = 0;
    Vec3d moment;
    for (int body = top; body < end; ++body) {
      mass += m->body_mass[body];
      moment += m->body_mass[body] * LoadVec3(stage_->d()->xipos + 3 * body);
    }
    totals = {mass, moment};
    AddMotion(top, end, totals);
    for (int body = top; stage_->model().has_inputs() && body < end; ++body) {
      if (BodyInertia::IsActive(stage_->model(), body))
        AddParameters(body, top, totals);
    }
  });
}

Vec3v SubtreeSums::CenterOfMass(int body) {
  const Totals& totals = TotalsOf(body);
  return totals.mass.value < mjMINVAL
             ? stage_->kinematics().InertialPose(body).position
             : totals.moment / totals.mass;
}

Vec3v SubtreeSums::Velocity(int body) {
  const Totals& totals = TotalsOf(body);
  return totals.momentum.linear / Max(totals.mass, mjMINVAL);
}

Vec3v SubtreeSums::AngularMomentum(int body) {
  const Spatialv& momentum = TotalsOf(body).momentum;
  return AddCross(momentum.angular, momentum.linear,
                  stage_->kinematics().Arm(body, CenterOfMass(body)));
}

Var SubtreeSums::GravityEnergy() {
  return -Dot(stage_->model().Gravity(), TotalsOf(0).moment);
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
