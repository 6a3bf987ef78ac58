#include "tools/cli/log_table.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "tools/cli/log_number.h"
#include "tools/cli/log_text.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

constexpr int kMaxTitleLines = 1000;
constexpr std::size_t kNone = std::string_view::npos;

using Cells = std::vector<std::string_view>;

[[noreturn]] void Fail(int line, std::string_view reason) {
  throw Error(absl::StrCat("line ", line, ": ", reason));
}

[[noreturn]] void FailTooLarge() {
  throw Error(absl::StrCat(
      "the file is larger than the limit of ", kMaxLogBytes >> 20,
      " MiB; keep fewer rows or columns, or split it into several logs"));
}

// Splits text into rows of cells as RFC 4180 does, but drops the blanks around
// a cell. A space as the separator stands for any run of blanks.
class RowScanner {
 public:
  RowScanner(std::string_view text, char separator, int line)
      : text_(text), separator_(separator), line_(line) {}

  bool done() const { return text_.empty(); }
  int line() const { return line_; }

  // Returns what is wrong with the row, if anything. Doubled quotes stay so.
  std::optional<std::string> Next(Cells& cells) {
    cells.clear();
    while (cells.size() < kMaxLogColumns) {
      SkipBlanks();
      const bool quoted = text_.starts_with('"');
      const std::size_t end = quoted ? ClosingQuote() : CellEnd();
      if (end == kNone) return "a quote is never closed";
      const std::string_view cell = text_.substr(quoted, end - quoted);
      cells.push_back(StripBlanks(cell));
      line_ += std::ranges::count(cell, '\n');
      text_.remove_prefix(end + quoted);
      SkipBlanks();
      if (text_.empty() || absl::ConsumePrefix(&text_, "\n")) {
        ++line_;
        return std::nullopt;
      }
      if (separator_ != ' ' && !absl::ConsumePrefix(&text_, {&separator_, 1})) {
        return "text follows a closing quote";
      }
    }
    return absl::StrCat("more than the limit of ", kMaxLogColumns, " columns");
  }

  // "#N/A" and "#REF!" are a spreadsheet's cells, not comments.
  bool SkipComment() {
    if (!text_.starts_with('#') ||
        (text_.size() > 1 && absl::ascii_isupper(text_[1]))) {
      return false;
    }
    text_.remove_prefix(std::min(text_.find('\n'), text_.size() - 1) + 1);
    ++line_;
    return true;
  }

 private:
  void SkipBlanks() {
    while (const int length = LeadingBlank(text_)) {
      if (text_[0] == '\n' || (text_[0] == '\t' && separator_ == '\t')) return;
      text_.remove_prefix(length);
    }
  }

  std::size_t CellEnd() const {
    return std::ranges::find_if(text_,
                                [this](char c) {
                                  return c == separator_ || c == '\n' ||
                                         (c == '\t' && separator_ == ' ');
                                }) -
           text_.begin();
  }

  std::size_t ClosingQuote() const {
    std::size_t at = text_.find('"', 1);
    while (at != kNone && text_.substr(at).starts_with("\"\"")) {
      at = text_.find('"', at + 2);
    }
    return at;
  }

  std::string_view text_;
  char separator_;
  int line_;
};

// The unit of a heading such as "Time [ms]", "" for "time", else nothing.
std::optional<std::string_view> TimeUnit(std::string_view heading) {
  if (!absl::StartsWithIgnoreCase(heading, "time")) return std::nullopt;
  const std::string_view rest = StripBlanks(heading.substr(4));
  if (rest.empty()) return rest;
  if ((rest.front() == '(' && rest.back() == ')') ||
      (rest.front() == '[' && rest.back() == ']')) {
    return StripBlanks(rest.substr(1, rest.size() - 2));
  }
  return std::nullopt;
}

// The name of a control or sensor column, else "". The prefix may have any
// case; the rest is a name in the model.
std::string ColumnName(std::string_view heading) {
  for (const std::string_view prefix : {kControlPrefix, kSensorPrefix}) {
    if (absl::StartsWithIgnoreCase(heading, prefix)) {
      return absl::StrCat(
          prefix,
          absl::StrReplaceAll(heading.substr(prefix.size()), {{"\"\"", "\""}}));
    }
  }
  return "";
}

struct Header {
  Cells cells;
  char separator = 0;
  int line = 0;
  std::string_view rest;  // The text below it.
};

// The first line that some separator splits into "time" and a control or a
// sensor. The lines above are titles.
Header FindHeader(std::string_view text) {
  if (StripBlanks(text).empty()) throw Error("the file is empty");
  constexpr std::string_view kSeparators = ",;\t| ";
  std::string separators(kSeparators);
  std::optional<std::string> near_miss;
  Header header = {.rest = text};
  while (!header.rest.empty() && ++header.line <= kMaxTitleLines) {
    std::string_view line = header.rest.substr(0, header.rest.find('\n'));
    header.rest.remove_prefix(std::min(line.size() + 1, header.rest.size()));
    std::string_view hint = absl::StripPrefix(line, "\"");
    if (absl::StartsWithIgnoreCase(hint, "sep=") && hint.size() > 4) {
      if (absl::ascii_ispunct(hint[4])) {
        separators = absl::StrCat(hint.substr(4, 1), kSeparators);
      }
      continue;
    }
    absl::ConsumePrefix(&line, "#");  // As numpy.savetxt writes it.
    for (const char separator : separators) {
      const auto fault = RowScanner(line, separator, 0).Next(header.cells);
      const bool has_time = std::ranges::any_of(
          header.cells, [](auto cell) { return TimeUnit(cell).has_value(); });
      const bool has_data = std::ranges::any_of(
          header.cells, [](auto cell) { return !ColumnName(cell).empty(); });
      if (has_time && has_data) {
        if (fault) Fail(header.line, *fault);
        header.separator = separator;
        return header;
      }
      if (!near_miss && (has_time || has_data) && header.cells.size() > 1) {
        near_miss = absl::StrCat("line ", header.line, ": the header has no ",
                                 has_time ? "ctrl.NAME or sensor.NAME" : "time",
                                 " column");
      }
    }
  }
  throw Error(near_miss.value_or(absl::StrCat(
      "line 1: no header such as time,ctrl.NAME,sensor.NAME in the first ",
      kMaxTitleLines, " lines; the file starts with ", Quoted(text))));
}

// Names the table's columns. Returns the place in a row of the time, then of
// each of them.
std::vector<std::size_t> ChooseColumns(const Header& header, LogTable& table) {
  std::vector<std::size_t> places = {0};
  std::set<std::string> seen;
  for (std::size_t i = 0; i < header.cells.size(); ++i) {
    const std::string_view heading = header.cells[i];
    std::string name = ColumnName(heading);
    if (const auto unit = TimeUnit(heading)) {
      constexpr std::array kSeconds = {"", "s", "sec", "secs", "seconds"};
      if (std::ranges::count(kSeconds, absl::AsciiStrToLower(*unit)) == 0) {
        Fail(header.line,
             absl::StrCat("the time must be in seconds, not ", Quoted(*unit)));
      }
      name = "time";
      places[0] = i;
    } else if (name.empty()) {
      if (!heading.empty()) table.other_columns.emplace_back(heading);
      continue;
    } else {
      table.columns.push_back({name});
      places.push_back(i);
    }
    if (!seen.insert(name).second) {
      Fail(header.line, absl::StrCat("two columns are named ", Quoted(name)));
    }
  }
  return places;
}

// Calls visit(column, cell, line) for the cells at `places` in each data row.
void ForEachCell(
    const Header& header, const std::vector<std::size_t>& places,
    absl::FunctionRef<void(std::size_t, std::string_view, int)> visit) {
  const auto filled = [](const Cells& cells) {
    std::size_t count = cells.size();
    while (count > 0 && cells[count - 1].empty()) --count;
    return count;
  };
  const std::size_t most = filled(header.cells);
  // Without separators of their own, missing cells could be anywhere.
  const std::size_t least =
      header.separator == ' ' ? most : std::ranges::max(places) + 1;
  RowScanner scanner(header.rest, header.separator, header.line + 1);
  Cells cells;
  while (!scanner.done()) {
    if (scanner.SkipComment()) continue;
    const int line = scanner.line();
    if (const auto fault = scanner.Next(cells)) Fail(line, *fault);
    if (filled(cells) == 0 || cells == header.cells) continue;
    if (cells.size() < least) {
      Fail(line, absl::StrCat("the row has ", cells.size(), " of the header's ",
                              most, " cells; it may have been cut off"));
    }
    if (filled(cells) > most) {
      Fail(
          line,
          absl::StrCat(
              "the row has ", filled(cells), " cells but the header has ", most,
              header.separator == ','
                  ? "; decimal commas need quotes, or semicolons between "
                    "the cells"
                  : ""));
    }
    for (std::size_t column = 0; column < places.size(); ++column) {
      try {
        visit(column, cells[places[column]], line);
      } catch (const Error& error) {
        Fail(line, absl::StrCat("in ", Quoted(header.cells[places[column]]),
                                ", ", error.what()));
      }
    }
  }
}

void AddTime(double time, int line, LogTable& table) {
  if (std::isnan(time)) throw Error("a gap; every row needs its time");
  if (!table.times.empty() && time <= table.times.back()) {
    throw Error(absl::StrCat(
        time, " does not come after ", table.times.back(), " on line ",
        table.lines.back(),
        "; sort the rows, save more digits, or give each run its own log"));
  }
  table.times.push_back(time);
  table.lines.push_back(line);
}

std::string ReadBytes(const std::filesystem::path& path) {
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) {
    throw Error("it is a folder; name the logs inside it");
  }
  if (std::filesystem::file_size(path, error) > kMaxLogBytes && !error) {
    FailTooLarge();
  }
  std::ifstream file(path, std::ios::binary);
  if (!file) throw Error(std::strerror(errno));
  std::string bytes;
  std::array<char, 1 << 16> block;
  while (file && bytes.size() <= kMaxLogBytes) {
    bytes.append(block.data(), file.read(block.data(), block.size()).gcount());
  }
  if (file.bad()) throw Error(std::strerror(errno));
  return bytes;
}

}  // namespace

LogTable ParseLog(std::string_view bytes) {
  if (bytes.size() > kMaxLogBytes) FailTooLarge();
  const std::string text = DecodeText(bytes);
  const Header header = FindHeader(text);
  LogTable table = {.header_line = header.line};
  const std::vector<std::size_t> places = ChooseColumns(header, table);

  NumberReader numbers(header.separator);
  ForEachCell(header, places,
              [&](std::size_t, std::string_view cell, int line) {
                numbers.Observe(cell, line);
              });
  ForEachCell(header, places,
              [&](std::size_t column, std::string_view cell, int line) {
                const double value = numbers.Read(cell);
                if (column == 0) {
                  AddTime(value, line, table);
                } else {
                  table.columns[column - 1].values.push_back(value);
                }
              });
  if (table.times.empty()) Fail(header.line, "no rows follow the header");
  return table;
}

LogTable ReadLog(const std::filesystem::path& path) {
  try {
    return ParseLog(ReadBytes(path));
  } catch (const Error& error) {
    throw Error(absl::StrCat(path.string(), ": ", error.what()));
  }
}

}  // namespace mjgrad::tools
