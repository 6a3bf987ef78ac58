// Drives a soft limb's muscles so that its tip reaches a point and stays there:
// once by open-loop signals, and once by a feedback policy.

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "mjgrad/rollout.h"
#include "mjgrad/workspace.h"
#include "tools/cli/demo.h"
#include "tools/cli/optimal_control/minimize.h"
#include "tools/cli/optimal_control/runs.h"
#include "tools/cli/optimal_control/soft_motion.h"
#include "tools/support/chart.h"
#include "tools/support/error.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

constexpr double kTimestep = 0.025;
constexpr int kReachSteps = 16;
constexpr int kArrival = 12;  // The loss counts the points from this one on.
constexpr Vector3 kReachTarget = {0.04, 0.02, 0.235};
constexpr double kTipHeight = 0.21;  // Only the end face rests below it.

// Steady forces on the tip, in newtons, of which the policy is not told.
constexpr Vector3 kNoLoad = {};
constexpr std::array<Vector3, 3> kTrainingLoads = {
    {{1, 0, 0}, {-0.5, 0.87, 0}, {-0.5, -0.87, 0}}};
constexpr Vector3 kTestLoad = {-1, 0, 0};

// The policy sees 1, and the tip's offset from the target and its velocity, in
// these units.
constexpr int kFeatures = 7;
constexpr double kLength = 0.02;
constexpr double kSpeed = 0.5;

// A muscle's signal is a logistic function, which keeps it inside ctrlrange.
constexpr double kFullSignal = 0.5;
constexpr double kFirstDrive = -1;

double Signal(double drive) { return kFullSignal / (1 + std::exp(-drive)); }

// ∂signal/∂drive
double SignalSlope(double signal) {
  return signal * (1 - signal / kFullSignal);
}

class Reach {
 public:
  explicit Reach(const mjModel* m)
      : m_(m), start_(MakeData(m)), tip_(m, kTipHeight) {}

  const Marker& tip() const { return tip_; }

  // The unknowns are the drives, steps × nu.
  double OpenLoopLoss(std::span<const double> drives,
                      std::span<double> gradient) {
    RolloutResult result = {.by_controls = gradient};
    ThrowIfError(
        Rollout(m_, Start(kNoLoad), OpenLoop(drives), result, workspace_));
    for (std::size_t i = 0; i < gradient.size(); ++i) {
      gradient[i] *= SignalSlope(signals_[i]);
    }
    return result.loss;
  }

  // The unknowns are W, nu × features, in drives = W · features. The loss is
  // the mean over the training loads.
  double FeedbackLoss(std::span<const double> weights,
                      std::span<double> gradient) {
    std::ranges::fill(gradient, 0);
    double loss = 0;
    for (const Vector3& load : kTrainingLoads) {
      RolloutResult result;
      ThrowIfError(Rollout(m_, Start(load), Feedback(weights, gradient), result,
                           workspace_));
      loss += result.loss;
    }
    for (double& entry : gradient) entry /= kTrainingLoads.size();
    return loss / kTrainingLoads.size();
  }

  SoftMotion RunOpenLoop(std::span<const double> drives, const Vector3& load) {
    return Simulate(m_, Start(load), OpenLoop(drives), workspace_);
  }

  SoftMotion RunFeedback(std::span<const double> weights, const Vector3& load) {
    return Simulate(m_, Start(load), Feedback(weights, {}), workspace_);
  }

 private:
  const mjData* Start(const Vector3& load) {
    mj_resetData(m_, start_.get());
    tip_.Spread(load, std::span(start_->qfrc_applied, m_->nv));
    return start_.get();
  }

  // The loss is the tip's mean squared distance from the target after arrival.
  RolloutProblem Problem() const {
    const Loss loss = [this](const RolloutPoint& point,
                             const PointGradient& gradient) {
      if (point.step < kArrival) return 0.0;
      return tip_.Miss(point, kReachTarget, 1.0 / (kReachSteps + 1 - kArrival),
                       gradient);
    };
    return {.steps = kReachSteps, .running_loss = loss, .final_loss = loss};
  }

  RolloutProblem OpenLoop(std::span<const double> drives) {
    signals_.resize(drives.size());
    std::ranges::transform(drives, signals_.begin(), Signal);
    RolloutProblem problem = Problem();
    problem.controls = signals_;
    return problem;
  }

  std::array<double, kFeatures> Features(const RolloutPoint& point) const {
    const Vector3 position = tip_.Position(point.qpos);
    const Vector3 velocity = tip_.Velocity(point.qvel);
    std::array<double, kFeatures> features = {1};
    for (int k = 0; k < 3; ++k) {
      features[1 + k] = (position[k] - kReachTarget[k]) / kLength;
      features[4 + k] = velocity[k] / kSpeed;
    }
    return features;
  }

  // The backward pass adds to `by_weights`.
  RolloutProblem Feedback(std::span<const double> weights,
                          std::span<double> by_weights) const {
    RolloutProblem problem = Problem();
    problem.policy.control = [=, this](const RolloutPoint& point,
                                       std::span<double> ctrl) {
      const auto features = Features(point);
      for (int i = 0; i < m_->nu; ++i) {
        ctrl[i] += Signal(
            mju_dot(&weights[i * kFeatures], features.data(), kFeatures));
      }
    };
    problem.policy.backward = [=, this](const RolloutPoint& point,
                                        std::span<const double> by_ctrl,
                                        std::span<double> by_state) {
      const auto features = Features(point);
      for (int i = 0; i < m_->nu; ++i) {
        const double by_drive = by_ctrl[i] * SignalSlope(point.ctrl[i]);
        const double* row = &weights[i * kFeatures];
        mju_addToScl(&by_weights[i * kFeatures], features.data(), by_drive,
                     kFeatures);
        Vector3 by_tip;
        mju_scl3(by_tip.data(), row + 1, by_drive / kLength);
        tip_.Spread(by_tip, by_state);
        mju_scl3(by_tip.data(), row + 4, by_drive / kSpeed);
        tip_.Spread(by_tip, by_state.subspan(m_->nv));
      }
    };
    return problem;
  }

  const mjModel* m_;
  DataPtr start_;
  Marker tip_;
  std::vector<double> signals_;
  Workspace workspace_;
};

struct Controller {
  std::string label;
  std::string color;
  Minimum minimum;
  SoftMotion free, loaded;
};

// In mm, against time.
std::vector<Point> Distances(const Marker& tip, const SoftMotion& motion) {
  std::vector<Point> distances;
  for (const std::vector<double>& qpos : motion) {
    distances.push_back(
        {kTimestep * distances.size(),
         1e3 * mju_dist3(tip.Position(qpos).data(), kReachTarget.data())});
  }
  return distances;
}

void Show(const mjModel* m, const Marker& tip,
          const std::vector<Controller>& controllers,
          const std::filesystem::path& out) {
  using enum Series::Style;
  Panel limb = {
      .title = "The limb at the end, under the new load",
      .x = {"x (m)"},
      .y = {"z (m)"},
      .series = {{"start", Outline(m, controllers[0].free[0]), kGrey}},
      .equal_scale = true};
  Panel distance = {.title = "The tip's distance from the target",
                    .x = {"time (s)"},
                    .y = {"distance (mm)"}};
  Panel losses = SoftLossPanel({});
  absl::PrintF(
      "\nThe tip's largest distance from the target after %g s, in mm:\n\n"
      "  %-12s %10s %10s %10s %8s\n",
      kArrival * kTimestep, "", "no load", "new load", "gradients", "time");
  for (const auto& [label, color, minimum, free, loaded] : controllers) {
    const auto worst = [&](const SoftMotion& motion) {
      const std::vector<Point> all = Distances(tip, motion);
      return std::ranges::max(std::span(all).subspan(kArrival), {}, &Point::y)
          .y;
    };
    absl::PrintF("  %-12s %10.3f %10.3f %10d %6.1f s\n", label, worst(free),
                 worst(loaded), minimum.losses.size(), minimum.seconds);
    limb.series.push_back({label, Outline(m, loaded.back()), color});
    distance.series.push_back({label, Distances(tip, free), color});
    distance.series.push_back(
        {label + ", new load", Distances(tip, loaded), color, kDashed});
    losses.series.push_back(LossSeries(minimum, label, color));
  }
  limb.series.push_back(
      {"target", {{kReachTarget[0], kReachTarget[2]}}, kInk, kDots});
  SavePicture(out / "soft_reach.svg", DrawChart({"A soft limb reaches a point",
                                                 {limb, distance, losses}}));
}

void SoftReach(const std::filesystem::path& out) {
  const ModelPtr m = Compile(ParseProjectModel("soft_limb.xml").get());
  m->opt.timestep = kTimestep;
  Reach reach(m.get());
  absl::PrintF(
      "Four muscles bring the tip of a limb of %d dofs to (%g, %g, %g).\n"
      "The loss is its mean squared distance from %g to %g s. The policy is "
      "trained\nunder three sideways loads, and both are then tried under a "
      "new one.\n",
      m->nv, kReachTarget[0], kReachTarget[1], kReachTarget[2],
      kArrival * kTimestep, kReachSteps * kTimestep);
  PrintProgressHeading();

  const Minimum open = Minimize(
      [&](auto x, auto gradient) { return reach.OpenLoopLoss(x, gradient); },
      std::vector<double>(kReachSteps * m->nu, kFirstDrive),
      {.label = "open loop", .max_evaluations = 30, .good_enough = 1e-8});

  std::vector<double> weights(m->nu * kFeatures);
  for (int i = 0; i < m->nu; ++i) weights[i * kFeatures] = kFirstDrive;
  const Minimum closed = Minimize(
      [&](auto x, auto gradient) { return reach.FeedbackLoss(x, gradient); },
      weights, {.label = "feedback", .max_evaluations = 30, .first_step = 0.3});

  Show(m.get(), reach.tip(),
       {{"open loop", kRed, open, reach.RunOpenLoop(open.x, kNoLoad),
         reach.RunOpenLoop(open.x, kTestLoad)},
        {"feedback", kBlue, closed, reach.RunFeedback(closed.x, kNoLoad),
         reach.RunFeedback(closed.x, kTestLoad)}},
       out);
}

const bool kSoftReachRegistered = RegisterDemo(
    "soft_reach", "steer a soft limb's muscles, open-loop and by feedback",
    SoftReach);

}  // namespace
}  // namespace mjgrad::tools
