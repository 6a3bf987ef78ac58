#include "plugin/math/tape.h"

#include <cstddef>

namespace mjgrad {

void Tape::Grow(std::size_t num_terms) { terms_.resize(2 * num_terms); }

}  // namespace mjgrad
