// Runs one iLQR with three derivative functions, and changes nothing else: the
// model has no plugin, and every rollout is mj_step.
//
//   example_ilqr humanoid|strike [ITERATIONS]

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstdio>
#include <exception>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "mjgrad/mjgrad.h"
#include "tools/examples/ilqr/ilqr.h"
#include "tools/support/error.h"
#include "tools/support/model.h"
#include "tools/support/mujoco_runtime.h"

namespace mjgrad::tools {
namespace {

// MuJoCo's humanoid rises from a squat and comes to rest.
ilqr::Problem StandUp(const mjModel* m) {
  std::vector<double> weights(2 * m->nv, 0.01);
  std::fill_n(weights.begin(), m->nv, 1);
  std::fill_n(weights.begin(), 6, 30);  // The torso's pose.
  std::fill_n(weights.begin() + m->nv, 6, 1);
  return {.steps = 160,
          .keyframe = FindKeyframe(m, "squat"),
          .goal = {m->qpos0, m->qpos0 + m->nq},
          .running = weights,
          .final = weights,
          .effort = 1};
}

// An arm knocks a puck to a goal beyond its reach, and stops.
ilqr::Problem Strike(const mjModel* m) {
  const double* goal = m->site_pos + 3 * mj_name2id(m, mjOBJ_SITE, "goal");
  return {.steps = 400,
          .keyframe = FindKeyframe(m, "swing"),
          .goal = {0, 0, goal[0], goal[1]},
          .running = std::vector<double>(8, 0),
          .final = {0, 0, 100, 100, 0.1, 0.1, 0, 0},
          .effort = 1};
}

void Compare(const mjModel* m, const ilqr::Problem& problem, int iterations) {
  const std::pair<const char*, ilqr::Derivative> derivatives[] = {
      {"mjd_transitionFD", mjd_transitionFD},
      {"mjgrad_transition", mjgrad_transition},
      {"mjgrad_transitionTOI", mjgrad_transitionTOI}};
  std::printf("%d steps, %d iterations. Times are ms of CPU per iteration.\n\n",
              problem.steps, iterations);
  std::printf("  %-22s %9s %12s %12s %12s %12s\n", "", "time", "derivatives",
              "first cost", "halfway", "final cost");
  for (const auto& [name, derivative] : derivatives) {
    const ilqr::Solution s = ilqr::Solve(m, problem, iterations, derivative);
    std::printf("  %-22s %9.1f %12.1f %12.4f %12.4f %12.4f\n", name,
                1e3 * s.seconds / iterations,
                1e3 * s.derivative_seconds / iterations, s.costs.front(),
                s.costs[iterations / 2], s.costs.back());
    std::fflush(stdout);
  }
}

void Main(int argc, char** argv) {
  const std::string_view task = argc > 1 ? argv[1] : "";
  int iterations = 40;
  if ((task != "humanoid" && task != "strike") || argc > 3 ||
      (argc == 3 && !absl::SimpleAtoi(argv[2], &iterations)) ||
      iterations < 1) {
    throw Error("usage: example_ilqr humanoid|strike [ITERATIONS, at least 1]");
  }
  if (task == "humanoid") {
    const ModelPtr m = LoadModel(MJGRAD_SAMPLE_MODELS "/humanoid/humanoid.xml");
    Compare(m.get(), StandUp(m.get()), iterations);
  } else {
    const ModelPtr m = Compile(ParseProjectModel("strike.xml").get());
    Compare(m.get(), Strike(m.get()), iterations);
  }
}

}  // namespace
}  // namespace mjgrad::tools

int main(int argc, char** argv) {
  mjgrad::tools::LogToStandardError();
  try {
    mjgrad::tools::Main(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
  return 0;
}
