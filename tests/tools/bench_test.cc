#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "tests/tools/program_fixture.h"

namespace mjgrad::tools {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class BenchTest : public ProgramTest {
 protected:
  std::string Bench(const std::string& xml) const {
    Write("model.xml", xml);
    const Outcome run =
        Mjgrad({"bench", "model.xml", "--steps", "4", "--seconds", "0"});
    EXPECT_EQ(run.status, 0) << run.err;
    EXPECT_THAT(run.out, Not(ContainsRegex("nan|inf")));
    return run.out;
  }

  static std::string Pendulum(const std::string& element) {
    return absl::StrReplaceAll(kPendulum, {{"<mujoco>", "<mujoco>" + element}});
  }
};

TEST_F(BenchTest, PrintsARowForEachCall) {
  const std::string out = Bench(kPendulum);
  EXPECT_THAT(out, HasSubstr("1 dofs, 1 controls. 4 states"));
  for (const std::string call :
       {"mj_step", "mjgrad_stepTOI", "TransitionVjp", "mjd_transitionFD A B",
        "mjd_transitionFD A B C D", "Rollout and gradient, a step"}) {
    EXPECT_THAT(out, ContainsRegex(call + " +[0-9.]+ +[0-9.]+\n"));
  }
  for (const std::string call :
       {"mjgrad_transition A B", "mjgrad_transitionTOI A B",
        "mjgrad_transition A B C D"}) {
    EXPECT_THAT(out, ContainsRegex(call + " +[0-9.]+ +[0-9.]+ +[0-9.]+x\n"));
  }
}

TEST_F(BenchTest, NamesItsPeerUnderRk4) {
  const std::string out = Bench(Pendulum(R"(<option integrator="RK4"/>)"));
  EXPECT_THAT(out, HasSubstr("forward differences A B"));
  EXPECT_THAT(out, HasSubstr("mjd_transitionFD refuses RK4"));
}

TEST_F(BenchTest, ListsFallbacksWithoutActuatorsOrSensors) {
  const std::string out =
      Bench(R"(<mujoco><option><flag diagexact="enable"/></option>
    <worldbody><geom type="plane" size="1 1 1"/>
      <body pos="0 0 0.099"><freejoint/><geom size="0.1"/></body>
    </worldbody></mujoco>)");
  EXPECT_THAT(out, HasSubstr("Fell back: <flag diagexact>"));
  EXPECT_THAT(out, Not(HasSubstr("A B C D")));
}

TEST_F(BenchTest, BadInputNamesItsCause) {
  Write("good.xml", kPendulum);
  Write("still.xml", "<mujoco/>");
  Write("wild.xml", Pendulum(R"(<option gravity="0 0 -1e20"/>)"));
  Write("delay.xml",
        absl::StrReplaceAll(
            kPendulum, {{"ctrlrange", "delay='0.01' nsample='5' ctrlrange"}}));
  Write("cramped.xml", R"(<mujoco><size memory="24K"/><worldbody>
    <replicate count="5" offset="1 0 0">
      <body><freejoint/><geom size="0.1"/></body>
    </replicate></worldbody></mujoco>)");
  const std::pair<std::vector<std::string>, const char*> cases[] = {
      {{"bench", "missing.xml"}, "No such file"},
      {{"bench", "still.xml"}, "no joints"},
      {{"bench", "wild.xml"}, "diverged at step 0"},
      {{"bench", "delay.xml"}, "has a delay"},
      {{"bench", "cramped.xml"}, "raise <size memory>"},
      {{"bench", "good.xml", "--steps", "0"}, "--steps must"},
      {{"bench", "good.xml", "--states", "0"}, "--states must"},
      {{"bench", "good.xml", "--seconds", "nan"}, "--seconds must"},
      {{"bench", "good.xml", "--keyframe", "home"}, "no keyframe 'home'"},
  };
  for (const auto& [arguments, cause] : cases) ExpectRefusal(arguments, cause);
}

}  // namespace
}  // namespace mjgrad::tools
