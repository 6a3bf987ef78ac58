// Binds whole_body.h.

#include "mjgrad/whole_body.h"

#include <mujoco/mujoco.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/vector.h>

#include <vector>

#include "mjgrad/workspace.h"
#include "tools/python/binding/arrays.h"
#include "tools/python/binding/call.h"
#include "tools/python/binding/module.h"
#include "tools/python/binding/scalars.h"
#include "tools/python/binding/structs.h"

namespace mjgrad::python {
namespace {

std::vector<Frame> FramesOf(nb::handle sequence) {
  std::vector<Frame> frames;
  if (!nb::try_cast(sequence, frames)) {
    nb::raise_type_error("frames must be a sequence of mjgrad.Frame");
  }
  return frames;
}

nb::tuple Terms(nb::handle model, nb::handle data, nb::handle frames_object,
                nb::handle names, nb::handle out, nb::handle qacc_object,
                nb::handle centroidal_body) {
  const mjModel* m = ModelOf(model);
  const mjData* d = DataOf(data, m);
  const std::vector<Frame> frames = FramesOf(frames_object);
  const Array qacc = Array::Input("qacc", qacc_object, {m->nv});
  const mjtSize n = std::ssize(frames);
  const mjtSize nv = m->nv;
  WholeBodyTerms t;
  const Outputs outputs(
      {{"position", &t.position, {n, 3}},
       {"orientation", &t.orientation, {n, 3, 3}},
       {"velocity", &t.velocity, {n, 6}},
       {"jacobian", &t.jacobian, {n, 6, nv}},
       {"jacobian_rate", &t.jacobian_rate, {n, 6, nv}},
       {"drift", &t.drift, {n, 6}},
       {"acceleration", &t.acceleration, {n, 6}},
       {"centroidal_matrix", &t.centroidal_matrix, {6, nv}},
       {"centroidal_rate", &t.centroidal_rate, {6, nv}},
       {"centroidal_drift", &t.centroidal_drift, {6}},
       {"coriolis", &t.coriolis, {nv, nv}},
       {"mass_matrix_rate", &t.mass_matrix_rate, {nv, nv}},
       {"regressor", &t.regressor, {nv, 10 * m->nbody}},
       {"inertial_parameters", &t.inertial_parameters, {10 * m->nbody}}},
      names, out);
  const WholeBodyQuery query = {
      frames, qacc.values(), NumberOf<int>("centroidal_body", centroidal_body)};
  Run([&](Workspace& workspace) {
    return WholeBody(m, d, query, t, workspace);
  });
  return outputs.ToTuple();
}

nb::tuple Estimate(nb::handle model, nb::handle data, nb::handle frames_object,
                   nb::handle names, nb::handle out, nb::handle eps,
                   nb::handle centered) {
  const mjModel* m = ModelOf(model);
  const mjData* d = DataOf(data, m);
  const std::vector<Frame> frames = FramesOf(frames_object);
  const mjtSize n = std::ssize(frames);
  const EstimatorOptions options = {NumberOf<double>("eps", eps),
                                    FlagOf("centered", centered)};
  JacobianRates rates;
  const Outputs outputs({{"jacobian_rate", &rates.jacobian_rate, {n, 6, m->nv}},
                         {"drift", &rates.drift, {n, 6}}},
                        names, out);
  Run([&](Workspace& workspace) {
    return EstimateJacobianRates(m, d, frames, options, rates, workspace);
  });
  return outputs.ToTuple();
}

}  // namespace

void BindWholeBody(nb::module_& module) {
  nb::class_<Frame>(module, "Frame", "A moving origin with axes.")
      .def_static("body", Frame::Body, nb::arg("body"))
      .def_static("body_com", Frame::BodyCom, nb::arg("body"))
      .def_static("site", Frame::Site, nb::arg("site"))
      .def_static("geom", Frame::Geom, nb::arg("geom"))
      .def_static("subtree_com", Frame::SubtreeCom, nb::arg("body"))
      .def_static("point", Frame::Point, nb::arg("body"), nb::arg("in_world"))
      .def_static("offset", Frame::Offset, nb::arg("body"), nb::arg("in_body"))
      .def("local", &Frame::Local);
  Define(module, "whole_body", Terms);
  Define(module, "estimate_jacobian_rates", Estimate);
}

}  // namespace mjgrad::python
