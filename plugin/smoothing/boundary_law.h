// The force of one contact point or limit at any gap, in plain numbers.
//
// Vectors are in the contact's frame: along the normal and the two tangents,
// then about them. A limit has the first component alone. The residual is
// J a − aref. Matches mj_makeImpedance and mj_constraintUpdate.

#ifndef MJGRAD_PLUGIN_SMOOTHING_BOUNDARY_LAW_H_
#define MJGRAD_PLUGIN_SMOOTHING_BOUNDARY_LAW_H_

#include <mujoco/mujoco.h>

#include <array>

#include "plugin/laws/soft_constraint.h"

namespace mjgrad {

inline constexpr int kMaxComponents = 6;
using FrameVector = std::array<double, kMaxComponents>;

// A convex cost of the residual, its negative gradient and its Hessian.
struct BoundaryForce {
  double cost = 0;
  FrameVector force = {};
  std::array<FrameVector, kMaxComponents> curvature = {};
};

class BoundaryLaw {
 public:
  // What the gap decides. Each is a value and its slope by the gap.
  struct Depth {
    double spring;  // K d g, which is part of the normal residual, in m/s².
    double spring_slope;
    double stiffness;    // K d
    double regularizer;  // R
    double regularizer_slope;
  };

  BoundaryLaw(const mjModel* m, const mjContact& contact);

  // A limit, or a contact without its friction.
  BoundaryLaw(const mjModel* m, const double* solref, const double* solimp,
              double inverse_weight);

  int size() const { return size_; }
  double inverse_weight() const { return inverse_weight_; }

  // The depth over which the impedance rises: solimp's width, in m or rad.
  double ramp() const { return solimp_[2].value; }

  // B, in 1/s.
  double damping(int component) const {
    return component == 0 ? damping_ : friction_damping_;
  }

  // gap ≤ 0.
  Depth At(double gap) const;

  // `residual` is without the spring.
  BoundaryForce Force(FrameVector residual, const Depth& depth) const;

  // How far the residual is outside the region of no force, in m/s².
  double Violation(const FrameVector& residual) const;

 private:
  double Slip(const FrameVector& residual) const;
  void AddPyramid(const FrameVector& residual, double weight,
                  BoundaryForce& result) const;
  void AddCone(const FrameVector& residual, double weight,
               BoundaryForce& result) const;

  Solref solref_;
  Solimp solimp_;
  double min_time_constant_;
  double inverse_weight_;
  double damping_;
  double friction_damping_;
  int size_ = 1;
  bool pyramidal_ = false;
  FrameVector friction_ = {};  // By component, so the first is unused.
  double mu_squared_ = 0;      // Of mjContact's mu.
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_SMOOTHING_BOUNDARY_LAW_H_
