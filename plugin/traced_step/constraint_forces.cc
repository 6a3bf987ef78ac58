#include "plugin/traced_step/constraint_forces.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "plugin/converged_step/boundary.h"
#include "plugin/laws/soft_constraint.h"
#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/traced_step/contact_forces.h"
#include "plugin/traced_step/contact_parameters.h"
#include "plugin/traced_step/limit_row.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/force_sum.h"
#include "plugin/tree/sparse_row.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {
namespace {

Softness SoftnessOf(const mjModel* m, const double* solrefs,
                    const double* solimps, int id, const Var& violation) {
  return Softness::Of(LoadConstants<mjNREF>(solrefs + mjNREF * id),
                      LoadConstants<mjNIMP>(solimps + mjNIMP * id), violation,
                      MinTimeConstant(m));
}

}  // namespace

void ConstraintForces::AddRow(Stage& stage, int row, const ScalarRow& law,
                              ForceSum& forces) {
  const mjData* d = stage.d();
  Sum sum;
  sum.Add(law.jacobian.Times(qacc_));
  sum.Add(law.drift);
  sum.AddProduct(law.softness.damping, law.jacobian.Times(stage.qvel()));
  sum.AddProduct(law.softness.stiffness, law.error);
  const Var residual = sum.Total();
  const Var regularizer = law.softness.Regularizer(law.inverse_weight);
  const double engines = stage.simulator().row_residuals()[row];
  stage.Expect(
      residual, engines,
      1 + std::abs(d->efc_aref[row]) + 1e-3 * law.softness.stiffness.value,
      law.type, law.id, "constraint acceleration");
  stage.Expect(regularizer, d->efc_R[row], 0, law.type, law.id, "constraint R");
  row_forces_[row] = -WithValue(engines, residual) / regularizer;
  law.jacobian.Apply(row_forces_[row], forces.dofs());
}

int ConstraintForces::AddEquality(Stage& stage, int row, ForceSum& forces) {
  const mjModel* m = stage.m();
  const int id = stage.d()->efc_id[row];
  equality_.Trace(stage, id);
  const Softness softness =
      SoftnessOf(m, m->eq_solref, m->eq_solimp, id, equality_.violation);
  for (int k = 0; k < equality_.size; ++k) {
    AddRow(
        stage, row + k,
        {equality_.jacobian[k], softness, equality_.error[k],
         equality_.drift[k], equality_.inverse_weight[k], mjOBJ_EQUALITY, id},
        forces);
  }
  return equality_.size;
}

void ConstraintForces::AddFrictionLoss(Stage& stage, int row,
                                       ForceSum& forces) {
  const mjModel* m = stage.m();
  const TracedModel& model = stage.model();
  const int id = stage.d()->efc_id[row];
  const bool on_dof = stage.d()->efc_type[row] == mjCNSTR_FRICTION_DOF;
  jacobian_.Clear();
  if (on_dof) jacobian_.Add(id, 1);
  const SparseRow& jacobian = on_dof ? jacobian_ : stage.Tendon(id).jacobian;

  const int state = stage.d()->efc_state[row];
  if (state != mjCNSTRSTATE_QUADRATIC) {
    const Var loss = on_dof ? model.Get(ModelField::kDofFrictionLoss, id)
                            : m->tendon_frictionloss[id];
    row_forces_[row] = state == mjCNSTRSTATE_LINEARNEG ? loss : -loss;
    jacobian.Apply(row_forces_[row], forces.dofs());
  } else if (on_dof) {
    AddRow(stage, row,
           {jacobian, SoftnessOf(m, m->dof_solref, m->dof_solimp, id, 0), 0, 0,
            model.Get(ModelField::kDofInvWeight, id), mjOBJ_JOINT,
            m->dof_jntid[id]},
           forces);
  } else {
    AddRow(stage, row,
           {jacobian,
            SoftnessOf(m, m->tendon_solref_fri, m->tendon_solimp_fri, id, 0), 0,
            0, model.Get(ModelField::kTendonInvWeight, id), mjOBJ_TENDON, id},
           forces);
  }
}

void ConstraintForces::AddLimit(Stage& stage, int row, ForceSum& forces) {
  const mjModel* m = stage.m();
  const mjData* d = stage.d();
  if (d->efc_state[row] == mjCNSTRSTATE_SATISFIED) return;
  const int id = d->efc_id[row];
  const bool on_joint = d->efc_type[row] == mjCNSTR_LIMIT_JOINT;
  Var violation = TraceLimit(stage, LimitKind(d, row), id, LimitSide(m, d, row),
                             jacobian_) -
                  d->efc_margin[row];
  // A limit that is held closed beyond its margin has the margin follow it.
  const double margin = (on_joint ? m->jnt_margin : m->tendon_margin)[id];
  if (d->efc_margin[row] > margin + 1e-11) violation = violation.value;

  if (on_joint) {
    AddRow(
        stage, row,
        {jacobian_, SoftnessOf(m, m->jnt_solref, m->jnt_solimp, id, violation),
         violation, 0,
         stage.model().Get(ModelField::kDofInvWeight, m->jnt_dofadr[id]),
         mjOBJ_JOINT, id},
        forces);
  } else {
    AddRow(stage, row,
           {jacobian_,
            SoftnessOf(m, m->tendon_solref_lim, m->tendon_solimp_lim, id,
                       violation),
            violation, 0, stage.model().Get(ModelField::kTendonInvWeight, id),
            mjOBJ_TENDON, id},
           forces);
  }
}

int ConstraintForces::AddContact(Stage& stage, int row, ForceSum& forces) {
  const mjData* d = stage.d();
  const int index = d->efc_id[row];
  const int count = RowCount(stage.m(), d->contact[index]);
  if (std::all_of(d->efc_state + row, d->efc_state + row + count,
                  [](int state) { return state == mjCNSTRSTATE_SATISFIED; })) {
    return count;
  }
  const TracedContact& contact = stage.Contact(index);
  if (!stage.status().ok()) return count;
  const std::span<Var> contact_rows = rows().subspan(row, count);
  const auto parameters = ContactParameters::Of(stage, d->contact[index]);
  TraceContactRows(stage, index, parameters, contact_motion_, contact_rows);
  const Spatialv wrench = ContactWrench(stage, index, parameters, contact_rows);
  forces.AddAtPoint(contact.body[0], contact.position, -wrench.linear,
                    -wrench.angular);
  forces.AddAtPoint(contact.body[1], contact.position, wrench.linear,
                    wrench.angular);
  return count;
}

void ConstraintForces::Add(Stage& stage, std::span<const Var> qacc,
                           ForceSum& forces) {
  const mjData* d = stage.d();
  qacc_ = qacc;
  contact_motion_.Reset(stage, qacc);
  row_forces_.assign(d->nefc, Var());
  for (int row = 0; row < d->nefc;) {
    if (row < d->ne) {
      row += AddEquality(stage, row, forces);
    } else if (row < d->ne + d->nf) {
      AddFrictionLoss(stage, row++, forces);
    } else if (row < d->ne + d->nf + d->nl) {
      AddLimit(stage, row++, forces);
    } else {
      row += AddContact(stage, row, forces);
    }
  }
}

}  // namespace mjgrad
