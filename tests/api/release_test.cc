// What a program written against release 0.1 may rely on.

#include <mujoco/mujoco.h>

#include <array>
#include <span>
#include <type_traits>

#include "gtest/gtest.h"
#include "mjgrad/check.h"
#include "mjgrad/plugins.h"
#include "mjgrad/report.h"
#include "mjgrad/rollout.h"
#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "mjgrad/whole_body.h"
#include "mjgrad/workspace.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

// An overload or a further argument, even with a default, would break a program
// that takes a function's address.
template <typename... Arguments>
constexpr bool Takes(auto* function) {
  return std::is_same_v<decltype(function), Status (*)(Arguments...)>;
}

template <typename... Arguments>
constexpr bool TakesAStepAnd(auto* function) {
  return Takes<const mjModel*, mjData*, const StepOptions&, Arguments...,
               Workspace&>(function);
}

using In = std::span<const double>;
using Out = std::span<double>;

static_assert(TakesAStepAnd<const TransitionJacobians&>(Transition));
static_assert(
    TakesAStepAnd<const TransitionJacobians&>(TransitionByDifferences));
static_assert(TakesAStepAnd<const AccelerationJacobians&>(Acceleration));
static_assert(TakesAStepAnd<const TransitionJacobians&, TransitionCheck&>(
    CheckTransition));
static_assert(TakesAStepAnd<const StepInputs<const double>&,
                            const StepOutputs<double>&>(TransitionJvp));
static_assert(TakesAStepAnd<const StepOutputs<const double>&,
                            const StepInputs<double>&>(TransitionVjp));
static_assert(Takes<const mjModel*, mjData*, Workspace&>(StepToi));
static_assert(Takes<mjSpec*, const ImpactOptions&>(AttachImpactPlugin));
static_assert(Takes<const mjModel*, In, In, Out>(AddQposGradient));
static_assert(Takes<const mjModel*, const mjData*, const RolloutProblem&,
                    RolloutResult&, Workspace&>(Rollout));
static_assert(Takes<const mjModel*, std::span<const mjData* const>,
                    std::span<const RolloutProblem>, std::span<RolloutResult>,
                    std::span<Workspace>>(RolloutBatch));
static_assert(
    Takes<const mjModel*, const mjData*, In, In, const StepOptions&,
          const TransitionJacobians&, std::span<Workspace>>(TransitionBatch));
static_assert(Takes<const mjModel*, const mjData*, const WholeBodyQuery&,
                    const WholeBodyTerms&, Workspace&>(WholeBody));
static_assert(Takes<const mjModel*, const mjData*, std::span<const Frame>,
                    const EstimatorOptions&, const JacobianRates&, Workspace&>(
    EstimateJacobianRates));

static_assert(static_cast<int>(Note::Kind::kInfo) == 5);
static_assert(static_cast<int>(Event::Kind::kImpact) == 2);
static_assert(static_cast<int>(Frame::Kind::kOffset) == 6);

// Each value must reach what was then the last field.
TEST(Release, NewFieldsComeAfterItsOwn) {
  std::array<double, 1> last;
  const Out no;
  EXPECT_FALSE((StepOptions{true, 1e-3, false}.centered));
  EXPECT_EQ((ImpactOptions{0.5, 0.1, 3}.substeps), 3);
  EXPECT_EQ(
      (RolloutProblem{1, {}, {}, {}, true, {}, {}, 7, nullptr}.memory_budget),
      7);
  for (const In found : std::array<In, 6>{
           TransitionJacobians{no, no, no, no, {}, {no, no, last}}
               .sensors_by.mocap,
           AccelerationJacobians{no, no, no, no, {last}}.qacc_by.qfrc_applied,
           RolloutPoint{0, 0, no, no, no, no, last}.sensordata,
           PointGradient{no, no, last}.sensordata,
           RolloutJacobians{no, no, no, last}.states_by_start,
           RolloutResult{no, no, no, no, 0, 0, no, {}, no, last}
               .by_xfrc_applied}) {
    EXPECT_EQ(found.data(), last.data());
  }
}

// A .mjb file holds the slots, and a saved state has no room for a plugin's.
TEST(Release, ItsCompiledModelsAndStatesStillFit) {
  EXPECT_STREQ(mjp_getPluginAtSlot(0)->name, "mjgrad.impact");
  EXPECT_STREQ(mjp_getPluginAtSlot(1)->name, "mjgrad.jacobian_rate");
  EXPECT_STREQ(mjp_getPluginAtSlot(2)->name, "mjgrad.soft");
  const Scene scene = Scene::FromFile(SourcePath("models/bounce.xml"));
  ASSERT_GT(scene.m()->nplugin, 0);
  EXPECT_EQ(mj_stateSize(scene.m(), mjSTATE_PLUGIN | mjSTATE_USERDATA), 0);
}

}  // namespace
}  // namespace mjgrad::testing
