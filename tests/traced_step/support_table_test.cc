// Checks each row of docs/support.md: its method, and its derivative under
// every integrator.

#include <mujoco/mujoco.h>

#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "gtest/gtest.h"
#include "mjgrad/report.h"
#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"
#include "tests/traced_step/features.h"

namespace mjgrad::testing {
namespace {

// The page's last table, by feature.
std::map<std::string, std::string> DocumentedMethods() {
  std::map<std::string, std::string> methods;
  std::ifstream page(SourcePath("docs/support.md"));
  for (std::string line; std::getline(page, line);) {
    const std::vector<std::string> cells =
        absl::StrSplit(line, absl::ByAnyChar("|"), absl::SkipWhitespace());
    if (line == "| Feature | Method |") {
      methods.clear();
    } else if (line.starts_with("| ") && cells.size() == 2) {
      methods[cells[0].substr(1, cells[0].size() - 2)] =
          cells[1].substr(1, cells[1].size() - 2);
    }
  }
  return methods;
}

std::string MethodOf(const Status& status, const Report& report) {
  if (!status.ok()) return "refused";
  if (report.analytic()) return "analytic";
  if (!report.Has(Note::Kind::kFallback)) return "sensor differences";
  return report.ToString().find("whole step") != std::string::npos
             ? "step differences"
             : "local differences";
}

TEST(SupportTable, ListsExactlyTheTestedFeatures) {
  const auto methods = DocumentedMethods();
  for (const auto& [name, feature] : Features())
    EXPECT_TRUE(methods.contains(name)) << name;
  EXPECT_EQ(methods.size(), Features().size());
}

TEST(SupportTable, EveryRowHolds) {
  auto methods = DocumentedMethods();
  for (const auto& [name, feature] : Features()) {
    for (const int integrator :
         {mjINT_EULER, mjINT_IMPLICIT, mjINT_IMPLICITFAST, mjINT_RK4}) {
      SCOPED_TRACE(absl::StrCat(name, ", integrator ", integrator));
      try {
        const Scene scene = SceneOf(feature, integrator);
        for (const mjtConstraint type : feature.rows)
          EXPECT_GT(CountRows(scene, type, mjCNSTRSTATE_QUADRATIC), 0) << type;

        Workspace workspace;
        Jacobians ours(scene.m());
        const Status status =
            Transition(scene.m(), scene.d(), {}, ours.spans(), workspace);
        EXPECT_EQ(MethodOf(status, workspace.report()), methods[name])
            << status.message() << workspace.report().ToString();
        if (status.ok()) {
          EXPECT_LT(
              RelativeError(ours, CentralDifferences(scene, mj_step, 4e-6)),
              1e-6);
        }
      } catch (const std::exception& error) {
        ADD_FAILURE() << error.what();
      }
      mj_resetCallbacks();
    }
  }
}

}  // namespace
}  // namespace mjgrad::testing
