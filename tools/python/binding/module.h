// The parts of mjgrad._core. The Python modules beside it add the defaults, the
// types and the documentation.

#ifndef MJGRAD_TOOLS_PYTHON_BINDING_MODULE_H_
#define MJGRAD_TOOLS_PYTHON_BINDING_MODULE_H_

#include <nanobind/nanobind.h>

namespace mjgrad::python {

void BindTransition(nanobind::module_& module);
void BindInverse(nanobind::module_& module);
void BindRollout(nanobind::module_& module);
void BindBatch(nanobind::module_& module);
void BindWholeBody(nanobind::module_& module);
void BindParameters(nanobind::module_& module);
void BindIdentification(nanobind::module_& module);

// Defines a function whose arguments may be None, which nanobind otherwise
// refuses.
template <typename Result, typename... Arguments>
void Define(nanobind::module_& module, const char* name,
            Result (*function)(Arguments...)) {
  module.def(name, function,
             (static_cast<void>(sizeof(Arguments)), nanobind::arg().none())...);
}

}  // namespace mjgrad::python

#endif  // MJGRAD_TOOLS_PYTHON_BINDING_MODULE_H_
