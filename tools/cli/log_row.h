// Splits text into rows of cells, with Boost's CSV tokenizer.

#ifndef MJGRAD_TOOLS_CLI_LOG_ROW_H_
#define MJGRAD_TOOLS_CLI_LOG_ROW_H_

#include <boost/token_functions.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace mjgrad::tools {

class RowSplitter {
 public:
  // A space stands for any run of blanks.
  explicit RowSplitter(char separator);

  // Takes one row of RFC 4180 off `text`, and returns what is wrong with it, if
  // anything. Cells lose their quotes and the blanks around them, and doubled
  // quotes stay so.
  std::optional<std::string> Take(std::string_view& text,
                                  std::vector<std::string_view>& cells);

 private:
  std::string ends_;  // What ends a cell. The separator comes first.
  // A quote within a plain cell, as in 5" wheel, is text.
  boost::escaped_list_separator<char> plain_, quoted_;
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_LOG_ROW_H_
