// Reads a log of controls and sensors from CSV, as spreadsheets and people save
// it. It knows no model.

#ifndef MJGRAD_TOOLS_CLI_LOG_TABLE_H_
#define MJGRAD_TOOLS_CLI_LOG_TABLE_H_

#include <cstddef>
#include <filesystem>
#include <string_view>

#include "tools/identification/log.h"

namespace mjgrad::tools {

inline constexpr std::size_t kMaxLogBytes = std::size_t{64} << 20;
inline constexpr std::size_t kMaxLogColumns = 16384;

// A pure function of the bytes. The state's columns are read only
// `with_state`, or if no sensor has one. Throws Error with the line and the
// cause.
LogTable ParseLog(std::string_view bytes, bool with_state = false);

// Errors also name the file. It may be a pipe.
LogTable ReadLog(const std::filesystem::path& path, bool with_state = false);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_LOG_TABLE_H_
