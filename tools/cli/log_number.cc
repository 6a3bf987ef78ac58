#include "tools/cli/log_number.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "tools/cli/log_text.h"
#include "tools/identification/log.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

constexpr std::string_view kGaps[] = {"",     "nan",  "-nan", "na", "n/a",
                                      "#n/a", "null", "none", "-"};

char OtherMark(char mark) { return mark == '.' ? ',' : '.'; }

std::string NumberPattern(char decimal_mark) {
  constexpr char kSign[] = "[-+\u2212\u2013]?";
  const std::string whole =
      absl::Substitute(R"((?:\d+|[1-9]\d{0,2}(?:[$0$1'’]\d{3})+))", kSpaces,
                       OtherMark(decimal_mark));
  return absl::Substitute(R"($0(?:$1(?:[$2]\d*)?|[$2]\d+)(?:[eE]$0\d+)?)",
                          kSign, whole, decimal_mark);
}

bool IsNumberWith(std::string_view text, char decimal_mark) {
  static const auto* const kWithPoint = new RE2(NumberPattern('.'));
  static const auto* const kWithComma = new RE2(NumberPattern(','));
  return RE2::FullMatch(text, decimal_mark == '.' ? *kWithPoint : *kWithComma);
}

// The number as C writes it.
std::string Plain(std::string_view number, char decimal_mark) {
  std::string plain =
      absl::StrReplaceAll(number, {{"\u2212", "-"}, {"\u2013", "-"}});
  std::erase_if(plain, [&](char c) {
    return !absl::ascii_isalnum(c) && c != '-' && c != decimal_mark;
  });
  std::ranges::replace(plain, decimal_mark, '.');
  return plain;
}

}  // namespace

bool IsNumber(std::string_view cell) {
  return IsNumberWith(cell, '.') || IsNumberWith(cell, ',');
}

bool IsGap(std::string_view cell) {
  return std::ranges::any_of(kGaps, [&](std::string_view gap) {
    return absl::EqualsIgnoreCase(cell, gap);
  });
}

void NumberReader::Observe(std::string_view cell, int line) {
  const bool with_point = IsNumberWith(cell, '.');
  if (with_point == IsNumberWith(cell, ',')) return;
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

double NumberReader::Read(std::string_view cell) const {
  if (IsGap(cell)) return std::numeric_limits<double>::quiet_NaN();
  // Where commas separate cells, a point is a decimal point unless shown not.
  const char mark =
      decimal_mark_ == 0 && separator_ == ',' ? '.' : decimal_mark_;
  const char assumed = mark == 0 ? '.' : mark;
  const bool fits = IsNumberWith(cell, assumed);
  if (!fits && !IsNumber(cell)) {
    throw Error(absl::StrCat(
        Quoted(cell), " is not a number; leave the cell empty for a gap"));
  }
  const bool ambiguous =
      mark == 0
          ? cell.find_first_of(".,") != std::string_view::npos
          : !groups_thousands_ && absl::StrContains(cell, OtherMark(mark));
  if (ambiguous || !fits) {
    throw Error(absl::StrCat(
        Quoted(cell),
        " is ambiguous, because its mark may separate thousands or decimals; "
        "save the log with one decimal mark, no thousands separators and at "
        "least four decimals"));
  }
  double value = 0;
  constexpr double kLargest = 1e100;  // Sums of squares must stay finite.
  if (!absl::SimpleAtod(Plain(cell, assumed), &value) ||
      !(std::abs(value) <= kLargest)) {
    throw Error(absl::StrCat(Quoted(cell), " is too large"));
  }
  return value;
}

}  // namespace mjgrad::tools
