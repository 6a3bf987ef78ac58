#include "plugin/traced_step/passive_forces.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <optional>
#include <span>

#include "plugin/converged_step/traced_inputs.h"
#include "plugin/laws/polynomial.h"
#include "plugin/math/rotation.h"
#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/traced_step/fluid_forces.h"
#include "plugin/traced_step/joint_properties.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/force_sum.h"
#include "plugin/tree/kinematics.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {
namespace {

// Calls scalar(dof, law, x) for each sprung hinge or slide, and
// radial(first dof, law, x) for each sprung translation or rotation vector.
template <typename Scalar, typename Radial>
void ForEachJointSpring(Stage& stage, const Scalar& scalar,
                        const Radial& radial) {
  const mjModel* m = stage.m();
  Kinematics& kinematics = stage.kinematics();
  for (int joint = 0; joint < m->njnt; ++joint) {
    const Polynomial law = JointSpring(stage.model(), joint);
    if (law.IsZero()) continue;
    int dof = m->jnt_dofadr[joint];
    const double* rest = m->qpos_spring + m->jnt_qposadr[joint];
    const int type = m->jnt_type[joint];
    if (type == mjJNT_HINGE || type == mjJNT_SLIDE) {
      scalar(dof, law,
             kinematics.JointPosition(joint) -
                 stage.model().Get(ModelField::kJointSpringReference,
                                   m->jnt_qposadr[joint]));
      continue;
    }
    if (type == mjJNT_FREE) {
      radial(
          dof, law,
          kinematics.BodyPose(m->jnt_bodyid[joint]).position - LoadVec3(rest));
      dof += 3;
      rest += 3;
    }
    radial(dof, law,
           RotationLog(Inverse(Rotation<Var>{QuaternionToMatrix(rest)}) *
                       kinematics.JointRotation(joint)));
  }
}

// Calls visit(tendon, law, x), with x measured from the dead band.
template <typename Visit>
void ForEachTendonSpring(Stage& stage, const Visit& visit) {
  for (int id = 0; id < stage.m()->ntendon; ++id) {
    const Polynomial law = TendonSpring(stage.model(), id);
    if (law.IsZero()) continue;
    const TracedTendon& tendon = stage.Tendon(id);
    const Var lower =
        stage.model().Get(ModelField::kTendonSpringLength, 2 * id);
    const Var upper =
        stage.model().Get(ModelField::kTendonSpringLength, 2 * id + 1);
    const double length = tendon.length.value;
    if (length >= upper.value) {
      visit(tendon, law, tendon.length - upper);
    } else if (length <= lower.value) {
      visit(tendon, law, tendon.length - lower);
    }
  }
}

void AddSprings(Stage& stage, std::span<Sum> forces) {
  ForEachJointSpring(
      stage,
      [&](int dof, const Polynomial& law, const Var& x) {
        forces[dof].AddProduct(-x, law.Secant(x));
      },
      [&](int dof, const Polynomial& law, const Vec3v& x) {
        const Var stiffness = law.Secant(Norm(x));
        for (int k = 0; k < 3; ++k)
          forces[dof + k].AddProduct(-x[k], stiffness);
      });
  ForEachTendonSpring(stage, [&](const TracedTendon& tendon,
                                 const Polynomial& law, const Var& x) {
    tendon.jacobian.Apply(-x * law.Secant(x), forces);
  });
}

void AddDampers(Stage& stage, std::span<Sum> forces) {
  for (int dof = 0; dof < stage.m()->nv; ++dof) {
    const Var& velocity = stage.qvel()[dof];
    forces[dof].AddProduct(-velocity,
                           DofDamper(stage.model(), dof).Secant(Abs(velocity)));
  }
  for (int id = 0; id < stage.m()->ntendon; ++id) {
    const Polynomial law = TendonDamper(stage.model(), id);
    if (law.IsZero()) continue;
    const TracedTendon& tendon = stage.Tendon(id);
    tendon.jacobian.Apply(-tendon.velocity * law.Secant(Abs(tendon.velocity)),
                          forces);
  }
}

void AddAdhesion(Stage& stage, ForceSum& forces) {
  if (!stage.m()->flg_adhesion) return;
  for (int i = 0; i < stage.d()->ncon; ++i) {
    const mjContact& engine = stage.d()->contact[i];
    if (engine.adhesion == 0 || engine.exclude > 1) continue;
    const TracedContact& contact = stage.Contact(i);
    const Vec3v pull = Var(engine.adhesion) * contact.frame[0];
    forces.AddAtPoint(contact.body[0], contact.position, pull, {});
    forces.AddAtPoint(contact.body[1], contact.position, -pull, {});
  }
}

}  // namespace

void AddPassiveForces(Stage& stage, ForceSum& forces) {
  if (!HasPassiveForces(stage.m())) return;
  if (!Disabled(stage.m(), mjDSBL_SPRING)) AddSprings(stage, forces.dofs());
  if (!Disabled(stage.m(), mjDSBL_DAMPER)) AddDampers(stage, forces.dofs());
  AddFluidForces(stage, forces);
  AddAdhesion(stage, forces);
}

void AddGravityCompensation(Stage& stage, ForceSum& forces) {
  const mjModel* m = stage.m();
  for (int body = 1; body < m->nbody; ++body) {
    if (m->body_gravcomp[body] == 0) continue;
    const Var mass =
        m->body_gravcomp[body] * stage.model().Get(ModelField::kBodyMass, body);
    forces.AddAtPoint(body, stage.kinematics().InertialPose(body).position,
                      -mass * stage.model().Gravity(), {});
  }
}

std::optional<Spatialv> AppliedWrench(Stage& stage, int body) {
  const std::span<const Var> applied =
      stage.inputs()[InputGroup::kBodyForce].subspan(6 * body, 6);
  if (std::ranges::all_of(applied, Vanishes)) {
    return std::nullopt;
  }
  Kinematics& kinematics = stage.kinematics();
  const Vec3v force = {applied[0], applied[1], applied[2]};
  const Vec3v arm =
      kinematics.Arm(body, kinematics.InertialPose(body).position);
  return Spatialv{AddCross({applied[3], applied[4], applied[5]}, arm, force),
                  force};
}

void AddAppliedForces(Stage& stage, ForceSum& forces) {
  const std::span<const Var> applied = stage.inputs()[InputGroup::kJointForce];
  for (int dof = 0; dof < stage.m()->nv; ++dof) {
    forces.dofs()[dof].Add(applied[dof]);
  }
  if (std::ranges::all_of(stage.inputs()[InputGroup::kBodyForce],
                          [](const Var& x) { return Vanishes(x); })) {
    return;
  }
  for (int body = 1; body < stage.m()->nbody; ++body) {
    if (const auto wrench = AppliedWrench(stage, body)) {
      forces.AddWrench(body, *wrench);
    }
  }
}

Var SpringEnergy(Stage& stage) {
  if (Disabled(stage.m(), mjDSBL_SPRING)) return 0;
  Sum energy;
  const auto add = [&](const auto&, const Polynomial& law, const Var& x) {
    energy.Add(law.Potential(x));
  };
  ForEachJointSpring(stage, add,
                     [&](int dof, const Polynomial& law, const Vec3v& x) {
                       add(dof, law, Norm(x));
                     });
  ForEachTendonSpring(stage, add);
  return energy.Total();
}

}  // namespace mjgrad
