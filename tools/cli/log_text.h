// Turns the bytes of a saved log into plain text.

#ifndef MJGRAD_TOOLS_CLI_LOG_TEXT_H_
#define MJGRAD_TOOLS_CLI_LOG_TEXT_H_

#include <string>
#include <string_view>

namespace mjgrad::tools {

// Returns UTF-8 whose lines end in '\n', without byte-order marks. Reads UTF-8,
// UTF-16 and UTF-32, and anything else as Windows-1252. Throws Error on
// workbooks, archives and other binary files.
std::string DecodeText(std::string_view bytes);

// The length in bytes of the blank that `text` starts with, or 0. Non-breaking,
// thin and zero-width spaces count.
int LeadingBlank(std::string_view text);

std::string_view StripBlanks(std::string_view text);

// `text` in quotes for a message: shortened, and without control characters.
std::string Quoted(std::string_view text);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_LOG_TEXT_H_
