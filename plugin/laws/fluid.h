// MuJoCo's two fluid models. Velocities (relative to the wind) and wrenches are
// in the frame of the body's inertia or of the geom, at its origin.

#ifndef MJGRAD_PLUGIN_LAWS_FLUID_H_
#define MJGRAD_PLUGIN_LAWS_FLUID_H_

#include <mujoco/mujoco.h>

#include <array>

#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"

namespace mjgrad {

struct Medium {
  double density;    // kg/m³
  double viscosity;  // Pa s
};

// Drag on the box that has a body's inertia. Matches mj_inertiaBoxFluidModel.
class BoxFluid {
 public:
  BoxFluid(const Medium& medium, const Var& mass, const Vec3v& inertia);

  Spatialv Wrench(const Spatialv& velocity) const;

  // ∂Wrench/∂velocity × direction.
  Spatialv Slope(const Spatialv& velocity, const Spatialv& direction) const;

 private:
  // Each component of the wrench is −(linear + quadratic |v|) v.
  Spatialv linear_;
  Spatialv quadratic_;
};

// Added mass, Magnus and Kutta lift, drag and viscosity on an ellipsoid.
// Matches mj_ellipsoidFluidModel.
class EllipsoidFluid {
 public:
  // `coefficients` is the geom's row of geom_fluid.
  EllipsoidFluid(const Medium& medium, const Vec3v& semi_axes,
                 const std::array<Var, mjNFLUID>& coefficients);

  Spatialv Wrench(const Spatialv& velocity) const;

  // The same slope as mjd_ellipsoidFluid. It guards its quotients differently
  // from the wrench, so for small or slow bodies it is not the true one.
  Spatialv Slope(const Spatialv& velocity, const Spatialv& direction) const;

 private:
  // What the flow sees of the ellipsoid. With aᵢ = (sⱼ sₖ)²:
  struct Projection {
    Vec3v normal;  // aᵢ vᵢ
    Var first;     // Σ aᵢ vᵢ²
    Var second;    // Σ aᵢ² vᵢ²
    Var area;      // π √(second / first)
    Var speed;
    Var drag;  // The quadratic drag force is −drag |v| v.
  };

  Projection Project(const Vec3v& velocity) const;

  // The added-mass and Magnus terms are this form's diagonal.
  Spatialv Bilinear(const Spatialv& a, const Spatialv& b) const;

  Var scale_;
  Vec3v added_mass_;
  Vec3v added_inertia_;
  Vec3v area_weights_;
  Vec3v angular_drag_;
  Var magnus_;
  Var kutta_;
  Var blunt_excess_;
  Var slender_drag_;
  Var linear_viscosity_;
  Var angular_viscosity_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_LAWS_FLUID_H_
