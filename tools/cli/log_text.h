// Turns the bytes of a saved log into text, and says what is blank in it.

#ifndef MJGRAD_TOOLS_CLI_LOG_TEXT_H_
#define MJGRAD_TOOLS_CLI_LOG_TEXT_H_

#include <boost/spirit/home/x3.hpp>
#include <string>
#include <string_view>

namespace mjgrad::tools {

namespace x3 = boost::spirit::x3;

// A plain, non-breaking, thin or zero-width space.
inline constexpr auto kSpace = x3::lit(' ') | "\u00a0" | "\u2007" | "\u2009" |
                               "\u200b" | "\u200e" | "\u200f" | "\u202f" |
                               "\u2060" | "\u3000";

// Returns UTF-8 whose lines end in '\n', without byte-order marks. Throws Error
// on binary files.
std::string DecodeText(std::string_view bytes);

// `text` without the spaces, tabs and line ends around it.
std::string_view StripBlanks(std::string_view text);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_LOG_TEXT_H_
