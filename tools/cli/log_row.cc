#include "tools/cli/log_row.h"

#include <boost/spirit/home/x3.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tools/cli/log_table.h"
#include "tools/cli/log_text.h"

namespace mjgrad::tools {

std::optional<std::string> TakeRow(std::string_view& text, char separator,
                                   std::vector<std::string_view>& cells) {
  const auto keep = [&](const auto& match) {
    cells.push_back(
        StripBlanks({x3::_attr(match).begin(), x3::_attr(match).end()}));
    x3::_pass(match) = cells.size() <= kMaxLogColumns;
  };
  const auto if_spaced = x3::eps(separator == ' ');
  const auto blanks = *(kSpace | (x3::lit('\t') - separator));
  const auto end = '\n' | x3::eoi;
  const auto quoted = '"' >> x3::raw[*(~x3::char_('"') | "\"\"")] >> '"';
  // A quote within a plain cell, as in 5" wheel, is text.
  const auto plain =
      x3::raw[*(x3::char_ - separator - end - (if_spaced >> '\t'))] - '"';
  const auto cell = blanks >> (quoted[keep] | plain[keep]) >> blanks;
  const auto row = cell % (separator | (if_spaced - end)) >> end;

  cells.clear();
  auto rest = text.begin();
  if (x3::parse(rest, text.end(), row)) {
    text = {rest, text.end()};
    return std::nullopt;
  }
  return cells.size() > kMaxLogColumns
             ? absl::StrCat("more than the limit of ", kMaxLogColumns,
                            " columns")
             : "a quote is never closed, or text follows its end";
}

}  // namespace mjgrad::tools
