#include "plugin/collision/touch_measurement.h"

#include <mujoco/mujoco.h>

#include <Eigen/Core>
#include <Eigen/LU>
#include <algorithm>
#include <array>
#include <type_traits>

#include "plugin/collision/tolerances.h"
#include "plugin/laws/effort.h"

namespace mjgrad {
namespace {

bool IsCurved(const Part& part) {
  return part.shape == PartShape::kCircle ||
         part.shape == PartShape::kEllipsoid;
}

bool IsCurve(const Part& part) {
  return part.shape == PartShape::kLine || part.shape == PartShape::kCircle;
}

// A point of a flat part, or the centre of a curved one, in the geom's frame.
template <typename T>
Vec3<T> Origin(const Solid<T>& solid, const Touch& touch, int side) {
  return solid.Vertex(touch.part[side].vertex[0]);
}

// The plane of geom `side` against the other part's point farthest into it.
template <typename T>
void MeasureFromPlane(const SolidPair<T>& solids, const Touch& touch, int side,
                      TouchMeasurement<T>& out) {
  const Pose<T>& pose = solids[side].state.pose;
  const Vec3<T> outward =
      pose.rotation * solids[side].StrainedDirection(touch.part[side]);
  const Solid<T>& other = solids[1 - side];
  const Part& part = touch.part[1 - side];
  Vec3<T> local = Origin(other, touch, 1 - side);
  if (IsCurved(part)) {
    Vec3<T> toward = Unrotate(other.state.pose.rotation, -outward);
    if (part.shape == PartShape::kEllipsoid) {
      local = EllipsoidSupport(other.state.size, toward);
    } else {
      toward[2] = 0;
      local = AddScaled(local, other.state.size[0], Normalized(toward));
    }
  }
  const Vec3<T> point = other.state.pose.ToWorld(local);
  out.contact.distance =
      Dot(outward, point - pose.ToWorld(Origin(solids[side], touch, side)));
  out.contact.normal = side == 0 ? outward : -outward;
  out.point[1 - side] = point;
  out.point[side] = AddScaled(point, -out.contact.distance, outward);
}

// Points and lines.
template <typename T>
void MeasureStraight(const SolidPair<T>& solids, const Touch& touch,
                     TouchMeasurement<T>& out) {
  std::array<Vec3<T>, 2> axis;
  for (int side = 0; side < 2; ++side) {
    const Pose<T>& pose = solids[side].state.pose;
    out.point[side] = pose.ToWorld(Origin(solids[side], touch, side));
    if (IsCurve(touch.part[side])) {
      axis[side] =
          pose.rotation * solids[side].StrainedDirection(touch.part[side]);
    }
  }
  if (IsCurve(touch.part[0]) && IsCurve(touch.part[1])) {
    const Vec3<T> offset = out.point[1] - out.point[0];
    const Vec3<T> across = Cross(axis[0], axis[1]);
    const T sine = Norm(across);
    out.solved = Value(sine) > kExact;
    if (out.solved) {
      const Vec3<T> unit = across / sine;
      const Vec3d seed = solids[0].state.pose.rotation.matrix * touch.local;
      out.contact.normal = Dot(Value(unit), seed) > 0 ? unit : -unit;
      out.contact.distance = Dot(out.contact.normal, offset);
      out.point[0] = AddScaled(
          out.point[0], Dot(Cross(offset, axis[1]), unit) / sine, axis[0]);
      out.point[1] =
          AddScaled(out.point[0], out.contact.distance, out.contact.normal);
      return;
    }
  }
  for (int side = 0; side < 2; ++side) {
    if (!IsCurve(touch.part[side])) continue;
    const T along = Dot(axis[side], out.point[1 - side] - out.point[side]);
    out.point[side] = AddScaled(out.point[side], along, axis[side]);
  }
  const Vec3<T> offset = out.point[1] - out.point[0];
  out.contact.distance = Norm(offset);
  out.contact.normal = Normalized(offset);
  out.solved &= Value(out.contact.distance) > mjMINVAL;
}

// With a curved part the unknowns are z = (n, D, t₁, t₂), where t is the length
// along a line or the angle on a circle. They solve
//   x₂ − x₁ − D n = 0,   (n · n − 1) / 2 = 0,   n · eᵢ = 0,
// with eᵢ the tangent of curve i. Any other part has tᵢ = 0 instead, and an
// ellipsoid's x is its support point.
template <typename T>
using Unknowns = std::array<T, 6>;
using Matrix6 = Eigen::Matrix<double, 6, 6>;
using Vector6 = Eigen::Matrix<double, 6, 1>;

template <typename T>
Vec3<T> NormalOf(const Unknowns<T>& z) {
  return {z[0], z[1], z[2]};
}

template <typename T>
struct CurvePoint {
  Vec3<T> point;
  Vec3<T> tangent;
};

template <typename T>
CurvePoint<T> PointAt(const SolidPair<T>& solids, const Touch& touch, int side,
                      const Unknowns<T>& z) {
  const Solid<T>& solid = solids[side];
  const Pose<T>& pose = solid.state.pose;
  const Part& part = touch.part[side];
  const T& t = z[4 + side];
  Vec3<T> local = Origin(solid, touch, side);
  Vec3<T> tangent;
  if (part.shape == PartShape::kEllipsoid) {
    const Vec3<T> normal = Unrotate(pose.rotation, NormalOf(z));
    local = EllipsoidSupport(solid.state.size, side == 0 ? normal : -normal);
  } else if (part.shape == PartShape::kCircle) {
    const Vec3<T> radial(Cos(t), Sin(t), 0.0);
    local = AddScaled(local, solid.state.size[0], radial);
    tangent = {-radial[1], radial[0], 0.0};
  } else if (part.shape == PartShape::kLine) {
    tangent = solid.StrainedDirection(part);
    local = AddScaled(local, t, tangent);
  }
  return {pose.ToWorld(local), pose.rotation * tangent};
}

template <typename T>
Unknowns<T> Residual(const std::array<CurvePoint<T>, 2>& at,
                     const Unknowns<T>& z) {
  const Vec3<T> n = NormalOf(z);
  const Vec3<T> gap = AddScaled(at[1].point - at[0].point, -z[3], n);
  return {gap[0],
          gap[1],
          gap[2],
          0.5 * (Dot(n, n) - 1.0),
          Dot(n, at[0].tangent),
          Dot(n, at[1].tangent)};
}

Eigen::Map<const Eigen::Vector3d> Column(const Vec3d& a) {
  return Eigen::Map<const Eigen::Vector3d>(a.entries.data());
}

Matrix6 Jacobian(const SolidPair<double>& solids, const Touch& touch,
                 const std::array<CurvePoint<double>, 2>& at,
                 const Unknowns<double>& z) {
  const Vec3d n = NormalOf(z);
  Matrix6 jacobian = Matrix6::Zero();
  for (int i = 0; i < 3; ++i) {
    jacobian(i, i) = -z[3];
    jacobian(i, 3) = -n[i];
    jacobian(3, i) = n[i];
  }
  for (int side = 0; side < 2; ++side) {
    const GeomState<double>& geom = solids[side].state;
    const PartShape shape = touch.part[side].shape;
    const int t = 4 + side;
    const Vec3d& tangent = at[side].tangent;
    double speed = side == 0 ? -1 : 1;
    if (shape == PartShape::kCircle) {
      speed *= geom.size[0];
      jacobian(t, t) = Dot(n, Cross(geom.pose.Axis(2), tangent));
    } else if (shape != PartShape::kLine) {
      jacobian(t, t) = 1;
    }
    jacobian.block<3, 1>(0, t) = speed * Column(tangent);
    jacobian.block<1, 3>(t, 0) = Column(tangent).transpose();
    if (shape != PartShape::kEllipsoid) continue;
    // The support function's Hessian is (R S² Rᵀ − y yᵀ) / h, with y the
    // support point from the centre and h = |n · y|.
    const Vec3d y = at[side].point - geom.pose.position;
    const double h = Abs(Dot(n, y));
    auto block = jacobian.topLeftCorner<3, 3>();
    block += Column(y) * Column(y).transpose() / h;
    for (int i = 0; i < 3; ++i) {
      const Vec3d semi_axis = geom.size[i] * geom.pose.Axis(i);
      block -= Column(semi_axis) * Column(semi_axis).transpose() / h;
    }
  }
  return jacobian;
}

struct Root {
  Unknowns<double> z{};
  Eigen::PartialPivLU<Matrix6> jacobian;
  bool converged = false;
};

Root SolveCurved(const SolidPair<double>& solids, const Touch& touch) {
  Root root;
  Unknowns<double>& z = root.z;
  const auto points = [&] {
    return std::array{PointAt(solids, touch, 0, z),
                      PointAt(solids, touch, 1, z)};
  };
  Store(solids[0].state.pose.rotation * touch.local, z.data());
  z[4] = touch.part[0].angle;
  z[5] = touch.part[1].angle;
  std::array<CurvePoint<double>, 2> at = points();
  for (int side = 0; side < 2; ++side) {
    if (touch.part[side].shape == PartShape::kLine) {
      z[4 + side] = Dot(at[side].tangent, at[1 - side].point - at[side].point);
    }
  }
  z[3] = Dot(NormalOf(z), at[1].point - at[0].point);

  for (int i = 0; i < kNewtonSteps && !root.converged; ++i) {
    Effort::Add(Effort::kCurvedStep);
    at = points();
    root.jacobian.compute(Jacobian(solids, touch, at, z));
    const Unknowns<double> residual = Residual(at, z);
    const Vector6 step = root.jacobian.solve(Vector6(residual.data()));
    if (!step.allFinite()) break;
    double turn = step.head<3>().norm();
    for (int side = 0; side < 2; ++side) {
      if (touch.part[side].shape == PartShape::kCircle) {
        turn = std::max(turn, Abs(step[4 + side]));
      }
    }
    const double share = turn > kNewtonTurn ? kNewtonTurn / turn : 1;
    for (int k = 0; k < 6; ++k) z[k] -= share * step[k];
    root.converged = step.norm() < kNewtonLastStep;
  }
  return root;
}

Solid<double> ValueOf(const Solid<Var>& solid) {
  const Pose<Var>& pose = solid.state.pose;
  Solid<double> value(solid.m, solid.geom,
                      {{Value(pose.position), {pose.rotation.matrix}},
                       Value(solid.state.size)});
  value.lift = solid.lift;
  return value;
}

template <typename T>
void MeasureCurved(const SolidPair<T>& solids, const Touch& touch,
                   TouchMeasurement<T>& out) {
  Unknowns<T> z;
  if constexpr (std::is_same_v<T, double>) {
    const Root root = SolveCurved(solids, touch);
    z = root.z;
    out.solved = root.converged;
  } else {
    // The implicit function theorem: δz = −(∂F/∂z)⁻¹ δF, with δF at fixed z.
    const Root root =
        SolveCurved({ValueOf(solids[0]), ValueOf(solids[1])}, touch);
    std::ranges::copy(root.z, z.begin());
    out.solved = root.converged;
    const Unknowns<Var> residual = Residual<Var>(
        {PointAt(solids, touch, 0, z), PointAt(solids, touch, 1, z)}, z);
    const Matrix6 inverse = root.jacobian.inverse();
    for (int i = 0; i < 6 && root.converged; ++i) {
      Sum sum;
      sum.Add(z[i]);
      for (int j = 0; j < 6; ++j) sum.AddTangent(-inverse(i, j), residual[j]);
      z[i] = sum.Total();
    }
  }
  out.point = {PointAt(solids, touch, 0, z).point,
               PointAt(solids, touch, 1, z).point};
  out.contact.normal = Normalized(NormalOf(z));
  out.contact.distance = Dot(out.contact.normal, out.point[1] - out.point[0]);
}

}  // namespace

template <typename T>
TouchMeasurement<T> MeasureTouch(const SolidPair<T>& solids,
                                 const Touch& touch) {
  Effort::Add(Effort::kTouch);
  TouchMeasurement<T> out;
  if (touch.part[0].shape == PartShape::kPlane) {
    MeasureFromPlane(solids, touch, 0, out);
  } else if (touch.part[1].shape == PartShape::kPlane) {
    MeasureFromPlane(solids, touch, 1, out);
  } else if (IsCurved(touch.part[0]) || IsCurved(touch.part[1])) {
    MeasureCurved(solids, touch, out);
  } else {
    MeasureStraight(solids, touch, out);
  }
  AddRadii(solids, touch, out);
  return out;
}

template TouchMeasurement<double> MeasureTouch(const SolidPair<double>&,
                                               const Touch&);
template TouchMeasurement<Var> MeasureTouch(const SolidPair<Var>&,
                                            const Touch&);

}  // namespace mjgrad
