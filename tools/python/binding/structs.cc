#include "tools/python/binding/structs.h"

#include <mujoco/mjxmacro.h>
#include <mujoco/mujoco.h>
#include <nanobind/nanobind.h>

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

namespace mjgrad::python {
namespace {

class Wrapper {
 public:
  explicit Wrapper(const char* name)
      : name_(name),
        type_(nb::object(nb::module_::import_("mujoco").attr(name)).release()),
        address_(nb::object(type_.attr("_address").attr("fget")).release()) {}

  nb::handle type() const { return type_; }

  // Neither __class__ nor _address of a mock or a subclass is trusted.
  void* Unwrap(const char* argument, nb::handle object) const {
    if (!PyObject_TypeCheck(object.ptr(),
                            reinterpret_cast<PyTypeObject*>(type_.ptr()))) {
      nb::raise_type_error("%s must be a mujoco.%s, not %s", argument, name_,
                           nb::inst_name(object).c_str());
    }
    return PyLong_AsVoidPtr(address_(object).ptr());
  }

 private:
  const char* name_;
  nb::handle type_;
  nb::handle address_;
};

const Wrapper& Models() {
  static const Wrapper kModels("MjModel");
  return kModels;
}

const Wrapper& Data() {
  static const Wrapper kData("MjData");
  return kData;
}

nb::object ModelOfData(nb::handle data) {
  static const nb::handle kGet =
      nb::object(Data().type().attr("model").attr("fget")).release();
  return kGet(data);
}

// Keeps what was found in the last object, without keeping that alive. Asking
// again would take much of a short call's time. The GIL guards it.
template <typename T>
class Last {
 public:
  template <typename Find>
  T Get(nb::handle object, const Find& find) {
    if (object.is_none() || !reference_ || !reference_().is(object)) {
      const T found = find();
      std::exchange(reference_, nb::weakref(object).release()).dec_ref();
      found_ = found;
    }
    return found_;
  }

 private:
  nb::handle reference_;
  T found_ = {};
};

std::pair<mjData*, const mjModel*> DataAndModel(nb::handle data) {
  static Last<std::pair<mjData*, const mjModel*>> last;
  return last.Get(data, [&] {
    auto* found = static_cast<mjData*>(Data().Unwrap("data", data));
    return std::pair(found, ModelOf(ModelOfData(data)));
  });
}

void RequireEqual(const char* name, mjtSize in_data, mjtSize in_model) {
  if (in_data == in_model) return;
  throw std::invalid_argument(
      std::string("data was made for another model: its ") + name + " is " +
      std::to_string(in_data) + ", not " + std::to_string(in_model));
}

}  // namespace

const mjModel* ModelOf(nb::handle model) {
  static Last<const mjModel*> last;
  return last.Get(model, [&] {
    return static_cast<const mjModel*>(Models().Unwrap("model", model));
  });
}

mjSpec* SpecOf(nb::handle spec) {
  static const Wrapper kSpecs("MjSpec");
  return static_cast<mjSpec*>(kSpecs.Unwrap("spec", spec));
}

const mjModel* OwnModel(nb::handle data) { return DataAndModel(data).second; }

mjData* DataOf(nb::handle data, const mjModel* m) {
  const auto [d, own] = DataAndModel(data);
  if (own == m) return d;
#define X(type, name, rows, columns) RequireEqual(#rows, own->rows, m->rows);
#define XNV X
  MJDATA_POINTERS
#undef XNV
#undef X
  return d;
}

nb::object CopyModel(const mjModel* m) {
  return Models().type().attr("_from_model_ptr")(
      reinterpret_cast<std::uintptr_t>(mj_copyModel(nullptr, m)));
}

}  // namespace mjgrad::python
