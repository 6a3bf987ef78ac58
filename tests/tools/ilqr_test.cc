#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <vector>

#include "tests/tools/program_fixture.h"

namespace mjgrad::tools {
namespace {

using ::testing::HasSubstr;
using IlqrTest = ProgramTest;

constexpr int kFirstCost = 2;
constexpr int kFinalCost = 4;

TEST_F(IlqrTest, EveryDerivativeSendsThePuckToItsGoal) {
  const Outcome run = Run({MJGRAD_ILQR, "strike", "30", "6"});
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_EQ(run.err, "");
  for (const char* name : {"mjd_transitionFD", "mjgrad_transition",
                           "mjgrad_transitionTOI", "mjgrad_transitionSmooth"}) {
    const std::vector<double> row = Row(run.out, name);
    EXPECT_GT(row.at(kFirstCost), 20);
    // So the puck ends within 7 cm, for the median seed.
    EXPECT_LT(row.at(kFinalCost), 0.25) << name;
  }
}

TEST_F(IlqrTest, EveryDerivativeImprovesTheHumanoid) {
  const Outcome run = Run({MJGRAD_ILQR, "humanoid", "4"});
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_EQ(run.err, "");
  for (const char* name : {"mjd_transitionFD", "mjgrad_transition",
                           "mjgrad_transitionTOI", "mjgrad_transitionSmooth"}) {
    const std::vector<double> row = Row(run.out, name);
    EXPECT_LT(row.at(kFinalCost), 0.8 * row.at(kFirstCost)) << name;
  }
}

TEST_F(IlqrTest, TheHumanoidStandsUnderARecedingHorizon) {
  const Outcome run = Run({MJGRAD_ILQR, "stand", "1", "stand.svg"});
  ASSERT_EQ(run.status, 0) << run.err;
  constexpr int kFalls = 4;
  EXPECT_EQ(Row(run.out, "mjgrad_transitionSmooth").at(kFalls), 0);
  // The same derivative, along a motion that differs by the solver's tolerance.
  constexpr int kCost = 1;
  const double cost = Row(run.out, "mjgrad_transition").at(kCost);
  EXPECT_NEAR(Row(run.out, "LinearizedStep").at(kCost), cost, 0.2 * cost);
  EXPECT_THAT(ReadFile(folder() / "stand.svg"), HasSubstr("Cost rate"));
}

TEST_F(IlqrTest, BadArgumentsPrintTheUsage) {
  for (const Outcome& run :
       {Run({MJGRAD_ILQR}), Run({MJGRAD_ILQR, "fly"}),
        Run({MJGRAD_ILQR, "walk", "1", "a.png"}),
        Run({MJGRAD_ILQR, "strike", "0"}), Run({MJGRAD_ILQR, "strike", "x"})}) {
    EXPECT_EQ(run.status, 2);
    EXPECT_THAT(run.err, HasSubstr("usage"));
  }
}

}  // namespace
}  // namespace mjgrad::tools
