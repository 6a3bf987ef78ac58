// Turns the bytes of a saved log into text. ICU recognises and converts the
// encoding, and knows which characters are blank.

#ifndef MJGRAD_TOOLS_CLI_LOG_TEXT_H_
#define MJGRAD_TOOLS_CLI_LOG_TEXT_H_

#include <string>
#include <string_view>

namespace mjgrad::tools {

// For a character class: plain, non-breaking, thin and zero-width spaces.
inline constexpr char kSpaces[] = R"(\p{Zs}\p{Cf})";

// Returns UTF-8 whose lines end in '\n', without byte-order marks. Throws Error
// on workbooks, archives and other binary files.
std::string DecodeText(std::string_view bytes);

// `text` without the spaces that begin it, and the `tabs` among them.
std::string_view SkipSpaces(std::string_view text, bool tabs);

// `text` without the spaces, tabs and line ends around it.
std::string_view StripBlanks(std::string_view text);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_LOG_TEXT_H_
