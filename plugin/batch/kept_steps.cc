#include "plugin/batch/kept_steps.h"

#include <atomic>
#include <cstddef>
#include <list>
#include <mutex>
#include <utility>

#include "plugin/trajectory/motion.h"

namespace mjgrad {
namespace {

struct StepStore {
  std::atomic<std::size_t> bytes_in_use = 0;
  std::mutex mutex;  // Guards `spare`.
  std::list<LinearizedPoint> spare;
};

// Never destroyed, since a batch may outlive any static object.
StepStore& Store() {
  static auto* const kStore = new StepStore();
  return *kStore;
}

}  // namespace

LinearizedPoint* KeptSteps::Add(std::size_t budget) {
  StepStore& store = Store();
  if (store.bytes_in_use >= budget) return nullptr;
  {
    const std::scoped_lock lock(store.mutex);
    if (!store.spare.empty()) {
      steps_.splice(steps_.end(), store.spare, store.spare.begin());
      return &steps_.back();
    }
  }
  const std::size_t terms = steps_.empty() ? 0 : steps_.back().tape.num_terms();
  steps_.emplace_back().tape.Reserve(terms);
  return &steps_.back();
}

void KeptSteps::Count() {
  const std::size_t bytes = steps_.back().bytes();
  bytes_ += bytes;
  Store().bytes_in_use += bytes;
}

void KeptSteps::Release() {
  if (steps_.empty()) return;
  StepStore& store = Store();
  store.bytes_in_use -= std::exchange(bytes_, 0);
  const std::scoped_lock lock(store.mutex);
  store.spare.splice(store.spare.begin(), steps_);
}

}  // namespace mjgrad
