#include "plugin/soft/thread_pool.h"

#include <gtest/gtest.h>
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <thread>
#include <utility>
#include <vector>

namespace mjgrad::soft {
namespace {

TEST(ThreadPool, DoesAllTheWorkWhenNoThreadCanStart) {
#ifdef MJGRAD_SANITIZED
  GTEST_SKIP() << "the sanitizer starts the threads";
#endif
  pthread_attr_t usual, impossible;
  ASSERT_EQ(pthread_getattr_default_np(&usual), 0);
  pthread_attr_init(&impossible);
  pthread_attr_setstacksize(&impossible, std::size_t{1} << 60);
  ASSERT_EQ(pthread_setattr_default_np(&impossible), 0);
  ThreadPool pool(4);
  pthread_setattr_default_np(&usual);

  using Ranges = std::vector<std::pair<int, int>>;
  Ranges ranges;
  pool.ForRanges(10,
                 [&](int begin, int end) { ranges.emplace_back(begin, end); });
  EXPECT_EQ(ranges, (Ranges{{0, 10}}));
}

TEST(ThreadPool, RunsEachEntryOnceWhetherItsThreadsPollOrSleep) {
  constexpr int kRounds = 300;
  ThreadPool pool(3);
  std::vector<int> visits(7);
  for (int round = 0; round < kRounds; ++round) {
    if (round % 50 == 0)
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    pool.ForRanges(7, [&](int begin, int end) {
      for (int i = begin; i < end; ++i) ++visits[i];
    });
  }
  EXPECT_EQ(visits, std::vector<int>(7, kRounds));
}

TEST(ThreadPool, WakesItsThreadsAndWaitsForThem) {
  ThreadPool pool(3);
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  std::atomic<int> begun = 0;
  std::vector<int> saw(3);
  pool.ForRanges(3, [&](int begin, int /*end*/) {
    ++begun;
    for (int tries = 0; begun < 3 && tries < 30000; ++tries)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    std::this_thread::sleep_for(std::chrono::milliseconds(3 * begin));
    saw[begin] = begun;
  });
  EXPECT_EQ(saw, std::vector<int>(3, 3));
}

}  // namespace
}  // namespace mjgrad::soft
