#include "plugin/mujoco_data/filter_bypass.h"

#include <mujoco/mujoco.h>

#include <atomic>
#include <mutex>

#include "plugin/mujoco_data/caller.h"

namespace mjgrad {
namespace {

std::atomic<mjfConFilt> relayed_filter = nullptr;
thread_local bool bypasses_filter = false;

int RelayFilter(const mjModel* m, mjData* d, int first, int second) {
  return bypasses_filter ? 0 : relayed_filter.load()(m, d, first, second);
}

}  // namespace

FilterBypass::FilterBypass(bool even_compiled) {
  const auto needs_relay = [even_compiled](mjfConFilt filter) {
    return filter != nullptr &&
           (even_compiled || !IsCompiled(reinterpret_cast<void*>(filter)));
  };
  const mjfConFilt seen = mjcb_contactfilter;
  if (seen != RelayFilter && !needs_relay(seen)) return;
  static std::mutex mutex;
  lock_ = std::unique_lock(mutex);
  const mjfConFilt filter = mjcb_contactfilter;
  if (!needs_relay(filter)) return;
  relayed_filter = filter;
  bypasses_filter = true;
  mjcb_contactfilter = RelayFilter;
}

FilterBypass::~FilterBypass() {
  if (!lock_.owns_lock()) return;
  bypasses_filter = false;
  if (mjcb_contactfilter == RelayFilter) mjcb_contactfilter = relayed_filter;
}

}  // namespace mjgrad
