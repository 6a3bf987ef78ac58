// Too little memory: in mjData's arena, and in the machine.

#include <mujoco/mujoco.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mjgrad/check.h"
#include "mjgrad/rollout.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/robustness/entry_points.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

using ::testing::HasSubstr;

Scene WithArena(const Scene& scene, int bytes) {
  mjModel* m = mj_copyModel(nullptr, scene.m());
  m->narena = bytes;
  Scene small(m);
  mj_copyState(m, scene.d(), small.d(), mjSTATE_INTEGRATION);
  return small;
}

// The sizes run out at every stage in turn: collision, rows, solve, sensors.
TEST(FullArena, GivesTheRightResultOrNamesTheRemedy) {
  const Warnings warnings;
  for (const char* extra :
       {"", "<option integrator='implicit' cone='elliptic' jacobian='sparse'/>",
        kImpactPluginXml}) {
    const Scene roomy = BusyScene(extra);
    Workspace workspace;
    for (const EntryPoint& entry : EntryPoints()) {
      const Outcome expected = entry.RunFresh(roomy.m(), roomy.d());
      ASSERT_EQ(expected.error, "") << entry.name;
      int bytes = 128;
      for (; bytes < 1 << 18; bytes += 64 + bytes / 32) {
        const Scene scene = WithArena(roomy, bytes);
        const Outcome outcome = entry.Run(scene.m(), scene.d(), workspace);
        if (outcome.error.empty()) {
          EXPECT_LT(RelativeError(outcome.values, expected.values), 1e-9)
              << entry.name << " with " << bytes << " bytes " << extra;
          break;
        }
        ASSERT_THAT(outcome.error, HasSubstr("<size memory>"))
            << entry.name << " with " << bytes << " bytes " << extra;
      }
      EXPECT_LT(bytes, 1 << 18) << entry.name;
      EXPECT_TRUE(bytes > 128 || !entry.simulates) << entry.name;
    }
  }
}

// Addresses with no memory behind them, as a lazy allocator gives. Any access
// crashes the test.
class Reserved {
 public:
  explicit Reserved(std::size_t count)
      : count_(count),
        start_(mmap(nullptr, count * sizeof(double), PROT_NONE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {}
  ~Reserved() { munmap(start_, count_ * sizeof(double)); }

  bool ok() const { return start_ != MAP_FAILED; }
  std::span<double> span() const {
    return {static_cast<double*>(start_), count_};
  }

 private:
  std::size_t count_;
  void* start_;
};

class HugeJacobian : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!huge_.ok()) GTEST_SKIP() << "the address space is limited";
  }

  static constexpr std::size_t kSliders = 200;
  static Scene Sliders() {
    std::string xml = "<mujoco><worldbody>";
    for (std::size_t i = 0; i < kSliders; ++i)
      xml += "<body><joint type='slide'/><geom size='1' contype='0'/></body>";
    return Scene::FromXml(xml + "</worldbody></mujoco>");
  }

  const Scene scene_ = Sliders();
  const std::size_t entries_ = 4 * kSliders * kSliders;
  // Just more matrices than the machine can hold.
  const std::size_t count_ = 1 + sysconf(_SC_PHYS_PAGES) *
                                     sysconf(_SC_PAGESIZE) /
                                     (entries_ * sizeof(double));
  const Reserved huge_{count_ * entries_};
  Workspace workspace_;
};

TEST_F(HugeJacobian, OfARolloutIsRefusedUntouched) {
  RolloutResult result = {.jacobians = {.states_by_start = huge_.span()}};
  const Status status =
      Rollout(scene_.m(), scene_.d(), {.steps = static_cast<int>(count_) - 1},
              result, workspace_);
  EXPECT_THAT(status.message(), HasSubstr("GB of memory"));
  EXPECT_THAT(status.message(), HasSubstr("TransitionVjp"));
}

TEST_F(HugeJacobian, OfManyKnotsIsRefusedUntouched) {
  const std::vector<double> states(count_ * 2 * kSliders);
  EXPECT_THAT(TransitionBatch(scene_.m(), scene_.d(), states, {}, {},
                              {.A = huge_.span()}, {&workspace_, 1})
                  .message(),
              HasSubstr("GB of memory"));
}

TEST_F(HugeJacobian, OfOneStepIsRefusedUntouched) {
  EXPECT_THAT(
      Transition(scene_.m(), scene_.d(), {}, {.A = huge_.span()}, workspace_)
          .message(),
      HasSubstr("GB of memory"));
  // The check would keep a slope and its uncertainty beside each entry.
  TransitionCheck check;
  EXPECT_THAT(CheckTransition(scene_.m(), scene_.d(), {},
                              {.A = huge_.span().first(count_ * entries_ / 2)},
                              check, workspace_)
                  .message(),
              HasSubstr("GB of memory"));
}

}  // namespace
}  // namespace mjgrad::testing
