// Turns the bytes of a saved log into text, and text into rows of cells. ICU
// recognises and converts the encoding, and RE2 matches the cells.

#ifndef MJGRAD_TOOLS_CLI_LOG_TEXT_H_
#define MJGRAD_TOOLS_CLI_LOG_TEXT_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mjgrad::tools {

inline constexpr std::size_t kMaxLogColumns = 16384;

// For a character class: plain, non-breaking, thin and zero-width spaces.
inline constexpr char kSpaces[] = R"(\p{Zs}\p{Cf})";

// Returns UTF-8 whose lines end in '\n', without byte-order marks. Throws Error
// on workbooks, archives and other binary files.
std::string DecodeText(std::string_view bytes);

// Takes one row of RFC 4180 off `text`, and returns what is wrong with it, if
// anything. Cells lose their quotes and the blanks around them, and doubled
// quotes stay so. A space as the separator stands for any run of blanks.
std::optional<std::string> TakeRow(std::string_view& text, char separator,
                                   std::vector<std::string_view>& cells);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_LOG_TEXT_H_
