#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <nlohmann/json.hpp>
#include <string>

#include "tests/identification/synthetic_log.h"
#include "tests/tools/program_fixture.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

using SoftCommandsTest = ProgramTest;

// A clamped beam that a muscle bends, with a sensor on two of its vertices.
constexpr char kBeam[] = R"(<mujoco>
  <option timestep="0.01"/>
  <extension>
    <plugin plugin="mjgrad.soft">
      <instance name="rubber">
        <config key="flex" value="beam"/>
        <config key="young" value="1e5"/>
        <config key="poisson" value="0.3"/>
        <config key="muscles" value="flexor"/>
        <config key="muscle_stiffness" value="1e5"/>
      </instance>
    </plugin>
  </extension>
  <worldbody>
    <body name="clamp">
      <plugin instance="rubber"/>
      <site name="belly" type="box" size="0.1 0.025 0.1" pos="0 0.025 0" zaxis="1 0 0"/>
      <flexcomp name="beam" type="grid" dim="3" count="3 2 2" spacing="0.05 0.05 0.05"
                mass="0.5" radius="0.001">
        <contact contype="0" conaffinity="0"/>
        <elasticity damping="1"/>
        <pin range="0 3"/>
      </flexcomp>
    </body>
  </worldbody>
  <actuator>
    <general name="flexor" site="belly" gear="0" dyntype="filterexact" dynprm="0.03"
             ctrlrange="0 0.5"/>
  </actuator>
  <sensor>
    <framepos name="low" objtype="body" objname="beam_8"/>
    <framepos name="high" objtype="body" objname="beam_11"/>
  </sensor>
</mujoco>
)";

TEST_F(SoftCommandsTest, CheckPassesOnTheAnalyticPath) {
  Write("beam.xml", kBeam);
  const Outcome run =
      Mjgrad({"check", "beam.xml", "--json", "--steps", "30", "--states", "3"});
  ASSERT_EQ(run.status, 0) << run.out << run.err;
  const auto json = nlohmann::json::parse(run.out);
  EXPECT_EQ(json["verdict"], "pass");
  EXPECT_EQ(json["states"]["analytic"], 3);
  for (const char* block : {"A", "B", "C"}) {
    EXPECT_LT(json["blocks"][block]["error"].get<double>(), 1e-6) << block;
  }
}

TEST_F(SoftCommandsTest, IdentifyRecoversTheMaterialFromANoisyLog) {
  Write("beam.xml", kBeam);
  const ModelPtr truth = LoadModel(folder() / "beam.xml");
  Write("log.csv", Record(truth.get(), {.noise = 1e-6}).Csv());
  const Outcome run = Mjgrad({"identify", "beam.xml", "log.csv", "--param",
                              "soft/rubber/young=3e5", "--param",
                              "soft/rubber/poisson=0.1", "--out", "fit.xml"});
  ASSERT_EQ(run.status, 0) << run.out << run.err;
  const ModelPtr fit = LoadModel(folder() / "fit.xml");
  EXPECT_NEAR(std::stod(mj_getPluginConfig(fit.get(), 0, "young")), 1e5, 1e3);
  EXPECT_NEAR(std::stod(mj_getPluginConfig(fit.get(), 0, "poisson")), 0.3,
              3e-3);
}

}  // namespace
}  // namespace mjgrad::tools
