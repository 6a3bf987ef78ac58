#include "tools/cli/log_text.h"

#include <re2/re2.h>
#include <unicode/ucnv.h>
#include <unicode/ucsdet.h>
#include <unicode/utypes.h>

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

// ICU tells one-byte encodings apart by their languages, and a log of numbers
// has none. So what it does not recognise as Unicode is Windows-1252.
std::string ToUtf8(std::string_view bytes) {
  constexpr int kNoEvidence = 10;  // ICU's confidence in UTF-16, for any bytes.
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&status));
  ucsdet_setText(detector.getAlias(), bytes.data(), bytes.size(), &status);
  int count = 0;
  const UCharsetMatch** matches =
      ucsdet_detectAll(detector.getAlias(), &count, &status);
  const char* encoding = "windows-1252";
  while (count-- > 0) {  // The likeliest comes last.
    const char* name = ucsdet_getName(matches[count], &status);
    if (std::string_view(name).starts_with("UTF") &&
        ucsdet_getConfidence(matches[count], &status) > kNoEvidence) {
      encoding = name;
    }
  }
  std::string text(bytes.size(), '\0');
  do {  // A second time if the text is longer than the bytes.
    status = U_ZERO_ERROR;
    text.resize(ucnv_convert("UTF-8", encoding, text.data(), text.size(),
                             bytes.data(), bytes.size(), &status));
  } while (status == U_BUFFER_OVERFLOW_ERROR);
  if (U_FAILURE(status)) throw Error(u_errorName(status));
  return text;
}

// Captures a quoted cell or a plain one, and then the separator if one follows.
const RE2& CellPattern(char separator) {
  thread_local std::map<char, RE2> patterns;
  if (!patterns.contains(separator)) {
    const std::string blank =
        absl::StrCat(kSpaces, separator == '\t' ? "" : R"(\t)");
    const std::string between =
        separator == ' ' ? R"( \t)" : absl::StrFormat(R"(\x%02x)", separator);
    patterns.try_emplace(
        separator,
        absl::Substitute(R"re([$0]*(?:"[$0\s]*((?:[^"]|"")*?)[$0\s]*")re"
                         R"re(|([^$1\n]*?))[$0]*(?:\n|\z|([$1])))re",
                         blank, between));
  }
  return patterns.at(separator);
}

}  // namespace

std::string DecodeText(std::string_view bytes) {
  constexpr std::pair<std::string_view, std::string_view> kSignatures[] = {
      {"PK\x03\x04", "a workbook or a zip archive"},
      {"\xd0\xcf\x11\xe0", "an Excel workbook"},
      {"\x1f\x8b", "compressed with gzip"},
      {"\x93NUMPY", "a NumPy array"}};
  for (const auto& [signature, kind] : kSignatures) {
    if (bytes.starts_with(signature)) {
      throw Error(absl::StrCat("the file is ", kind, "; save the log as CSV"));
    }
  }
  std::string text = ToUtf8(bytes);
  // Python's csv module on Windows ends lines in CR CR LF.
  absl::StrReplaceAll(
      {{"\r\r\n", "\n"}, {"\r\n", "\n"}, {"\r", "\n"}, {"\ufeff", ""}}, &text);
  if (text.ends_with('\x1a')) text.pop_back();  // DOS's end-of-file mark.
  if (const auto zero = std::ranges::find(text, '\0'); zero != text.end()) {
    throw Error(absl::StrCat(
        "line ", 1 + std::count(text.begin(), zero, '\n'),
        ": a zero byte; the file is binary or damaged, and a log is CSV text"));
  }
  return text;
}

std::optional<std::string> TakeRow(std::string_view& text, char separator,
                                   std::vector<std::string_view>& cells) {
  const RE2& pattern = CellPattern(separator);
  cells.clear();
  while (cells.size() < kMaxLogColumns) {
    std::string_view quoted, plain, more;
    RE2::Consume(&text, pattern, &quoted, &plain, &more);  // Anything matches.
    if (plain.starts_with('"')) {
      return "a quote is never closed, or text follows its end";
    }
    cells.push_back(plain.empty() ? quoted : plain);
    if (more.empty()) return std::nullopt;
  }
  return absl::StrCat("more than the limit of ", kMaxLogColumns, " columns");
}

}  // namespace mjgrad::tools
