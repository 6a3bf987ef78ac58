// Reads a log of controls and sensors from CSV, as spreadsheets and people save
// it. It knows no model.

#ifndef MJGRAD_TOOLS_CLI_LOG_TABLE_H_
#define MJGRAD_TOOLS_CLI_LOG_TABLE_H_

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace mjgrad::tools {

inline constexpr std::size_t kMaxLogBytes = std::size_t{64} << 20;
inline constexpr std::size_t kMaxLogColumns = 16384;

inline constexpr std::string_view kControlPrefix = "ctrl.";
inline constexpr std::string_view kSensorPrefix = "sensor.";

struct LogColumn {
  std::string name;            // Starts with one of the prefixes above.
  std::vector<double> values;  // One for each row: finite, or NaN for a gap.
};

struct LogTable {
  std::vector<double> times;  // In s, increasing. Never empty.
  std::vector<int> lines;     // Of each row in the file, from 1.
  int header_line = 0;
  std::vector<LogColumn> columns;
  std::vector<std::string> other_columns;  // Headings that were not read.
};

// A pure function of the bytes. Throws Error with the line and the cause.
LogTable ParseLog(std::string_view bytes);

// Errors also name the file. It may be a pipe.
LogTable ReadLog(const std::filesystem::path& path);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_LOG_TABLE_H_
