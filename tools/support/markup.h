// Keeps text as text in SVG and HTML.

#ifndef MJGRAD_TOOLS_SUPPORT_MARKUP_H_
#define MJGRAD_TOOLS_SUPPORT_MARKUP_H_

#include <string>
#include <string_view>

namespace mjgrad::tools {

// Any bytes are safe: markup is escaped, and what XML cannot hold becomes
// U+FFFD.
std::string Escape(std::string_view text);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_SUPPORT_MARKUP_H_
