#include "plugin/mujoco_data/scratch_data.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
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
void AppendBytes(const T* values, std::size_t count, std::string& bytes) {
  if (count == 0) return;
  bytes.append(reinterpret_cast<const char*>(values), count * sizeof(T));
}

// Everything in a model that shapes its mjData.
void DescribeLayout(const mjModel* m, std::string& layout) {
  layout.clear();
  AppendBytes(reinterpret_cast<const char*>(m),
              offsetof(mjModel, nbuffer) + sizeof(m->nbuffer), layout);
  AppendBytes(&m->signature, 1, layout);
  AppendBytes(m->body_treeid, m->nbody, layout);
  AppendBytes(m->plugin, m->nplugin, layout);
  AppendBytes(m->plugin_attr, m->npluginattr, layout);
  if (m->nplugin > 0) {
    // A plugin's init may copy from the rest pose and the materials.
    AppendBytes(m->body_pos, 3 * m->nbody, layout);
    AppendBytes(m->body_quat, 4 * m->nbody, layout);
    AppendBytes(m->geom_size, 3 * m->ngeom, layout);
  }
}

}  // namespace

ScratchData::~ScratchData() { mj_deleteData(data_); }

absl::Status ScratchData::Fit(const mjModel* m) {
  DescribeLayout(m, wanted_layout_);
  if (data_ == nullptr || wanted_layout_ != layout_) {
    mj_deleteData(data_);
    data_ = nullptr;
    layout_ = wanted_layout_;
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
