// The grammar of a log's rows, which Boost.Spirit scans.

#ifndef MJGRAD_TOOLS_CLI_LOG_ROW_H_
#define MJGRAD_TOOLS_CLI_LOG_ROW_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mjgrad::tools {

// Takes one row of RFC 4180 off `text`, and returns what is wrong with it, if
// anything. Cells lose their quotes and the blanks around them, and doubled
// quotes stay so. A space as the separator stands for any run of blanks.
std::optional<std::string> TakeRow(std::string_view& text, char separator,
                                   std::vector<std::string_view>& cells);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_LOG_ROW_H_
