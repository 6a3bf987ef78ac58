#include "plugin/soft/thread_pool.h"

#include <gtest/gtest.h>
#include <pthread.h>

#include <cstddef>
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

}  // namespace
}  // namespace mjgrad::soft
