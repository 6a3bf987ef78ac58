#include "plugin/tree/body_inertia.h"

#include <mujoco/mujoco.h>

#include "plugin/math/rotation.h"
#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {

BodyInertia::BodyInertia(const TracedModel& model, int body,
                         const Pose<Var>& pose)
    : mass_(model.Get(ModelField::kBodyMass, body)),
      com_(pose.ToWorld(model.Get3(ModelField::kBodyCom, 3 * body))),
      rotation_(pose.rotation) {
  const mjModel* m = model.m();
  const Mat3 axes = QuaternionToMatrix(m->body_iquat + 4 * body);
  const double* principal = m->body_inertia + 3 * body;
  for (int i = 0; i < 3; ++i) {
    for (int j = 0; j < 3; ++j) {
      double value = 0;
      for (int k = 0; k < 3; ++k) {
        value += axes.rows[i][k] * principal[k] * axes.rows[j][k];
      }
      const int entry = i == j ? i : 2 + i + j;
      tensor_[i][j] =
          model.Tangent(ModelField::kBodyInertia, 6 * body + entry) + value;
    }
  }
}

bool BodyInertia::IsActive(const TracedModel& model, int body) {
  using enum ModelField;
  using mjgrad::IsActive;
  return model.Tangent(kBodyMass, body).active() ||
         IsActive(model.Tangent3(kBodyCom, 3 * body)) ||
         IsActive(model.Tangent3(kBodyInertia, 6 * body)) ||
         IsActive(model.Tangent3(kBodyInertia, 6 * body + 3));
}

Vec3v BodyInertia::TensorTimes(const Vec3v& local) const {
  return {Dot(tensor_[0], local), Dot(tensor_[1], local),
          Dot(tensor_[2], local)};
}

Spatialv BodyInertia::Momentum(const Spatialv& velocity) const {
  const Vec3v linear =
      mass_ * AddCross(velocity.linear, velocity.angular, com_);
  const Vec3v spin =
      rotation_ * TensorTimes(Unrotate(rotation_, velocity.angular));
  return {AddCross(spin, com_, linear), linear};
}

Spatialv BodyInertia::Wrench(const Spatialv& velocity,
                             const Spatialv& acceleration) const {
  const Vec3v com_velocity = AddCross(velocity.linear, velocity.angular, com_);
  const Vec3v force = mass_ * AddCross(AddCross(acceleration.linear,
                                                acceleration.angular, com_),
                                       velocity.angular, com_velocity);
  const Vec3v omega = Unrotate(rotation_, velocity.angular);
  const Vec3v alpha = Unrotate(rotation_, acceleration.angular);
  const Vec3v torque = AddCross(TensorTimes(alpha), omega, TensorTimes(omega));
  return {AddCross(rotation_ * torque, com_, force), force};
}

}  // namespace mjgrad
