// Converts single arguments. Unlike nanobind's own errors, these name the one
// at fault.

#ifndef MJGRAD_TOOLS_PYTHON_BINDING_SCALARS_H_
#define MJGRAD_TOOLS_PYTHON_BINDING_SCALARS_H_

#include <nanobind/nanobind.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "mjgrad/transition.h"

namespace mjgrad::python {

namespace nb = nanobind;

template <typename T>
T NumberOf(const char* name, nb::handle object) {
  T value = 0;
  if (nb::try_cast(object, value)) return value;
  if (PyLong_Check(object.ptr())) {
    throw std::invalid_argument(std::string(name) + " is out of range");
  }
  nb::raise_type_error("%s must be %s, not %s", name,
                       std::is_integral_v<T> ? "an integer" : "a number",
                       nb::inst_name(object).c_str());
}

template <typename T>
std::optional<T> OptionalOf(const char* name, nb::handle object) {
  if (object.is_none()) return std::nullopt;
  return NumberOf<T>(name, object);
}

// Also takes NumPy's booleans, and MuJoCo's flags, which are integers.
inline bool FlagOf(const char* name, nb::handle object) {
  double value = 0;
  if (nb::try_cast(object, value) && (value == 0 || value == 1)) {
    return value == 1;
  }
  nb::raise_type_error("%s must be True or False", name);
}

// From a tuple of StepOptions' fields, in their order.
inline StepOptions OptionsOf(nb::handle fields) {
  return {.time_of_impact = FlagOf("time_of_impact", fields[0]),
          .eps = NumberOf<double>("eps", fields[1]),
          .centered = FlagOf("centered", fields[2]),
          .smooth = FlagOf("smooth", fields[3]),
          .reach = NumberOf<double>("reach", fields[4])};
}

}  // namespace mjgrad::python

#endif  // MJGRAD_TOOLS_PYTHON_BINDING_SCALARS_H_
