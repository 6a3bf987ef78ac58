// Binds inverse.h.

#include "mjgrad/inverse.h"

#include <mujoco/mujoco.h>
#include <nanobind/nanobind.h>

#include "mjgrad/workspace.h"
#include "tools/python/binding/arrays.h"
#include "tools/python/binding/call.h"
#include "tools/python/binding/module.h"
#include "tools/python/binding/scalars.h"
#include "tools/python/binding/structs.h"

namespace mjgrad::python {
namespace {

nb::tuple InverseArrays(nb::handle model, nb::handle data, nb::handle names,
                        nb::handle out, nb::handle actuation, nb::handle eps) {
  const mjModel* m = ModelOf(model);
  mjData* d = DataOf(data, m);
  const InverseOptions options = {FlagOf("actuation", actuation),
                                  NumberOf<double>("eps", eps)};
  InverseJacobians j;
  const Outputs outputs({{"DfDq", &j.DfDq, {m->nv, m->nv}},
                         {"DfDv", &j.DfDv, {m->nv, m->nv}},
                         {"DfDa", &j.DfDa, {m->nv, m->nv}},
                         {"DsDq", &j.DsDq, {m->nv, m->nsensordata}},
                         {"DsDv", &j.DsDv, {m->nv, m->nsensordata}},
                         {"DsDa", &j.DsDa, {m->nv, m->nsensordata}},
                         {"DmDq", &j.DmDq, {m->nv, m->nC}}},
                        names, out);
  Run([&](Workspace& workspace) {
    return Inverse(m, d, options, j, workspace);
  });
  return outputs.ToTuple();
}

}  // namespace

void BindInverse(nb::module_& module) {
  Define(module, "inverse", InverseArrays);
}

}  // namespace mjgrad::python
