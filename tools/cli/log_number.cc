#include "tools/cli/log_number.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "tools/cli/log_text.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

constexpr std::string_view kGaps[] = {"",     "nan",  "-nan", "na", "n/a",
                                      "#n/a", "null", "none", "-"};

char OtherMark(char mark) { return mark == '.' ? ',' : '.'; }

void TakeSign(std::string_view& text, std::string& plain) {
  for (const std::string_view minus : {"-", "\u2212", "\u2013"}) {
    if (absl::ConsumePrefix(&text, minus)) {
      plain += '-';
      return;
    }
  }
  absl::ConsumePrefix(&text, "+");
}

// Returns how many there were.
std::size_t TakeDigits(std::string_view& text, std::string& plain) {
  const std::size_t count =
      std::ranges::find_if_not(text, absl::ascii_isdigit) - text.begin();
  plain += text.substr(0, count);
  text.remove_prefix(count);
  return count;
}

bool SkipGroupMark(std::string_view& text, char decimal_mark) {
  const int blank =
      text.starts_with('\t') || text.starts_with('\n') ? 0 : LeadingBlank(text);
  text.remove_prefix(blank);
  return blank > 0 ||
         absl::ConsumePrefix(&text, decimal_mark == '.' ? "," : ".") ||
         absl::ConsumePrefix(&text, "'") ||
         absl::ConsumePrefix(&text, "\u2019");
}

// The number as C writes it, if `text` is one with this decimal mark.
std::optional<std::string> Plain(std::string_view text, char decimal_mark) {
  std::string plain;
  TakeSign(text, plain);
  const bool leading_zero = text.starts_with('0');
  std::size_t digits = TakeDigits(text, plain);
  if (digits >= 1 && digits <= 3 && !leading_zero) {
    while (SkipGroupMark(text, decimal_mark)) {
      if (TakeDigits(text, plain) != 3) return std::nullopt;
    }
  }
  if (absl::ConsumePrefix(&text, {&decimal_mark, 1})) {
    plain += '.';
    digits += TakeDigits(text, plain);
  }
  if (digits == 0) return std::nullopt;
  if (absl::ConsumePrefix(&text, "e") || absl::ConsumePrefix(&text, "E")) {
    plain += 'e';
    TakeSign(text, plain);
    if (TakeDigits(text, plain) == 0) return std::nullopt;
  }
  if (!text.empty()) return std::nullopt;
  return plain;
}

}  // namespace

void NumberReader::Observe(std::string_view cell, int line) {
  const bool with_point = Plain(cell, '.').has_value();
  if (with_point == Plain(cell, ',').has_value()) return;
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
  for (const std::string_view gap : kGaps) {
    if (absl::EqualsIgnoreCase(cell, gap)) {
      return std::numeric_limits<double>::quiet_NaN();
    }
  }
  // Where commas separate cells, a point is a decimal point unless shown not.
  const char mark =
      decimal_mark_ == 0 && separator_ == ',' ? '.' : decimal_mark_;
  const std::optional<std::string> plain = Plain(cell, mark == 0 ? '.' : mark);
  if (!plain && !Plain(cell, mark == ',' ? '.' : ',')) {
    throw Error(absl::StrCat(
        Quoted(cell), " is not a number; leave the cell empty for a gap"));
  }
  const bool ambiguous =
      mark == 0
          ? cell.find_first_of(".,") != std::string_view::npos
          : !groups_thousands_ && absl::StrContains(cell, OtherMark(mark));
  if (ambiguous || !plain) {
    throw Error(absl::StrCat(
        Quoted(cell),
        " is ambiguous, because its mark may separate thousands or decimals; "
        "save the log with one decimal mark, no thousands separators and at "
        "least four decimals"));
  }
  double value = 0;
  constexpr double kLargest = 1e100;  // Sums of squares must stay finite.
  if (!absl::SimpleAtod(*plain, &value) || !(std::abs(value) <= kLargest)) {
    throw Error(absl::StrCat(Quoted(cell), " is too large"));
  }
  return value;
}

}  // namespace mjgrad::tools
