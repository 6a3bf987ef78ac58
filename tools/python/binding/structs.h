// The C structs inside the objects of the `mujoco` package. Each function
// raises TypeError for any other object.

#ifndef MJGRAD_TOOLS_PYTHON_BINDING_STRUCTS_H_
#define MJGRAD_TOOLS_PYTHON_BINDING_STRUCTS_H_

#include <mujoco/mujoco.h>
#include <nanobind/nanobind.h>

#include <cstddef>

namespace mjgrad::python {

namespace nb = nanobind;

const mjModel* ModelOf(nb::handle model);
mjSpec* SpecOf(nb::handle spec);

// The model that `data` was made for.
const mjModel* OwnModel(nb::handle data);

// Raises ValueError unless `data` was made for a model with the sizes of `m`.
mjData* DataOf(nb::handle data, const mjModel* m);

// A new mujoco.MjModel that owns a copy of `m`.
nb::object CopyModel(const mjModel* m);

inline mjtSize TangentSize(const mjModel* m) { return 2 * m->nv + m->na; }
inline mjtSize StateSize(const mjModel* m) { return m->nq + m->nv + m->na; }

}  // namespace mjgrad::python

#endif  // MJGRAD_TOOLS_PYTHON_BINDING_STRUCTS_H_
