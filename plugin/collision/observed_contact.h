// A contact as MuJoCo reported it, for the colliders' features to be matched
// to.

#ifndef MJGRAD_PLUGIN_COLLISION_OBSERVED_CONTACT_H_
#define MJGRAD_PLUGIN_COLLISION_OBSERVED_CONTACT_H_

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>

#include "plugin/collision/contact_geometry.h"
#include "plugin/collision/tolerances.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"

namespace mjgrad {

struct ObservedContact {
  ObservedContact(const mjModel* m, const mjData* d, int index)
      : m(m),
        d(d),
        index(index),
        geom{d->contact[index].geom[0], d->contact[index].geom[1]},
        state{GeomStateOf(m, d, geom[0]), GeomStateOf(m, d, geom[1])},
        distance(d->contact[index].dist),
        position(LoadVec3(d->contact[index].pos)),
        normal(LoadVec3(d->contact[index].frame)) {}

  int Type(int side) const { return m->geom_type[geom[side]]; }

  // The normal, pointing out of geom `side`.
  Vec3d Outward(int side) const { return side == 0 ? normal : -normal; }

  // The contact's point on the surface of geom `side`.
  Vec3d Witness(int side) const {
    return AddScaled(position, -0.5 * distance, Outward(side));
  }

  // The rounding error of a normal from GJK or EPA, which is a difference of
  // points |distance| apart.
  double NormalNoise() const {
    return kWitnessRounding * (1 + Norm(position)) /
           Max(Abs(distance), kZeroGap);
  }

  // Whether d->contact[other] exists and joins the same geoms.
  bool SamePair(int other) const {
    return other >= 0 && other < d->ncon &&
           d->contact[other].geom[0] == geom[0] &&
           d->contact[other].geom[1] == geom[1];
  }

  int FirstOfPair() const {
    int first = index;
    while (SamePair(first - 1)) --first;
    return first;
  }

  bool IsAlone() const { return !SamePair(index - 1) && !SamePair(index + 1); }

  // The length that shares refer to. EPA's error grows with the depth too.
  double Scale() const {
    return Max(Min(m->geom_rbound[geom[0]], m->geom_rbound[geom[1]]),
               Abs(distance));
  }

  ContactGeometry<double> Evaluate(const ContactFeature& feature) const {
    return EvaluateContact(m, feature, state[0], state[1]);
  }

  bool Matches(const ContactGeometry<double>& ours,
               double tolerance = kExact) const {
    return Abs(ours.distance - distance) < tolerance &&
           Norm(ours.position - position) < tolerance &&
           Norm(ours.normal - normal) < tolerance;
  }

  bool ReproducedBy(const ContactFeature& feature) const {
    return Matches(Evaluate(feature));
  }

  // Completes `feature`, whose point lies where two lines cross at `angle`. At
  // a shallow one, rounding moves that point but not its depth.
  bool AcceptAtCrossing(ContactFeature& feature, double angle) const {
    const ContactGeometry<double> ours = Evaluate(feature);
    if (Matches(ours)) return true;
    if (angle >= kShallowAngle || Abs(ours.distance - distance) > kRoughlyExact)
      return false;
    feature.approximate = true;
    feature.degenerate = true;
    return true;
  }

  const mjModel* m;
  const mjData* d;
  int index;
  std::array<int, 2> geom;
  std::array<GeomState<double>, 2> state;
  double distance;
  Vec3d position;
  Vec3d normal;
};

// Instantiates a function template with EvaluateContact's signature.
#define MJGRAD_INSTANTIATE_EVALUATOR(name)                                     \
  template ContactGeometry<double> name(const mjModel*, const ContactFeature&, \
                                        const GeomState<double>&,              \
                                        const GeomState<double>&);             \
  template ContactGeometry<Var> name(const mjModel*, const ContactFeature&,    \
                                     const GeomState<Var>&,                    \
                                     const GeomState<Var>&)

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_COLLISION_OBSERVED_CONTACT_H_
