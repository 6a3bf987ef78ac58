#include "plugin/mujoco_data/side_comparison.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <span>

#include "absl/status/status.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad {
namespace {

// Chance puts this many events on the same side once in 10¹² times.
constexpr int kConvincingEvents = 40;

// An entry that changes less often than once in this many turns is let go.
constexpr int kTurnsPerChange = 16;

std::int64_t OrderedBits(double value) {
  const auto bits = std::bit_cast<std::int64_t>(value + 0.0);  // −0 becomes 0.
  return bits < 0 ? bits ^ std::numeric_limits<std::int64_t>::max() : bits;
}

// Whether turn² times the golden ratio has a fraction over ½. No counter's
// period keeps in step with that.
int LeadingSide(std::uint64_t turn) {
  return static_cast<int>((turn * turn * 0x9e3779b97f4a7c15) >> 63);
}

}  // namespace

void SideComparison::Add(int side, bool first) {
  for (std::size_t i = 0; i < ranges_.size(); ++i) {
    const std::int64_t value = OrderedBits(values_[side][i]);
    Range& range = ranges_[i][side];
    range = first ? Range{value, value, value, 0}
                  : Range{std::min(range.lowest, value),
                          std::max(range.highest, value), value,
                          range.changes + (value != range.last ? 1 : 0)};
  }
}

bool SideComparison::Judge(int turns, std::optional<std::size_t>& entry) const {
  bool in_doubt = false;
  for (std::size_t i = 0; i < ranges_.size(); ++i) {
    const auto& [a, b] = ranges_[i];
    const bool apart = a.highest < b.lowest || b.highest < a.lowest;
    // A passing event makes two changes.
    const int changes = a.changes + b.changes;
    const bool lopsided = (a.changes == 0) != (b.changes == 0) &&
                          turns < kTurnsPerChange * (changes + 1);
    if ((apart && turns >= kConvincingEvents) ||
        (lopsided && changes >= 2 * kConvincingEvents)) {
      entry = i;
      return false;
    }
    in_doubt |= apart || lopsided;
  }
  return in_doubt;
}

absl::Status SideComparison::Find(std::size_t size, Sample sample,
                                  std::optional<std::size_t>& entry) {
  entry.reset();
  ranges_.resize(size);
  for (const int side : {0, 1}) {
    values_[side].resize(size);
    MJGRAD_RETURN_IF_ERROR(sample(side, values_[side]));
  }
  if (size == 0 || std::memcmp(values_[0].data(), values_[1].data(),
                               size * sizeof(double)) == 0) {
    return absl::OkStatus();
  }
  // The very first call may have differed by remembering another state.
  MJGRAD_RETURN_IF_ERROR(sample(0, values_[0]));
  for (const int side : {0, 1}) Add(side, /*first=*/true);
  for (int turns = 1; Judge(turns, entry); ++turns) {
    for (const int side : {LeadingSide(turns), 1 - LeadingSide(turns)}) {
      MJGRAD_RETURN_IF_ERROR(sample(side, values_[side]));
      Add(side, /*first=*/false);
    }
  }
  return absl::OkStatus();
}

}  // namespace mjgrad
