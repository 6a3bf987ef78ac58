#include "tools/python/binding/arrays.h"

#include <nanobind/nanobind.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace mjgrad::python {
namespace {

nb::handle NumPy(const char* function) {
  return nb::object(nb::module_::import_("numpy").attr(function)).release();
}

template <typename Get>
nb::tuple MakeTuple(std::size_t size, const Get& get) {
  PyObject* tuple = PyTuple_New(static_cast<Py_ssize_t>(size));
  if (tuple == nullptr) throw nb::python_error();
  auto result = nb::steal<nb::tuple>(tuple);
  for (std::size_t i = 0; i < size; ++i) {
    PyTuple_SetItem(tuple, static_cast<Py_ssize_t>(i), get(i).release().ptr());
  }
  return result;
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

void Array::Release::operator()(Py_buffer* view) const {
  PyBuffer_Release(view);
  delete view;
}

Array Array::Borrow(nb::handle object, bool writable) {
  auto view = std::make_unique<Py_buffer>();
  const int flags =
      PyBUF_C_CONTIGUOUS | PyBUF_FORMAT | (writable ? PyBUF_WRITABLE : 0);
  Array array;
  if (PyObject_GetBuffer(object.ptr(), view.get(), flags) != 0) {
    PyErr_Clear();
    return array;
  }
  array.view_.reset(view.release());
  if (std::string_view(array.view_->format) != "d" ||
      reinterpret_cast<std::uintptr_t>(array.view_->buf) % alignof(double) !=
          0) {
    array.view_.reset();
  }
  return array;
}

Array Array::Input(const char* name, nb::handle object) {
  if (object.is_none()) return {};
  Array array = Borrow(object, /*writable=*/false);
  if (array.given()) return array;

  static const nb::handle kAsArray = NumPy("asarray");
  const nb::object converted = kAsArray(object);
  const nb::object dtype = converted.attr("dtype");
  if (std::string_view("biuf").find(nb::str(dtype.attr("kind")).c_str()) ==
      std::string_view::npos) {
    nb::raise_type_error("%s must hold real numbers, not %s", name,
                         nb::str(dtype).c_str());
  }
  return Borrow(converted.attr("astype")("float64", "C"), /*writable=*/false);
}

Array Array::Input(const char* name, nb::handle object, const Shape& shape) {
  Array array = Input(name, object);
  array.RequireShape(name, shape);
  return array;
}

Array Array::Output(const char* name, nb::handle object, const Shape& shape) {
  Array array = Borrow(object, /*writable=*/true);
  if (!array.given()) {
    nb::raise_type_error("%s must be a writable, C-contiguous float64 array",
                         name);
  }
  array.RequireShape(name, shape);
  return array;
}

Array Array::Uninitialized(const Shape& shape) {
  static const nb::handle kEmpty = NumPy("empty");
  return Borrow(kEmpty(ToTuple(shape)), /*writable=*/true);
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

std::span<double> Array::values() const {
  if (!given()) return {};
  return {static_cast<double*>(view_->buf), view_->len / sizeof(double)};
}

Shape Array::shape() const {
  return given() ? Shape(view_->shape, view_->shape + view_->ndim) : Shape();
}

void Array::RequireShape(const char* name, const Shape& shape) const {
  if (!given() ||
      std::ranges::equal(std::span(view_->shape, view_->ndim), shape)) {
    return;
  }
  throw std::invalid_argument(std::string(name) + " must have shape " +
                              nb::repr(ToTuple(shape)).c_str() + ", not " +
                              nb::repr(ToTuple(this->shape())).c_str());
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
