// A number that records its own linearisation on the current tape.
//
// A law written in Var arithmetic yields its value, to compare with MuJoCo's,
// and its derivative by whatever is active: state, controls, the step length or
// model parameters. Constants record nothing and need no tape. The functions
// below are overloaded for double, so that a law can be a scalar template.

#ifndef MJGRAD_PLUGIN_MATH_VAR_H_
#define MJGRAD_PLUGIN_MATH_VAR_H_

#include <array>
#include <cmath>
#include <cstddef>
#include <span>
#include <type_traits>

#include "plugin/math/tape.h"

namespace mjgrad {

// The tangent is scale × δslot, so a function of one variable only rescales.
struct Var {
  Var() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): constants mix freely.
  Var(double constant) : value(constant) {}
  Var(double value, Term tangent)
      : value(value), scale(tangent.coefficient), slot(tangent.slot) {}

  // Member by member. A default copy loads two at once, and so stalls until the
  // separate stores that made them have retired.
  // NOLINTBEGIN(modernize-use-equals-default,*-self-assignment,cert-oop54-cpp)
  Var(const Var& x) noexcept : value(x.value), scale(x.scale), slot(x.slot) {}
  Var& operator=(const Var& x) noexcept {
    value = x.value;
    scale = x.scale;
    slot = x.slot;
    return *this;
  }
  // NOLINTEND(modernize-use-equals-default,*-self-assignment,cert-oop54-cpp)

  // The tape's input number `index`.
  static Var Input(double value, int index) { return {value, {1, 1 + index}}; }

  bool active() const { return scale != 0; }

  double value = 0;
  double scale = 0;
  int slot = 0;
};

inline double Value(double x) { return x; }
inline double Value(const Var& x) { return x.value; }

// True if x and its tangent are both zero.
inline bool Vanishes(const Var& x) { return x.value == 0 && !x.active(); }

// The term slope × δx.
inline Term Partial(double slope, const Var& x) {
  return {slope * x.scale, x.slot};
}

// The variable with this value and the tangent a + b, neither of them zero.
Var Record(double value, Term a, Term b);

// The variable with this value and the tangent Σ terms.
template <typename... Terms>
Var Linearized(double value, Terms... terms) {
  if (((terms.coefficient != 0 ? 1 : 0) + ...) < 2) {
    return {value,
            {(terms.coefficient + ...),
             ((terms.coefficient != 0 ? terms.slot : 0) + ...)}};
  }
  Tape& tape = Tape::Current();
  Term* out = tape.Open(sizeof...(Terms));
  ((out = Append(out, terms)), ...);
  return {value, {1, tape.Close(out)}};
}

// f(x), given its value and its slope there.
inline Var Chain(double value, double slope, const Var& x) {
  return {value, Partial(slope, x)};
}

inline Var WithValue(double value, const Var& x) { return Chain(value, 1, x); }

inline Var operator-(const Var& x) { return Chain(-x.value, -1, x); }
inline Var operator+(const Var& x, double c) {
  return Chain(x.value + c, 1, x);
}
inline Var operator+(double c, const Var& x) { return x + c; }
inline Var operator-(const Var& x, double c) { return x + -c; }
inline Var operator-(double c, const Var& x) { return -x + c; }
inline Var operator*(const Var& x, double c) {
  return Chain(x.value * c, c, x);
}
inline Var operator*(double c, const Var& x) { return x * c; }
inline Var operator/(const Var& x, double c) {
  return Chain(x.value / c, 1 / c, x);
}
inline Var operator/(double c, const Var& x) {
  return Chain(c / x.value, -c / (x.value * x.value), x);
}

// f(x, y), given its value and its two slopes there.
inline Var Chain(double value, double by_x, const Var& x, double by_y,
                 const Var& y) {
  const Term first = Partial(by_x, x);
  const Term second = Partial(by_y, y);
  if (second.coefficient == 0) return {value, first};
  if (first.coefficient == 0) return {value, second};
  if (first.slot == second.slot) {
    return {value, {first.coefficient + second.coefficient, first.slot}};
  }
  return Record(value, first, second);
}

inline Var operator+(const Var& x, const Var& y) {
  return Chain(x.value + y.value, 1, x, 1, y);
}
inline Var operator-(const Var& x, const Var& y) {
  return Chain(x.value - y.value, 1, x, -1, y);
}
inline Var operator*(const Var& x, const Var& y) {
  return Chain(x.value * y.value, y.value, x, x.value, y);
}
inline Var operator/(const Var& x, const Var& y) {
  const double ratio = x.value / y.value;
  return Chain(ratio, 1 / y.value, x, -ratio / y.value, y);
}
inline Var& operator+=(Var& x, const Var& y) { return x = x + y; }
inline Var& operator-=(Var& x, const Var& y) { return x = x - y; }
inline Var& operator*=(Var& x, const Var& y) { return x = x * y; }

// a + b c, in one slot.
inline double MultiplyAdd(double a, double b, double c) { return a + b * c; }
Var MultiplyAdd(const Var& a, const Var& b, const Var& c);

// Sqrt and Abs have slope 0 at 0. That is exact where they are multiplied by
// something that vanishes too, as in x |x|.
inline double Sqrt(double x) { return std::sqrt(x); }
inline Var Sqrt(const Var& x) {
  const double root = std::sqrt(x.value);
  return Chain(root, root > 0 ? 0.5 / root : 0, x);
}
inline double Abs(double x) { return std::abs(x); }
inline Var Abs(const Var& x) {
  if (x.value == 0) return 0;
  return x.value > 0 ? x : -x;
}
inline double Exp(double x) { return std::exp(x); }
inline Var Exp(const Var& x) {
  const double value = std::exp(x.value);
  return Chain(value, value, x);
}
inline double Sin(double x) { return std::sin(x); }
inline Var Sin(const Var& x) {
  return Chain(std::sin(x.value), std::cos(x.value), x);
}
inline double Cos(double x) { return std::cos(x); }
inline Var Cos(const Var& x) {
  return Chain(std::cos(x.value), -std::sin(x.value), x);
}
inline double Atan2(double y, double x) { return std::atan2(y, x); }
Var Atan2(const Var& y, const Var& x);

// base ≥ 0 and exponent ≥ 0.
Var Pow(const Var& base, const Var& exponent);

// On a tie these return their first argument, so a value at the edge of its
// range keeps its inward slope.
template <typename T>
T Max(const T& x, const std::type_identity_t<T>& floor) {
  return Value(x) >= Value(floor) ? x : floor;
}
template <typename T>
T Min(const T& x, const std::type_identity_t<T>& ceiling) {
  return Value(x) <= Value(ceiling) ? x : ceiling;
}
template <typename T>
T Clip(const T& x, const std::type_identity_t<T>& floor,
       const std::type_identity_t<T>& ceiling) {
  return Min(Max(x, floor), ceiling);
}

// Adds up many variables in few slots.
class Sum {
 public:
  // Leaves the terms uninitialised, even inside a std::vector.
  Sum() {}  // NOLINT(modernize-use-equals-default)

  void Clear() {
    value_ = 0;
    count_ = 0;
  }

  // Adds slope × δx to the tangent and nothing to the value.
  void AddTangent(double slope, const Var& x) {
    if (count_ == terms_.size()) [[unlikely]] {
      Gather();
    }
    const Term term = Partial(slope, x);
    terms_[count_].coefficient = term.coefficient;
    terms_[count_].slot = term.slot;
    count_ += term.coefficient != 0 ? 1 : 0;
  }

  void Add(const Var& x) { AddScaled(1, x); }

  void AddScaled(double factor, const Var& x) {
    value_ += factor * x.value;
    AddTangent(factor, x);
  }

  void AddProduct(const Var& x, const Var& y) {
    AddScaled(x.value, y);
    AddTangent(y.value, x);
  }

  double value() const { return value_; }

  // The sum so far. More may be added afterwards.
  Var Total() {
    if (count_ == 0) return value_;
    if (count_ > 1) Gather();
    return {value_, terms_[0]};
  }

 private:
  void Gather();  // Records the terms as one.

  double value_ = 0;
  std::size_t count_ = 0;
  std::array<Term, 48> terms_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MATH_VAR_H_
