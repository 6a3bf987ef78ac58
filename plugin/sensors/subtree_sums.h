// Sums over the bodies of a subtree, for sensors of momentum and of the force
// between bodies. Matches mj_subtreeVel and mj_rnePostConstraint.

#ifndef MJGRAD_PLUGIN_SENSORS_SUBTREE_SUMS_H_
#define MJGRAD_PLUGIN_SENSORS_SUBTREE_SUMS_H_

#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/traced_step/dynamics.h"
#include "plugin/traced_step/equality_rows.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/axis_tree.h"
#include "plugin/tree/body_inertia.h"
#include "plugin/tree/composite_bodies.h"
#include "plugin/tree/lazy_array.h"
#include "plugin/tree/motion_field.h"

namespace mjgrad {

class SubtreeSums {
 public:
  void Reset(Stage& stage, Dynamics& dynamics, AccelerationField& acceleration);

  Vec3v CenterOfMass(int body);
  Vec3v Velocity(int body);         // Of the centre of mass.
  Vec3v AngularMomentum(int body);  // About it.

  // −Σ m g · x, in J.
  Var GravityEnergy();

  // cfrc_ext: the wrench of contacts, equalities and xfrc_applied, in the
  // c-frame.
  Spatialv ExternalWrench(int body);

  // cfrc_int: the wrench from the parent, in the c-frame.
  const Spatialv& InteractionWrench(int body);

 private:
  struct Totals {
    Var mass;
    Vec3v moment;       // Σ m x, about the world's origin.
    Spatialv momentum;  // In the top body's c-frame.
  };

  // Calls visit(child) for each child of `body`.
  template <typename Visit>
  void ForEachChild(int body, const Visit& visit) const;

  BodyInertia InertiaOf(int body);
  const Totals& TotalsOf(int top);
  void AddMotion(int top, int end, Totals& totals);
  void AddParameters(int body, int top, Totals& totals) const;
  Spatialv ContactWrenches(int body);
  Spatialv EqualityWrenches(int body);

  Stage* stage_ = nullptr;
  Dynamics* dynamics_ = nullptr;
  AccelerationField* acceleration_ = nullptr;
  MotionSweep motions_;
  bool has_motions_ = false;
  CompositeBodies composites_;
  LazyArray<Totals> totals_;
  LazyArray<Spatialv> wrenches_;
  EqualityRows equality_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_SENSORS_SUBTREE_SUMS_H_
