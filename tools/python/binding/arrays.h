// Lends NumPy arrays to C++ as spans. Everything here needs the GIL.

#ifndef MJGRAD_TOOLS_PYTHON_BINDING_ARRAYS_H_
#define MJGRAD_TOOLS_PYTHON_BINDING_ARRAYS_H_

#include <mujoco/mujoco.h>
#include <nanobind/nanobind.h>

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <span>
#include <vector>

namespace mjgrad::python {

namespace nb = nanobind;

using Shape = std::vector<mjtSize>;

Shape Concatenate(Shape first, const Shape& second);

// Must come before any Array.
void ImportNumPy();

// A reference to a C-contiguous float64 array.
class Array {
 public:
  Array() = default;  // Not given.

  // Converts any array-like of real numbers. None gives an empty span.
  static Array Input(const char* name, nb::handle object);
  static Array Input(const char* name, nb::handle object, const Shape& shape);

  // Never converts, because the caller would not see what is written to a copy.
  static Array Output(const char* name, nb::handle object, const Shape& shape);

  static Array Uninitialized(const Shape& shape);
  static Array Zeros(std::size_t size);
  static Array CopyOf(std::span<const double> values);

  bool given() const { return array_.is_valid(); }
  std::span<double> values() const { return values_; }
  Shape shape() const;
  nb::object object() const { return array_; }

  // Raises ValueError if the array was given and has another shape.
  void RequireShape(const char* name, const Shape& shape) const;

 private:
  explicit Array(nb::object array);

  nb::object array_;
  std::span<double> values_;
};

// A new NumPy array of booleans, whose entry i is `get(i)`.
nb::object Mask(const Shape& shape, const std::function<bool(int)>& get);

// A result that a call can give, and the span that asks the library for it.
struct Offer {
  const char* name;
  std::span<double>* target;
  std::initializer_list<mjtSize> shape;
};

// The results that the caller chose by `names`. `out` is None, or has one array
// for each name. `batch` comes before each shape.
class Outputs {
 public:
  Outputs(std::initializer_list<Offer> offers, nb::handle names, nb::handle out,
          const Shape& batch = {});

  nb::tuple ToTuple() const;

 private:
  std::vector<Array> arrays_;
};

}  // namespace mjgrad::python

#endif  // MJGRAD_TOOLS_PYTHON_BINDING_ARRAYS_H_
