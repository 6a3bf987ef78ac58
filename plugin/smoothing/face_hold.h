// The mean effect of a face's rocking (collision/rocking_face.h): it stays
// flat.
//
// Between its jumps, a point leaves the body free to topple, and so does the
// exact derivative. The mean one has two more constraint rows, on the tilt θ
// about the contact's tangents:
//   δqacc −= (H + Jᵀ D J)⁻¹ Jᵀ D (J δqacc + b J δqvel + k δθ).
// D has the contact's impedance. The switching acts within a step or two, so b
// and k are those of MuJoCo's shortest time constant, two steps.

#ifndef MJGRAD_PLUGIN_SMOOTHING_FACE_HOLD_H_
#define MJGRAD_PLUGIN_SMOOTHING_FACE_HOLD_H_

#include <span>
#include <vector>

#include "plugin/collision/rocking_face.h"
#include "plugin/math/var.h"
#include "plugin/traced_step/constraint_hessian.h"
#include "plugin/traced_step/dynamics.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/sparse_row.h"

namespace mjgrad {

class FaceHold {
 public:
  // Changes the tangent of qacc, if any face rocks.
  void Apply(Stage& stage, Dynamics& dynamics);

 private:
  void AddRows(Stage& stage, const mjContact& contact, const RockingFace& face,
               std::span<const Var> qacc, std::span<Sum> forces);

  SparseRow row_;
  std::vector<ConstraintHessian::MatrixEntry> curvature_;  // Jᵀ D J.
  ConstraintHessian hessian_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_SMOOTHING_FACE_HOLD_H_
