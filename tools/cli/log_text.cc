#include "tools/cli/log_text.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

using std::literals::operator""sv;

constexpr std::string_view kBlanks[] = {" ",      "\t",     "\n",     "\u00a0",
                                        "\u2007", "\u2009", "\u200b", "\u200e",
                                        "\u200f", "\u202f", "\u2060", "\u3000"};

// Windows-1252 differs from Unicode only in the bytes 0x80 to 0x9f.
constexpr std::u16string_view kWindows1252 =
    u"€\ufffd‚ƒ„…†‡ˆ‰Š‹Œ\ufffdŽ\ufffd\ufffd‘’“”•–—˜™š›œ\ufffdžŸ";
static_assert(kWindows1252.size() == 32);

bool IsContinuation(char byte) { return (byte & 0xc0) == 0x80; }

void AppendUtf8(char32_t code, std::string& text) {
  const int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  const unsigned lead = more == 0 ? 0 : 0xff80U >> more;
  text += static_cast<char>(lead | code >> (6 * more));
  for (int i = more - 1; i >= 0; --i) {
    text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3f));
  }
}

bool IsUtf8(std::string_view bytes) {
  int pending = 0;
  for (const unsigned char byte : bytes) {
    if (IsContinuation(byte) != (pending > 0)) return false;
    if (byte == 0xc0 || byte == 0xc1 || byte > 0xf4) return false;
    pending = pending > 0 ? pending - 1
                          : (byte >= 0xc0) + (byte >= 0xe0) + (byte >= 0xf0);
  }
  return pending == 0;
}

[[noreturn]] void Fail(std::string_view text_before, std::string_view reason) {
  throw Error(absl::StrCat("line ", 1 + std::ranges::count(text_before, '\n'),
                           ": ", reason));
}

// UTF-16 or UTF-32, in units of `width` bytes.
std::string FromWide(std::string_view bytes, std::size_t width,
                     bool big_endian) {
  std::string text;
  const auto next_unit = [&] {
    if (bytes.size() < width) Fail(text, "the file ends inside a character");
    char32_t unit = 0;
    for (std::size_t i = 0; i < width; ++i) {
      unit = unit << 8 |
             static_cast<unsigned char>(bytes[big_endian ? i : width - 1 - i]);
    }
    bytes.remove_prefix(width);
    return unit;
  };
  while (!bytes.empty()) {
    char32_t code = next_unit();
    if (code >= 0xd800 && code < 0xdc00) {
      const char32_t low = next_unit();
      if (low >= 0xdc00 && low < 0xe000) {
        code = 0x10000 + ((code - 0xd800) << 10) + (low - 0xdc00);
      }
    }
    if ((code >= 0xd800 && code < 0xe000) || code > 0x10ffff) {
      Fail(text, "the text is damaged; save the log as UTF-8");
    }
    AppendUtf8(code, text);
  }
  return text;
}

std::string ToUtf8(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe\0\0"sv)) return FromWide(bytes, 4, false);
  if (bytes.starts_with("\0\0\xfe\xff"sv)) return FromWide(bytes, 4, true);
  if (bytes.starts_with("\xff\xfe")) return FromWide(bytes, 2, false);
  if (bytes.starts_with("\xfe\xff")) return FromWide(bytes, 2, true);
  // Without a mark, UTF-16 shows as a zero in every other byte.
  if (bytes.size() >= 4 && (bytes[0] == 0) != (bytes[1] == 0) &&
      (bytes[0] == 0) == (bytes[2] == 0) &&
      (bytes[1] == 0) == (bytes[3] == 0)) {
    return FromWide(bytes, 2, bytes[0] == 0);
  }
  if (bytes.starts_with("\ufeff")) bytes.remove_prefix(3);
  if (IsUtf8(bytes)) return std::string(bytes);
  std::string text;
  for (const unsigned char byte : bytes) {
    AppendUtf8(byte >= 0x80 && byte < 0xa0 ? kWindows1252[byte - 0x80] : byte,
               text);
  }
  return text;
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
  // Python's csv module on Windows ends lines in CR CR LF.
  std::string text = absl::StrReplaceAll(
      ToUtf8(bytes),
      {{"\r\r\n", "\n"}, {"\r\n", "\n"}, {"\r", "\n"}, {"\ufeff", ""}});
  // DOS's end-of-file mark.
  if (text.ends_with('\x1a')) text.pop_back();
  if (const std::size_t zero = text.find('\0'); zero != std::string::npos) {
    Fail(std::string_view(text).substr(0, zero),
         "a zero byte; the file is binary or damaged, and a log is CSV text");
  }
  return text;
}

int LeadingBlank(std::string_view text) {
  if (text.empty() || absl::ascii_isgraph(text.front())) return 0;
  for (const std::string_view blank : kBlanks) {
    if (text.starts_with(blank)) return blank.size();
  }
  return 0;
}

std::string_view StripBlanks(std::string_view text) {
  while (const int length = LeadingBlank(text)) text.remove_prefix(length);
  while (!text.empty() && !absl::ascii_isgraph(text.back())) {
    const auto* blank = std::ranges::find_if(
        kBlanks, [&](std::string_view b) { return text.ends_with(b); });
    if (blank == std::ranges::end(kBlanks)) break;
    text.remove_suffix(blank->size());
  }
  return text;
}

std::string Quoted(std::string_view text) {
  std::size_t length = std::min<std::size_t>(text.size(), 60);
  while (length < text.size() && IsContinuation(text[length])) ++length;
  std::string shown(text.substr(0, length));
  std::ranges::replace_if(shown, absl::ascii_iscntrl, '?');
  return absl::StrCat("'", shown, length < text.size() ? "...'" : "'");
}

}  // namespace mjgrad::tools
