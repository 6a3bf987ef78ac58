#include "plugin/math/var.h"

#include <cmath>

#include "plugin/math/tape.h"

namespace mjgrad {

Var Record(double value, Term a, Term b) {
  Tape& tape = Tape::Current();
  return {value, {1, tape.Close(Append(Append(tape.Open(2), a), b))}};
}

Var MultiplyAdd(const Var& a, const Var& b, const Var& c) {
  return Linearized(a.value + b.value * c.value, Partial(1, a),
                    Partial(c.value, b), Partial(b.value, c));
}

Var Atan2(const Var& y, const Var& x) {
  const double squared = x.value * x.value + y.value * y.value;
  if (squared == 0) return 0;
  return Chain(std::atan2(y.value, x.value), x.value / squared, y,
               -y.value / squared, x);
}

Var Pow(const Var& base, const Var& exponent) {
  if (!exponent.active()) {
    if (exponent.value == 1) return base;
    if (exponent.value == 2) return base * base;
  }
  const double value = std::pow(base.value, exponent.value);
  if (base.value == 0) return value;
  return Chain(value, exponent.value * value / base.value, base,
               value * std::log(base.value), exponent);
}

void Sum::Gather() {
  terms_[0] = {1, Tape::Current().Push({terms_.data(), count_})};
  count_ = 1;
}

}  // namespace mjgrad
