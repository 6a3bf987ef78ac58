// A mesh's mass distribution as a smooth function of its scale.

#ifndef MJGRAD_PLUGIN_PARAMETERS_MESH_SOLID_H_
#define MJGRAD_PLUGIN_PARAMETERS_MESH_SOLID_H_

#include <mujoco/mujoco.h>

#include "plugin/parameters/inertial.h"

namespace mjgrad::parameters {

// R diag(factors) Rᵀ: factors along a mesh's written axes, as a map in the
// frame of its compiled vertices.
Tensor InMeshFrame(const mjModel* m, int mesh, const double* factors);

// The mesh of `geom` at unit density, with each compiled vertex x moved to
// `stretch` x, as the compiler weighs it by the mesh's `inertia` attribute.
Inertial WeighMesh(const mjModel* m, int geom, int inertia,
                   const Tensor& stretch);

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_MESH_SOLID_H_
