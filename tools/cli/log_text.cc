#include "tools/cli/log_text.h"

#include <unicode/ucnv.h>
#include <unicode/ucsdet.h>
#include <unicode/uniset.h>
#include <unicode/unistr.h>
#include <unicode/utypes.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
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

// The spaces, and `more`. The set lasts as long as the program.
const icu::UnicodeSet& SpacesAnd(std::string_view more) {
  UErrorCode status = U_ZERO_ERROR;
  auto* const set = new icu::UnicodeSet(
      absl::StrCat("[", kSpaces, more, "]").c_str(), status);
  if (U_FAILURE(status)) throw Error(u_errorName(status));
  return *set->freeze();
}

std::string_view Skip(std::string_view text, const icu::UnicodeSet& set) {
  return text.substr(set.spanUTF8(text.data(), text.size(), USET_SPAN_SIMPLE));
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
  // What follows a UTF-8 mark may have been appended in another encoding.
  std::string text = ToUtf8(absl::StripPrefix(bytes, "\ufeff"));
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

std::string_view SkipSpaces(std::string_view text, bool tabs) {
  static const icu::UnicodeSet& spaces = SpacesAnd("");
  static const icu::UnicodeSet& with_tabs = SpacesAnd(R"(\t)");
  return Skip(text, tabs ? with_tabs : spaces);
}

std::string_view StripBlanks(std::string_view text) {
  static const icu::UnicodeSet& blanks = SpacesAnd(R"(\t\n)");
  text = Skip(text, blanks);
  return text.substr(
      0, blanks.spanBackUTF8(text.data(), text.size(), USET_SPAN_SIMPLE));
}

}  // namespace mjgrad::tools
