// A Parameters that Python threads and callbacks can share.

#ifndef MJGRAD_TOOLS_PYTHON_BINDING_PARAMETERS_H_
#define MJGRAD_TOOLS_PYTHON_BINDING_PARAMETERS_H_

#include "mjgrad/parameters.h"
#include "tools/python/binding/call.h"

namespace mjgrad::python {

// The GIL guards `users`.
struct SharedParameters {
  static constexpr int kWriting = -1;

  const Parameters& Read() const {
    if (users == kWriting) {
      throw Error("another thread is setting these Parameters' coordinates");
    }
    return parameters;
  }

  Parameters parameters;
  int users = 0;  // The rollouts in progress, or kWriting.
};

}  // namespace mjgrad::python

#endif  // MJGRAD_TOOLS_PYTHON_BINDING_PARAMETERS_H_
