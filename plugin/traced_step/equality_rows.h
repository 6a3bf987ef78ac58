// The rows of connect, weld, joint and tendon equalities. Matches
// mj_instantiateEquality and mj_Jdotv.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_EQUALITY_ROWS_H_
#define MJGRAD_PLUGIN_TRACED_STEP_EQUALITY_ROWS_H_

#include <array>

#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/sparse_row.h"

namespace mjgrad {

struct EqualityRows {
  // Overwrites this with equality `id`, which must not involve a flex.
  void Trace(Stage& stage, int id);

  int size = 0;
  std::array<SparseRow, 6> jacobian;
  std::array<Var, 6> error;
  std::array<Var, 6> drift;  // J̇ v; MuJoCo has it for connect and weld only.
  std::array<Var, 6> inverse_weight;
  Var violation;  // What sets the impedance: the error, or its norm.

  // For connect and weld.
  std::array<int, 2> body;
  std::array<Vec3v, 2> anchor;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_EQUALITY_ROWS_H_
