// The C functions for steps and their derivatives.

#include <mujoco/mujoco.h>

#include "mjgrad/mjgrad.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "plugin/api/c_call.h"
#include "plugin/api/workspace_access.h"
#include "plugin/mujoco_data/state.h"

namespace mjgrad {
namespace {

int TransitionFromC(const char* function, const mjModel* m, mjData* d,
                    const StepOptions& options, mjtNum* a, mjtNum* b, mjtNum* c,
                    mjtNum* feedthrough) {
  return CallFromC(function, [&](Workspace& workspace) {
    TransitionJacobians jacobians;
    if (HasSizes(m)) {
      const mjtSize nx = TangentSize(m);
      jacobians = {OptionalArray(a, nx * nx), OptionalArray(b, nx * m->nu),
                   OptionalArray(c, m->nsensordata * nx),
                   OptionalArray(feedthrough, m->nsensordata * m->nu)};
    }
    return Transition(m, d, options, jacobians, workspace);
  });
}

}  // namespace
}  // namespace mjgrad

int mjgrad_transition(const mjModel* m, mjData* d, mjtNum eps,
                      mjtBool flg_centered, mjtNum* A, mjtNum* B, mjtNum* C,
                      mjtNum* D) {
  return mjgrad::TransitionFromC("mjgrad_transition", m, d,
                                 {false, eps, flg_centered}, A, B, C, D);
}

int mjgrad_transitionSmooth(const mjModel* m, mjData* d, mjtNum eps,
                            mjtBool flg_centered, mjtNum* A, mjtNum* B,
                            mjtNum* C, mjtNum* D) {
  return mjgrad::TransitionFromC(
      "mjgrad_transitionSmooth", m, d,
      {.eps = eps, .centered = flg_centered, .smooth = true}, A, B, C, D);
}

int mjgrad_transitionTOI(const mjModel* m, mjData* d, mjtNum eps,
                         mjtBool flg_centered, mjtNum* A, mjtNum* B, mjtNum* C,
                         mjtNum* D) {
  return mjgrad::TransitionFromC("mjgrad_transitionTOI", m, d,
                                 {true, eps, flg_centered}, A, B, C, D);
}

int mjgrad_stepTOI(const mjModel* m, mjData* d) {
  return mjgrad::CallFromC("mjgrad_stepTOI", [&](mjgrad::Workspace& workspace) {
    return mjgrad::StepToi(m, d, workspace);
  });
}
