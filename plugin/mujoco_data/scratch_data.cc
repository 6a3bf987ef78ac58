#include "plugin/mujoco_data/scratch_data.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad {
namespace {

// Scratch data is marked in the last solver statistic, which no solve of ours
// reaches. The mark thus travels with the data, to any thread.
constexpr int kMarkIndex = mjNISLAND * mjNSOLVER - 1;
constexpr int kMark = -0x6d6a67;

template <typename T>
std::string_view BytesOf(const T* values, std::size_t count) {
  return {reinterpret_cast<const char*>(values), count * sizeof(T)};
}

// Everything in a model that shapes its mjData.
std::array<std::string_view, 8> LayoutOf(const mjModel* m) {
  // A plugin's init may copy from the rest pose and the materials.
  const mjtSize copied = m->nplugin > 0 ? 1 : 0;
  return {BytesOf(reinterpret_cast<const char*>(m),
                  offsetof(mjModel, nbuffer) + sizeof(m->nbuffer)),
          BytesOf(&m->signature, 1),
          BytesOf(m->body_treeid, m->nbody),
          BytesOf(m->plugin, m->nplugin),
          BytesOf(m->plugin_attr, m->npluginattr),
          BytesOf(m->body_pos, copied * 3 * m->nbody),
          BytesOf(m->body_quat, copied * 4 * m->nbody),
          BytesOf(m->geom_size, copied * 3 * m->ngeom)};
}

bool HasLayout(const mjModel* m, std::string_view layout) {
  for (const std::string_view part : LayoutOf(m)) {
    if (!layout.starts_with(part)) return false;
    layout.remove_prefix(part.size());
  }
  return true;
}

}  // namespace

ScratchData::~ScratchData() { mj_deleteData(data_); }

absl::Status ScratchData::Fit(const mjModel* m) {
  if (data_ == nullptr || !HasLayout(m, layout_)) {
    mj_deleteData(data_);
    data_ = nullptr;
    layout_.clear();
    for (const std::string_view part : LayoutOf(m)) layout_ += part;
    mjModel awake = *m;
    awake.opt.enableflags &= ~mjENBL_SLEEP;
    const mjModel* model =
        (m->opt.enableflags & mjENBL_SLEEP) != 0 ? &awake : m;
    MJGRAD_RETURN_IF_ERROR(
        TrapErrors(nullptr, [&] { data_ = mj_makeData(model); }));
    if (data_ == nullptr) {
      return absl::ResourceExhaustedError("could not allocate an mjData");
    }
    data_->solver[kMarkIndex].nactive = kMark;
  }
  std::fill_n(data_->warning, mjNWARNING, mjWarningStat{});
  return absl::OkStatus();
}

absl::Status ScratchData::CopyWhole(const mjModel* m, const mjData* d) {
  MJGRAD_RETURN_IF_ERROR(Fit(m));
  if (idle_ == nullptr) idle_ = std::make_unique<mjData>();
  *idle_ = *d;
  idle_->pstack = idle_->pbase = 0;
  idle_->solver[kMarkIndex].nactive = kMark;
  return TrapErrors(nullptr, [&] { mj_copyData(data_, m, idle_.get()); });
}

void ScratchData::TradeMarks(mjData* a, mjData* b) {
  std::swap(a->solver[kMarkIndex], b->solver[kMarkIndex]);
}

bool ScratchData::Owns(const mjData* d) {
  return d->solver[kMarkIndex].nactive == kMark;
}

}  // namespace mjgrad
