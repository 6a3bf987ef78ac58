// mjgrad bench MODEL

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "tools/cli/check/progress.h"
#include "tools/cli/command.h"
#include "tools/support/cpu_time.h"
#include "tools/support/error.h"
#include "tools/support/model.h"
#include "tools/support/random_motion.h"
#include "tools/support/step_workloads.h"
#include "tools/support/timing.h"

namespace mjgrad::tools {
namespace {

// mjd_transitionFD keeps its results in the arena, and dies if they do not fit.
void RequireRoomForStock(const mjModel* m) {
  const mjtSize nx = 2 * m->nv + m->na;
  const mjtSize bytes = (nx + m->nsensordata) * (nx + m->nu) * sizeof(mjtNum);
  if (bytes < m->narena) return;
  throw Error(absl::StrFormat(
      "mjd_transitionFD needs over %d bytes of the arena, which has %d; raise "
      "<size memory>",
      bytes, m->narena));
}

class BenchCommand : public Command {
 public:
  std::vector<Argument> Arguments() override {
    return {
        {"MODEL", &path_, "An MJCF, URDF or .mjb file"},
        {"--steps", &motion_.steps, "Length of the rollout"},
        {"--states", &states_, "Evenly spaced states to time"},
        {"--seed", &motion_.seed, "Seed of the random controls"},
        {"--amplitude", &motion_.amplitude,
         "Their size, as a share of the range"},
        {"--keyframe", &keyframe_, "Name or number of the starting keyframe"},
        {"--smooth", &smooth_,
         "Smooth the product, the TOI derivative and the rollout too"},
        {"--reach", &reach_, "The reach of what is smoothed, in m"},
        {"--seconds", &seconds_, "CPU time to spend measuring"},
    };
  }

  int Run() override {
    if (!(seconds_ >= 0 && seconds_ <= 3600))
      throw Error("--seconds must be from 0 to 3600");
    if (states_ < 1) throw Error("--states must be at least 1");
    const ModelPtr m = LoadModel(path_);
    if (m->nv == 0) throw Error("the model has no joints, so nothing moves");
    if (!keyframe_.empty()) motion_.keyframe = FindKeyframe(m.get(), keyframe_);
    std::fputs(Measure(m.get()).c_str(), stdout);
    return 0;
  }

 private:
  // Returns the text to print.
  std::string Measure(const mjModel* m) const {
    Progress progress;
    progress.Set("Simulating");
    StepWorkloads work(m, motion_, std::min(states_, motion_.steps));
    const std::string obstacle = StockObstacle(m);
    if (obstacle.empty()) RequireRoomForStock(m);
    const std::string peer =
        obstacle.empty() ? "mjd_transitionFD" : "forward differences";
    std::vector<Workload> calls = {work.Step("mj_step", false),
                                   work.Step("mjgrad_stepTOI", true)};
    const auto smooth_if = [&](bool smooth) {
      work.SetSmoothing(smooth, smooth ? reach_ : 0);
    };
    const auto add_matrices = [&](const std::string& blocks, bool sensors) {
      calls.push_back(work.Differences(peer + blocks, sensors));
      smooth_if(false);
      calls.push_back(work.Analytic("mjgrad_transition" + blocks, sensors));
      smooth_if(true);
      calls.push_back(
          work.Analytic("mjgrad_transitionSmooth" + blocks, sensors));
      smooth_if(smooth_);
    };
    smooth_if(smooth_);
    calls.push_back(work.Vjp("TransitionVjp"));
    add_matrices(" A B", false);
    calls.push_back(work.Analytic("mjgrad_transitionTOI A B", false, true));
    if (m->nsensordata > 0) add_matrices(" A B C D", true);
    std::vector<Workload> all = calls;
    all.push_back(work.StockMotion("motion"));
    all.push_back(work.MotionGradient("gradient"));

    progress.Set("Warming up");
    Race race(all);
    const double end = CpuSeconds() + seconds_;
    int turns = 0;
    do {
      progress.Set(absl::StrFormat("Timing, turn %d", ++turns));
      race.RunTurn();
    } while (CpuSeconds() < end);

    std::string text = absl::StrFormat(
        "%s\n%d dofs, %d controls. %d states with %.1f contacts on average, "
        "timed in %d %s.\n\n%-33s %10s %9s %9s\n",
        path_, m->nv, m->nu, work.states(), work.mean_contacts(), turns,
        turns == 1 ? "turn" : "turns", "Call", "CPU us", "mj_steps",
        "speed-up");
    for (const Workload& call : calls) {
      absl::StrAppendFormat(&text, "  %-31s %10.1f %9.2f", call.name,
                            1e6 * race.Seconds(call.name) / work.states(),
                            race.Ratio(call.name, "mj_step"));
      if (call.name.starts_with("mjgrad_transition")) {
        const std::string blocks = call.name.substr(call.name.find(' '));
        absl::StrAppendFormat(&text, " %8.1fx",
                              race.Ratio(peer + blocks, call.name));
      }
      text += "\n";
    }
    absl::StrAppendFormat(&text, "  %-31s %10.1f %9.2f\n",
                          "Rollout and gradient, a step",
                          1e6 * race.Seconds("gradient") / motion_.steps,
                          race.Ratio("gradient", "motion"));
    if (!obstacle.empty()) absl::StrAppendFormat(&text, "\n%s.\n", obstacle);
    for (const std::string& reason : work.fallbacks())
      absl::StrAppendFormat(&text, "\nFell back: %s.\n", reason);
    return text;
  }

  std::string path_;
  std::string keyframe_;
  MotionOptions motion_;
  int states_ = 10;
  bool smooth_ = false;
  double reach_ = 0;
  double seconds_ = 2;
};

const bool kBenchRegistered = RegisterCommand<BenchCommand>(
    "bench", "Time a model's derivatives against mjd_transitionFD");

}  // namespace
}  // namespace mjgrad::tools
