#include "plugin/traced_step/implicit_damping.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "absl/status/status.h"
#include "plugin/converged_step/row_weights.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/laws/polynomial.h"
#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/traced_step/dynamics.h"
#include "plugin/traced_step/fluid_forces.h"
#include "plugin/traced_step/joint_properties.h"
#include "plugin/traced_step/joint_space_inertia.h"
#include "plugin/traced_step/passive_forces.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/body_inertia.h"
#include "plugin/tree/force_sum.h"

namespace mjgrad {
namespace {

bool DampsDofs(const mjModel* m) {
  return !Disabled(m, mjDSBL_DAMPER) &&
         (m->opt.integrator != mjINT_EULER || !Disabled(m, mjDSBL_EULERDAMP));
}

// Whether the integrator that just ran left a symmetric M − h D factored in qH.
bool EngineFactoredMatrix(const mjModel* m, std::span<const Var> steps) {
  const auto differs = [&](const Var& h) { return h.value != steps[0].value; };
  if (m->nflex > 0 || std::ranges::any_of(steps, differs)) return false;
  if (m->opt.integrator != mjINT_EULER)
    return m->opt.integrator == mjINT_IMPLICITFAST;
  return DampsDofs(m) &&
         std::ranges::any_of(std::span(m->dof_damping, m->nv),
                             [](double damping) { return damping > 0; });
}

Var DofSlope(Stage& stage, int dof) {
  return -DofDamper(stage.model(), dof).Slope(Abs(stage.qvel()[dof]));
}

// −∂qfrc_bias/∂v × direction for a lone free body, on its six dofs. The bias is
// quadratic in ω, so a central difference of any width is exact.
std::array<Var, 6> GyroscopicSlope(Stage& stage, int body,
                                   const Vec3v& direction) {
  const Var* rates = &stage.qvel()[stage.m()->body_dofadr[body] + 3];
  const Vec3v omega = {rates[0], rates[1], rates[2]};
  const BodyInertia inertia(stage.model(), body, {});
  const Spatialv local =
      Var(0.5) * (inertia.Wrench({omega - direction, {}}, {}) -
                  inertia.Wrench({omega + direction, {}}, {}));
  const Vec3v force = stage.kinematics().BodyPose(body).rotation * local.linear;
  return {force[0],         force[1],         force[2],
          local.angular[0], local.angular[1], local.angular[2]};
}

}  // namespace

// implicitfast keeps all of a lone free body's block, and adds its bias. These
// are GyroscopicSlope's values, which MuJoCo does not keep.
void ImplicitDamping::GatherLoneFreeBody(const Stage& stage, int body) {
  const mjModel* m = stage.m();
  const int first = m->body_dofadr[body];
  const Mat3 rotation = Mat3::Load(stage.d()->xmat + 9 * body);
  const Mat3 axes = QuaternionToMatrix(m->body_iquat + 4 * body);
  const Vec3d com = LoadVec3(m->body_ipos + 3 * body);
  // The bias force and torque are these at a = b = ω, in the body's frame.
  const auto bias = [&](const Vec3d& a, const Vec3d& b) {
    Vec3d momentum = axes.Transposed() * b;
    for (int i = 0; i < 3; ++i) momentum[i] *= m->body_inertia[3 * body + i];
    const Vec3d force = m->body_mass[body] * Cross(a, Cross(b, com));
    return Spatiald{Cross(a, axes * momentum) + Cross(com, force), force};
  };
  const Vec3d omega = LoadVec3(stage.d()->qvel + first + 3);
  for (int k = 0; k < 3; ++k) {
    const Spatiald slope =
        bias(UnitVector(k), omega) + bias(omega, UnitVector(k));
    const Vec3d force = rotation * slope.linear;
    for (int i = 0; i < 3; ++i) {
      entries_.push_back({first + i, first + 3 + k, -force[i]});
      entries_.push_back({first + 3 + i, first + 3 + k, -slope.angular[i]});
    }
  }
}

void ImplicitDamping::GatherMatrix(Stage& stage) {
  const mjModel* m = stage.m();
  const double* derivative = stage.d()->qDeriv;
  entries_.clear();
  symmetric_ = true;
  const auto add = [this](int row, int column, double value) {
    if (value != 0) entries_.push_back({row, column, value});
  };
  for (int i = 0; i < m->nv; ++i) {
    const int body = m->dof_bodyid[i];
    if (m->opt.integrator == mjINT_EULER) {
      if (DampsDofs(m)) add(i, i, DofSlope(stage, i).value);
    } else if (m->opt.integrator == mjINT_IMPLICIT || IsLoneFreeBody(m, body)) {
      symmetric_ = false;
      for (int k = m->D_rowadr[i]; k < m->D_rowadr[i] + m->D_rownnz[i]; ++k) {
        add(i, m->D_colind[k], derivative[k]);
      }
      if (m->opt.integrator == mjINT_IMPLICITFAST &&
          i == m->body_dofadr[body]) {
        GatherLoneFreeBody(stage, body);
      }
    } else {
      for (int k = m->M_rowadr[i]; k < m->M_rowadr[i] + m->M_rownnz[i]; ++k) {
        const int j = m->M_colind[k];
        add(i, j, derivative[m->mapD2M[k]]);
        if (j != i) add(j, i, derivative[m->mapD2M[k]]);
      }
    }
  }
}

bool ImplicitDamping::Factor(const Stage& stage, std::span<const Var> steps) {
  if (symmetric_ && EngineFactoredMatrix(stage.m(), steps)) {
    return AdoptEngineFactor(stage.m(), stage.d()->qH, stage.d()->qHDiagInv,
                             solver_);
  }
  CoupleTrees(stage.m(), solver_);
  solver_.Allocate();
  AddInertiaMatrix(stage.m(), stage.d(), solver_);
  if (!symmetric_) solver_.EndSymmetry();
  for (const Entry& entry : entries_)
    solver_.At(entry.row, entry.column) -=
        steps[stage.m()->dof_treeid[entry.row]].value * entry.value;
  return solver_.Factor();
}

void ImplicitDamping::AddBiasSlope(Stage& stage, std::span<const Var> direction,
                                   ForceSum& forces) {
  const mjModel* m = stage.m();
  double size = 1;
  for (const Var& rate : direction) size = std::max(size, std::abs(rate.value));
  if (m->opt.integrator == mjINT_IMPLICIT) {
    // As for one body, a central difference of the bias force is exact.
    shifted_velocity_.resize(m->nv);
    for (const double sign : {-1.0, 1.0}) {
      for (int i = 0; i < m->nv; ++i) {
        shifted_velocity_[i] = stage.qvel()[i] + sign / size * direction[i];
      }
      bias_.Add(-sign * size / 2, stage.kinematics(), shifted_velocity_, {}, {},
                forces);
    }
    return;
  }
  for (int body = 1; body < m->nbody; ++body) {
    if (!IsLoneFreeBody(m, body)) continue;
    const int first = m->body_dofadr[body];
    const Vec3v spin = {direction[first + 3], direction[first + 4],
                        direction[first + 5]};
    const std::array<Var, 6> slope = GyroscopicSlope(stage, body, spin / size);
    for (int i = 0; i < 6; ++i)
      forces.dofs()[first + i].AddScaled(size, slope[i]);
  }
}

void ImplicitDamping::AddProduct(Stage& stage, Dynamics& dynamics,
                                 const Var& step,
                                 std::span<const Var> direction,
                                 ForceSum& forces) {
  const mjModel* m = stage.m();
  for (int dof = 0; DampsDofs(m) && dof < m->nv; ++dof) {
    forces.dofs()[dof].AddProduct(DofSlope(stage, dof), direction[dof]);
  }
  if (m->opt.integrator == mjINT_EULER) return;

  const Pattern pattern = m->opt.integrator == mjINT_IMPLICIT
                              ? Pattern::kBranches
                              : Pattern::kImplicitFast;
  for (int id = 0; DampsDofs(m) && id < m->ntendon; ++id) {
    const Polynomial damper = TendonDamper(stage.model(), id);
    if (damper.IsZero()) continue;
    const TracedTendon& tendon = stage.Tendon(id);
    AddOuterProduct(m, pattern, -damper.Slope(Abs(tendon.velocity)),
                    tendon.jacobian, direction, forces.dofs());
  }
  dynamics.actuation().AddImplicitSlopes(stage, pattern, step, direction,
                                         forces.dofs());
  if (HasPassiveForces(m)) {
    direction_.Reset(stage.kinematics(), direction);
    AddFluidSlopes(stage, direction_, forces);
  }
  AddBiasSlope(stage, direction, forces);
}

bool ImplicitDamping::Correct(Stage& stage, std::span<const Var> steps,
                              std::span<Var> applied) {
  const mjModel* m = stage.m();
  GatherMatrix(stage);
  if (m->opt.integrator == mjINT_EULER && entries_.empty() &&
      !stage.model().has_inputs() &&
      mju_isZero(m->dof_dampingpoly, static_cast<int>(mjNPOLY * m->nv)) != 0) {
    return false;
  }
  if (!Factor(stage, steps)) {
    stage.Unsupported("the implicit integrator's matrix is singular");
    return false;
  }
  // (M − h D) e = h D a.
  values_.assign(m->nv, 0);
  for (const auto& [row, column, value] : entries_) {
    values_[row] +=
        steps[m->dof_treeid[row]].value * value * applied[column].value;
  }
  solver_.Solve(values_);
  correction_.assign(values_.begin(), values_.end());
  for (int i = 0; i < m->nv; ++i) applied[i] = applied[i].value + values_[i];
  return true;
}

void ImplicitDamping::TraceProduct(Stage& stage, Dynamics& dynamics,
                                   const Var& step,
                                   std::span<const Var> applied) {
  forces_.Reset(stage.kinematics());
  AddProduct(stage, dynamics, step, applied, forces_);
  product_.resize(applied.size());
  std::ranges::transform(forces_.Project(), product_.begin(), &Sum::Total);
}

bool ImplicitDamping::CanSkipAcceleration(const Simulator& simulator) {
  return simulator.m()->nflex == 0 && !simulator.removed_slip() &&
         !HasWeightRows(simulator.d());
}

absl::Status ImplicitDamping::TraceWithDynamics(Stage& stage,
                                                Dynamics& dynamics,
                                                std::span<const Var> steps,
                                                std::span<Var> applied) {
  const mjModel* m = stage.m();
  std::ranges::copy(stage.simulator().optimum(), applied.begin());
  if (!Correct(stage, steps, applied)) {
    MJGRAD_RETURN_IF_ERROR(dynamics.TraceForward(stage));
    std::ranges::copy(dynamics.qacc(), applied.begin());
    return absl::OkStatus();
  }
  std::ranges::transform(applied, values_.begin(), &Var::value);
  MJGRAD_RETURN_IF_ERROR(dynamics.TraceNetForces(stage, values_));
  TraceProduct(stage, dynamics, steps.back(), applied);
  const std::span<Sum> net = dynamics.forces().dofs();
  for (int i = 0; i < m->nv; ++i)
    net[i].AddProduct(steps[m->dof_treeid[i]], product_[i]);
  dynamics.ExpectBalance(stage);
  solver_.Solve(net, applied);
  for (int i = 0; i < m->nv; ++i) applied[i].value = values_[i];
  return stage.status();
}

void ImplicitDamping::Trace(Stage& stage, Dynamics& dynamics,
                            std::span<const Var> steps,
                            std::span<Var> applied) {
  const mjModel* m = stage.m();
  const std::span<const Var> qacc = dynamics.qacc();
  const auto h = [&](int dof) { return steps[m->dof_treeid[dof]]; };
  std::ranges::copy(qacc, applied.begin());
  if (!Correct(stage, steps, applied)) return;
  TraceProduct(stage, dynamics, steps.back(), applied);

  forces_.Reset(stage.kinematics());
  dynamics.inertia().AddProduct(-1, stage, correction_, forces_);
  const std::span<Sum> balance = forces_.Project();
  for (const Entry& entry : entries_) {
    balance[entry.row].AddTangent(h(entry.row).value * entry.value,
                                  qacc[entry.column]);
  }
  for (int i = 0; i < m->nv; ++i) {
    stage.Expect(h(i).value * product_[i].value, -balance[i].value(),
                 1e-6 + stage.simulator().force_scale(), mjOBJ_JOINT,
                 m->dof_jntid[i], "implicit damping force");
    balance[i].AddProduct(h(i), product_[i]);
  }
  solver_.Solve(balance, correction_);
  for (int i = 0; i < m->nv; ++i) {
    applied[i] = Chain(applied[i].value, 1, qacc[i], 1, correction_[i]);
  }
}

}  // namespace mjgrad
