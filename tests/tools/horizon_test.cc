// mjgrad check --horizon, and the demo of `reach`.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tests/tools/program_fixture.h"

namespace mjgrad::tools {
namespace {

using ::testing::HasSubstr;
using HorizonTest = ProgramTest;

// It lands after 0.1 s, and has no controls.
constexpr char kFallingBall[] = R"(<mujoco>
  <option timestep="0.001"/>
  <worldbody>
    <geom type="plane" size="1 1 1"/>
    <body pos="0 0 0.15"><joint type="slide"/><geom size="0.1"/></body>
  </worldbody>
</mujoco>)";

TEST_F(HorizonTest, RecommendsTheExactDerivativeWithoutContact) {
  Write("arm.xml", kPendulum);
  const Outcome run = Mjgrad({"check", "arm.xml", "--horizon", "0.1"});
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_THAT(run.out, HasSubstr("Recommended: mjgrad_transition\n"));
  EXPECT_LT(Row(run.out, "mjgrad_transitionSmooth").at(0), 0.1);
  EXPECT_LT(Row(run.out, "Noise of the reference").at(0), 0.1);
}

TEST_F(HorizonTest, SeesThatTheExactDerivativeMissesAnImpact) {
  Write("a<b>.xml", kFallingBall);
  const Outcome run = Mjgrad({"check", "a<b>.xml", "--horizon", "0.16",
                              "--states", "1", "--json", "--plot", "out.svg"});
  ASSERT_EQ(run.status, 0) << run.err;
  const nlohmann::json json = nlohmann::json::parse(run.out);
  EXPECT_NE(json["recommended"], "exact");
  EXPECT_GT(json["errors"]["exact"]["of_mean"], 1);
  EXPECT_LT(json["errors"]["smooth"]["single"], 0.15);
  EXPECT_GT(json["reference_noise"], 0);
  EXPECT_LT(json["by_time"][0]["errors"]["exact"]["single"], 1e-6);
  EXPECT_THAT(ReadFile(folder() / "out.svg"), HasSubstr("a&#60;b&#62;.xml"));
}

TEST_F(HorizonTest, RecommendsNothingForAChaoticMotion) {
  Write("chaos.xml", R"(<mujoco><option timestep="0.01" integrator="RK4"/>
    <worldbody><body>
      <joint axis="0 1 0"/><geom size="0.02" pos="0.01 0 0.2" contype="0"/>
      <body pos="0.01 0 0.2">
        <joint axis="0 1 0"/><geom size="0.02" pos="0 0 0.2" contype="0"/>
      </body>
    </body></worldbody></mujoco>)");
  const Outcome run =
      Mjgrad({"check", "chaos.xml", "--horizon", "5", "--states", "1"});
  EXPECT_EQ(run.status, 3) << run.err;
  EXPECT_THAT(run.out, HasSubstr("No recommendation"));
}

TEST_F(HorizonTest, BadInputNamesItsCause) {
  Write("arm.xml", kPendulum);
  for (const char* horizon : {"0", "-1", "nan", "1e9"}) {
    ExpectRefusal({"check", "arm.xml", "--horizon", horizon}, "--horizon");
  }
  ExpectRefusal({"check", "arm.xml", "--horizon", "1", "--states", "0"},
                "--states");
  ExpectRefusal({"check", "arm.xml", "--horizon", "1", "--toi"}, "--toi");
  ExpectRefusal({"check", "arm.xml", "--horizon", "1", "--plot", "a.png"},
                ".svg");
  ExpectRefusal({"check", "arm.xml", "--plot", "a.svg"}, "--horizon");
}

TEST_F(HorizonTest, BenchTimesTheSmoothedDerivative) {
  Write("ball.xml", kFallingBall);
  const Outcome run = Mjgrad(
      {"bench", "ball.xml", "--seconds", "0", "--smooth", "--reach", "0.01"});
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_GT(Row(run.out, "mjgrad_transitionSmooth A B").at(0), 0);
  ExpectRefusal({"bench", "ball.xml", "--reach", "-1"}, "reach");
}

TEST_F(HorizonTest, ReachSolvesWhatTheExactGradientCannot) {
  const Outcome run = Mjgrad({"demo", "near_miss"});
  ASSERT_EQ(run.status, 0) << run.err;
  for (const char* guess : {"1", "2", "3", "4", "5", "6"}) {
    const std::vector<double> centimetres = Row(run.out, guess);
    EXPECT_GT(centimetres.at(0), 2);
    EXPECT_GT(centimetres.at(1), 70);
    EXPECT_LT(centimetres.at(2), 2);
  }
  EXPECT_TRUE(std::filesystem::exists(folder() / "near_miss.svg"));
}

}  // namespace
}  // namespace mjgrad::tools
