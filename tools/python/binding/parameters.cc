// Binds parameters.h.

#include "tools/python/binding/parameters.h"

#include <mujoco/mujoco.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <new>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "mjgrad/parameters.h"
#include "mjgrad/status.h"
#include "tools/python/binding/arrays.h"
#include "tools/python/binding/call.h"
#include "tools/python/binding/module.h"
#include "tools/python/binding/structs.h"

namespace mjgrad::python {
namespace {

void Select(SharedParameters* self, nb::handle spec_object,
            const std::vector<std::string>& names) {
  const mjSpec* spec = SpecOf(spec_object);
  Parameters parameters;
  Raise(WithoutGil([&] { return parameters.Select(spec, names); }));
  new (self) SharedParameters{std::move(parameters)};
}

void SetCoordinates(SharedParameters& self, nb::handle object) {
  const Array coordinates =
      Array::Input("coordinates", object, {self.Read().size()});
  if (self.users != 0) {
    throw Error("these Parameters are in use, so they cannot change");
  }
  self.users = SharedParameters::kWriting;
  const Status status = WithoutGil(
      [&] { return self.parameters.SetCoordinates(coordinates.values()); });
  self.users = 0;
  Raise(status);
}

nb::list List(const SharedParameters& self) {
  nb::list list;
  for (const Parameter& entry : self.Read().list()) {
    list.append(nb::make_tuple(entry.name, entry.first_coordinate,
                               entry.num_coordinates, entry.first_value,
                               entry.num_values));
  }
  return list;
}

std::vector<std::string> Labels(const SharedParameters& self) {
  const std::span<const std::string> labels = self.Read().labels();
  return {labels.begin(), labels.end()};
}

template <auto kGet>
nb::object CopyOf(const SharedParameters& self) {
  return Array::CopyOf((self.Read().*kGet)()).object();
}

nb::object MakeModel(const SharedParameters& self) {
  return CopyModel(self.Read().model());
}

void WriteTo(const SharedParameters& self, nb::handle spec) {
  Raise(self.Read().WriteTo(SpecOf(spec)));
}

}  // namespace

void BindParameters(nb::module_& module) {
  nb::class_<SharedParameters>(module, "Parameters")
      .def("__init__", Select)
      .def("set_coordinates", SetCoordinates)
      .def("entries", List)
      .def("labels", Labels)
      .def("coordinates", CopyOf<&Parameters::coordinates>)
      .def("values", CopyOf<&Parameters::values>)
      .def("values_by_coordinates", CopyOf<&Parameters::values_by_coordinates>)
      .def("make_model", MakeModel)
      .def("write_to", WriteTo);
}

}  // namespace mjgrad::python
