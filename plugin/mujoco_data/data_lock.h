// Keeps the threads that read a caller's const mjData apart from one that
// borrows it (callback_probe.h). Threads with different data never wait.

#ifndef MJGRAD_PLUGIN_MUJOCO_DATA_DATA_LOCK_H_
#define MJGRAD_PLUGIN_MUJOCO_DATA_DATA_LOCK_H_

#include <mujoco/mujoco.h>

#include <thread>

namespace mjgrad {

// Locks nest, because a loss or a callback may itself call mjgrad. An enclosing
// read pauses meanwhile, or two readers that both went on to borrow would wait
// for each other. With a null `d`, that pause is all.
class DataLock {
 public:
  enum class Use { kRead, kBorrow };

  DataLock(const mjData* d, Use use);
  ~DataLock();
  DataLock(const DataLock&) = delete;
  DataLock& operator=(const DataLock&) = delete;

 private:
  void Take();
  void Release();

  const mjData* d_;
  Use use_;
  std::thread::id thread_ = std::this_thread::get_id();
  DataLock* enclosing_;
  DataLock* next_held_ = nullptr;  // In the list of all threads' locks.
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MUJOCO_DATA_DATA_LOCK_H_
