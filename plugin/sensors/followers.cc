#include "plugin/sensors/followers.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <utility>

#include "plugin/converged_step/traced_inputs.h"
#include "plugin/math/lanes.h"
#include "plugin/math/replay.h"
#include "plugin/math/spatial.h"
#include "plugin/math/tape.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/mujoco_data/field_probe.h"
#include "plugin/traced_step/actuation.h"
#include "plugin/traced_step/coverage.h"
#include "plugin/traced_step/passive_forces.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/force_sum.h"

namespace mjgrad {
namespace {

// Whether AddPassiveForces and AddGravityCompensation make up qfrc_passive.
bool PassiveForcesAreKnown(const Stage& stage) {
  const mjModel* m = stage.m();
  return m->nflex == 0 &&
         !ReportForeignPassiveForces(m, stage.simulator().reporter()) &&
         std::ranges::none_of(std::span(m->jnt_actgravcomp, m->njnt),
                              [](bool routed) { return routed; });
}

}  // namespace

void Followers::Add(const Var& traced, const double* nominal, double* copy) {
  constexpr double kTolerance = 1e-7;  // Relative, as in Stage::Expect.
  exact_ &= std::abs(traced.value - *nominal) <=
            kTolerance * (1 + std::abs(*nominal) + force_scale_);
  if (!traced.active()) return;
  traced_.push_back(traced);
  values_.push_back(*nominal);
  targets_.push_back(copy);
}

void Followers::Add(const Spatialv& traced, double* mjData::* array, int body) {
  for (int k = 0; k < 6; ++k) {
    Add(traced[k], nominal_->*array + 6 * body + k,
        copy_->*array + 6 * body + k);
  }
}

void Followers::Add(std::span<const Var> traced, double* mjData::* array) {
  for (std::size_t i = 0; i < traced.size(); ++i)
    Add(traced[i], nominal_->*array + i, copy_->*array + i);
}

void Followers::AddSensors(const TracedResults& results, Fields::Set fields) {
  const mjModel* m = results.stage.m();
  for (int id = 0; id < m->nsensor; ++id) {
    if ((fields & Fields::OfSensor(m, id)) == 0) continue;
    for (int k = 0, i = m->sensor_adr[id]; k < m->sensor_dim[id]; ++k, ++i) {
      Add(results.sensordata[i], nominal_->sensordata + i,
          copy_->sensordata + i);
    }
  }
}

void Followers::AddActuators(const Actuation& actuation) {
  for (std::size_t i = 0; i < actuation.outputs().size(); ++i) {
    Add(actuation.outputs()[i].length, nominal_->actuator_length + i,
        copy_->actuator_length + i);
    Add(actuation.outputs()[i].velocity, nominal_->actuator_velocity + i,
        copy_->actuator_velocity + i);
  }
  Add(actuation.forces(), &mjData::actuator_force);
  Add(actuation.joint_forces(), &mjData::qfrc_actuator);
  Add(actuation.act_dot(), &mjData::act_dot);
}

// One of qfrc_bias, qfrc_passive and qfrc_constraint. The last is what the
// balance of forces leaves over, so it needs qacc to be solved for.
void Followers::AddJointForces(const TracedResults& results,
                               Fields::Set field) {
  Stage& stage = results.stage;
  Dynamics& dynamics = results.dynamics;
  const mjModel* m = stage.m();
  const bool balance = field == Fields::kConstraint;
  if ((field != Fields::kBias && !PassiveForcesAreKnown(stage)) ||
      (balance && stage.inputs().size(InputGroup::kAcceleration) > 0)) {
    exact_ = false;
    return;
  }
  ForceSum& forces = dynamics.forces();
  forces.Reset(stage.kinematics());
  if (field == Fields::kBias) {
    at_rest_.assign(m->nv, Var());
    dynamics.inertia().AddInverseDynamics(1, stage, at_rest_, forces);
  } else if (HasPassiveForces(m)) {
    AddPassiveForces(stage, forces);
    AddGravityCompensation(stage, forces);
  }
  if (balance) {
    AddAppliedForces(stage, forces);
    dynamics.inertia().AddInverseDynamics(-1, stage, dynamics.qacc(), forces);
  }
  double* mjData::* array = balance                  ? &mjData::qfrc_constraint
                            : field == Fields::kBias ? &mjData::qfrc_bias
                                                     : &mjData::qfrc_passive;
  const std::span<Sum> sums = forces.Project();
  for (int dof = 0; dof < m->nv; ++dof) {
    if (balance) sums[dof].Add(dynamics.actuation().joint_forces()[dof]);
    Add((balance ? -1 : 1) * sums[dof].Total(), nominal_->*array + dof,
        copy_->*array + dof);
  }
}

void Followers::AddContacts(Stage& stage) {
  for (int i = 0; i < nominal_->ncon; ++i) {
    if (!stage.simulator().feature(i).has_value()) {
      exact_ = false;
      return;
    }
    const TracedContact& traced = stage.Contact(i);
    const mjContact& from = nominal_->contact[i];
    mjContact& to = copy_->contact[i];
    Add(traced.distance, &from.dist, &to.dist);
    for (int k = 0; k < 3; ++k)
      Add(traced.position[k], from.pos + k, to.pos + k);
    for (int k = 0; k < 9; ++k)
      Add(traced.frame[k / 3][k % 3], from.frame + k, to.frame + k);
  }
}

// Our spatial vectors are about a fixed point. MuJoCo's are about the tree's
// centre of mass, which moves by `shift`.
void Followers::AddBodies(const TracedResults& results, Fields::Set fields) {
  const mjModel* m = results.stage.m();
  const bool dynamics = (fields & Fields::kBodyDynamics) != 0;
  Vec3v shift;
  Spatialv on_world;
  for (int body = 1; body < m->nbody; ++body) {
    const bool root = m->body_rootid[body] == body;
    if (root) {
      const Vec3v center = results.subtrees.CenterOfMass(body);
      shift = center - Value(center);
    }
    const auto shifted = [&](const Spatialv& wrench) {
      return Spatialv{AddCross(wrench.angular, wrench.linear, shift),
                      wrench.linear};
    };
    if ((fields & Fields::kExternalWrenches) != 0) {
      Add(shifted(results.subtrees.ExternalWrench(body)), &mjData::cfrc_ext,
          body);
    }
    if (!dynamics) continue;
    const auto& [angular, linear] = results.acceleration.OfBody(body);
    Add({angular, AddCross(linear, angular, shift)}, &mjData::cacc, body);
    const Spatialv wrench = shifted(results.subtrees.InteractionWrench(body));
    Add(wrench, &mjData::cfrc_int, body);
    if (root) on_world += wrench;
  }
  if (dynamics) Add(on_world, &mjData::cfrc_int, 0);
}

void Followers::FindSlopes(const Stage& stage) {
  const std::span<const Var> inputs = stage.inputs().all();
  moves_.assign(inputs.size(), 0);
  columns_ = static_cast<int>(inputs.size());
  while (columns_ > 0 && !inputs[columns_ - 1].active()) --columns_;
  slopes_.resize(traced_.size() * columns_);
  if (slopes_.empty()) return;
  replay_.ComputeFew(Tape::Current(), {traced_, 0, columns_, slopes_});
  RunWide([this] {
    double* moves = moves_.data();
    for (std::size_t row = 0; row < traced_.size(); ++row) {
      const double* slopes = &slopes_[row * columns_];
      for (int i = 0; i < columns_; ++i) moves[i] += std::abs(slopes[i]);
    }
  });
}

bool Followers::Trace(const TracedResults& results, Fields::Set fields,
                      mjData* copy) {
  Stage& stage = results.stage;
  Dynamics& dynamics = results.dynamics;
  nominal_ = stage.d();
  copy_ = copy;
  force_scale_ = stage.simulator().force_scale();
  exact_ = true;
  moved_ = false;
  traced_.clear();
  values_.clear();
  targets_.clear();
  const auto has = [fields](Fields::Set group) {
    return (fields & group) != 0;
  };

  if (has(Fields::kSensors)) AddSensors(results, fields);
  for (int id = 0; has(Fields::kTendons) && id < stage.m()->ntendon; ++id) {
    const TracedTendon& tendon = stage.Tendon(id);
    Add(tendon.length, nominal_->ten_length + id, copy->ten_length + id);
    Add(tendon.velocity, nominal_->ten_velocity + id, copy->ten_velocity + id);
  }
  if (has(Fields::kActuators)) AddActuators(dynamics.actuation());
  if (has(Fields::kAcceleration)) Add(dynamics.qacc(), &mjData::qacc);
  for (const Fields::Set field :
       {Fields::kBias, Fields::kPassive, Fields::kConstraint}) {
    if (has(field)) AddJointForces(results, field);
  }
  if (has(Fields::kRowForces))
    Add(dynamics.RowForces(stage), &mjData::efc_force);
  if (has(Fields::kContacts)) AddContacts(stage);
  if (has(Fields::kExternalWrenches | Fields::kBodyDynamics))
    AddBodies(results, fields);
  if (exact_) FindSlopes(stage);
  return exact_;
}

void Followers::Move(int input, double step) {
  const bool moves = input >= 0 && AnyMovesWith(input);
  const bool had_moved = std::exchange(moved_, moves);
  if (moves) {
    for (std::size_t row = 0; row < targets_.size(); ++row)
      *targets_[row] = values_[row] + step * slopes_[row * columns_ + input];
  } else if (had_moved) {
    for (std::size_t row = 0; row < targets_.size(); ++row)
      *targets_[row] = values_[row];
  }
}

}  // namespace mjgrad
