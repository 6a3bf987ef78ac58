// A log as columns of numbers under headings. It knows no model and no file
// format.

#ifndef MJGRAD_TOOLS_IDENTIFICATION_LOG_H_
#define MJGRAD_TOOLS_IDENTIFICATION_LOG_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace mjgrad::tools {

// What a column holds. The inputs come first, and the state last.
enum class Field {
  kControl,
  kJointForce,
  kBodyForce,
  kMocapPosition,
  kMocapRotation,
  kSensor,
  kPosition,
  kVelocity,
  kActivation,
};
inline constexpr int kNumInputs = static_cast<int>(Field::kSensor);

// A heading is one of these, a dot and the rest. In the order of Field.
inline constexpr std::array<std::string_view, 9> kFieldNames = {
    "ctrl",   "qfrc_applied", "xfrc_applied", "mocap_pos", "mocap_quat",
    "sensor", "qpos",         "qvel",         "act"};

inline bool IsState(Field field) { return field > Field::kSensor; }

struct LogColumn {
  Field field = Field::kSensor;
  std::string name;            // The whole heading.
  std::vector<double> values;  // One for each row: finite, or NaN for a gap.
};

struct LogTable {
  std::vector<double> times;  // In s, increasing. Never empty.
  // Of each row in the file, from 1. Empty if the log is no file.
  std::vector<int> lines;
  int header_line = 0;
  std::vector<LogColumn> columns;
  std::vector<std::string> other_columns;  // Headings that were not read.
  // The first row's numbers in those that are columns of the state.
  std::map<std::string, double> unread_start;
  std::vector<std::string> notes;  // What was assumed, for the user.
};

// UTF-8 `text` in quotes for a message: shortened, and without control
// characters.
inline std::string Quoted(std::string_view text) {
  std::size_t length = std::min<std::size_t>(text.size(), 60);
  while (length < text.size() && (text[length] & 0xc0) == 0x80) ++length;
  std::string shown(text.substr(0, length));
  std::ranges::replace_if(shown, absl::ascii_iscntrl, '?');
  return absl::StrCat("'", shown, length < text.size() ? "...'" : "'");
}

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_IDENTIFICATION_LOG_H_
