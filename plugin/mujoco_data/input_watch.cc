#include "plugin/mujoco_data/input_watch.h"

#include <mujoco/mujoco.h>

#include <array>
#include <cstddef>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace mjgrad {
namespace {

struct WatchedField {
  template <typename T>
  WatchedField(const char* name, const T* values, std::size_t count)
      : name(name),
        bytes(reinterpret_cast<const char*>(values), count * sizeof(T)) {}

  const char* name;
  std::string_view bytes;
};

std::array<WatchedField, 10> WatchedFields(const mjModel* m, const mjData* d) {
  return {WatchedField("qpos", d->qpos, m->nq),
          WatchedField("qvel", d->qvel, m->nv),
          WatchedField("act", d->act, m->na),
          WatchedField("ctrl", d->ctrl, m->nu),
          WatchedField("qfrc_applied", d->qfrc_applied, m->nv),
          WatchedField("xfrc_applied", d->xfrc_applied, 6 * m->nbody),
          WatchedField("eq_active", d->eq_active, m->neq),
          WatchedField("mocap_pos", d->mocap_pos, 3 * m->nmocap),
          WatchedField("mocap_quat", d->mocap_quat, 4 * m->nmocap),
          WatchedField("userdata", d->userdata, m->nuserdata)};
}

}  // namespace

void InputWatch::Run(const mjModel* m, const mjData* d,
                     absl::FunctionRef<void()> stages) {
  const auto fields = WatchedFields(m, d);
  before_.clear();
  for (const WatchedField& field : fields) {
    if (!field.bytes.empty()) before_ += field.bytes;
  }
  stages();
  std::string_view before = before_;
  for (const auto& [name, bytes] : fields) {
    if (written_ == nullptr && !before.starts_with(bytes)) written_ = name;
    before.remove_prefix(bytes.size());
  }
}

absl::Status InputWatch::status() const {
  if (written_ == nullptr) return absl::OkStatus();
  return absl::UnimplementedError(
      absl::StrCat("a callback or a plugin writes ", written_));
}

}  // namespace mjgrad
