#include "tools/cli/log_text.h"

#include <rapidjson/encodedstream.h>
#include <rapidjson/memorystream.h>
#include <unicode/ucnv.h>
#include <unicode/ustring.h>
#include <unicode/utypes.h>

#include <algorithm>
#include <array>
#include <boost/range/iterator_range.hpp>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

// RapidJSON finds the width and byte order, with or without a mark. One-byte
// text that ICU rejects as UTF-8 is Windows-1252. ICU's own detector will not
// do: it judges by language, and a log of numbers has none.
const char* EncodingOf(std::string_view bytes) {
  UErrorCode status = U_ZERO_ERROR;
  u_strFromUTF8(nullptr, 0, nullptr, bytes.data(), bytes.size(), &status);
  const std::array names = {
      // In the order of rapidjson::UTFType.
      status == U_INVALID_CHAR_FOUND ? "windows-1252" : "UTF-8", "UTF-16LE",
      "UTF-16BE", "UTF-32LE", "UTF-32BE"};
  rapidjson::MemoryStream memory(bytes.data(), bytes.size());
  const rapidjson::AutoUTFInputStream<unsigned, decltype(memory)> in(memory);
  return names[in.GetType()];
}

std::string ToUtf8(std::string_view bytes, const char* encoding) {
  std::string text(bytes.size(), '\0');
  UErrorCode status;
  do {  // A second time if the text is longer than the bytes.
    status = U_ZERO_ERROR;
    text.resize(ucnv_convert("UTF-8", encoding, text.data(), text.size(),
                             bytes.data(), bytes.size(), &status));
  } while (status == U_BUFFER_OVERFLOW_ERROR);
  if (U_FAILURE(status)) throw Error(u_errorName(status));
  return text;
}

}  // namespace

std::string DecodeText(std::string_view bytes) {
  // What follows a UTF-8 mark may have been appended in Windows-1252.
  std::string text =
      ToUtf8(absl::StripPrefix(bytes, "\ufeff"), EncodingOf(bytes));
  // Python's csv module on Windows ends lines in CR CR LF.
  absl::StrReplaceAll(
      {{"\r\r\n", "\n"}, {"\r\n", "\n"}, {"\r", "\n"}, {"\ufeff", ""}}, &text);
  if (text.ends_with('\x1a')) text.pop_back();  // DOS's end-of-file mark.
  if (const auto zero = std::ranges::find(text, '\0'); zero != text.end()) {
    throw Error(absl::StrCat(
        "line ", 1 + std::count(text.begin(), zero, '\n'),
        ": a zero byte, so the file is a workbook, an archive, a NumPy array "
        "or other binary data, or is damaged; save the log as CSV"));
  }
  return text;
}

std::string_view StripBlanks(std::string_view text) {
  constexpr auto kBlanks = *(kSpace | '\t' | '\n');
  boost::iterator_range<std::string_view::iterator> inner;
  x3::parse(text.begin(), text.end(),
            kBlanks >> x3::raw[*(x3::char_('!', '~') | (kBlanks >> x3::char_))],
            inner);
  return {inner.begin(), inner.end()};
}

}  // namespace mjgrad::tools
