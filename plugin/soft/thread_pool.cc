#include "plugin/soft/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>

#include "absl/functional/function_ref.h"

namespace mjgrad::soft {
namespace {

// How long a thread polls before it sleeps. Waking one takes tens of
// microseconds, which is much of a small loop. This spans the gap between two
// steps of a training loop.
constexpr std::chrono::microseconds kPolling(200);

}  // namespace

ThreadPool::ThreadPool(int num_threads) : offered_(std::max(num_threads, 1)) {
  for (; num_threads_ < num_threads; ++num_threads_) {
    try {
      workers_.emplace_back([this, thread = num_threads_] { Work(thread); });
    } catch (const std::exception&) {
      break;  // Unwinding past a running std::thread would end the process.
    }
  }
}

ThreadPool::~ThreadPool() {
  stopping_ = true;
  Signal(started_);
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::ForRanges(int count, Task task) {
  task_ = &task;
  count_ = count;
  unfinished_ = num_threads_ - 1;
  for (int thread = 1; thread < num_threads_; ++thread) offered_[thread] = true;
  Signal(started_);
  RunShare(0);
  for (int thread = 1; thread < num_threads_; ++thread) RunIfOffered(thread);
  Await(finished_, [this] { return unfinished_ == 0; });
  task_ = nullptr;
}

void ThreadPool::Work(int thread) {
  while (!stopping_) {
    Await(started_, [&] { return offered_[thread] || stopping_; });
    RunIfOffered(thread);
  }
}

void ThreadPool::RunShare(int thread) const {
  const auto boundary = [this](std::int64_t share) {
    return static_cast<int>(count_ * share / num_threads_);
  };
  (*task_)(boundary(thread), boundary(thread + 1));
}

void ThreadPool::RunIfOffered(int thread) {
  if (!offered_[thread].exchange(false)) return;
  RunShare(thread);
  if (--unfinished_ == 0) Signal(finished_);
}

void ThreadPool::Await(std::condition_variable& change,
                       absl::FunctionRef<bool()> ready) {
  if (ready()) return;
  const auto deadline = std::chrono::steady_clock::now() + kPolling;
  while (std::chrono::steady_clock::now() < deadline) {
    std::this_thread::yield();  // There may be more threads than cores.
    if (ready()) return;
  }
  std::unique_lock lock(mutex_);
  change.wait(lock, ready);
}

void ThreadPool::Signal(std::condition_variable& change) {
  // With the mutex, no thread is between its last test and its sleep.
  const std::scoped_lock lock(mutex_);
  change.notify_all();
}

}  // namespace mjgrad::soft
