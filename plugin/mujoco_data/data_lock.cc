#include "plugin/mujoco_data/data_lock.h"

#include <mujoco/mujoco.h>

#include <condition_variable>
#include <mutex>
#include <utility>

namespace mjgrad {
namespace {

struct HeldLocks {
  std::mutex mutex;
  std::condition_variable released;
  DataLock* first = nullptr;
};

// Never destroyed, since threads may outlive main.
HeldLocks& AllHeldLocks() {
  static auto* const held = new HeldLocks;
  return *held;
}

thread_local DataLock* innermost_lock = nullptr;

}  // namespace

DataLock::DataLock(const mjData* d, Use use)
    : d_(d), use_(use), enclosing_(std::exchange(innermost_lock, this)) {
  if (enclosing_ != nullptr && enclosing_->use_ == Use::kRead)
    enclosing_->Release();
  Take();
}

DataLock::~DataLock() {
  Release();
  innermost_lock = enclosing_;
  if (enclosing_ != nullptr && enclosing_->use_ == Use::kRead)
    enclosing_->Take();
}

void DataLock::Take() {
  if (d_ == nullptr) return;
  HeldLocks& held = AllHeldLocks();
  std::unique_lock lock(held.mutex);
  held.released.wait(lock, [&] {
    for (const DataLock* other = held.first; other != nullptr;
         other = other->next_held_) {
      if (other->d_ == d_ && other->thread_ != thread_ &&
          (use_ == Use::kBorrow || other->use_ == Use::kBorrow))
        return false;
    }
    return true;
  });
  next_held_ = std::exchange(held.first, this);
}

void DataLock::Release() {
  if (d_ == nullptr) return;
  HeldLocks& held = AllHeldLocks();
  const std::scoped_lock lock(held.mutex);
  DataLock** link = &held.first;
  while (*link != this) link = &(*link)->next_held_;
  *link = next_held_;
  held.released.notify_all();
}

}  // namespace mjgrad
