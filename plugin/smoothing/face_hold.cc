#include "plugin/smoothing/face_hold.h"

#include <mujoco/mujoco.h>

#include <optional>
#include <span>

#include "mjgrad/report.h"
#include "plugin/math/vec3.h"
#include "plugin/reporting/element_name.h"

namespace mjgrad {

void FaceHold::AddRows(Stage& stage, const mjContact& contact,
                       const RockingFace& face, std::span<const Var> qacc,
                       std::span<Sum> forces) {
  const mjModel* m = stage.m();
  const double damping = 1 / m->opt.timestep;
  const double stiffness = damping * damping / 4;
  const double impedance = stage.d()->efc_KBIP[4 * contact.efc_address + 2];
  const double weight = impedance / ((1 - impedance) * face.inverse_weight);
  const auto normal = [&](int side) {
    return stage.kinematics().GeomPose(contact.geom[side]).rotation *
           face.normal[side];
  };
  const Vec3v tilt = Cross(normal(0), normal(1));
  const Vec3v point = LoadVec3(contact.pos);
  for (const int tangent : {1, 2}) {
    const Vec3v axis = LoadVec3(contact.frame + 3 * tangent);
    row_.Clear();
    stage.kinematics().AddRelativeToRow(m->geom_bodyid[contact.geom[0]], point,
                                        m->geom_bodyid[contact.geom[1]], point,
                                        {}, axis, row_);
    Sum sum;
    sum.AddTangent(stiffness, Dot(axis, tilt));
    for (const auto& [dof, slope] : row_.entries()) {
      sum.AddTangent(slope.value, qacc[dof]);
      sum.AddTangent(slope.value * damping, stage.qvel()[dof]);
    }
    const Var residual = sum.Total();
    for (const auto& [dof, slope] : row_.entries()) {
      forces[dof].AddTangent(-weight * slope.value, residual);
      for (const auto& [column, other] : row_.entries()) {
        if (column <= dof)
          curvature_.push_back(
              {dof, column, weight * slope.value * other.value});
      }
    }
  }
}

void FaceHold::Apply(Stage& stage, Dynamics& dynamics) {
  const mjModel* m = stage.m();
  const mjData* d = stage.d();
  curvature_.clear();
  for (int index = 0; index < d->ncon; ++index) {
    const std::optional<RockingFace> face = FindRockingFace(m, d, index);
    if (!face.has_value()) continue;
    if (curvature_.empty()) dynamics.forces().Reset(stage.kinematics());
    const mjContact& contact = d->contact[index];
    AddRows(stage, contact, *face, dynamics.qacc(), dynamics.forces().dofs());
    stage.simulator().reporter().Add(
        Note::Kind::kSmoothed, "%v and %v rock, and were held flat",
        ContactSide(m, contact, 0), ContactSide(m, contact, 1));
  }
  if (curvature_.empty()) return;
  if (hessian_.Factor(m, d, curvature_)) {
    dynamics.AddForceTangents(hessian_, dynamics.forces().dofs());
  } else {
    stage.Unsupported("the inertia matrix is singular");
  }
}

}  // namespace mjgrad
