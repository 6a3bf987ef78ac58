// A fit's own copy of a model, which it may edit.

#ifndef MJGRAD_TOOLS_IDENTIFICATION_OWN_SPEC_H_
#define MJGRAD_TOOLS_IDENTIFICATION_OWN_SPEC_H_

#include <mujoco/mujoco.h>

#include <functional>
#include <span>
#include <string>

#include "mjgrad/parameters.h"
#include "mjgrad/status.h"
#include "tools/support/model.h"

namespace mjgrad::tools {

using SpecEdit = std::function<void(mjSpec*)>;

class OwnSpec {
 public:
  // If `custom` has a `build`, that gives the model in place of `spec`, which
  // must have the same elements. Throws Error.
  OwnSpec(const mjSpec* spec, CustomParameters custom);

  const mjSpec* get() const { return spec_.get(); }

  // Makes this edit now, and to every spec that is built for a later Select.
  void Edit(const SpecEdit& edit);

  Status Select(std::span<const std::string> names,
                Parameters& parameters) const;

 private:
  SpecPtr spec_;
  CustomParameters custom_;
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_IDENTIFICATION_OWN_SPEC_H_
