// How every body moves for given rates of the dofs. Both searches for nearby
// boundaries bound their geoms' travel with it: the smoothed derivative's and
// the time-of-impact step's.

#ifndef MJGRAD_PLUGIN_CONVERGED_STEP_BODY_TWISTS_H_
#define MJGRAD_PLUGIN_CONVERGED_STEP_BODY_TWISTS_H_

#include <mujoco/mujoco.h>

#include <span>
#include <vector>

#include "plugin/math/spatial.h"
#include "plugin/math/vec3.h"
#include "plugin/tree/axis_tree.h"

namespace mjgrad {

class BodyTwists {
 public:
  // `d` needs mj_comPos, and must outlive the use of this object.
  void Reset(const mjModel* m, const mjData* d, std::span<const double> rates) {
    m_ = m;
    d_ = d;
    twists_.resize(m->nbody);
    for (int body = 1; body < m->nbody; ++body) {
      Spatiald twist = twists_[m->body_parentid[body]];
      const int first = m->body_dofadr[body];
      for (int dof = first; dof < first + m->body_dofnum[body]; ++dof)
        twist += rates[dof] * LoadSpatial(d->cdof + 6 * dof);
      twists_[body] = twist;
    }
  }

  // Of the point of a geom's body that is at `point`, in the world frame.
  Spatiald At(int geom, const Vec3d& point) const {
    const int body = m_->geom_bodyid[geom];
    const auto& [angular, linear] = twists_[body];
    return {angular, AddCross(linear, angular, point - Origin(m_, d_, body))};
  }

  // The most that any part of a geom's surface moves. A sphere's spin leaves
  // its surface where it is.
  double Travel(int geom) const {
    const auto [angular, linear] = At(geom, LoadVec3(d_->geom_xpos + 3 * geom));
    return Norm(linear) + Norm(angular) * SpinRadius(m_, geom);
  }

  static double SpinRadius(const mjModel* m, int geom) {
    return m->geom_type[geom] == mjGEOM_SPHERE ? 0 : m->geom_rbound[geom];
  }

 private:
  const mjModel* m_ = nullptr;
  const mjData* d_ = nullptr;
  std::vector<Spatiald> twists_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_CONVERGED_STEP_BODY_TWISTS_H_
