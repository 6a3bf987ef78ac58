#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "tests/tools/program_fixture.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class SoftDemoTest : public ProgramTest {
 protected:
  // What the demo prints after its lines of progress.
  std::string Results(const std::string& name) {
    const Outcome run = Mjgrad({"demo", name, "--out", "out"});
    EXPECT_EQ(run.status, 0) << run.err;
    EXPECT_THAT(ReadFile(folder() / "out" / (name + ".svg")),
                HasSubstr("lowest loss so far"));
    return run.out.substr(run.out.find("\n\n", run.out.find("Lowest loss")));
  }
};

// Replays the printed throw with plain mj_step.
TEST_F(SoftDemoTest, TheBallBouncesToItsTarget) {
  const std::vector<double> velocity = Row(Results("soft_throw"), "optimised");
  const ModelPtr m = LoadModel(MJGRAD_SOURCE_DIR "/models/soft_ball.xml");
  const DataPtr d = MakeData(m.get());
  for (int dof = 0; dof < m->nv; ++dof) d->qvel[dof] = velocity.at(dof % 3);
  std::array<double, 3> centre = {};
  double lowest = 1;
  for (int step = 0; step < 80; ++step) {
    mj_step(m.get(), d.get());
    centre = {0, 0, 0.3};
    for (int i = 0; i < m->nq; ++i) centre[i % 3] += 3 * d->qpos[i] / m->nq;
    lowest = std::min(lowest, centre[2]);
  }
  EXPECT_LT(lowest, 0.04);  // Its radius is 0.05.
  EXPECT_THAT(centre, ElementsAre(DoubleNear(0.6, 1e-3), DoubleNear(0.05, 1e-3),
                                  DoubleNear(0.1, 1e-3)));
}

TEST_F(SoftDemoTest, TheLimbReachesAndFeedbackResistsALoad) {
  const std::string results = Results("soft_reach");
  // In mm: without a load, then with one.
  const std::vector<double> open = Row(results, "open loop");
  const std::vector<double> closed = Row(results, "feedback");
  EXPECT_LT(open.at(0), 1);
  EXPECT_LT(closed.at(0), 6);
  EXPECT_LT(closed.at(1), open.at(1) / 2);
}

TEST_F(SoftDemoTest, TheMaterialIsRecoveredFromThreeTimesOff) {
  const std::string results = Results("soft_material");
  EXPECT_THAT(Row(results, "guess"), ElementsAre(300, 0.1));
  EXPECT_THAT(Row(results, "recovered"),
              ElementsAre(DoubleNear(100, 0.01), DoubleNear(0.3, 3e-5)));
}

}  // namespace
}  // namespace mjgrad::tools
