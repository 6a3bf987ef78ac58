#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <vector>

#include "tests/tools/program_fixture.h"

namespace mjgrad::tools {
namespace {

using PickAndPlaceTest = ProgramTest;

TEST_F(PickAndPlaceTest, TheCanEndsUprightOnTheShelf) {
  const Outcome run = Mjgrad({"demo", "pick_and_place", "--out", "out"});
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_GT(Row(run.out, "guess").at(0), 250);
  const std::vector<double> result = Row(run.out, "optimised");
  EXPECT_LT(result.at(0), 3);    // mm
  EXPECT_LT(result.at(1), 0.5);  // degrees
  EXPECT_THAT(ReadFile(folder() / "out" / "pick_and_place.svg"),
              ::testing::HasSubstr("force on one pad"));
}

}  // namespace
}  // namespace mjgrad::tools
