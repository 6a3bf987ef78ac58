// Reads the numbers of one file, whichever decimal mark it uses.

#ifndef MJGRAD_TOOLS_CLI_LOG_NUMBER_H_
#define MJGRAD_TOOLS_CLI_LOG_NUMBER_H_

#include <optional>
#include <string>
#include <string_view>

namespace mjgrad::tools {

// With either decimal mark.
bool IsNumber(std::string_view cell);

// True for a cell such as "", "NaN" or "#N/A".
bool IsGap(std::string_view cell);

// "1,234" is 1.234 to some and 1234 to others, so the whole file decides:
// Observe every cell, then Read them. Those two throw Error.
class NumberReader {
 public:
  explicit NumberReader(char separator) : separator_(separator) {}

  void Observe(std::string_view cell, int line);

  // Returns a finite number, or NaN for a gap.
  double Read(std::string_view cell) const;

  // The likeliest number, if `cell` is one. It does not throw.
  std::optional<double> Guess(std::string_view cell) const;

 private:
  char separator_;
  char decimal_mark_ = 0;  // Unknown until a cell can be read only one way.
  std::string witness_;    // That cell and its line.
  bool groups_thousands_ = false;  // A cell has both marks, like "1,234.5".
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_LOG_NUMBER_H_
