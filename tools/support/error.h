// The tools report a failure by throwing; main() prints it and exits with 2.

#ifndef MJGRAD_TOOLS_SUPPORT_ERROR_H_
#define MJGRAD_TOOLS_SUPPORT_ERROR_H_

#include <stdexcept>

#include "mjgrad/status.h"

namespace mjgrad::tools {

// The message is for the user: it names the cause and the remedy.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline void ThrowIfError(const Status& status) {
  if (!status.ok()) throw Error(status.message());
}

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_SUPPORT_ERROR_H_
