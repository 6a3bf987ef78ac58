#include "plugin/traced_step/fluid_forces.h"

#include <mujoco/mujoco.h>

#include <array>

#include "plugin/laws/fluid.h"
#include "plugin/math/rotation.h"
#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/unknown_value.h"
#include "plugin/traced_step/actuation.h"
#include "plugin/traced_step/joint_space_inertia.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/force_sum.h"
#include "plugin/tree/motion_field.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {
namespace {

Vec3v SemiAxes(const TracedModel& model, int geom) {
  Vec3v size = model.Get3(ModelField::kGeomSize, 3 * geom);
  switch (const int type = model.m()->geom_type[geom]) {
    case mjGEOM_SPHERE:
      return {size[0], size[0], size[0]};
    case mjGEOM_CAPSULE:
      return {size[0], size[0], size[0] + size[1]};
    case mjGEOM_CYLINDER:
      return {size[0], size[0], size[1]};
    case mjGEOM_PLANE:
    case mjGEOM_HFIELD:
    case mjGEOM_ELLIPSOID:
    case mjGEOM_BOX:
    case mjGEOM_MESH:
    case mjGEOM_SDF:
      return size;
    default:
      RefuseUnknown("geom type", type);
  }
}

// Angular drag takes the longer of two semi-axes.
void NoteTiedAxes(Stage& stage, int geom) {
  const Vec3v axes = SemiAxes(stage.model(), geom);
  for (int i = 0; i < 3; ++i) {
    const Var& other = axes[(i + 1) % 3];
    if (axes[i].value != other.value || axes[i].slot == other.slot) continue;
    stage.NoteKink(
        "%v has equal semi-axes, where fluid drag has a kink by size",
        Element{stage.m(), mjOBJ_GEOM, geom});
  }
}

// Calls visit(body, pose, law) for everything that the fluid acts on.
template <typename Visit>
void ForEachShape(Stage& stage, const Visit& visit) {
  const mjModel* m = stage.m();
  const TracedModel& model = stage.model();
  const Medium medium = {m->opt.density, m->opt.viscosity};
  if (medium.density == 0 && medium.viscosity == 0) return;
  for (int body = 1; body < m->nbody; ++body) {
    if (m->body_mass[body] < mjMINVAL || m->body_treeid[body] < 0) continue;
    bool has_ellipsoids = false;
    for (int k = 0; k < m->body_geomnum[body]; ++k) {
      const int geom = m->body_geomadr[body] + k;
      if (m->geom_fluid[mjNFLUID * geom] <= 0) continue;
      has_ellipsoids = true;
      if (model.has_inputs()) NoteTiedAxes(stage, geom);
      std::array<Var, mjNFLUID> coefficients;
      for (int i = 0; i < mjNFLUID; ++i) {
        coefficients[i] =
            model.Get(ModelField::kGeomFluid, mjNFLUID * geom + i);
      }
      visit(body, stage.kinematics().GeomPose(geom),
            EllipsoidFluid(medium, SemiAxes(model, geom), coefficients));
    }
    if (has_ellipsoids) continue;
    visit(body, stage.kinematics().InertialPose(body),
          BoxFluid(medium, model.Get(ModelField::kBodyMass, body),
                   model.Get3(ModelField::kBodyPrincipalInertia, 3 * body)));
  }
}

Spatialv LocalMotion(MotionField& field, int body, const Pose<Var>& pose,
                     const Vec3d& wind) {
  return {Unrotate(pose.rotation, field.OfBody(body).angular),
          Unrotate(pose.rotation, field.AtPoint(body, pose.position) - wind)};
}

void AddLocalWrench(int body, const Pose<Var>& pose, const Spatialv& wrench,
                    ForceSum& forces) {
  forces.AddAtPoint(body, pose.position, pose.rotation * wrench.linear,
                    pose.rotation * wrench.angular);
}

}  // namespace

void AddFluidForces(Stage& stage, ForceSum& forces) {
  const Vec3d wind = LoadVec3(stage.m()->opt.wind);
  ForEachShape(stage, [&](int body, const Pose<Var>& pose, const auto& law) {
    AddLocalWrench(body, pose,
                   law.Wrench(LocalMotion(stage.velocity(), body, pose, wind)),
                   forces);
  });
}

void AddFluidSlopes(Stage& stage, MotionField& direction, ForceSum& forces) {
  const mjModel* m = stage.m();
  ForEachShape(stage, [&]<typename Law>(int body, const Pose<Var>& pose,
                                        const Law& law) {
    const Spatialv velocity =
        LocalMotion(stage.velocity(), body, pose, LoadVec3(m->opt.wind));
    const Spatialv along = LocalMotion(direction, body, pose, {});
    Spatialv slope = law.Slope(velocity, along);
    if (std::is_same_v<Law, EllipsoidFluid> &&
        m->opt.integrator == mjINT_IMPLICITFAST && !IsLoneFreeBody(m, body)) {
      // implicitfast keeps the symmetric part.
      for (int k = 0; k < 6; ++k) {
        Spatialv unit;
        unit[k] = 1;
        slope[k] = 0.5 * (slope[k] + Dot(law.Slope(velocity, unit), along));
      }
    }
    AddLocalWrench(body, pose, slope, forces);
  });
}

}  // namespace mjgrad
