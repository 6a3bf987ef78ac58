#include "tools/identification/headings.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "tools/identification/log.h"
#include "tools/support/error.h"

namespace mjgrad::tools {

std::span<const double> FieldOf(const mjModel* m, const mjData* d,
                                Field field) {
  const std::span<const double> fields[] = {
      std::span(d->ctrl, m->nu),
      std::span(d->qfrc_applied, m->nv),
      std::span(d->xfrc_applied, 6 * m->nbody),
      std::span(d->mocap_pos, 3 * m->nmocap),
      std::span(d->mocap_quat, 4 * m->nmocap),
      std::span(d->sensordata, m->nsensordata),
      std::span(d->qpos, m->nq),
      std::span(d->qvel, m->nv),
      std::span(d->act, m->na)};
  return fields[static_cast<int>(field)];
}

std::string NameOf(const mjModel* m, mjtObj type, int id) {
  const char* name = mj_id2name(m, type, id);
  return name != nullptr ? name : absl::StrCat("#", id);
}

Headings::Headings(const mjModel* m, Field field) {
  const std::string prefix(kFieldNames[static_cast<int>(field)]);
  const auto add = [&](mjtObj type, int id, int first, int size) {
    Add(absl::StrCat(prefix, ".", NameOf(m, type, id)), id, first, size);
  };
  switch (field) {
    case Field::kControl:
      for (int id = 0; id < m->nactuator; ++id) {
        add(mjOBJ_ACTUATOR, id, m->actuator_ctrladr[id],
            m->actuator_ctrlnum[id]);
      }
      break;
    case Field::kSensor:
      for (int id = 0; id < m->nsensor; ++id) {
        add(mjOBJ_SENSOR, id, m->sensor_adr[id], m->sensor_dim[id]);
      }
      break;
    case Field::kJointForce:
      for (int id = 0; id < m->njnt; ++id) {
        add(mjOBJ_JOINT, id, m->jnt_dofadr[id],
            std::count(m->dof_jntid, m->dof_jntid + m->nv, id));
      }
      break;
    case Field::kBodyForce:
      for (int id = 0; id < m->nbody; ++id) add(mjOBJ_BODY, id, 6 * id, 6);
      break;
    case Field::kMocapPosition:
    case Field::kMocapRotation:
      for (int id = 0; id < m->nbody; ++id) {
        if (m->body_mocapid[id] < 0) continue;
        const int size = field == Field::kMocapPosition ? 3 : 4;
        add(mjOBJ_BODY, id, size * m->body_mocapid[id], size);
      }
      break;
    case Field::kPosition:
      Add(prefix, 0, 0, m->nq);
      break;
    case Field::kVelocity:
      Add(prefix, 0, 0, m->nv);
      break;
    case Field::kActivation:
      Add(prefix, 0, 0, m->na);
      break;
  }
}

void Headings::Add(const std::string& stem, int element, int first, int size) {
  const bool whole = size == 1 && absl::StrContains(stem, '.');
  for (int k = 0; k < size; ++k) {
    targets_.insert({absl::StrCat(stem, ".", k), {element, first + k}});
    by_address_[first + k] = whole ? stem : absl::StrCat(stem, ".", k);
  }
  // A whole name wins over another element's NAME.K.
  if (whole) targets_[stem] = {element, first};
  if (size == 1) valid_.push_back(by_address_[first]);
  if (size > 1) valid_.push_back(absl::StrCat(stem, ".0 to .", size - 1));
}

Headings::Target Headings::Take(const std::string& heading) {
  auto found = targets_.find(heading);
  const auto alike = [&](const auto& entry) {
    return absl::EqualsIgnoreCase(entry.first, heading);
  };
  if (found == targets_.end() && std::ranges::count_if(targets_, alike) == 1) {
    found = std::ranges::find_if(targets_, alike);
  }
  if (found == targets_.end()) {
    throw Error(
        absl::StrCat("the model has no ", Quoted(heading), "; it has ",
                     valid_.empty() ? "none" : absl::StrJoin(valid_, ", ")));
  }
  if (by_address_.erase(found->second.address) == 0) {
    throw Error(absl::StrCat(Quoted(heading), " repeats another column"));
  }
  return found->second;
}

std::vector<std::string> Headings::NotTaken() const {
  std::vector<std::string> headings;
  headings.reserve(by_address_.size());
  for (const auto& entry : by_address_) headings.push_back(entry.second);
  return headings;
}

}  // namespace mjgrad::tools
