// Slopes from the tape, and slopes that are exact to rounding to compare them
// with: the complex step, f'(x) = Im f(x + i h) / h, in extended precision.

#ifndef MJGRAD_TESTS_SUPPORT_EXACT_SLOPES_H_
#define MJGRAD_TESTS_SUPPORT_EXACT_SLOPES_H_

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstddef>
#include <functional>
#include <limits>
#include <vector>

#include "plugin/math/replay.h"
#include "plugin/math/tape.h"
#include "plugin/math/var.h"

namespace mjgrad::testing {

// A function's values, and its Jacobian with a row for each.
struct Slopes {
  std::vector<double> values;
  std::vector<double> jacobian;
};

using Vars = std::vector<Var>;

inline Slopes TapeSlopes(const std::vector<double>& x,
                         const std::function<Vars(const Vars&)>& function) {
  const int count = static_cast<int>(x.size());
  Tape tape;
  tape.Reset(count);
  const Tape::Recording recording(tape);
  Vars inputs(count);
  for (int i = 0; i < count; ++i) inputs[i] = Var::Input(x[i], i);
  const Vars outputs = function(inputs);
  Slopes slopes;
  for (const Var& output : outputs) slopes.values.push_back(output.value);
  slopes.jacobian.resize(outputs.size() * count);
  JacobianReplay().Compute(
      tape, std::array{JacobianBlock{outputs, 0, count, slopes.jacobian}});
  return slopes;
}

using Complex = std::complex<long double>;
using Complexes = std::vector<Complex>;

// |x|, continued from the real line.
inline Complex Magnitude(const Complex& x) { return x.real() < 0 ? -x : x; }

inline Slopes ComplexSlopes(
    const std::vector<double>& x,
    const std::function<Complexes(const Complexes&)>& function) {
  constexpr long double kStep = 1e-60L;
  Slopes slopes;
  for (std::size_t j = 0; j < x.size(); ++j) {
    Complexes inputs(x.begin(), x.end());
    inputs[j] += Complex(0, kStep);
    const Complexes outputs = function(inputs);
    slopes.values.resize(outputs.size());
    slopes.jacobian.resize(outputs.size() * x.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      slopes.values[i] = static_cast<double>(outputs[i].real());
      slopes.jacobian[i * x.size() + j] =
          static_cast<double>(outputs[i].imag() / kStep);
    }
  }
  return slopes;
}

// max |a − b| / max |b|, in machine epsilons. Infinite if it is not a number.
inline double Epsilons(const std::vector<double>& a,
                       const std::vector<double>& b) {
  if (a.size() != b.size()) return INFINITY;
  double error = 0;
  double size = std::numeric_limits<double>::min();
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (std::isnan(a[i] - b[i])) return INFINITY;
    error = std::max(error, std::abs(a[i] - b[i]));
    size = std::max(size, std::abs(b[i]));
  }
  return error / size / std::numeric_limits<double>::epsilon();
}

// The worst output's error. Its value and each xⱼ ∂/∂xⱼ have one unit, and are
// judged together; an input of zero counts as one.
inline double Epsilons(const std::vector<double>& x, const Slopes& ours,
                       const Slopes& exact) {
  if (ours.values.size() != exact.values.size()) return INFINITY;
  const auto row = [&x](const Slopes& slopes, std::size_t i) {
    std::vector<double> entries = {slopes.values[i]};
    for (std::size_t j = 0; j < x.size(); ++j) {
      entries.push_back((x[j] == 0 ? 1 : x[j]) *
                        slopes.jacobian[i * x.size() + j]);
    }
    return entries;
  };
  double worst = 0;
  for (std::size_t i = 0; i < exact.values.size(); ++i)
    worst = std::max(worst, Epsilons(row(ours, i), row(exact, i)));
  return worst;
}

// The same for a function of ours and its closed form, at x.
inline double Epsilons(
    const std::vector<double>& x, const std::function<Vars(const Vars&)>& ours,
    const std::function<Complexes(const Complexes&)>& exact) {
  return Epsilons(x, TapeSlopes(x, ours), ComplexSlopes(x, exact));
}

}  // namespace mjgrad::testing

#endif  // MJGRAD_TESTS_SUPPORT_EXACT_SLOPES_H_
