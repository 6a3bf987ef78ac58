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
#include "plugin/tree/body_inertia.h"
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
  struct Mass {
    Var total;
    Vec3v moment;  // Σ m x, about the world's origin.
  };

  // Calls visit(child) for each child of `body`.
  template <typename Visit>
  void ForEachChild(int body, const Visit& visit) const;

  BodyInertia InertiaOf(int body);
  const Mass& MassOf(int body);
  const Spatialv& Momentum(int body);  // In the c-frame.
  Spatialv ContactWrenches(int body);
  Spatialv EqualityWrenches(int body);

  // A wrench or momentum in `from`'s c-frame, expressed in `to`'s.
  Spatialv Shift(const Spatialv& wrench, int from, int to) const;

  Stage* stage_ = nullptr;
  Dynamics* dynamics_ = nullptr;
  AccelerationField* acceleration_ = nullptr;
  LazyArray<Mass> masses_;
  LazyArray<Spatialv> momenta_;
  LazyArray<Spatialv> wrenches_;
  EqualityRows equality_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_SENSORS_SUBTREE_SUMS_H_
