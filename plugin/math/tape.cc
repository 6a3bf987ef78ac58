#include "plugin/math/tape.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <new>
#include <span>
#include <string_view>

namespace mjgrad {

void Tape::Grow(std::size_t num_terms) {
  if (num_terms > std::numeric_limits<std::uint32_t>::max() / 2) {
    throw std::bad_alloc();  // ends_ could not count them.
  }
  // Rollouts keep thousands of tapes, so the slack is small.
  const std::size_t size =
      std::max(num_terms + num_terms / 8 + 64, terms_.size());
  terms_.reserve(size);
  terms_.resize(size);
}

int Tape::PushBlock(std::span<const Term> inputs, int num_outputs) {
  const int first_input = num_slots();
  for (const Term& input : inputs) Push({&input, 1});
  const int first_output = num_slots();
  for (int i = 0; i < num_outputs; ++i) Push({});
  blocks_.push_back(
      {owned_[blocks_.size()].get(), first_input, first_output, num_slots()});
  return first_output;
}

std::string_view Tape::failure() const {
  for (const BlockSlots& slots : blocks_) {
    if (!slots.block->failure().empty()) return slots.block->failure();
  }
  return {};
}

}  // namespace mjgrad
