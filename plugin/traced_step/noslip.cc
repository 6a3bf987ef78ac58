#include "plugin/traced_step/noslip.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>

#include "plugin/laws/friction_block.h"
#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/traced_step/contact_forces.h"
#include "plugin/traced_step/contact_parameters.h"
#include "plugin/traced_step/joint_space_inertia.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/sparse_row.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {
namespace {

// MuJoCo raises an elliptic block's diagonal to this, in 1/kg.
constexpr double kSmallestResponse = 1e-10;

int IslandOf(const mjData* d, int row) {
  return d->nisland > 0 ? d->efc_island[row] : 0;
}

}  // namespace

Noslip::Direction& Noslip::NextDirection() {
  if (num_directions_ == directions_.size()) directions_.emplace_back();
  Direction& direction = directions_[num_directions_++];
  direction.jacobian.Clear();
  direction.coefficient = 1;
  return direction;
}

Noslip::Block& Noslip::BeginBlock(const Stage& stage, int row, int size) {
  if (num_blocks_ == blocks_.size()) blocks_.emplace_back();
  Block& block = blocks_[num_blocks_++];
  block.row = row;
  block.island = IslandOf(stage.d(), row);
  block.first_direction = num_directions_;
  block.friction.size = size;
  return block;
}

// Finds W = M⁻¹ Jᵀ, whose tangent is M⁻¹ (δJᵀ − δM W), and then J W.
void Noslip::FinishBlock(const mjModel* m, Block& block) {
  FrictionBlock& friction = block.friction;
  const auto directions =
      std::span(directions_).subspan(block.first_direction, friction.size);
  trees_.clear();
  block.first_dof = dofs_.size();
  for (const SparseRow::Entry& entry : directions[0].jacobian.entries()) {
    const int tree = m->dof_treeid[entry.dof];
    if (std::ranges::find(trees_, tree) != trees_.end()) continue;
    trees_.push_back(tree);
    for (int k = 0; k < m->tree_dofnum[tree]; ++k)
      dofs_.push_back(m->tree_dofadr[tree] + k);
  }
  block.num_dofs = dofs_.size() - block.first_dof;
  block.first_response = responses_.size();

  for (int k = 0; k < friction.size; ++k) {
    values_.assign(m->nv, 0);
    for (Sum& force : forces_) force.Clear();
    for (const auto& [dof, value] : directions[k].jacobian.entries()) {
      values_[dof] += value.value;
      forces_[dof].Add(value);
    }
    solver_.Solve(values_);
    for (const int tree : trees_)
      inertia_.SubtractTangentProduct(m, tree, values_, forces_);
    solver_.Solve(forces_, response_);
    for (const int dof : std::span(dofs_).last(block.num_dofs))
      responses_.push_back(response_[dof]);
    for (int j = 0; j <= k; ++j)
      friction.response[k][j] = directions[j].jacobian.Times(response_);
    if (friction.size == 1) continue;
    const Var& mu = directions[k].coefficient;
    if (friction.response[k][k].value < kSmallestResponse * mu.value * mu.value)
      friction.response[k][k] = kSmallestResponse * mu * mu;
  }
  friction.Prepare();
}

void Noslip::AddFrictionLoss(Stage& stage, int row, const Var& force) {
  const mjData* d = stage.d();
  const int id = d->efc_id[row];
  Block& block = BeginBlock(stage, row, 1);
  Direction& direction = NextDirection();
  if (d->efc_type[row] == mjCNSTR_FRICTION_DOF) {
    direction.jacobian.Add(id, 1);
    block.friction.bound = stage.model().Get(ModelField::kDofFrictionLoss, id);
  } else {
    direction.jacobian.AddRow(1, stage.Tendon(id).jacobian);
    block.friction.bound = d->efc_frictionloss[row];
  }
  const double damping = d->efc_KBIP[4 * row + 1];
  direction.bias = damping * direction.jacobian.Times(stage.qvel());
  block.friction.force[0] = force;
  FinishBlock(stage.m(), block);
}

// An elliptic cone is one block. In a pyramid each pair of opposite edges is
// one: their sum stays, and bounds their difference.
void Noslip::AddContact(Stage& stage, int index, std::span<const Var> forces) {
  const mjModel* m = stage.m();
  const mjContact& engine = stage.d()->contact[index];
  const TracedContact& contact = stage.Contact(index);
  const auto parameters = ContactParameters::Of(stage, engine);
  const Var damping = FrictionDamping(m, engine, parameters);
  const Spatialv surface =
      m->flg_surfacevel ? SurfaceVelocity(stage, engine, contact) : Spatialv();
  const auto add_direction = [&](int k) {
    Direction& direction = NextDirection();
    direction.coefficient = parameters.friction[k - 1];
    const Vec3v axis = direction.coefficient * contact.frame[k % 3];
    stage.kinematics().AddRelativeToRow(
        contact.body[0], contact.position, contact.body[1], contact.position,
        k < 3 ? axis : Vec3v(), k < 3 ? Vec3v() : axis, direction.jacobian);
    Var speed = direction.jacobian.Times(stage.qvel());
    if (m->flg_surfacevel && k <= 3)
      speed += Dot(axis, k < 3 ? surface.linear : surface.angular);
    direction.bias = damping * speed;
  };

  if (m->opt.cone == mjCONE_ELLIPTIC) {
    Block& block = BeginBlock(stage, engine.efc_address + 1, engine.dim - 1);
    block.friction.bound = forces[0];
    for (int k = 1; k < engine.dim; ++k) {
      add_direction(k);
      block.friction.force[k - 1] = forces[k] / parameters.friction[k - 1];
    }
    FinishBlock(m, block);
    return;
  }
  for (int k = 1; k < engine.dim; ++k) {
    const Var& ahead = forces[2 * k - 2];
    const Var& behind = forces[2 * k - 1];
    if (Vanishes(ahead) && Vanishes(behind)) continue;
    Block& block = BeginBlock(stage, engine.efc_address + 2 * k - 2, 1);
    block.friction.bound = ahead + behind;
    block.friction.force[0] = ahead - behind;
    add_direction(k);
    FinishBlock(m, block);
  }
}

void Noslip::Update(Stage& stage, Block& block, std::span<Var> qacc) {
  FrictionBlock& friction = block.friction;
  FrictionBlock::Vector slip;
  for (int k = 0; k < friction.size; ++k) {
    const Direction& direction = directions_[block.first_direction + k];
    Sum sum;
    sum.Add(direction.bias);
    for (const auto& [dof, value] : direction.jacobian.entries())
      sum.AddProduct(value, qacc[dof]);
    slip[k] = sum.Total();
  }
  const FrictionBlock::Change change = friction.Update(slip);
  islands_[block.island].improvement -= change.cost;
  if (change.near_switch)
    stage.NoteKink("under noslip, a friction force is about to stick or slip");
  for (std::size_t i = 0; i < block.num_dofs; ++i) {
    Var& acceleration = qacc[dofs_[block.first_dof + i]];
    Sum sum;
    sum.Add(acceleration);
    for (int k = 0; k < friction.size; ++k) {
      sum.AddProduct(responses_[block.first_response + k * block.num_dofs + i],
                     change.force[k]);
    }
    acceleration = sum.Total();
  }
}

// Each island stops when a sweep improves its cost too little. With no
// tolerance only rounding would stop it, and any nudge would keep it going.
void Noslip::Sweep(Stage& stage, std::span<Var> qacc) {
  const mjModel* m = stage.m();
  const double enough = m->opt.noslip_tolerance * m->stat.meaninertia *
                        static_cast<double>(m->nv);
  for (int sweep = 0; sweep < m->opt.noslip_iterations; ++sweep) {
    for (Block& block : std::span(blocks_).first(num_blocks_)) {
      if (!islands_[block.island].done) Update(stage, block, qacc);
    }
    for (Island& island : islands_) {
      island.done |= enough > 0 && island.improvement < enough;
      island.improvement = 0;
    }
    if (std::ranges::all_of(islands_, &Island::done)) return;
  }
}

void Noslip::WriteForces(const mjData* d, std::span<Var> row_forces) const {
  for (const Block& block : std::span(blocks_).first(num_blocks_)) {
    const FrictionBlock& friction = block.friction;
    if (d->efc_type[block.row] == mjCNSTR_CONTACT_PYRAMIDAL) {
      row_forces[block.row] = (friction.bound + friction.force[0]) / 2;
      row_forces[block.row + 1] = (friction.bound - friction.force[0]) / 2;
      continue;
    }
    for (int k = 0; k < friction.size; ++k) {
      row_forces[block.row + k] =
          directions_[block.first_direction + k].coefficient *
          friction.force[k];
    }
  }
}

void Noslip::Trace(Stage& stage, JointSpaceInertia& inertia,
                   std::span<Var> qacc, std::span<Var> row_forces) {
  const mjModel* m = stage.m();
  const mjData* d = stage.d();
  CoupleTrees(m, solver_);
  solver_.Allocate();
  AddInertiaMatrix(m, d, solver_);
  if (!solver_.Factor()) {
    stage.Unsupported("the inertia matrix is singular");
    return;
  }
  inertia_.Trace(stage, inertia);
  forces_.resize(m->nv);
  response_.resize(m->nv);
  num_blocks_ = num_directions_ = 0;
  dofs_.clear();
  responses_.clear();

  // The first sweep's improvement counts the softness that it drops.
  islands_.assign(std::max(d->nisland, 1), {});
  for (int row = 0; row < d->nefc; ++row) {
    const double force = row_forces[row].value;
    islands_[IslandOf(d, row)].improvement += force * force * d->efc_R[row] / 2;
  }
  for (int row = d->ne; row < d->ne + d->nf; ++row)
    AddFrictionLoss(stage, row, row_forces[row]);
  for (int index = 0; index < d->ncon; ++index) {
    const mjContact& contact = d->contact[index];
    if (contact.efc_address < 0 || contact.dim == 1) continue;
    const auto forces =
        row_forces.subspan(contact.efc_address, RowCount(m, contact));
    if (!std::ranges::all_of(forces, Vanishes))
      AddContact(stage, index, forces);
  }
  Sweep(stage, qacc);
  WriteForces(d, row_forces);

  for (int dof = 0; dof < m->nv; ++dof) {
    const double scale =
        stage.simulator().force_scale() / inertia_.At(dof, dof).value;
    stage.Expect(qacc[dof], d->qacc[dof], 1 + scale, mjOBJ_JOINT,
                 m->dof_jntid[dof], "acceleration after noslip");
    qacc[dof].value = d->qacc[dof];
  }
}

}  // namespace mjgrad
