#include "tools/cli/log_number.h"

#include <algorithm>
#include <boost/spirit/home/x3.hpp>
#include <cmath>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tools/cli/log_text.h"
#include "tools/identification/log.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

constexpr std::string_view kGaps[] = {"",     "nan",  "-nan", "na", "n/a",
                                      "#n/a", "null", "none", "-"};

char OtherMark(char mark) { return mark == '.' ? ',' : '.'; }

// Any number, also with a Unicode minus or with its thousands set off.
bool MatchesNumber(std::string_view cell, char decimal_mark) {
  const auto digit = x3::char_('0', '9');
  const auto sign = -(x3::lit('+') | '-' | "\u2212" | "\u2013");
  const auto group = (kSpace | OtherMark(decimal_mark) | '\'' | "\u2019") >>
                     x3::repeat(3)[digit];
  const auto whole = ((x3::repeat(1, 3)[digit] - '0') >> +group) | +digit;
  const auto mantissa =
      (whole >> -(decimal_mark >> *digit)) | (decimal_mark >> +digit);
  const auto exponent = (x3::lit('e') | 'E') >> sign >> +digit;
  return x3::parse(cell.begin(), cell.end(),
                   sign >> mantissa >> -exponent >> x3::eoi);
}

// Nothing if `cell` is no number with this decimal mark.
std::optional<double> ParseNumber(std::string_view cell, char decimal_mark) {
  const auto is_plain = [&](char c) {
    return absl::ascii_isdigit(c) || c == decimal_mark || c == '-' ||
           c == '+' || c == 'e' || c == 'E';
  };
  std::string plain(cell);
  if (!std::ranges::all_of(cell, is_plain)) {
    if (!MatchesNumber(cell, decimal_mark)) return std::nullopt;
    absl::StrReplaceAll({{"\u2212", "-"}, {"\u2013", "-"}}, &plain);
    std::erase_if(plain, [&](char c) { return !is_plain(c); });
  }
  std::ranges::replace(plain, decimal_mark, '.');
  double value = 0;
  if (!absl::SimpleAtod(plain, &value)) return std::nullopt;
  return value;
}

}  // namespace

bool IsNumber(std::string_view cell) {
  return ParseNumber(cell, '.') || ParseNumber(cell, ',');
}

bool IsGap(std::string_view cell) {
  return std::ranges::any_of(kGaps, [&](std::string_view gap) {
    return absl::EqualsIgnoreCase(cell, gap);
  });
}

void NumberReader::Observe(std::string_view cell, int line) {
  // Only a mark other than the known one can tell anything new.
  if (std::ranges::none_of(cell, [&](char c) {
        return (c == '.' || c == ',') && c != decimal_mark_;
      })) {
    return;
  }
  const bool with_point = ParseNumber(cell, '.').has_value();
  if (with_point == ParseNumber(cell, ',').has_value()) return;
  const char mark = with_point ? '.' : ',';
  // "1.234.567" proves nothing: it is also what a spreadsheet that expects
  // decimal commas makes of 1.234567.
  if (!absl::StrContains(cell, mark)) return;
  if (decimal_mark_ == 0) {
    decimal_mark_ = mark;
    witness_ = absl::StrCat(Quoted(cell), " on line ", line);
  } else if (decimal_mark_ != mark) {
    throw Error(absl::StrCat(Quoted(cell), " and ", witness_,
                             " have different decimal marks; use one"));
  }
  groups_thousands_ |= absl::StrContains(cell, OtherMark(mark));
}

std::optional<double> NumberReader::Guess(std::string_view cell) const {
  return ParseNumber(cell, decimal_mark_ == 0 ? '.' : decimal_mark_);
}

double NumberReader::Read(std::string_view cell) const {
  const std::optional<double> value = Guess(cell);
  if (!value && IsGap(cell)) return std::numeric_limits<double>::quiet_NaN();
  // Where commas separate cells, a point is a decimal point unless shown not.
  const char mark =
      decimal_mark_ == 0 && separator_ == ',' ? '.' : decimal_mark_;
  if (!value && !IsNumber(cell)) {
    throw Error(absl::StrCat(
        Quoted(cell), " is not a number; leave the cell empty for a gap"));
  }
  const bool ambiguous =
      mark == 0
          ? cell.find_first_of(".,") != std::string_view::npos
          : !groups_thousands_ && absl::StrContains(cell, OtherMark(mark));
  if (ambiguous || !value) {
    throw Error(absl::StrCat(
        Quoted(cell),
        " is ambiguous, because its mark may separate thousands or decimals; "
        "save the log with one decimal mark, no thousands separators and at "
        "least four decimals"));
  }
  constexpr double kLargest = 1e100;  // Sums of squares must stay finite.
  if (!(std::abs(*value) <= kLargest)) {
    throw Error(absl::StrCat(Quoted(cell), " is too large"));
  }
  return *value;
}

}  // namespace mjgrad::tools
