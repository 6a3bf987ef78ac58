// The log reader's entry point for libFuzzer. The tests call it too.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>

#include "tools/cli/log_table.h"
#include "tools/support/error.h"

// Any bytes give an Error, or a table that keeps the promises of its header.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data,
                                      std::size_t size) {
  const auto require = [](bool condition) {
    if (!condition) std::abort();
  };
  try {
    const mjgrad::tools::LogTable table =
        mjgrad::tools::ParseLog({reinterpret_cast<const char*>(data), size},
                                /*with_state=*/size % 2 == 1);
    require(!table.times.empty() && table.lines.size() == table.times.size());
    require(std::ranges::adjacent_find(table.times, std::greater_equal()) ==
            table.times.end());
    for (const double time : table.times) require(std::isfinite(time));
    for (const mjgrad::tools::LogColumn& column : table.columns) {
      require(column.values.size() == table.times.size());
      for (const double value : column.values) require(!std::isinf(value));
    }
  } catch (const mjgrad::tools::Error& error) {
    require(*error.what() != '\0');
  }
  return 0;
}
