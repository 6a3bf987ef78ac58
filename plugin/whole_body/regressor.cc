#include "plugin/whole_body/regressor.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <span>

#include "mjgrad/whole_body.h"
#include "plugin/math/spatial.h"
#include "plugin/math/vec3.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/tree/axis_tree.h"
#include "plugin/whole_body/frames.h"
#include "plugin/whole_body/moving_tree.h"

namespace mjgrad {
namespace {

using Parameters = std::array<double, 10>;

// The coefficients of θ in the bilinear form xᵀ I(θ) y.
Parameters InertiaProduct(const Spatiald& x, const Spatiald& y) {
  const Vec3d& a = x.angular;
  const Vec3d& b = y.angular;
  const Vec3d moment = Cross(y.linear, a) + Cross(x.linear, b);
  return {Dot(x.linear, y.linear),
          moment[0],
          moment[1],
          moment[2],
          a[0] * b[0],
          a[1] * b[1],
          a[2] * b[2],
          a[0] * b[1] + a[1] * b[0],
          a[0] * b[2] + a[2] * b[0],
          a[1] * b[2] + a[2] * b[1]};
}

}  // namespace

void WriteRegressor(const MovingTree& moving, std::span<double> regressor) {
  const mjModel* m = moving.m;
  const AxisTree& tree = moving.tree;
  Spatiald lift;  // Gravity acts like an upward acceleration of the world.
  if (!Disabled(m, mjDSBL_GRAVITY)) lift.linear = -LoadVec3(m->opt.gravity);
  std::ranges::fill(regressor, 0);
  for (int body = 1; body < m->nbody; ++body) {
    const Placement placement = Locate(m, moving.d, Frame::Body(body));
    const Vec3d arm = placement.position - Origin(m, moving.d, body);
    const Mat3 to_body = placement.rotation.Transposed();
    const auto in_body = [&](const Spatiald& motion) {
      return Rotate(to_body, ShiftMotion(motion, arm));
    };
    const int last = tree.OfBody(body);
    if (last == 0) continue;
    const Spatiald velocity = in_body(moving.accelerated[last].velocity);
    const Spatiald acceleration =
        in_body(moving.accelerated[last].acceleration + lift);
    for (int axis = last; axis != 0; axis = tree[axis].parent) {
      // Sᵀ (I A + V ×* I V) = Sᵀ I A − (V × S)ᵀ I V.
      const Spatiald motion = in_body(tree[axis].motion);
      const Parameters inertial = InertiaProduct(motion, acceleration);
      const Parameters gyroscopic =
          InertiaProduct(CrossMotion(velocity, motion), velocity);
      double* row = &regressor[10 * (tree[axis].dof * m->nbody + body)];
      for (int k = 0; k < 10; ++k) row[k] = inertial[k] - gyroscopic[k];
    }
  }
}

void WriteInertialParameters(const MovingTree& moving,
                             std::span<double> parameters) {
  const mjModel* m = moving.m;
  for (int body = 0; body < m->nbody; ++body) {
    // MuJoCo ignores an inertial offset that its compiler found negligible, so
    // take the offset from the kinematics and not from body_ipos.
    const Placement own = Locate(m, moving.d, Frame::Body(body));
    const Placement inertial = Locate(m, moving.d, Frame::BodyCom(body));
    const Mat3 to_body = own.rotation.Transposed();
    const Vec3d com = to_body * (inertial.position - own.position);
    const Mat3 principal = to_body * inertial.rotation;
    Mat3 scaled = principal.Transposed();
    for (int k = 0; k < 3; ++k) {
      scaled.rows[k] = m->body_inertia[3 * body + k] * scaled.rows[k];
    }
    // The parallel-axis theorem.
    const double mass = m->body_mass[body];
    const auto [x, y, z] =
        (principal * scaled - mass * (Mat3::Skew(com) * Mat3::Skew(com))).rows;
    std::ranges::copy(
        Parameters{mass, mass * com[0], mass * com[1], mass * com[2], x[0],
                   y[1], z[2], x[1], x[2], y[2]},
        &parameters[10 * body]);
  }
}

}  // namespace mjgrad
