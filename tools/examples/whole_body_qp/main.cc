// MuJoCo's humanoid squats and takes a push, once with the drift terms in its
// controller and once without.
//
//   example_whole_body_qp [humanoid.xml]

#include <mujoco/mujoco.h>

#include <Eigen/Core>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <numbers>
#include <string>

#include "tools/examples/whole_body_qp/controller.h"
#include "tools/support/error.h"
#include "tools/support/model.h"
#include "tools/support/mujoco_runtime.h"

namespace mjgrad::tools {
namespace {

constexpr double kDepth = 0.2;            // Of a squat, in m.
constexpr double kPeriod = 1.25;          // s
constexpr double kPushTime = 5;           // s
constexpr double kPushLength = 0.1;       // s
constexpr double kPush[3] = {50, 50, 0};  // On the torso, in N.
constexpr double kDuration = 7.5;         // s

// Bends the knees away from their singularity, with the soles on the floor.
void Crouch(const mjModel* m, mjData* d) {
  for (const std::string side : {"_left", "_right"}) {
    const auto bend = [&](const std::string& joint, double angle) {
      const int id = FindHumanoidPart(m, mjOBJ_JOINT, (joint + side).c_str());
      d->qpos[m->jnt_qposadr[id]] = angle;
    };
    bend("hip_y", -0.3);
    bend("knee", -0.55);
    bend("ankle_y", -0.25);
  }
  mj_kinematics(m, d);
  const int sole = FindHumanoidPart(m, mjOBJ_GEOM, "foot1_left");
  d->qpos[2] -= d->geom_xpos[3 * sole + 2] - m->geom_size[3 * sole];
  mj_forward(m, d);
}

ComTarget Squat(const Eigen::Vector3d& top, double time) {
  constexpr double kRate = 2 * std::numbers::pi / kPeriod;
  const Eigen::Vector3d half(0, 0, -kDepth / 2);
  return {top + (1 - std::cos(kRate * time)) * half,
          kRate * std::sin(kRate * time) * half,
          kRate * kRate * std::cos(kRate * time) * half};
}

// Distances of the centre of mass from its target, in m.
struct Tracking {
  double squat_rms = 0;  // Before the push.
  double push_peak = 0;
  double end = 0;
  bool fell = false;
};

Tracking Run(const mjModel* m, bool use_drift) {
  const DataPtr data = MakeData(m);
  mjData* d = data.get();
  Crouch(m, d);
  Controller controller(m, d, use_drift);
  const int torso = FindHumanoidPart(m, mjOBJ_BODY, "torso");
  const Eigen::Map<const Eigen::Vector3d> com(d->subtree_com + 3 * torso);
  const Eigen::Vector3d top = com;

  Tracking tracking;
  double squares = 0;
  while (d->time < kDuration && !tracking.fell) {
    mj_step1(m, d);
    const ComTarget target = Squat(top, d->time);
    controller.Control(d, target);
    const double since_push = d->time - kPushTime;
    const bool pushed = since_push >= 0 && since_push < kPushLength;
    mju_scl3(d->xfrc_applied + 6 * torso, kPush, pushed ? 1 : 0);

    const double error = (com - target.position).norm();
    if (since_push < 0) {
      squares += error * error * m->opt.timestep;
      tracking.squat_rms = std::sqrt(squares / (d->time + m->opt.timestep));
    } else {
      tracking.push_peak = std::fmax(tracking.push_peak, error);
    }
    tracking.end = error;
    tracking.fell = error > 0.25;
    mj_step2(m, d);
  }
  return tracking;
}

// Returns false if the controller with the drift terms fell.
bool Compare(const std::filesystem::path& path) {
  const ModelPtr m = LoadModel(path);
  const Tracking with = Run(m.get(), /*use_drift=*/true);
  const Tracking without = Run(m.get(), /*use_drift=*/false);
  std::puts("Error of the centre of mass, in mm");
  std::puts(
      "drift terms   squatting (RMS)   after the push (peak)   at the end");
  const auto print = [](const char* label, const Tracking& tracking) {
    std::printf("%-11s %17.2f %23.2f %12.2f%s\n", label,
                1e3 * tracking.squat_rms, 1e3 * tracking.push_peak,
                1e3 * tracking.end, tracking.fell ? "   fell" : "");
  };
  print("with", with);
  print("without", without);
  return !with.fell;
}

}  // namespace
}  // namespace mjgrad::tools

int main(int argc, char** argv) {
  if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
    std::fputs("usage: example_whole_body_qp [humanoid.xml]\n", stderr);
    return 2;
  }
  mjgrad::tools::LogToStandardError();
  try {
    const char* path =
        argc == 2 ? argv[1] : MJGRAD_SAMPLE_MODELS "/humanoid/humanoid.xml";
    return mjgrad::tools::Compare(path) ? 0 : 1;
  } catch (const mjgrad::tools::Error& error) {
    std::fprintf(stderr, "example_whole_body_qp: %s\n", error.what());
    return 2;
  }
}
