#include "plugin/collision/capsule_box.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>

#include "plugin/collision/closest_points.h"
#include "plugin/collision/tolerances.h"

namespace mjgrad {
namespace {

constexpr int kNumEdges = 12;

// Edge e runs along axis e / 4; the bits of e % 4 are its signs on the others.
template <typename T>
Segment<T> BoxEdge(const Vec3<T>& size, int edge) {
  const int axis = edge / 4;
  Vec3<T> center;
  for (int bit = 0; bit < 2; ++bit) {
    const int i = (axis + 1 + bit) % 3;
    center[i] = (edge >> bit & 1) == 1 ? size[i] : -size[i];
  }
  return {center, UnitVector(axis), size[axis]};
}

template <typename T>
Segment<T> AxisInBoxFrame(const GeomState<T>& capsule,
                          const GeomState<T>& box) {
  return {box.pose.ToLocal(capsule.pose.position),
          Unrotate(box.pose.rotation, capsule.pose.Axis(2)), capsule.size[1]};
}

// The distance along the axis in which coordinate i changes by `change`.
template <typename T>
T Travel(const Segment<T>& axis, int i, const T& change) {
  return Abs(Value(axis.axis[i])) < mjMINVAL ? change / mjMINVAL
                                             : change / axis.axis[i];
}

// Where on the axis the ball is, before clamping:
//   kCapsuleEndBox    at the end choice[0] = ±1;
//   kCapsuleOverSide  in the plane of side choice[1] = ±1 of axis choice[0];
//   kCapsuleOverEdge  nearest to edge choice[0], and if choice[1] = ±(1 + i),
//                     moved by the box's whole width along ±axis i.
template <typename T>
T BallPlace(ContactKind kind, const std::array<int, 2>& choice,
            const Segment<T>& axis, const Vec3<T>& size) {
  if (kind == ContactKind::kCapsuleEndBox) {
    return choice[0] > 0 ? axis.half_length : -axis.half_length;
  }
  const double sign = choice[1] > 0 ? 1 : -1;
  if (kind == ContactKind::kCapsuleOverSide) {
    const int i = choice[0];
    return Travel(axis, i, sign * size[i] - axis.center[i]);
  }
  const T nearest = ClosestOnSegments(BoxEdge(size, choice[0]), axis)[1];
  if (choice[1] == 0) return nearest;
  const int i = std::abs(choice[1]) - 1;
  return nearest + Travel(axis, i, 2 * sign * size[i]);
}

// Infinite for the edges that MuJoCo skips as parallel to the axis.
std::array<double, kNumEdges> EdgeDistances(const Segment<double>& axis,
                                            const Vec3d& size) {
  std::array<double, kNumEdges> distances;
  for (int e = 0; e < kNumEdges; ++e) {
    const Segment<double> edge = BoxEdge(size, e);
    const double area =
        Norm(Cross(edge.axis, axis.axis)) * edge.half_length * axis.half_length;
    const auto [s, t] = ClosestOnSegments(edge, axis);
    distances[e] = area * area < mjMINVAL
                       ? std::numeric_limits<double>::infinity()
                       : Norm(edge.At(s) - axis.At(t));
  }
  return distances;
}

}  // namespace

bool IdentifyCapsuleBox(const ObservedContact& contact,
                        ContactFeature& feature) {
  const Vec3d& size = contact.state[1].size;
  const Segment<double> axis =
      AxisInBoxFrame(contact.state[0], contact.state[1]);
  const Vec3d ball = contact.state[1].pose.ToLocal(
      AddScaled(contact.Witness(0), -contact.state[0].size[0], contact.normal));
  const double place = Dot(axis.axis, ball - axis.center);

  // Takes the first rule that fits, or else the closest. A second kind of rule
  // that fits too is a kink.
  double best = std::numeric_limits<double>::infinity();
  const auto consider = [&](ContactKind kind, std::array<int, 2> choice) {
    const double error = Abs(BallPlace(kind, choice, axis, size) - place);
    if (best < kExact) {
      feature.degenerate |= error < kExact && (kind != feature.kind ||
                                               choice[1] != feature.choice[1]);
    } else if (error < best) {
      best = error;
      feature.kind = kind;
      feature.choice = choice;
    }
  };
  consider(ContactKind::kCapsuleEndBox, {place > 0 ? 1 : -1, 0});
  if (best >= kExact) {
    const std::array<double, kNumEdges> distances = EdgeDistances(axis, size);
    const double least = *std::ranges::min_element(distances);
    for (const int shift : {0, 1, -1, 2, -2, 3, -3}) {
      for (int e = 0; e < kNumEdges; ++e) {
        if (distances[e] < least + kTie) {
          consider(ContactKind::kCapsuleOverEdge, {e, shift});
        }
      }
    }
  }
  for (int i = 0; i < 3; ++i) {
    if (Abs(axis.axis[i]) > kTie) {
      consider(ContactKind::kCapsuleOverSide, {i, ball[i] > 0 ? 1 : -1});
    }
  }

  const double cosine =
      std::max({Abs(axis.axis[0]), Abs(axis.axis[1]), Abs(axis.axis[2])});
  return contact.AcceptAtCrossing(feature, Sqrt(Abs(1 - cosine * cosine)));
}

template <typename T>
ContactGeometry<T> EvaluateCapsuleBox(const mjModel* /*m*/,
                                      const ContactFeature& feature,
                                      const GeomState<T>& first,
                                      const GeomState<T>& second) {
  const Segment<T> axis = AxisInBoxFrame(first, second);
  const T place = BallPlace(feature.kind, feature.choice, axis, second.size);
  return BallBox(axis.At(axis.Clamp(place)), first.size[0], second);
}

MJGRAD_INSTANTIATE_EVALUATOR(EvaluateCapsuleBox);

}  // namespace mjgrad
