#include "plugin/soft/thread_pool.h"

#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>

namespace mjgrad::soft {

ThreadPool::ThreadPool(int num_threads) {
  for (; num_threads_ < num_threads; ++num_threads_) {
    try {
      workers_.emplace_back([this, thread = num_threads_] { Work(thread); });
    } catch (const std::exception&) {
      break;  // Unwinding past a running std::thread would end the process.
    }
  }
}

ThreadPool::~ThreadPool() {
  {
    const std::scoped_lock lock(mutex_);
    task_ = nullptr;
    ++round_;
  }
  started_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::ForRanges(int count, Task task) {
  {
    const std::scoped_lock lock(mutex_);
    task_ = &task;
    count_ = count;
    busy_ = num_threads_ - 1;
    ++round_;
  }
  started_.notify_all();
  RunShare(0);
  std::unique_lock lock(mutex_);
  finished_.wait(lock, [this] { return busy_ == 0; });
  task_ = nullptr;
}

void ThreadPool::Work(int thread) {
  std::unique_lock lock(mutex_);
  for (std::uint64_t done = 0;; ++done) {
    started_.wait(lock, [this, done] { return round_ != done; });
    if (task_ == nullptr) return;
    lock.unlock();
    RunShare(thread);
    lock.lock();
    if (--busy_ == 0) finished_.notify_one();
  }
}

void ThreadPool::RunShare(int thread) const {
  const auto boundary = [this](std::int64_t share) {
    return static_cast<int>(count_ * share / num_threads_);
  };
  (*task_)(boundary(thread), boundary(thread + 1));
}

}  // namespace mjgrad::soft
