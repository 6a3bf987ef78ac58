#include "tools/python/binding/arrays.h"

#include <nanobind/nanobind.h>
#include <numpy/arrayobject.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <initializer_list>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>

namespace mjgrad::python {
namespace {

PyArrayObject* AsNumPy(nb::handle array) {
  return reinterpret_cast<PyArrayObject*>(array.ptr());
}

nb::object Own(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

std::span<const npy_intp> Axes(nb::handle array) {
  return {PyArray_DIMS(AsNumPy(array)),
          static_cast<std::size_t>(PyArray_NDIM(AsNumPy(array)))};
}

// `flags` are NumPy's.
bool IsFloat64(nb::handle object, int flags) {
  return PyArray_Check(object.ptr()) &&
         PyArray_TYPE(AsNumPy(object)) == NPY_DOUBLE &&
         PyArray_FLAGSWAP(AsNumPy(object), flags);
}

template <typename Get>
nb::tuple MakeTuple(std::size_t size, const Get& get) {
  nb::tuple tuple =
      nb::borrow<nb::tuple>(Own(PyTuple_New(static_cast<Py_ssize_t>(size))));
  for (std::size_t i = 0; i < size; ++i) {
    PyTuple_SetItem(tuple.ptr(), static_cast<Py_ssize_t>(i),
                    get(i).release().ptr());
  }
  return tuple;
}

nb::tuple ToTuple(const Shape& shape) {
  return MakeTuple(shape.size(),
                   [&](std::size_t i) { return nb::int_(shape[i]); });
}

nb::tuple ToTuple(const char* name, nb::handle sequence) {
  if (!PyTuple_Check(sequence.ptr()) && !PyList_Check(sequence.ptr())) {
    nb::raise_type_error("%s must be a tuple or a list, not %s", name,
                         nb::inst_name(sequence).c_str());
  }
  return nb::tuple(sequence);
}

bool Overlap(std::span<const double> a, std::span<const double> b) {
  const std::less<> before;
  return !a.empty() && !b.empty() && before(a.data(), b.data() + b.size()) &&
         before(b.data(), a.data() + a.size());
}

const Offer& Find(std::initializer_list<Offer> offers, nb::handle name) {
  if (PyUnicode_Check(name.ptr())) {
    for (const Offer& offer : offers) {
      if (PyUnicode_CompareWithASCIIString(name.ptr(), offer.name) == 0) {
        return offer;
      }
    }
  }
  std::string message = std::string("there is no output ") +
                        nb::repr(name).c_str() + "; choose from";
  for (const Offer& offer : offers) message.append(" ").append(offer.name);
  throw std::invalid_argument(message);
}

}  // namespace

Shape Concatenate(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

void ImportNumPy() {
  if (_import_array() < 0) throw nb::python_error();
}

Array::Array(nb::object array)
    : array_(std::move(array)),
      values_(static_cast<double*>(PyArray_DATA(AsNumPy(array_))),
              PyArray_SIZE(AsNumPy(array_))) {}

Array Array::Input(const char* name, nb::handle object) {
  if (object.is_none()) return {};
  if (IsFloat64(object, NPY_ARRAY_CARRAY_RO)) return Array(nb::borrow(object));

  const nb::object any = Own(PyArray_FROM_O(object.ptr()));
  const int type = PyArray_TYPE(AsNumPy(any));
  if (!PyTypeNum_ISNUMBER(type) || PyTypeNum_ISCOMPLEX(type)) {
    nb::raise_type_error("%s must hold real numbers, not %s", name,
                         nb::str(nb::object(any.attr("dtype"))).c_str());
  }
  return Array(Own(PyArray_FROM_OTF(
      any.ptr(), NPY_DOUBLE, NPY_ARRAY_CARRAY_RO | NPY_ARRAY_FORCECAST)));
}

Array Array::Input(const char* name, nb::handle object, const Shape& shape) {
  Array array = Input(name, object);
  array.RequireShape(name, shape);
  return array;
}

Array Array::Output(const char* name, nb::handle object, const Shape& shape) {
  if (!IsFloat64(object, NPY_ARRAY_CARRAY)) {
    nb::raise_type_error("%s must be a writable, C-contiguous float64 array",
                         name);
  }
  Array array(nb::borrow(object));
  array.RequireShape(name, shape);
  return array;
}

Array Array::Uninitialized(const Shape& shape) {
  static_assert(sizeof(mjtSize) == sizeof(npy_intp));
  return Array(Own(PyArray_SimpleNew(
      static_cast<int>(shape.size()),
      reinterpret_cast<const npy_intp*>(shape.data()), NPY_DOUBLE)));
}

Array Array::Zeros(std::size_t size) {
  Array array = Uninitialized({static_cast<mjtSize>(size)});
  std::ranges::fill(array.values(), 0);
  return array;
}

Array Array::CopyOf(std::span<const double> values) {
  Array array = Uninitialized({std::ssize(values)});
  std::ranges::copy(values, array.values().begin());
  return array;
}

Shape Array::shape() const {
  if (!given()) return {};
  const std::span<const npy_intp> axes = Axes(array_);
  return {axes.begin(), axes.end()};
}

void Array::RequireShape(const char* name, const Shape& shape) const {
  if (!given() || std::ranges::equal(Axes(array_), shape)) {
    return;
  }
  throw std::invalid_argument(std::string(name) + " must have shape " +
                              nb::repr(ToTuple(shape)).c_str() + ", not " +
                              nb::repr(ToTuple(this->shape())).c_str());
}

nb::object Mask(const Shape& shape, const std::function<bool(int)>& get) {
  nb::object mask = Own(PyArray_SimpleNew(
      static_cast<int>(shape.size()),
      reinterpret_cast<const npy_intp*>(shape.data()), NPY_BOOL));
  const std::span entries(static_cast<npy_bool*>(PyArray_DATA(AsNumPy(mask))),
                          PyArray_SIZE(AsNumPy(mask)));
  for (int i = 0; i < std::ssize(entries); ++i) entries[i] = get(i) ? 1 : 0;
  return mask;
}

Outputs::Outputs(std::initializer_list<Offer> offers, nb::handle names,
                 nb::handle out, const Shape& batch) {
  const nb::tuple chosen = python::ToTuple("outputs", names);
  const nb::tuple given =
      out.is_none() ? nb::tuple() : python::ToTuple("out", out);
  if (!out.is_none() && given.size() != chosen.size()) {
    throw std::invalid_argument("out must have one array for each output");
  }
  arrays_.reserve(chosen.size());
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    const Offer& offer = Find(offers, chosen[i]);
    if (offer.target->data() != nullptr) {
      throw std::invalid_argument(std::string("outputs repeats ") + offer.name);
    }
    const Shape shape = Concatenate(batch, offer.shape);
    Array array = out.is_none() ? Array::Uninitialized(shape)
                                : Array::Output(offer.name, given[i], shape);
    for (const Array& other : arrays_) {
      if (Overlap(other.values(), array.values())) {
        throw std::invalid_argument("the arrays in out share memory");
      }
    }
    *offer.target = array.values();
    arrays_.push_back(std::move(array));
  }
}

nb::tuple Outputs::ToTuple() const {
  return MakeTuple(arrays_.size(),
                   [&](std::size_t i) { return arrays_[i].object(); });
}

}  // namespace mjgrad::python
