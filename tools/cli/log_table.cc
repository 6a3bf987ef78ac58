#include "tools/cli/log_table.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <new>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "tools/cli/log_number.h"
#include "tools/cli/log_row.h"
#include "tools/cli/log_text.h"
#include "tools/identification/log.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

constexpr int kMaxTitleLines = 1000;

using Cells = std::vector<std::string_view>;

[[noreturn]] void Fail(int line, std::string_view reason) {
  throw Error(absl::StrCat("line ", line, ": ", reason));
}

[[noreturn]] void FailTooLarge() {
  throw Error(absl::StrCat(
      "the file is larger than the limit of ", kMaxLogBytes >> 20,
      " MiB; keep fewer rows or columns, or split it into several logs"));
}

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

void RequireSeconds(std::string_view unit, int line) {
  constexpr std::array kSeconds = {"", "s", "sec", "secs", "second", "seconds"};
  if (std::ranges::count(kSeconds, absl::AsciiStrToLower(unit)) == 0) {
    Fail(line, absl::StrCat("the time must be in seconds, not ", Quoted(unit)));
  }
}

// The empty column that a heading names, if any. The field may have any case.
// The rest is a name in the model, or for the state a number.
std::optional<LogColumn> ColumnOf(std::string_view heading) {
  const std::size_t dot = heading.find('.');
  const auto name = std::ranges::find(
      kFieldNames, absl::AsciiStrToLower(heading.substr(0, dot)));
  if (dot == std::string_view::npos || name == kFieldNames.end()) {
    return std::nullopt;
  }
  const auto field = static_cast<Field>(name - kFieldNames.begin());
  if (int k = 0;
      IsState(field) && !absl::SimpleAtoi(heading.substr(dot + 1), &k)) {
    return std::nullopt;
  }
  return LogColumn{field,
                   absl::StrCat(*name, absl::StrReplaceAll(heading.substr(dot),
                                                           {{"\"\"", "\""}}))};
}

bool IsSensor(std::string_view heading) {
  const std::optional<LogColumn> column = ColumnOf(heading);
  return column && column->field == Field::kSensor;
}

bool IsControlOrReading(std::string_view heading) {
  const std::optional<LogColumn> column = ColumnOf(heading);
  return column &&
         (column->field == Field::kControl || column->field == Field::kSensor);
}

bool IsOfState(std::string_view heading) {
  const std::optional<LogColumn> column = ColumnOf(heading);
  return column && IsState(column->field);
}

struct Header {
  Cells cells;
  char separator = 0;
  int line = 0;
  std::string_view rest;  // The text below it.
};

// The first line that some separator splits into "time" and a control or a
// reading. The lines above are titles. Failing that, the state will do.
Header FindHeader(std::string_view text) {
  constexpr std::string_view kSeparators = ",;\t| ";
  std::string separators(kSeparators);
  std::optional<std::string> near_miss;
  std::optional<Header> of_state;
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
      std::string_view row = line;
      const auto fault = TakeRow(row, separator, header.cells);
      const bool has_time = std::ranges::any_of(
          header.cells, [](auto cell) { return TimeUnit(cell).has_value(); });
      const bool has_data =
          std::ranges::any_of(header.cells, IsControlOrReading);
      if (has_time && has_data) {
        if (fault) Fail(header.line, *fault);
        header.separator = separator;
        return header;
      }
      if (has_time && !fault && !of_state &&
          std::ranges::any_of(header.cells, IsOfState)) {
        of_state = header;
        of_state->separator = separator;
      }
      if (!near_miss && (has_time || has_data) && header.cells.size() > 1) {
        near_miss = absl::StrCat("line ", header.line, ": the header has no ",
                                 has_time ? "ctrl.NAME or sensor.NAME" : "time",
                                 " column");
      }
    }
  }
  if (of_state) return *of_state;
  if (StripBlanks(text).empty()) throw Error("the file is empty");
  throw Error(near_miss.value_or(absl::StrCat(
      "line 1: no header such as time,ctrl.NAME,sensor.NAME in the first ",
      kMaxTitleLines, " lines; the file starts with ", Quoted(text))));
}

// Names the table's columns. Returns the place in a row of the time, then of
// each of them.
std::vector<std::size_t> ChooseColumns(const Header& header, bool with_state,
                                       LogTable& table) {
  std::vector<std::size_t> places = {0};
  std::set<std::string> seen;
  for (std::size_t i = 0; i < header.cells.size(); ++i) {
    const std::string_view heading = header.cells[i];
    const std::optional<LogColumn> column = ColumnOf(heading);
    if (const auto unit = TimeUnit(heading)) {
      RequireSeconds(*unit, header.line);
      places[0] = i;
    } else if (column && (with_state || !IsState(column->field))) {
      table.columns.push_back(*column);
      places.push_back(i);
    } else {
      if (!heading.empty()) table.other_columns.emplace_back(heading);
      continue;
    }
    const std::string name = column ? column->name : "time";
    if (!seen.insert(name).second) {
      Fail(header.line, absl::StrCat("two columns are named ", Quoted(name)));
    }
  }
  return places;
}

// The rows below the header, one after another.
class Rows {
 public:
  // Every row must reach the place `last`.
  Rows(const Header& header, std::size_t last)
      : header_(header),
        text_(header.rest),
        next_line_(header.line + 1),
        // Without separators of their own, missing cells could be anywhere.
        least_(header.separator == ' ' ? Filled(header.cells) : last + 1) {}

  // Skips comments, blank rows, repeated headers, and rows equal to `units`.
  bool Next(const Cells& units) {
    while (!text_.empty()) {
      line_ = next_line_;
      const std::string_view before = text_;
      cells_.clear();
      // "#N/A" and "#REF!" are a spreadsheet's cells, not comments.
      if (text_[0] == '#' &&
          (text_.size() == 1 || !absl::ascii_isupper(text_[1]))) {
        text_.remove_prefix(std::min(text_.find('\n'), text_.size() - 1) + 1);
      } else if (const auto fault = TakeRow(text_, header_.separator, cells_)) {
        Fail(line_, *fault);
      }
      next_line_ += std::ranges::count(
          before.substr(0, before.size() - text_.size()), '\n');
      if (Filled(cells_) > 0 && cells_ != header_.cells && cells_ != units) {
        return true;
      }
    }
    return false;
  }

  void CheckLength() const {
    const std::size_t most = Filled(header_.cells);
    if (cells_.size() < least_) {
      Fail(line_,
           absl::StrCat(
               "the row has ", cells_.size(), " of the header's ", most,
               " cells; ",
               cells_[0].starts_with('#')
                   ? "a comment's line must begin with '# '"
                   : "it may have been cut off, or have another separator"));
    }
    if (Filled(cells_) > most) {
      Fail(line_, absl::StrCat("the row has ", Filled(cells_),
                               " cells but the header has ", most,
                               header_.separator == ','
                                   ? "; decimal commas need quotes, or "
                                     "semicolons between the cells"
                                   : ""));
    }
  }

  int line() const { return line_; }
  const Cells& cells() const { return cells_; }
  std::string_view cell(std::size_t place) const {
    return place < cells_.size() ? cells_[place] : "";
  }

 private:
  static std::size_t Filled(const Cells& cells) {
    std::size_t count = cells.size();
    while (count > 0 && cells[count - 1].empty()) --count;
    return count;
  }

  const Header& header_;
  std::string_view text_;
  Cells cells_;
  int line_ = 0;
  int next_line_;
  std::size_t least_;
};

// The first row if it holds units, as "s,N,m" does, and not a single number.
Cells FindUnits(Rows rows, const std::vector<std::size_t>& places,
                LogTable& table) {
  if (!rows.Next({}) ||
      std::ranges::any_of(rows.cell(places[0]), absl::ascii_isdigit) ||
      std::ranges::any_of(places, [&](std::size_t place) {
        // "1" is also the unit of a ratio.
        return IsNumber(rows.cell(place)) && rows.cell(place) != "1";
      })) {
    return {};
  }
  if (const std::string_view unit = rows.cell(places[0]); !IsGap(unit)) {
    const std::string heading = absl::StrCat("time", unit);
    RequireSeconds(TimeUnit(heading).value_or(unit), rows.line());
  }
  table.notes.push_back(absl::StrCat(
      "line ", rows.line(),
      " is skipped as a row of units. Nothing is converted, so the log must "
      "have the model's units, with angles in radians"));
  return rows.cells();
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

// Columns that are not read may hold anything.
void NoteStart(const Header& header, const Rows& first,
               const NumberReader& numbers, LogTable& table) {
  for (std::size_t i = 0; i < header.cells.size(); ++i) {
    const std::optional<LogColumn> column = ColumnOf(header.cells[i]);
    if (!column || !IsState(column->field)) continue;
    if (const std::optional<double> value = numbers.Guess(first.cell(i))) {
      table.unread_start[column->name] = *value;
    }
  }
}

std::string ReadBytes(const std::filesystem::path& path) {
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) {
    throw Error("it is a folder; name the logs inside it");
  }
  const std::size_t size = std::filesystem::file_size(path, error);
  if (!error && size > kMaxLogBytes) FailTooLarge();
  std::ifstream file(path, std::ios::binary);
  if (!file) throw Error(std::strerror(errno));
  std::string bytes;
  if (!error) bytes.reserve(size);
  std::array<char, 1 << 16> block;
  while (file && bytes.size() <= kMaxLogBytes) {
    bytes.append(block.data(), file.read(block.data(), block.size()).gcount());
  }
  if (file.bad()) throw Error(std::strerror(errno));
  return bytes;
}

}  // namespace

LogTable ParseLog(std::string_view bytes, bool with_state) {
  if (bytes.size() > kMaxLogBytes) FailTooLarge();
  const std::string text = DecodeText(bytes);
  const Header header = FindHeader(text);
  LogTable table = {.header_line = header.line};
  with_state = with_state || std::ranges::none_of(header.cells, IsSensor);
  const std::vector<std::size_t> places =
      ChooseColumns(header, with_state, table);
  // Rows after the first may leave the state out.
  std::size_t last = places[0];
  for (std::size_t i = 1; i < places.size(); ++i) {
    if (!IsState(table.columns[i - 1].field)) last = std::max(last, places[i]);
  }
  const Cells units = FindUnits(Rows(header, last), places, table);
  const auto for_each_cell = [&](const auto& visit) {
    for (Rows rows(header, last); rows.Next(units);) {
      rows.CheckLength();
      for (std::size_t column = 0; column < places.size(); ++column) {
        try {
          visit(column, rows.cell(places[column]), rows.line());
        } catch (const Error& error) {
          Fail(rows.line(),
               absl::StrCat("in ", Quoted(header.cells[places[column]]), ", ",
                            error.what()));
        }
      }
    }
  };

  NumberReader numbers(header.separator);
  // Between commas, only a quoted cell can have a decimal comma.
  if (header.separator != ',' || absl::StrContains(header.rest, '"')) {
    for_each_cell([&](std::size_t, std::string_view cell, int line) {
      numbers.Observe(cell, line);
    });
  }
  for_each_cell([&](std::size_t column, std::string_view cell, int line) {
    const double value = numbers.Read(cell);
    if (column == 0) {
      AddTime(value, line, table);
    } else {
      table.columns[column - 1].values.push_back(value);
    }
  });
  if (table.times.empty()) Fail(header.line, "no rows follow the header");
  if (Rows first(header, last); first.Next(units) && !with_state) {
    NoteStart(header, first, numbers, table);
  }
  return table;
}

LogTable ReadLog(const std::filesystem::path& path, bool with_state) {
  try {
    return ParseLog(ReadBytes(path), with_state);
  } catch (const Error& error) {
    throw Error(absl::StrCat(path.string(), ": ", error.what()));
  } catch (const std::bad_alloc&) {
    throw Error(absl::StrCat(
        path.string(),
        ": there is not enough memory to read it, which takes about four times "
        "its size; keep fewer rows or columns, or allow more memory"));
  }
}

}  // namespace mjgrad::tools
