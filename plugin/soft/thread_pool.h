// Splits loops over a fixed team of threads. MuJoCo's own pool belongs to the
// caller's mjData and has no public way to take work.

#ifndef MJGRAD_PLUGIN_SOFT_THREAD_POOL_H_
#define MJGRAD_PLUGIN_SOFT_THREAD_POOL_H_

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace mjgrad::soft {

class ThreadPool {
 public:
  using Task = absl::FunctionRef<void(int begin, int end)>;

  // The caller counts as one of the threads. If the system cannot start them
  // all, those that did start take the work.
  explicit ThreadPool(int num_threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  // Runs `task` on disjoint ranges that cover [0, count), and waits for them.
  // Each thread is offered one. The caller takes those that have not begun when
  // it has done its own, so it never waits for a thread to wake.
  void ForRanges(int count, Task task);

 private:
  void Work(int thread);
  void RunShare(int thread) const;
  void RunIfOffered(int thread);

  // Whoever makes `ready` true must then call Signal on the same variable.
  void Await(std::condition_variable& change, absl::FunctionRef<bool()> ready);
  void Signal(std::condition_variable& change);

  int num_threads_ = 1;
  std::mutex mutex_;
  std::condition_variable started_;
  std::condition_variable finished_;
  std::vector<std::atomic<bool>> offered_;  // For each thread's range.
  std::atomic<int> unfinished_ = 0;         // Of the ranges offered.
  std::atomic<bool> stopping_ = false;
  int count_ = 0;
  const Task* task_ = nullptr;
  std::vector<std::thread> workers_;
};

}  // namespace mjgrad::soft

#endif  // MJGRAD_PLUGIN_SOFT_THREAD_POOL_H_
