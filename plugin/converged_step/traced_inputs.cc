#include "plugin/converged_step/traced_inputs.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <utility>

#include "plugin/converged_step/history.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"

namespace mjgrad {
namespace {

// The array behind a group; null for those in a tangent space.
double* ValuesOf(InputGroup group, const mjData* d) {
  switch (group) {
    case InputGroup::kVelocity:
      return d->qvel;
    case InputGroup::kAct:
      return d->act;
    case InputGroup::kCtrl:
      return d->ctrl;
    case InputGroup::kJointForce:
      return d->qfrc_applied;
    case InputGroup::kBodyForce:
      return d->xfrc_applied;
    case InputGroup::kAcceleration:
      return d->qacc;
    case InputGroup::kHistory:
      return d->history;
    default:
      return nullptr;
  }
}

// Coordinate k of a position and a quaternion, moved as mj_integratePos would.
void NudgePose(double* position, double* quaternion, int k, double step) {
  if (k < 3) {
    position[k] += step;
  } else {
    mju_quatIntegrate(quaternion, UnitVector(k - 3).entries.data(), step);
  }
}

}  // namespace

void TracedInputs::Reset(const mjModel* m, const mjData* d,
                         const ActiveInputs& active) {
  const std::array<std::pair<mjtSize, bool>, 9> groups = {
      {{m->nv, active.state},
       {m->nv, active.state},
       {m->na, active.state},
       {m->nu, active.ctrl},
       {m->nv, active.joint_force},
       {6 * m->nbody, active.body_force},
       {6 * m->nmocap, active.mocap},
       {active.acceleration ? m->nv : 0, active.acceleration},
       {active.history ? m->nhistory : 0, false}}};
  for (std::size_t g = 0; g < groups.size(); ++g)
    first_[g + 1] = first_[g] + static_cast<int>(groups[g].first);
  all_.resize(first_.back());
  for (std::size_t g = 0; g < groups.size(); ++g) {
    const double* values = ValuesOf(static_cast<InputGroup>(g), d);
    const bool is_active = groups[g].second;
    for (int i = first_[g], end = first_[g + 1]; i < end; ++i) {
      const double value = values != nullptr ? *values++ : 0;
      all_[i] = is_active ? Var::Input(value, i) : Var(value);
    }
  }
  if (size(InputGroup::kHistory) == 0 || !active.ctrl) return;
  ForEachControlRead(m, d, [&](int entry) {
    const int index = first(InputGroup::kHistory) + entry;
    all_[index] = Var::Input(d->history[entry], index);
  });
}

void TracedInputs::Nudge(const mjModel* m, mjData* d, int index,
                         double step) const {
  const auto group = static_cast<InputGroup>(
      std::ranges::upper_bound(first_, index) - first_.begin() - 1);
  const int i = index - first(group);
  if (group == InputGroup::kMocap) {
    NudgePose(d->mocap_pos + 3 * (i / 6), d->mocap_quat + 4 * (i / 6), i % 6,
              step);
  } else if (group == InputGroup::kPosition) {
    const int joint = m->dof_jntid[i];
    double* qpos = d->qpos + m->jnt_qposadr[joint];
    const int k = i - m->jnt_dofadr[joint];
    if (m->jnt_type[joint] == mjJNT_BALL) {
      NudgePose(nullptr, qpos, 3 + k, step);
    } else {
      NudgePose(qpos, qpos + 3, k, step);
    }
  } else {
    ValuesOf(group, d)[i] += step;
  }
}

}  // namespace mjgrad
