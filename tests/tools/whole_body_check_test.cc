#include "tools/cli/check/whole_body_check.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <nlohmann/json.hpp>
#include <span>
#include <string>
#include <utility>

#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "mjgrad/whole_body.h"
#include "mjgrad/workspace.h"
#include "tests/tools/program_fixture.h"
#include "tools/cli/check/rollout_check.h"
#include "tools/cli/check/summary.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using WholeBodyCheckTest = ProgramTest;

// The tendon's armature couples two branches.
constexpr char kBranches[] = R"(<mujoco><worldbody>
  <body><joint type="ball"/><geom size=".1" pos=".1 0 0"/>
    <body pos=".9 0 0"><joint axis="0 1 0"/>
      <geom size=".1" pos=".2 0 0"/><site name="a" pos=".2 .1 .1"/></body>
    <body pos="-.9 0 0"><joint axis="1 1 0"/>
      <geom size=".1" pos="0 .2 0"/><site name="b" pos="0 .2 .1"/></body>
  </body></worldbody>
  <tendon><spatial armature="2"><site site="a"/><site site="b"/></spatial>
  </tendon></mujoco>)";

TEST_F(WholeBodyCheckTest, AWrongEntryInAnyTermFails) {
  Write("model.xml", kBranches);
  const ModelPtr model = LoadModel(folder() / "model.xml");
  const CheckOptions options = {.rollout = {.steps = 100}, .states = 1};
  ASSERT_EQ(CheckRollout(model.get(), options).verdict(), Verdict::kPass);

  using Field = std::span<double> WholeBodyTerms::*;
  const std::pair<std::string, Field> fields[] = {
      {"jacobian", &WholeBodyTerms::jacobian},
      {"jacobian_rate", &WholeBodyTerms::jacobian_rate},
      {"drift", &WholeBodyTerms::drift},
      {"acceleration", &WholeBodyTerms::acceleration},
      {"centroidal_matrix", &WholeBodyTerms::centroidal_matrix},
      {"centroidal_rate", &WholeBodyTerms::centroidal_rate},
      {"centroidal_drift", &WholeBodyTerms::centroidal_drift},
      {"coriolis", &WholeBodyTerms::coriolis},
      {"mass_matrix_rate", &WholeBodyTerms::mass_matrix_rate},
      {"regressor", &WholeBodyTerms::regressor}};
  for (const auto& [name, field] : fields) {
    const CheckResult result = CheckRollout(
        model.get(), options, Transition,
        [&](const mjModel* m, const mjData* d, const WholeBodyQuery& query,
            const WholeBodyTerms& terms, Workspace& workspace) {
          Status status = WholeBody(m, d, query, terms, workspace);
          if (!(terms.*field).empty()) (terms.*field).back() += 0.1;
          return status;
        });
    EXPECT_EQ(result.verdict(), Verdict::kMismatch) << name;
    EXPECT_THAT(result.wrong_terms, ElementsAre(name));
    EXPECT_THAT(SummaryText("", model.get(), options, result),
                HasSubstr("FAIL: whole-body terms differ"));
  }
}

TEST_F(WholeBodyCheckTest, TheProgramReportsEveryTerm) {
  Write("model.xml", kBranches);
  const Outcome run = Mjgrad({"check", "model.xml", "--json", "--states", "2"});
  ASSERT_EQ(run.status, 0) << run.out << run.err;
  const auto terms = nlohmann::json::parse(run.out).at("whole_body");
  EXPECT_EQ(terms.size(), 10);
  for (const auto& term : terms)
    EXPECT_LT(term.at("error").get<double>(), 1e-7);
}

}  // namespace
}  // namespace mjgrad::tools
