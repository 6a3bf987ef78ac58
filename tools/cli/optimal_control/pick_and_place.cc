// Moves an arm's waypoints until the can in its gripper ends on a shelf. The
// loss reads only the can, so its whole gradient passes through the grasp.

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <numbers>
#include <span>
#include <vector>

#include "absl/strings/str_format.h"
#include "mjgrad/rollout.h"
#include "mjgrad/workspace.h"
#include "tools/cli/demo.h"
#include "tools/cli/optimal_control/minimize.h"
#include "tools/cli/optimal_control/runs.h"
#include "tools/support/chart.h"
#include "tools/support/error.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

constexpr int kPickSteps = 400;
constexpr int kArmJoints = 6;

// The unknowns are the arm's controls at three keyframes. The last keyframe,
// which opens the gripper, keeps those of the one before.
constexpr int kFirstFreeKey = 2;
constexpr int kFreeKeys = 3;

// The loss reads the can over the shelf, and as the gripper is about to let go.
constexpr int kAboveStep = 225;
constexpr int kReleaseStep = 320;

// Heights above the goal, in m. The release is first aimed at the same height
// as the approach, so that early trials do not jam the can against the shelf.
constexpr double kApproachHeight = 0.04;
constexpr double kReleaseHeight = 0.002;

constexpr double kTiltLever = 0.2;  // m. Prices a radian of tilt as a length.

// Visits each term of: controls[i] = Σ weight × a keyframe's control, which is
// the unknown number `unknown`, or fixed at `value` if that is −1.
template <typename Visit>
void ForEachControlTerm(const mjModel* m, const Visit& visit) {
  for (int step = 0; step < kPickSteps; ++step) {
    const double time = step * m->opt.timestep;
    int key = 0;
    while (key + 2 < m->nkey && m->key_time[key + 1] <= time) ++key;
    const double share = std::min(
        (time - m->key_time[key]) / (m->key_time[key + 1] - m->key_time[key]),
        1.0);
    for (const int end : {key, key + 1}) {
      const int free_key = std::min(end - kFirstFreeKey, kFreeKeys - 1);
      for (int i = 0; i < m->nu; ++i) {
        visit(step * m->nu + i, end == key ? 1 - share : share,
              free_key >= 0 && i < kArmJoints ? free_key * kArmJoints + i : -1,
              m->key_ctrl[end * m->nu + i]);
      }
    }
  }
}

std::vector<double> PickControls(const mjModel* m, std::span<const double> x) {
  std::vector<double> controls(kPickSteps * m->nu);
  ForEachControlTerm(m, [&](auto i, double weight, int unknown, double value) {
    controls[i] += weight * (unknown < 0 ? value : x[unknown]);
  });
  return controls;
}

// The can's free joint is the model's last.
double CanLoss(const mjModel* m, double height, const RolloutPoint& point,
               const PointGradient& gradient) {
  const std::span<const double> can = point.qpos.last(7);
  std::vector<double> by_qpos(m->nq);
  const std::span<double> by_can = std::span(by_qpos).last(7);
  double loss = 0;
  for (int i = 0; i < 3; ++i) {
    const double miss = can[i] - m->site_pos[i] - (i == 2 ? height : 0);
    loss += miss * miss;
    by_can[i] = 2 * miss;
  }
  for (const int i : {4, 5}) {  // A quaternion's x and y are half the tilt.
    loss += 4 * kTiltLever * kTiltLever * can[i] * can[i];
    by_can[i] = 8 * kTiltLever * kTiltLever * can[i];
  }
  ThrowIfError(AddQposGradient(m, point.qpos, by_qpos, gradient.state));
  return loss;
}

// The geom's outline from the side, in the plane of y and z.
Series SideView(const mjModel* m, const mjData* d, const char* name,
                const char* color) {
  const int geom = mj_name2id(m, mjOBJ_GEOM, name);
  const double* size = m->geom_size + 3 * geom;
  const double* axes = d->geom_xmat + 9 * geom;
  const bool box = m->geom_type[geom] == mjGEOM_BOX;
  Series outline = {.color = color};
  for (const Point corner : {Point{1, 1}, {1, -1}, {-1, -1}, {-1, 1}, {1, 1}}) {
    const double across = corner.x * size[box ? 1 : 0];
    const double along = corner.y * size[box ? 2 : 1];
    outline.points.push_back(
        {d->geom_xpos[3 * geom + 1] + across * axes[8] + along * axes[5],
         d->geom_xpos[3 * geom + 2] - across * axes[5] + along * axes[8]});
  }
  return outline;
}

struct Placement {
  double miss = 0;  // m
  double tilt = 0;  // rad
  std::vector<Point> path;
  std::vector<Point> grip;  // The left pad's normal force against time.
  std::vector<Series> snapshots;
};

// By plain mj_step, apart from the optimiser's rollouts.
Placement ReplayPick(const mjModel* m, std::span<const double> x) {
  const std::vector<double> controls = PickControls(m, x);
  const DataPtr d = MakeData(m);
  const double* can = d->qpos + m->nq - 7;
  const int pad = mj_name2id(m, mjOBJ_GEOM, "left pad");
  Placement result;
  for (int step = 0; step < kPickSteps; ++step) {
    std::copy_n(&controls[step * m->nu], m->nu, d->ctrl);
    mj_step(m, d.get());
    result.path.push_back({can[1], can[2]});
    result.grip.push_back({d->time, 0});
    for (int i = 0; i < d->ncon; ++i) {
      if (std::ranges::count(d->contact[i].geom, pad) == 0) continue;
      std::array<double, 6> force{};
      mj_contactForce(m, d.get(), i, force.data());
      result.grip.back().y += force[0];
    }
    if (step != 0 && step != 170 && step != kPickSteps - 1) continue;
    result.snapshots.push_back(SideView(m, d.get(), "can", kBlue));
    for (const char* name : {"left pad", "right pad"})
      result.snapshots.push_back(SideView(m, d.get(), name, kInk));
  }
  result.snapshots.push_back(SideView(m, d.get(), "shelf", kGrey));
  result.miss = mju_dist3(can, m->site_pos);
  result.tilt = 2 * std::asin(std::hypot(can[4], can[5]));
  return result;
}

Chart PickChart(const mjModel* m, const Placement& first, const Placement& last,
                const Minimum& best) {
  using enum Series::Style;
  Panel side = {
      .title = "The can and the pads, from the side",
      .x = {"y (m)"},
      .y = {"z (m)"},
      .series = {{"", {{-0.06, 0}, {0.36, 0}}, kGrey},
                 {"first guess", first.path, kRed, kDashed},
                 {"optimised", last.path, kBlue},
                 {"goal", {{m->site_pos[1], m->site_pos[2]}}, kGreen, kDots}},
      .equal_scale = true};
  side.series.insert(side.series.end(), last.snapshots.begin(),
                     last.snapshots.end());
  return {"Pick and place, optimised through the grasp",
          {side,
           {.title = "The loss: carry, then lower",
            .x = {"gradients"},
            .y = {"lowest loss so far (m²)", /*log=*/true},
            .series = {LossSeries(best, "", kBlue)}},
           {.title = "The grip",
            .x = {"time (s)"},
            .y = {"force on one pad (N)"},
            .series = {{"", last.grip, kBlue}}}}};
}

void PickAndPlace(const std::filesystem::path& out) {
  const ModelPtr model = Compile(ParseProjectModel("pick_and_place.xml").get());
  const mjModel* m = model.get();
  const DataPtr start = MakeData(m);
  std::vector<double> guess;
  for (int key = kFirstFreeKey; key < kFirstFreeKey + kFreeKeys; ++key) {
    const double* ctrl = m->key_ctrl + key * m->nu;
    guess.insert(guess.end(), ctrl, ctrl + kArmJoints);
  }

  double release_height = kApproachHeight;
  const Loss loss = [&](const RolloutPoint& point, const PointGradient& by) {
    if (point.step == kAboveStep) return CanLoss(m, kApproachHeight, point, by);
    if (point.step != kReleaseStep) return 0.0;
    return CanLoss(m, release_height, point, by);
  };
  Workspace workspace;
  std::vector<double> by_controls(kPickSteps * m->nu);
  const Objective objective = [&](std::span<const double> x,
                                  std::span<double> gradient) {
    const std::vector<double> controls = PickControls(m, x);
    RolloutResult result = {.by_controls = by_controls};
    ThrowIfError(Rollout(
        m, start.get(),
        {.steps = kPickSteps, .controls = controls, .running_loss = loss},
        result, workspace));
    std::ranges::fill(gradient, 0);
    ForEachControlTerm(m, [&](auto i, double weight, int unknown, double) {
      if (unknown >= 0) gradient[unknown] += weight * by_controls[i];
    });
    return result.loss;
  };

  absl::PrintF(
      "An arm grips a can, and should leave it on a shelf after %g s. The "
      "unknowns are\n%d waypoints of its %d joints, and the loss reads only "
      "the can's pose.\n",
      kPickSteps * m->opt.timestep, kFreeKeys, kArmJoints);
  PrintProgressHeading();
  const Minimum carry = Minimize(objective, guess,
                                 {.label = "carry",
                                  .max_evaluations = 40,
                                  .first_step = 0.2,
                                  .good_enough = 1e-6});
  release_height = kReleaseHeight;
  Minimum best = Minimize(objective, carry.x,
                          {.label = "lower",
                           .max_evaluations = 30,
                           .first_step = 0.02,
                           .good_enough = 1e-6});
  best.losses.insert(best.losses.begin(), carry.losses.begin(),
                     carry.losses.end());
  best.seconds += carry.seconds;

  const Placement first = ReplayPick(m, guess);
  const Placement last = ReplayPick(m, best.x);
  absl::PrintF("\n  %-12s %10s %10s\n", "by mj_step", "miss (mm)",
               "tilt (deg)");
  const auto print = [](const char* label, const Placement& placement) {
    absl::PrintF("  %-12s %10.2f %10.2f\n", label, 1e3 * placement.miss,
                 180 / std::numbers::pi * placement.tilt);
  };
  print("guess", first);
  print("optimised", last);
  absl::PrintF("\nIt took %d gradients and %.1f s.\n", best.losses.size(),
               best.seconds);
  SavePicture(out / "pick_and_place.svg",
              DrawChart(PickChart(m, first, last, best)));
}

const bool kPickRegistered = RegisterDemo(
    "pick_and_place", "carry a gripped can to a shelf", PickAndPlace);

}  // namespace
}  // namespace mjgrad::tools
