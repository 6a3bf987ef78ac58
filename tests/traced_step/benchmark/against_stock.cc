// Races mjgrad against the MuJoCo function that it replaces, with the same
// arguments, and lists whatever is slower. It runs a model for each row of
// docs/support.md, some larger ones for the fallbacks, and the corpus.
//
//   mjgrad_stock_benchmark [TEXT]   runs the cases whose names contain TEXT.

#include <mujoco/mujoco.h>

#include <array>
#include <exception>
#include <functional>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mjgrad/mjgrad.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tests/support/corpus.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"
#include "tests/traced_step/features.h"
#include "tools/support/timing.h"

namespace mjgrad::testing {
namespace {

constexpr double kEps = 1e-6;

struct Case {
  std::string name;
  std::function<Scene()> make;
};

// The time of `theirs` over that of `ours`, both from the scene's state.
double SpeedUp(const Scene& scene, const std::function<void(mjData*)>& ours,
               const std::function<void(mjData*)>& theirs) {
  const Scene work = scene.Copy();
  const auto from_start = [&](const std::function<void(mjData*)>& call) {
    return [&] {
      mj_copyState(scene.m(), scene.d(), work.d(), mjSTATE_INTEGRATION);
      mju_copy(work.d()->qacc, scene.d()->qacc, scene.m()->nv);
      call(work.d());
    };
  };
  tools::Race race(
      {{"ours", from_start(ours)}, {"theirs", from_start(theirs)}});
  for (int turn = 0; turn < 5; ++turn) race.RunTurn();
  return race.Ratio("theirs", "ours");
}

void Require(int failure) {
  if (failure != 0) throw std::runtime_error(mjgrad_lastError());
}

double* OrNull(std::vector<double>& values) {
  return values.empty() ? nullptr : values.data();
}

double TransitionSpeedUp(const Scene& scene) {
  const mjModel* m = scene.m();
  Jacobians out(m);
  const std::array arrays = {OrNull(out.A), OrNull(out.B), OrNull(out.C),
                             OrNull(out.D)};
  return SpeedUp(
      scene,
      [&](mjData* d) {
        Require(mjgrad_transition(m, d, kEps, false, arrays[0], arrays[1],
                                  arrays[2], arrays[3]));
      },
      [&](mjData* d) {
        mjd_transitionFD(m, d, kEps, false, arrays[0], arrays[1], arrays[2],
                         arrays[3]);
      });
}

double InverseSpeedUp(const Scene& scene) {
  const mjModel* m = scene.m();
  std::array<std::vector<double>, 6> out;
  std::array<double*, 6> a{};
  for (int i = 0; i < 6; ++i) {
    out[i].resize(m->nv * (i < 3 ? m->nv : m->nsensordata));
    a[i] = OrNull(out[i]);
  }
  return SpeedUp(
      scene,
      [&](mjData* d) {
        Require(mjgrad_inverse(m, d, kEps, true, a[0], a[1], a[2], a[3], a[4],
                               a[5], nullptr));
      },
      [&](mjData* d) {
        mjd_inverseFD(m, d, kEps, true, a[0], a[1], a[2], a[3], a[4], a[5],
                      nullptr);
      });
}

// In calls of mj_step.
double ProductCost(const Scene& scene) {
  const mjModel* m = scene.m();
  const std::vector<double> direction(2 * m->nv + m->na, 1);
  std::vector<double> result(direction.size());
  Workspace workspace;
  const auto product = [&](mjData* d) {
    if (!TransitionJvp(m, d, {}, {direction}, {result}, workspace).ok())
      throw std::runtime_error("TransitionJvp failed");
  };
  return 1 / SpeedUp(scene, product, [m](mjData* d) { mj_step(m, d); });
}

Scene Settled(Scene scene, int steps, double ctrl = 0) {
  mju_fill(scene.d()->ctrl, ctrl, scene.m()->nu);
  scene.Step(steps);
  return scene;
}

Scene Flex(const std::string& flexcomp) {
  return Settled(Scene::FromXml(absl::StrCat(
                     R"(<mujoco><option integrator="implicitfast" solver="CG"/>
    <worldbody><geom type="plane" size="1 1 1" pos="0 0 -0.06"/>
    <flexcomp name="flex" type="grid" spacing="0.04 0.04 0.04" mass="0.1" radius="0.002" )",
                     flexcomp, "</flexcomp></worldbody></mujoco>")),
                 100);
}

Scene Cloth(int side) {
  return Flex(absl::StrFormat(
      R"(dim="2" count="%d %d 1"><edge equality="true"/><pin id="0 %d"/>)",
      side, side, side - 1));
}

// Two pads hold a bar, on an arm of `joints` hinges.
Scene NoslipGrasp(int joints, const char* cone) {
  std::string arm = R"(
    <body pos="0.0249 0 0"><joint name="left" type="slide" axis="-1 0 0" damping="20"/><geom class="pad"/></body>
    <body pos="-0.0249 0 0"><joint name="right" type="slide" axis="1 0 0" damping="20"/><geom class="pad"/></body>)";
  for (int k = 0; k < joints; ++k) {
    arm = absl::StrFormat(
        R"(<body><joint axis="%d %d %d" pos="0 0 %g" stiffness="300" damping="5" armature="0.05"/>
           <geom size="0.03" pos="0 0 %g" contype="0" conaffinity="0"/>%s</body>)",
        k % 3 == 0, k % 3 == 1, k % 3 == 2, 0.1 + 0.1 * k, 0.05 + 0.1 * k, arm);
  }
  return Settled(
      Scene::FromXml(absl::StrFormat(
          R"(<mujoco><option timestep="0.001" integrator="implicitfast" cone="%s" impratio="10" noslip_iterations="10"/>
    <default><default class="pad"><geom type="box" size="0.005 0.02 0.02" mass="0.1"/></default></default>
    <worldbody>%s<body pos="0 0.002 0.001"><freejoint/><geom type="capsule" size="0.02 0.012" zaxis="0 1 0"/></body></worldbody>
    <actuator><motor joint="left"/><motor joint="right"/></actuator></mujoco>)",
          cone, arm)),
      300, 10);
}

Scene Stirred(const std::string& path, int steps) {
  Scene scene = Scene::FromFile(path);
  if (scene.m()->nkey > 0) mj_resetDataKeyframe(scene.m(), scene.d(), 0);
  std::mt19937 random(1);
  Stir(scene, random);
  scene.Step(steps);
  return scene;
}

Scene Humanoid(int flags, mjfGeneric passive) {
  Scene scene = Stirred(SampleModelPath("humanoid/humanoid.xml"), 200);
  scene.m()->opt.enableflags |= flags;
  mjcb_passive = passive;
  return scene;
}

void DragOnTorso(const mjModel*, mjData* d) {
  mju_addToScl3(d->qfrc_passive, d->cvel + 9, -d->xpos[5]);
}

std::vector<Case> Cases() {
  std::vector<Case> cases;
  for (const auto& row : Features()) {
    cases.push_back(
        {row.first, [row] { return SceneOf(row.second, mjINT_EULER); }});
  }
  cases.insert(
      cases.end(),
      {{"Noslip: a gripper", [] { return NoslipGrasp(0, "elliptic"); }},
       {"Noslip: on an arm", [] { return NoslipGrasp(6, "elliptic"); }},
       {"Noslip: on an arm, pyramidal",
        [] { return NoslipGrasp(6, "pyramidal"); }},
       {"Flex: 5 x 5 cloth under CG", [] { return Cloth(5); }},
       {"Flex: 10 x 10 cloth under CG", [] { return Cloth(10); }},
       {"Flex: elastic solid under CG",
        [] {
          return Flex(
              R"(dim="3" count="3 3 3"><elasticity young="5e3" damping="0.001"/>)");
        }},
       {"Humanoid: invdiscrete",
        [] { return Humanoid(mjENBL_INVDISCRETE, nullptr); }},
       {"Humanoid: diagexact",
        [] { return Humanoid(mjENBL_DIAGEXACT, nullptr); }},
       {"Humanoid: passive callback",
        [] { return Humanoid(0, DragOnTorso); }}});
  for (const std::string& path : CorpusPaths())
    cases.push_back({"Corpus: " + path, [path] { return Stirred(path, 100); }});
  return cases;
}

// Prints a row, and returns what was slower than stock in it.
std::string Measure(const Scene& scene) {
  const mjModel* m = scene.m();
  if (m->opt.integrator == mjINT_RK4 || m->nhistory > 0 ||
      (m->opt.enableflags & mjENBL_SLEEP) != 0) {
    absl::PrintF("%-36s", "  MuJoCo has no derivative");
    return "";
  }
  mj_forward(m, scene.d());
  std::string slower;
  const auto print = [&](const char* function, double speed_up) {
    absl::PrintF("%11.2fx", speed_up);
    if (speed_up < 1)
      absl::StrAppendFormat(&slower, " %s %.2fx", function, speed_up);
  };
  print("transition", TransitionSpeedUp(scene));
  if (m->opt.noslip_iterations > 0) {  // mjd_inverseFD refuses it.
    absl::PrintF("%12s", "-");
  } else {
    print("inverse", InverseSpeedUp(scene));
  }
  absl::PrintF("%12.1f", ProductCost(scene));
  return slower;
}

int RunCases(const std::string& filter) {
  absl::PrintF("%12s%12s%12s  %4s\n", "transition", "inverse", "JVP, steps",
               "dofs");
  std::string slower;
  int status = 0;
  for (const auto& [name, make] : Cases()) {
    if (!absl::StrContains(name, filter)) continue;
    try {
      const Scene scene = make();
      const std::string losses = Measure(scene);
      absl::PrintF("  %4d  %s\n", scene.m()->nv, name);
      if (!losses.empty())
        absl::StrAppend(&slower, "  ", name, ":", losses, "\n");
    } catch (const std::exception& error) {
      absl::PrintF("  %s failed: %s\n", name, error.what());
      status = 1;
    }
    mj_resetCallbacks();
  }
  absl::PrintF("\nSlower than stock:%s",
               slower.empty() ? " nothing\n" : "\n" + slower);
  return status;
}

}  // namespace
}  // namespace mjgrad::testing

int main(int argc, char** argv) {
  return mjgrad::testing::RunCases(argc > 1 ? argv[1] : "");
}
