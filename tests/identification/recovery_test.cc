// Fits start 50% from the model that made the log, and must come back to it.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <cmath>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/identification/fit_fixture.h"
#include "tests/identification/synthetic_log.h"
#include "tools/identification/estimates.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

using ::testing::ElementsAre;
using enum Estimate::Verdict;

constexpr char kDoublePendulum[] = R"(<mujoco>
  <option timestep="0.005" integrator="implicitfast"/>
  <worldbody><body name="upper">
    <joint name="shoulder" axis="0 1 0" damping="0.004"/>
    <geom type="capsule" size="0.02" fromto="0 0 0 0 0 -0.3" mass="1"/>
    <body name="lower" pos="0 0 -0.3">
      <joint name="elbow" axis="0 1 0" damping="0.001"/>
      <geom type="capsule" size="0.02" fromto="0 0 0 0 0 -0.3" mass="0.6"/>
    </body>
  </body></worldbody>
  <sensor>
    <jointpos name="shoulder" joint="shoulder"/>
    <jointpos name="elbow" joint="elbow"/>
  </sensor>
  <keyframe><key qpos="2.8 0.5"/></keyframe>
</mujoco>)";

double Push(int, double time) { return 24 + 14 * std::sin(7 * time); }

class RecoveryTest : public FitTest {
 protected:
  // Fits a pushed crate's mass and friction from four starts, each 50% off.
  void ExpectCrateRecovered(SpecPtr spec) {
    Log(std::move(spec),
        {.duration = 2, .stride = 5, .noise = 1e-3, .control = Push});
    ASSERT_GT(logs_[0].steps_in_contact, 100);
    for (const double mass : {2, 6}) {
      for (const double friction : {0.2, 0.6}) {
        Identify({absl::StrCat("body/crate/mass=", mass),
                  absl::StrCat("geom/crate/friction=", friction)});
        ExpectWithin(0.02);
        EXPECT_LT(ErrorInSigmas(), 3);
      }
    }
  }
};

double Thrust(int, double time) { return 4 + 4 * std::sin(9 * time); }
double Nothing(int, double) { return 0; }

TEST_F(RecoveryTest, MassOfAFallingBox) {
  Log(ParseProjectModel("dropped_box.xml"),
      {.duration = 0.8, .control = Thrust});
  ASSERT_GT(logs_[0].steps_in_contact, 100);
  for (const char* start : {"1", "3"}) {
    Identify({absl::StrCat("body/box/mass=", start)});
    ExpectWithin(1e-4);
  }
}

TEST_F(RecoveryTest, APassiveDropDoesNotShowTheMass) {
  Log(ParseProjectModel("dropped_box.xml"),
      {.duration = 0.8, .control = Nothing});
  Identify({"body/box/mass=3"});
  EXPECT_EQ(estimates_[0].verdict, kNoEffect);
  EXPECT_NEAR(estimates_[0].value, 3, 1e-3);
}

TEST_F(RecoveryTest, InertiaOfAFallingBox) {
  Log(ParseProjectModel("dropped_box.xml"),
      {.duration = 0.8, .control = Thrust});
  Identify({"body/box/mass=3", "body/box/inertia=0.015 0.009 0.011 0 0 0"});
  EXPECT_TRUE(fit_.converged);
  EXPECT_NEAR(estimates_[0].value, 2, 2e-4);
  for (int i = 1; i < 7; ++i) EXPECT_NEAR(estimates_[i].value, truth_[i], 1e-6);
}

TEST_F(RecoveryTest, FreeFlightShowsTheInertiaUpToItsScale) {
  Log(ParseProjectModel("dropped_box.xml"),
      {.duration = 0.2, .control = Thrust});
  ASSERT_EQ(logs_[0].steps_in_contact, 0);
  Identify({"body/box/inertia=0.015 0.027 0.024 0 0 0"});
  EXPECT_EQ(estimates_[0].verdict, kCoupled);
  EXPECT_THAT(estimates_[0].partners,
              ElementsAre("body/box/inertia.yy", "body/box/inertia.zz"));
  EXPECT_NEAR(estimates_[1].value / estimates_[0].value, 1.8, 1e-3);
  EXPECT_NEAR(estimates_[2].value / estimates_[0].value, 2.2, 1e-3);
}

TEST_F(RecoveryTest, FrameOffset) {
  SpecPtr spec = ParseProjectModel("payload_arm.xml");
  mjs_findBody(spec.get(), "payload")->pos[1] = -0.02;
  Log(std::move(spec), {.duration = 1});
  Identify({"body/payload/pos=0.06 -0.01 0.15"});
  ExpectWithin(1e-4);
}

TEST_F(RecoveryTest, RestitutionOfABall) {
  Log(ParseModelText(R"(<mujoco>
    <extension><plugin plugin="mjgrad.impact">
      <instance name="impacts"><config key="restitution" value="0.6"/></instance>
    </plugin></extension>
    <worldbody>
      <plugin instance="impacts"/>
      <geom type="plane" size="1 1 1"/>
      <body name="ball" pos="0 0 1"><freejoint/><geom size="0.1"/></body>
    </worldbody>
    <sensor><framepos name="ball" objtype="body" objname="ball"/></sensor>
  </mujoco>)"),
      {.duration = 2, .stride = 5, .noise = 1e-3});
  for (const char* start : {"0.3", "0.9"}) {
    Identify({absl::StrCat("impact/restitution=", start)});
    ExpectWithin(1e-3);
  }
}

TEST_F(RecoveryTest, MassAndFrictionOfASlidingCrate) {
  ExpectCrateRecovered(ParseProjectModel("pushed_crate.xml"));
}

SpecPtr CrateWithSensorsThatChatter(mjtCone cone) {
  SpecPtr spec = ParseProjectModel("pushed_crate.xml");
  spec->option.cone = cone;
  for (const auto& [type, name] : {std::pair(mjSENS_VELOCIMETER, "velocity"),
                                   std::pair(mjSENS_ACCELEROMETER, "imu")}) {
    mjsSensor* sensor = mjs_addSensor(spec.get());
    mjs_setName(sensor->element, name);
    sensor->type = type;
    sensor->objtype = mjOBJ_SITE;
    mjs_setString(sensor->objname, "handle");
  }
  return spec;
}

TEST_F(RecoveryTest, ASlidingCrateWithSensorsThatChatter) {
  ExpectCrateRecovered(CrateWithSensorsThatChatter(mjCONE_ELLIPTIC));
}

TEST_F(RecoveryTest, TheSameInAPyramidalCone) {
  ExpectCrateRecovered(CrateWithSensorsThatChatter(mjCONE_PYRAMIDAL));
}

TEST_F(RecoveryTest, PayloadAndJointsOfAnArmWithNoise) {
  Log(ParseProjectModel("payload_arm.xml"), {.duration = 4, .noise = 1e-4});
  const ModelPtr m = Compile(spec_.get());
  std::vector<std::string> names = {"body/payload/mass=0.75"};
  for (int j = 0; j < 7; ++j) {
    const double factor = j % 2 == 0 ? 1.5 : 0.5;
    const std::string joint = absl::StrCat("joint/j", j + 1);
    names.insert(
        names.end(),
        {absl::StrCat(joint, "/armature=", factor * m->dof_armature[j]),
         absl::StrCat(joint, "/damping=", (2 - factor) * m->dof_damping[j]),
         absl::StrCat(joint,
                      "/frictionloss=", factor * m->dof_frictionloss[j])});
  }
  Identify(names);
  ExpectWithin(0.01);
  // For 22 honest uncertainties this is 1 ± 0.15.
  EXPECT_NEAR(ErrorInSigmas(), 1, 0.5);
}

TEST_F(RecoveryTest, WindowsFitAChaoticLog) {
  Log(ParseModelText(kDoublePendulum),
      {.duration = 12, .stride = 2, .noise = 2e-3});
  options_.window = 0.4;
  Identify({"body/lower/mass=0.9", "joint/shoulder/damping=0.002",
            "joint/elbow/damping=0.0015"});
  EXPECT_EQ(fit_.fitted.logs[0].windows, 30);
  ExpectWithin(0.05);
  EXPECT_LT(ErrorInSigmas(), 2.5);
  for (const ChannelScore& channel : fit_.fitted.channels) {
    EXPECT_NEAR(channel.after, 2e-3, 3e-4);
  }
}

TEST_F(RecoveryTest, WindowsFollowAFreeBodyThroughContact) {
  Log(ParseProjectModel("dropped_box.xml"),
      {.duration = 0.8, .stride = 2, .noise = 1e-4, .control = Thrust});
  options_.window = 0.2;
  Identify({"body/box/mass=3"});
  ExpectWithin(0.01);
}

class UncertaintyTest : public FitTest {
 protected:
  // The share of true values within two uncertainties, over many logs. `memory`
  // is the correlation of successive errors.
  double Coverage(double memory) {
    constexpr int kRepeats = 50;
    const std::vector<std::string> names = {"body/lower/mass=0.7",
                                            "joint/shoulder/damping=0.15"};
    Log(ParseModelText(
            absl::StrReplaceAll(kDoublePendulum, {{"0.004", "0.1"}})),
        {.duration = 0.8});
    const SyntheticLog clean = logs_[0];
    std::mt19937 random;
    std::normal_distribution<double> normal(0, 2e-3);
    double covered = 0;
    for (int repeat = 0; repeat < kRepeats; ++repeat) {
      logs_ = {clean};
      for (LogColumn& column : logs_[0].table.columns) {
        double error = normal(random);
        for (double& value : column.values) {
          error =
              memory * error + std::sqrt(1 - memory * memory) * normal(random);
          value += error;
        }
      }
      Identify(names);
      for (int i = 0; i < 2; ++i) {
        const double miss = std::abs(estimates_[i].value - truth_[i]);
        covered += miss < 2 * estimates_[i].sigma;
        squares_ += std::pow(miss / estimates_[i].sigma, 2) / (2 * kRepeats);
      }
    }
    RecordProperty("coverage", absl::StrCat(covered / (2 * kRepeats)));
    // Uncertainties that are too wide would cover everything.
    EXPECT_GT(std::sqrt(squares_), 0.7);
    return covered / (2 * kRepeats);
  }

  double squares_ = 0;
};

// Of 100 honest uncertainties, 95 ± 2.2 cover the truth.
TEST_F(UncertaintyTest, CoversTheTruth) { EXPECT_GT(Coverage(0), 0.88); }

TEST_F(UncertaintyTest, CoversItInWindows) {
  options_.window = 0.4;
  EXPECT_GT(Coverage(0), 0.88);
}

TEST_F(UncertaintyTest, CoversItInARobustFit) {
  options_.robust = true;
  EXPECT_GT(Coverage(0), 0.88);
}

// Taken for white, this noise would give a coverage of 60%.
TEST_F(UncertaintyTest, CoversItWhenErrorsAreCorrelated) {
  EXPECT_GT(Coverage(0.7), 0.85);
}

TEST_F(UncertaintyTest, WindowsAgreeWithWholeLogsOnAWrongModel) {
  const std::string model = absl::StrReplaceAll(
      kDoublePendulum, {{"0.004", "0.02"}, {"2.8 0.5", "0.8 0.2"}});
  std::mt19937 random;
  std::normal_distribution<double> gust(0, 0.1);  // The log leaves them out.
  Log(ParseModelText(model),
      {.duration = 8, .noise = 1e-3, .before_row = [&](mjData* d) {
         d->qfrc_applied[1] = gust(random);
       }});
  const std::vector<std::string> names = {"body/lower/mass=0.7",
                                          "joint/shoulder/damping=0.03"};
  Identify(names);
  ASSERT_TRUE(fit_.fitted.channels[1].unexplained);
  EXPECT_LT(ErrorInSigmas(), 2);
  const std::vector<Estimate> whole = estimates_;
  options_.window = 0.5;
  Identify(names);
  for (int i = 0; i < 2; ++i) {
    EXPECT_LT(std::abs(std::log(estimates_[i].sigma / whole[i].sigma)),
              std::log(3));
  }
}

TEST_F(UncertaintyTest, CoversTheTruthWhenTheMotionTurnsChaotic) {
  // Late in the log the crate tumbles, and no fit can follow it.
  Log(ParseProjectModel("pushed_crate.xml"),
      {.duration = 8, .stride = 5, .noise = 1e-3, .control = Push});
  Identify({"body/crate/mass=3", "geom/crate/friction=0.3"});
  ASSERT_GT(fit_.fitted.channels[2].after, 0.01);
  EXPECT_LT(ErrorInSigmas(), 4);
}

// Each bounce begins at another point of a timestep, so the cost has many dips.
TEST_F(UncertaintyTest, CoversTheTruthFromAFalseMinimum) {
  constexpr int kFits = 16;
  std::mt19937 random;
  std::uniform_real_distribution<double> uniform(-1, 1);
  options_.start = Start::kLog;
  int covered = 0, astray = 0;
  for (int fit = 0; fit < kFits; ++fit) {
    logs_.clear();
    for (int toss = 0; toss < 2; ++toss) {
      Log(ParseModelText(R"(<mujoco><option cone="elliptic"/><worldbody>
        <geom type="plane" size="1 1 1"/>
        <body name="ball"><freejoint/>
          <geom name="ball" size="0.05" priority="1" friction="0.15"
                solref="0.015 0.25"/></body></worldbody>
        <sensor><framepos name="ball" objtype="body" objname="ball"/></sensor>
      </mujoco>)"),
          {.duration = 1.5,
           .stride = 5,
           .noise = 1e-3,
           .seed = 2 * fit + toss,
           .before_row =
               [&](mjData* d) {
                 if (d->time > 0) return;
                 d->qpos[2] = 0.45 + 0.15 * uniform(random);
                 d->qvel[0] = 3 + uniform(random);
               },
           .fields = {Field::kPosition, Field::kVelocity, Field::kSensor}});
      ASSERT_GT(logs_.back().steps_in_contact, 0);
    }
    Identify({"geom/ball/friction=0.25", "geom/ball/solref=0.025 0.35"});
    EXPECT_EQ(fit_.fallback, "");
    for (std::size_t i = 0; i < truth_.size(); ++i) {
      covered +=
          std::abs(estimates_[i].value - truth_[i]) < 2 * estimates_[i].sigma;
    }
    if (!fit_.fitted.Any(&ChannelScore::systematic)) continue;
    ++astray;
    EXPECT_THAT(DescribeFit(fit_), ::testing::HasSubstr("Other guesses"));
  }
  EXPECT_GT(astray, 0);
  EXPECT_GT(covered / (3.0 * kFits), 0.88);
}

TEST_F(RecoveryTest, SeveralLogsShowWhatOneCannot) {
  // A steady push gives one acceleration, which is (force − friction) / mass.
  const auto steady = [](double force) {
    return Experiment{.duration = 0.5,
                      .control = [force](int, double) { return force; }};
  };
  const std::vector<std::string> names = {"joint/slide/frictionloss=1",
                                          "body/cart/mass=3"};
  const std::string cart = R"(<mujoco>
    <worldbody><body name="cart">
      <joint name="slide" type="slide" axis="1 0 0" frictionloss="2"/>
      <geom size="0.1" mass="2"/>
    </body></worldbody>
    <actuator><motor name="push" joint="slide"/></actuator>
    <sensor><jointpos name="x" joint="slide"/></sensor>
  </mujoco>)";
  Log(ParseModelText(cart), steady(10));
  Identify(names);
  EXPECT_EQ(estimates_[0].verdict, kCoupled);
  EXPECT_THAT(estimates_[0].partners, ElementsAre("body/cart/mass"));
  Log(ParseModelText(cart), steady(20));
  Identify(names);
  ExpectWithin(1e-4);
}

TEST_F(RecoveryTest, StiffnessOfASoftBeam) {
  Log(ParseModelText(R"(<mujoco>
    <option timestep="0.01"/>
    <extension><plugin plugin="mjgrad.soft"><instance name="rubber">
      <config key="flex" value="beam"/><config key="young" value="1e5"/>
      <config key="poisson" value="0.3"/>
    </instance></plugin></extension>
    <worldbody><body name="clamp">
      <plugin instance="rubber"/>
      <flexcomp name="beam" type="grid" dim="3" count="4 2 2" mass="0.5"
                spacing="0.05 0.04 0.04" radius="0.001">
        <contact contype="0" conaffinity="0"/><elasticity damping="1"/>
        <pin gridrange="0 0 0 0 1 1"/>
      </flexcomp>
    </body></worldbody>
    <sensor>
      <framepos name="top" objtype="body" objname="beam_15"/>
      <framepos name="bottom" objtype="body" objname="beam_4"/>
    </sensor>
  </mujoco>)"),
      {.duration = 0.4});
  Identify({"soft/rubber/young=5e4", "soft/rubber/poisson=0.15"});
  ExpectWithin(1e-3);
}

}  // namespace
}  // namespace mjgrad::tools
