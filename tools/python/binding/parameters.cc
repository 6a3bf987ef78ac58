// Binds parameters.h.

#include "tools/python/binding/parameters.h"

#include <mujoco/mujoco.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <new>
#include <span>
#include <string>
#include <tuple>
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

// Ctrl-C says nothing of the values, so the call is repeated, and the signal
// waits for the library's caller.
Status Build(nb::handle builder, std::span<const double> values,
             const mjSpec*& spec) {
  const nb::gil_scoped_acquire gil;
  for (bool interrupted = false;; interrupted = true) {
    try {
      spec = SpecOf(builder.attr("build")(Array::CopyOf(values).object()));
      if (interrupted) PyErr_SetInterrupt();
      return {};
    } catch (const nb::python_error& error) {
      if (interrupted || !error.matches(PyExc_KeyboardInterrupt))
        return Status(error.what());
    }
  }
}

void Select(SharedParameters* self, nb::handle spec_object,
            const std::vector<std::string>& names, nb::handle builder) {
  const mjSpec* spec = SpecOf(spec_object);
  const CustomParameters custom = CustomOf(builder);
  Parameters parameters;
  Raise(WithoutGil([&] {
    return custom.build ? parameters.SelectCustom(custom, names)
                        : parameters.Select(spec, names);
  }));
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

CustomParameters CustomOf(nb::handle builder) {
  CustomParameters custom;
  for (const auto& [name, start, low, high] :
       nb::cast<std::vector<std::tuple<std::string, double, double, double>>>(
           builder.attr("numbers"))) {
    custom.numbers.push_back({name, start, low, high});
  }
  if (custom.numbers.empty()) return custom;
  custom.build = [builder](std::span<const double> values,
                           const mjSpec*& spec) {
    return Build(builder, values, spec);
  };
  return custom;
}

void BindParameters(nb::module_& module) {
  // An attribute keeps the builder alive, where the garbage collector sees it.
  nb::class_<SharedParameters>(module, "Parameters", nb::dynamic_attr())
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
