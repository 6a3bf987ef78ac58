// mjgrad bench MODEL

#include <cstdio>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "tools/cli/command.h"
#include "tools/support/cpu_time.h"
#include "tools/support/error.h"
#include "tools/support/model.h"
#include "tools/support/random_motion.h"
#include "tools/support/step_workloads.h"
#include "tools/support/timing.h"

namespace mjgrad::tools {
namespace {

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
        {"--seconds", &seconds_, "CPU time to spend measuring"},
    };
  }

  int Run() override {
    if (!(seconds_ >= 0 && seconds_ <= 3600))
      throw Error("--seconds must be from 0 to 3600");
    const ModelPtr m = LoadModel(path_);
    if (!keyframe_.empty()) motion_.keyframe = FindKeyframe(m.get(), keyframe_);
    StepWorkloads work(m.get(), motion_, states_);
    absl::PrintF("%s: %d dofs, %d controls, %.1f contacts on average\n", path_,
                 m->nv, m->nu, work.mean_contacts());
    std::fflush(stdout);

    const std::string obstacle = StockObstacle(m.get());
    const std::string peer =
        obstacle.empty() ? "mjd_transitionFD" : "forward differences";
    std::vector<Workload> calls = {
        work.Step("mj_step", false),
        work.Step("mjgrad_stepTOI", true),
        work.Vjp("TransitionVjp"),
        work.Differences(peer + " A B", false),
        work.Analytic("mjgrad_transition A B", false),
        work.Analytic("mjgrad_transitionTOI A B", false, true)};
    if (m->nsensordata > 0) {
      calls.push_back(work.Differences(peer + " A B C D", true));
      calls.push_back(work.Analytic("mjgrad_transition A B C D", true));
    }
    std::vector<Workload> all = calls;
    all.push_back(work.StockMotion("motion"));
    all.push_back(work.MotionGradient("gradient"));
    Race race(all);
    const double end = CpuSeconds() + seconds_;
    do {
      race.RunTurn();
    } while (CpuSeconds() < end);

    absl::PrintF("\n%-30s %10s %9s %9s\n", "Call", "CPU us", "mj_steps",
                 "speed-up");
    for (const Workload& call : calls) {
      absl::PrintF("%-30s %10.1f %9.2f", call.name,
                   1e6 * race.Seconds(call.name) / work.states(),
                   race.Ratio(call.name, "mj_step"));
      if (call.name.starts_with("mjgrad_transition")) {
        absl::PrintF(" %8.1fx",
                     race.Ratio(peer + call.name.substr(call.name.find(' ')),
                                call.name));
      }
      absl::PrintF("\n");
    }
    absl::PrintF("%-30s %10.1f %9.2f\n", "Rollout and gradient, a step",
                 1e6 * race.Seconds("gradient") / motion_.steps,
                 race.Ratio("gradient", "motion"));
    if (!obstacle.empty()) absl::PrintF("\n%s.\n", obstacle);
    for (const std::string& text : work.fallbacks())
      absl::PrintF("Fell back: %s\n", text);
    return 0;
  }

 private:
  std::string path_;
  std::string keyframe_;
  MotionOptions motion_;
  int states_ = 10;
  double seconds_ = 2;
};

const bool kBenchRegistered = RegisterCommand<BenchCommand>(
    "bench", "Time a model's derivatives against mjd_transitionFD");

}  // namespace
}  // namespace mjgrad::tools
