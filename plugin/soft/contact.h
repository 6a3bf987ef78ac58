// Contact between a vertex, taken as a small sphere, and a rigid obstacle.

#ifndef MJGRAD_PLUGIN_SOFT_CONTACT_H_
#define MJGRAD_PLUGIN_SOFT_CONTACT_H_

#include <array>
#include <cstdint>

#include "plugin/math/rotation.h"
#include "plugin/math/vec3.h"

namespace mjgrad::soft {

enum class ContactModel : std::uint8_t { kNone, kPenalty, kComplementarity };

struct ContactSettings {
  ContactModel model = ContactModel::kNone;
  double radius = 0;       // Of each vertex, in m.
  double stiffness = 1e4;  // Of the penalty, in N/m for each vertex.
};

// Its motion over the step is prescribed.
struct Obstacle {
  enum class Shape : std::uint8_t { kPlane, kSphere, kCapsule, kBox };

  Shape shape = Shape::kPlane;
  Vec3d size;  // As in geom_size.
  double friction = 0;
  Pose<double> start;
  Pose<double> end;
};

// One vertex's step, from `start` to `end`, beside one obstacle.
struct ContactPair {
  const ContactSettings& settings;
  const Obstacle& obstacle;
  Vec3d start;
  Vec3d end;
};

// How far the vertex is inside the obstacle, and the outward normal there.
struct Overlap {
  double depth;
  Vec3d normal;
};

Overlap OverlapAtStart(const ContactPair& pair);
Overlap OverlapAtEnd(const ContactPair& pair);

// The penalty model. The normal force is k × depth at the step's end. Friction
// is k × the slip over the step, capped at μ times the normal force at the
// step's start: with that cap it has a potential, and the step stays a
// minimisation (the lagged model).
struct Penalty {
  bool touching = false;
  double energy = 0;
  Vec3d force;  // On the vertex.
};

Penalty EvaluatePenalty(const ContactPair& pair);

// The complementarity model holds a vertex at this point: where it would touch
// the obstacle at the step's start, carried along to the step's end.
Vec3d Anchor(const ContactPair& pair);

// Derivatives of the penalty force, or of the anchor.
struct ContactSlopes {
  Mat3 by_end;
  Mat3 by_start;
  // By the obstacle's start position, start spin, end position and end spin.
  std::array<Mat3, 4> by_obstacle;
};

ContactSlopes DifferentiateContact(const ContactPair& pair);

}  // namespace mjgrad::soft

#endif  // MJGRAD_PLUGIN_SOFT_CONTACT_H_
