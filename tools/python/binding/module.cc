#include "tools/python/binding/module.h"

#include <mujoco/mujoco.h>
#include <nanobind/nanobind.h>

#include <array>
#include <cstdint>

#include "mjgrad/plugins.h"
#include "mjgrad/report.h"
#include "tools/python/binding/arrays.h"
#include "tools/python/binding/call.h"
#include "tools/python/binding/scalars.h"
#include "tools/python/binding/structs.h"

namespace mjgrad::python {
namespace {

nb::tuple ToTuple(const std::array<double, 3>& v) {
  return nb::make_tuple(v[0], v[1], v[2]);
}

// In the order of the fields in _report.py.
nb::tuple Fields(const Report& report) {
  nb::list notes;
  for (const Note& note : report.notes()) {
    notes.append(
        nb::make_tuple(static_cast<int>(note.kind), note.text.c_str()));
  }
  nb::list events;
  for (const Event& event : report.events()) {
    events.append(nb::make_tuple(static_cast<int>(event.kind), event.time,
                                 nb::make_tuple(event.geom[0], event.geom[1]),
                                 event.joint, event.tendon,
                                 ToTuple(event.point), ToTuple(event.normal),
                                 ToTuple(event.impulse), event.text.c_str()));
  }
  return nb::make_tuple(report.analytic(), report.solver_residual(), notes,
                        events);
}

nb::list LastReportFields() {
  nb::list reports;
  for (const Report& report : LastReports()) reports.append(Fields(report));
  return reports;
}

bool HasImpact(nb::handle spec) { return HasImpactPlugin(SpecOf(spec)); }

void AttachImpact(nb::handle spec, nb::handle restitution, nb::handle min_speed,
                  nb::handle substeps) {
  Raise(AttachImpactPlugin(
      SpecOf(spec),
      {.restitution = OptionalOf<double>("restitution", restitution),
       .min_speed = OptionalOf<double>("min_speed", min_speed),
       .substeps = OptionalOf<int>("substeps", substeps)}));
}

void Bind(nb::module_& module) {
  ImportNumPy();
  module.attr("VERSION") = MJGRAD_VERSION;
  module.attr("MUJOCO_HEADER_VERSION") = mjVERSION_HEADER;
  module.attr("MJ_VERSION_ADDRESS") =
      reinterpret_cast<std::uintptr_t>(&mj_version);
  const nb::exception<Error> error(module, "Error", PyExc_RuntimeError);
  error.attr("__module__") = "mjgrad";

  Define(module, "last_reports", LastReportFields);
  Define(module, "has_impact_plugin", HasImpact);
  Define(module, "attach_impact_plugin", AttachImpact);
  BindTransition(module);
  BindInverse(module);
  BindRollout(module);
  BindBatch(module);
  BindWholeBody(module);
  BindParameters(module);
  BindIdentification(module);
}

}  // namespace
}  // namespace mjgrad::python

// NOLINTNEXTLINE: the macro's names and signature are nanobind's.
NB_MODULE(_core, module) {
  // Objects that a traceback or a daemon thread holds at exit are no leak.
  nanobind::set_leak_warnings(false);
  mjgrad::python::Bind(module);
}
