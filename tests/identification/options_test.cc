// Starts, bounds, ties, weights and the other things that a user can ask for.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <cmath>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "tests/identification/fit_fixture.h"
#include "tests/identification/synthetic_log.h"
#include "tools/identification/recording.h"
#include "tools/support/error.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr char kLegs[] = R"(<mujoco>
  <option timestep="0.005" integrator="implicitfast"/>
  <default><joint axis="0 1 0" damping="0.05"/></default>
  <worldbody>
    <body name="left"><joint name="left"/>
      <inertial pos="0.02 0 -0.2" mass="1" diaginertia="0.01 0.01 0.01"/></body>
    <body name="right"><joint name="right"/>
      <inertial pos="-0.02 0 -0.3" mass="1" diaginertia="0.02 0.02 0.02"/></body>
  </worldbody>
  <actuator><motor name="left" joint="left"/><motor name="right" joint="right"/></actuator>
  <sensor><jointpos name="left" joint="left"/><jointpos name="right" joint="right"/></sensor>
</mujoco>)";

SpecPtr Legs(std::string_view from = "legs", std::string_view to = "") {
  return ParseModelText(absl::StrReplaceAll(kLegs, {{from, to}}));
}

Experiment From(double angle, double duration) {
  return {.duration = duration,
          .before_row =
              [angle](mjData* d) {
                if (d->time == 0) d->qpos[0] = angle, d->qvel[1] = -2 * angle;
              },
          .fields = {Field::kControl, Field::kSensor, Field::kPosition,
                     Field::kVelocity}};
}

using OptionsTest = FitTest;

TEST_F(OptionsTest, EachLogHasItsOwnStartOrIsNamed) {
  Log(Legs(), From(0, 1));
  Log(Legs(), From(1.2, 0.7));
  const std::vector<std::string> names = {"joint/left/damping=0.1",
                                          "body/right/mass=1.5"};
  Identify(names);
  EXPECT_FALSE(fit_.ok());
  EXPECT_EQ(fit_.fitted.logs[0].contradiction, "");
  EXPECT_EQ(fit_.fitted.logs[1].contradiction,
            "its first row has sensor.left = 1.2, but its start gives 0");

  options_.start = Start::kLog;
  Identify(names);
  ExpectWithin(1e-6);

  options_.start = Start::kEstimate;
  for (SyntheticLog& log : logs_) log.table.columns.resize(4);
  Identify(names);
  ExpectWithin(1e-5);
  EXPECT_THAT(
      fit_.fitted.logs[1].start,
      ::testing::Pointwise(::testing::DoubleNear(1e-4), {1.2, 0.0, 0.0, -2.4}));

  options_.start = Start::kLog;
  EXPECT_THAT([&] { Identify(names); },
              ThrowsMessage<Error>(HasSubstr("has no qpos.0, qpos.1")));
}

TEST_F(OptionsTest, ALoggedVelocityThatNoSensorShowsContradictsTheKeyframe) {
  Experiment moving = From(0, 0.5);
  moving.before_row = [](mjData* d) {
    if (d->time == 0) d->qvel[1] = 0.5;
  };
  Log(Legs(), moving);
  Identify({"joint/left/damping=0.1"});
  EXPECT_FALSE(fit_.ok());
  EXPECT_THAT(fit_.fitted.logs[0].contradiction, HasSubstr("qvel.1 = 0.5"));
}

TEST_F(OptionsTest, TheLoggedStateIsFittedIfAskedForOrIfThereIsNoSensor) {
  Log(ParseProjectModel("dropped_box.xml"),
      {.duration = 0.2,
       .control = [](int, double time) { return 40 * time; },
       .fields = {Field::kControl, Field::kPosition, Field::kVelocity}});
  const std::vector<std::string> names = {"body/box/mass=3",
                                          "body/box/com.x=0.01"};
  Identify(names);
  EXPECT_EQ(fit_.fitted.channels.size(), 13);
  EXPECT_NEAR(estimates_[0].value, 2, 1e-6);
  EXPECT_NEAR(estimates_[1].value, truth_[1], 1e-6);
  EXPECT_LT(fit_.iterations, 20);  // As only the right slopes allow.

  logs_.clear();
  Log(Legs(), From(0, 1));
  options_.weights = {{"*", 2}};
  Identify({"joint/right/damping=0.1"});
  EXPECT_EQ(fit_.fitted.channels.size(), 2);
  options_.weights = {{"sensor", 0}, {"qvel.1", 1}};
  Identify({"joint/right/damping=0.1"});
  EXPECT_EQ(fit_.fitted.channels.back().name, "qvel.1");
  ExpectWithin(1e-6);
}

TEST_F(OptionsTest, ModelsShareTheParametersThatTheyHave) {
  const SpecPtr bare = Legs();
  const SpecPtr loaded = Legs(R"(<joint name="left"/>)", R"(<joint name="left"/>
    <body name="load" pos="0 0 -0.4"><geom size="0.02" mass="0.3"/></body>)");
  const mjSpec* const specs[] = {bare.get(), loaded.get()};
  const std::vector<std::string> names = {"body/load/mass=0.5",
                                          "joint/*/damping=0.1"};
  Identification identification(specs, names, {.threads = 2});
  for (const int k : {0, 1}) {
    const ModelPtr m = Compile(k == 0 ? bare.get() : loaded.get());
    identification.AddLog(Record(m.get(), {}).table, "log", false, k);
  }
  const Fit fit = identification.Run();
  EXPECT_TRUE(fit.ok());
  ASSERT_EQ(fit.estimates.size(), 3);
  EXPECT_EQ(fit.estimates[2].label, "body/load/mass");
  EXPECT_NEAR(fit.estimates[2].value, 0.3, 1e-6);
  for (const int k : {0, 1}) {
    EXPECT_NEAR(identification.model(k)->dof_damping[0], 0.05, 1e-6);
  }
}

TEST_F(OptionsTest, BoundsOnAnInertiaChangeNothingUntilTheyHold) {
  Log(ParseProjectModel("dropped_box.xml"),
      {.duration = 0.2,
       .noise = 1e-4,
       .before_row =
           [](mjData* d) {
             for (int k = 3; k < 6; ++k) {
               d->qfrc_applied[k] = std::sin(10 * k * d->time);
             }
           },
       .fields = {Field::kControl, Field::kJointForce, Field::kSensor}});
  const std::vector<std::string> names = {
      "body/box/inertia=0.015 0.02 0.02 0 0 0", "body/box/mass=3"};
  Identify(names);
  const std::vector<Estimate> free = estimates_;
  options_.bounds = {{"body/box/inertia", -0.1, 0.1}};
  Identify(names);
  for (std::size_t i = 0; i < free.size(); ++i) {
    EXPECT_NEAR(estimates_[i].value, free[i].value, 0.1 * free[i].sigma);
    EXPECT_NEAR(estimates_[i].sigma, free[i].sigma, 0.01 * free[i].sigma);
  }
  options_.bounds = {{"body/box/inertia.xx", 0.012, 1}};
  Identify(names);
  EXPECT_TRUE(estimates_[0].at_bound);
  EXPECT_GE(estimates_[0].value, 0.012);
  EXPECT_NEAR(estimates_[0].value, 0.012, 1e-9);
}

TEST_F(OptionsTest, AThrownBoxsStartIsFoundFromItsPose) {
  Log(ParseProjectModel("dropped_box.xml"),
      {.duration = 0.3,
       .noise = 1e-4,
       .control = [](int, double) { return 8; },
       .before_row =
           [](mjData* d) {
             if (d->time > 0) return;
             const double pose[] = {1, -2, 1.5, 0.1, 0.7, -0.7, 0.1};
             mju_copy(d->qpos, pose, 7);
             d->qvel[0] = 3;
           }});
  options_.start = Start::kEstimate;
  Identify({"body/box/mass=3"});
  ExpectWithin(0.01);
  EXPECT_NEAR(fit_.fitted.logs[0].start[7], 3, 0.01);
}

TEST_F(OptionsTest, ABoundHoldsItsValueAndTheOthersMakeTheBestOfIt) {
  Log(Legs(), {});
  options_.bounds = {{"joint/*/damping", 0, 1}, {"body/left/mass", 1.2, 3}};
  Identify({"body/left/mass=2", "joint/left/damping=0.1"});
  EXPECT_TRUE(fit_.ok());
  EXPECT_GE(estimates_[0].value, 1.2);
  EXPECT_NEAR(estimates_[0].value, 1.2, 1e-8);
  EXPECT_TRUE(estimates_[0].at_bound);
  EXPECT_FALSE(estimates_[1].at_bound);
  const double bounded = estimates_[1].value;

  options_.bounds = {{"body/left/mass", 1.2, 3}};
  Identify({"body/left/mass=1.2", "joint/left/damping=0.1"});
  EXPECT_EQ(estimates_[0].value, 1.2);

  options_.bounds.clear();
  mjsBody* body = mjs_findBody(spec_.get(), "left");
  body->mass = 1.2;
  mju_scl3(body->inertia, body->inertia, 1.2);
  Identify({"joint/left/damping=0.1"});
  EXPECT_NEAR(bounded, estimates_[0].value, 0.1 * estimates_[0].sigma);
}

TEST_F(OptionsTest, TiedValuesAreFoundFromOneSide) {
  Log(Legs(), {.noise = 1e-4});
  logs_[0].table.columns.pop_back();  // Nothing sees the right leg.
  options_.ties = {{"joint/*/damping"},
                   {"body/left/com.x", "-body/right/com.x"}};
  Identify({"joint/left/damping=0.1", "joint/right/damping=7",
            "body/left/com.x=0.03", "body/right/com.x"});
  ExpectWithin(0.005);
  EXPECT_EQ(estimates_[1].start, 0.1);
  EXPECT_EQ(estimates_[1].value, estimates_[0].value);
  EXPECT_NEAR(estimates_[3].value, -estimates_[2].value, 1e-10);
  EXPECT_NEAR(fit_.covariance[1], std::pow(estimates_[0].sigma, 2), 1e-15);
}

TEST_F(OptionsTest, WeightsChooseBetweenSensorsThatDisagree) {
  Log(Legs(R"(<joint name="right")", R"(<joint name="right" damping="0.1")"),
      {.duration = 3, .noise = 0.01});
  options_.ties = {{"joint/*/damping"}};
  const auto fitted = [&](const char* sensor, double weight) {
    options_.weights = {{sensor, weight}};
    Identify({"joint/*/damping=0.07"});
    return estimates_[0].value;
  };
  EXPECT_LT(fitted("sensor.left", 3), 0.06);
  EXPECT_GT(fitted("sensor.right", 3), 0.09);
  EXPECT_NEAR(fitted("sensor.right", 0), 0.05, 1e-3);
}

TEST_F(OptionsTest, ARobustFitIgnoresWildReadings) {
  Log(Legs(), {.noise = 1e-3});
  std::vector<double>& readings = logs_[0].table.columns[2].values;
  for (std::size_t row = 0; row < readings.size(); row += 10) readings[row] = 3;
  Identify({"joint/left/damping=0.1"});
  EXPECT_GT(worst_error_, 0.05);
  options_.robust = true;
  Identify({"joint/left/damping=0.1"});
  ExpectWithin(0.005);
  EXPECT_LT(ErrorInSigmas(), 3);
}

TEST_F(OptionsTest, MoreGuessesLeaveAFlatStart) {
  Log(Legs(R"(<motor name="left")",
           R"(<motor forcerange="-1 0.4" name="left")"),
      {});
  options_.bounds = {{"actuator/left/forcerange.1", 0.1, 1}};
  // No force reaches this limit, so nothing depends on it.
  Identify({"actuator/left/forcerange.1=1"});
  EXPECT_EQ(estimates_[0].verdict, Estimate::Verdict::kNoEffect);
  options_.guesses = 4;
  Identify({"actuator/left/forcerange.1=1"});
  ExpectWithin(1e-5);
}

TEST_F(OptionsTest, AFitThatIsWorseOnHeldOutLogsIsNotOk) {
  Log(Legs("0.05", "0.2"), {});
  held_out_.push_back(Record(Compile(Legs().get()).get(), {.duration = 2}));
  Identify({"joint/left/damping=0.06"});
  EXPECT_NEAR(estimates_[0].value, 0.2, 1e-6);
  EXPECT_TRUE(fit_.converged && fit_.held_out.worse && !fit_.fitted.worse);
  EXPECT_FALSE(fit_.ok());
  EXPECT_THAT(DescribeFit(fit_), HasSubstr("worse than the starting model"));

  Identify({"joint/left/damping=0.6"});
  EXPECT_TRUE(fit_.ok());
  EXPECT_LT(fit_.held_out.channels[0].after, fit_.held_out.channels[0].before);
}

TEST_F(OptionsTest, AHeldOutLogThatDivergesIsNamedAndHidesNoOther) {
  Log(Legs(), {});
  held_out_ = {logs_[0], logs_[0]};
  held_out_[0].table.columns[0].values[3] = 1e9;
  Identify({"joint/left/damping=0.1"});
  EXPECT_FALSE(fit_.ok());
  EXPECT_THAT(DescribeFit(fit_), HasSubstr("fails on other: simulating"));
  EXPECT_LT(fit_.held_out.logs[1].after, 1e-6);
}

TEST_F(OptionsTest, ADelayStaysWithinItsHistory) {
  Log(Legs(R"(<motor name="left")",
           R"(<motor delay="0.06" nsample="20" name="left")"),
      {});
  logs_[0].table.columns.push_back(logs_[0].table.columns[0]);
  logs_[0].table.columns.back().field = Field::kJointForce;
  logs_[0].table.columns.back().name = "qfrc_applied.0";  // It names no joint.
  const std::vector<std::string> names = {"actuator/left/delay=0.006"};
  Identification identification(Legs().get(), names, options_);
  EXPECT_THAT(identification.AddLog(logs_[0].table, "log", /*held_out=*/false),
              ::testing::ElementsAre(HasSubstr("not used")));
  EXPECT_THAT(DescribeDoubt(identification.Run().estimates[0]),
              HasSubstr("nsample"));
}

TEST_F(OptionsTest, AnInterruptedFitKeepsItsBest) {
  Log(Legs(), {});
  int steps = 0;
  options_.progress = [&](std::string_view, int step, double) { steps = step; };
  options_.interrupted = [&] { return steps == 1; };
  Identify({"body/left/mass=3"});
  EXPECT_TRUE(fit_.interrupted);
  EXPECT_FALSE(fit_.ok());
  EXPECT_EQ(fit_.iterations, 1);
  EXPECT_LT(fit_.fitted.channels[0].after, fit_.fitted.channels[0].before);
}

TEST_F(OptionsTest, ThreadsAndHeldOutLogsChangeNothing) {
  for (const int seed : {1, 2, 3}) Log(Legs(), {.noise = 1e-3, .seed = seed});
  options_.window = 0.3;
  Identify({"body/left/mass=3"});
  const Estimate alone = estimates_[0];
  options_.threads = 3;
  held_out_.push_back(Record(Compile(Legs().get()).get(), {.duration = 2}));
  Identify({"body/left/mass=3"});
  EXPECT_EQ(estimates_[0].value, alone.value);
  EXPECT_EQ(estimates_[0].sigma, alone.sigma);
}

TEST_F(OptionsTest, LogsHoldMocapPosesAndAppliedForces) {
  Log(ParseModelText(R"(<mujoco>
    <option timestep="0.004"/>
    <worldbody>
      <body name="target" mocap="true"/>
      <body name="hand"><freejoint name="hand"/><geom size="0.1" mass="2"/></body>
    </worldbody>
    <equality><weld body1="target" body2="hand" solref="0.1 1"/></equality>
    <sensor>
      <framepos name="at" objtype="xbody" objname="hand"/>
      <framequat name="turn" objtype="xbody" objname="hand"/>
    </sensor>
  </mujoco>)"),
      {.duration = 0.5,
       .stride = 2,
       .before_row =
           [](mjData* d) {
             d->mocap_pos[1] = 0.1 * std::sin(9 * d->time);
             d->mocap_quat[0] = std::cos(d->time);
             d->mocap_quat[3] = std::sin(d->time);
             d->qfrc_applied[0] = 30 * std::cos(5 * d->time);
             d->xfrc_applied[6 * 2 + 2] = 40 * d->time;
           },
       .fields = {Field::kMocapPosition, Field::kMocapRotation,
                  Field::kJointForce, Field::kBodyForce, Field::kSensor}});
  EXPECT_EQ(logs_[0].table.columns[1].name, "mocap_pos.target.1");
  options_.window = 0.25;
  Identify({"body/hand/mass=3"});
  ExpectWithin(1e-5);
  EXPECT_LT(fit_.fitted.logs[0].after, 1e-5);
}

TEST_F(OptionsTest, WindowsWorkWithDelaysAndSampledSensors) {
  Log(ParseModelText(absl::StrReplaceAll(
          kLegs,
          {{R"(<motor name="left")",
            R"(<motor delay="0.03" nsample="8" name="left")"},
           {R"(<jointpos name="left")",
            R"(<jointpos delay="0.02" nsample="8" name="left")"},
           {R"(<jointpos name="right")",
            R"(<jointpos interval="0.0171" nsample="2" name="right")"}})),
      {});
  for (const double window : {0.3, 5.0}) {
    options_.window = window;
    Identify({"body/left/mass=1.5", "joint/right/damping=0.1"});
    ExpectWithin(1e-5);
  }
}

TEST_F(OptionsTest, FindsASensorsBiasGainAndDelayOnAPlainModel) {
  Log(Legs(
          R"(<jointpos name="right")",
          R"(<jointpos delay="0.013" nsample="8" interp="linear" name="right")"),
      {});
  for (double& value : logs_[0].table.columns[3].values) {
    value = 1.1 * value + 0.2;
  }
  logs_[0].table.columns.erase(logs_[0].table.columns.begin() + 2);
  spec_ = Legs();
  const std::vector<std::string> names = {"sensor/#1/gain", "sensor/right/bias",
                                          "sensor/right/delay=0.008"};
  Identification identification(spec_.get(), names, options_);
  identification.AddLog(logs_[0].table, "log", /*held_out=*/false);
  const Fit fit = identification.Run();
  EXPECT_TRUE(fit.ok());
  EXPECT_NEAR(fit.estimates[0].value, 1.1, 1e-6);
  EXPECT_NEAR(fit.estimates[1].value, 0.2, 1e-6);
  identification.WriteTo(spec_.get());
  EXPECT_NEAR(Compile(spec_.get())->sensor_delay[1], 0.013, 1e-6);
}

TEST_F(OptionsTest, BadOptionsNameTheirCause) {
  Log(Legs(), {.duration = 0.1});
  const std::pair<FitOptions, const char*> cases[] = {
      {{.bounds = {{"body/left/mass", 2, 3}}}, "outside its bounds of 2 to 3"},
      {{.bounds = {{"body/left/mass", 3, 2}}}, "must rise"},
      {{.bounds = {{"body/left/mass", NAN, 2}}}, "must rise"},
      {{.bounds = {{"body/arm/mass", 0, 2}}}, "what is fitted is body/left"},
      {{.bounds = {{"body/left/quat", -2, 2}}}, "move together"},
      {{.weights = {{"left", 2}}}, "the logs have sensor.left, sensor.right"},
      {{.weights = {{"sensor.left", -1}}}, "not negative"},
      {{.weights = {{"*", 0}}}, "every channel"},
      {{.ties = {{"body/left/mass"}}}, "two parameters or more"},
      {{.ties = {{"body/left/mass", "body/left/mass"}}}, "tied twice"},
      {{.ties = {{"body/left/mass", "body/left/inertia"}}}, "different sizes"},
      {{.ties = {{"body/left/mass", "body/right/com.x"}}}, "ranges differ"},
      {{.guesses = 0}, "guesses must be from 1"}};
  for (const auto& [options, message] : cases) {
    options_ = options;
    EXPECT_THAT(
        [&] {
          Identify({"body/left/mass", "body/left/inertia", "body/right/com.x",
                    "body/left/quat"});
        },
        ThrowsMessage<Error>(HasSubstr(message)));
  }
}

TEST(RecordingTest, HoldsControlsAndAveragesThemOverEachStep) {
  const ModelPtr m = Compile(Legs().get());
  m->opt.timestep = 0.002;
  const DataPtr start = MakeData(m.get());
  start->ctrl[0] = 5;
  const Recording recording =
      BindLog(m.get(), start.get(),
              {.times = {0, 0.002, 0.0055, 0.007, 0.008},
               .columns = {{Field::kControl, "ctrl.left", {NAN, 1, 9, NAN, 2}},
                           {Field::kSensor, "sensor.left", {1, 1, 1, 1, 1}}}},
              "log", {});
  EXPECT_THAT(recording.inputs[0],
              ::testing::Pointwise(::testing::DoubleEq(),
                                   {5, 0, 1, 0, 3, 0, 9, 0, 2, 0}));
  EXPECT_THAT(recording.notes,
              ::testing::ElementsAre(HasSubstr("interpolated"),
                                     HasSubstr("gaps in 2 rows"),
                                     HasSubstr("ctrl.right")));
}

}  // namespace
}  // namespace mjgrad::tools
