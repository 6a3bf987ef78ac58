#include "tools/cli/log_row.h"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "tools/cli/log_table.h"
#include "tools/cli/log_text.h"

namespace mjgrad::tools {

RowSplitter::RowSplitter(char separator)
    : ends_(separator == ' ' ? " \t\n" : std::string{separator, '\n'}),
      plain_("", ends_, ""),
      quoted_("", ends_, "\"") {}

std::optional<std::string> RowSplitter::Take(
    std::string_view& text, std::vector<std::string_view>& cells) {
  cells.clear();
  for (std::string token; cells.size() < kMaxLogColumns;) {
    text = SkipSpaces(text, /*tabs=*/ends_[0] != '\t');
    const bool quoted = text.starts_with('"');
    auto next = text.begin();
    (quoted ? quoted_ : plain_)(next, text.end(), token);
    std::string_view cell(text.begin(), next);
    text.remove_prefix(cell.size());
    const bool ended = !cell.empty() && absl::StrContains(ends_, cell.back());
    const bool last = !ended || cell.back() == '\n';
    cell = StripBlanks(cell.substr(0, cell.size() - ended));
    if (quoted) {
      cell.remove_prefix(1);
      if (!absl::ConsumeSuffix(&cell, "\"") ||
          absl::StrContains(absl::StrReplaceAll(cell, {{"\"\"", ""}}), '"')) {
        return "a quote is never closed, or text follows its end";
      }
    }
    if (quoted || !cell.empty() || ends_[0] != ' ') {
      cells.push_back(StripBlanks(cell));
    }
    if (last) return std::nullopt;
  }
  return absl::StrCat("more than the limit of ", kMaxLogColumns, " columns");
}

}  // namespace mjgrad::tools
