#include "tools/identification/own_spec.h"

#include <mujoco/mujoco.h>

#include <memory>
#include <span>
#include <string>
#include <utility>

#include "mjgrad/parameters.h"
#include "mjgrad/status.h"
#include "tools/support/error.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

SpecPtr CopySpec(const mjSpec* spec) {
  SpecPtr copy(mj_copySpec(spec));
  if (copy == nullptr) throw Error("MuJoCo cannot copy the model's spec");
  return copy;
}

}  // namespace

OwnSpec::OwnSpec(const mjSpec* spec, CustomParameters custom)
    : spec_(CopySpec(spec)), custom_(std::move(custom)) {}

void OwnSpec::Edit(const SpecEdit& edit) {
  edit(spec_.get());
  if (!custom_.build) return;
  custom_.build = [build = custom_.build, edit,
                   edited = std::make_shared<SpecPtr>()](
                      std::span<const double> values, const mjSpec*& spec) {
    if (Status status = build(values, spec); !status.ok()) return status;
    *edited = CopySpec(spec);
    edit(edited->get());
    spec = edited->get();
    return Status();
  };
}

Status OwnSpec::Select(std::span<const std::string> names,
                       Parameters& parameters) const {
  return custom_.build ? parameters.SelectCustom(custom_, names)
                       : parameters.Select(spec_.get(), names);
}

}  // namespace mjgrad::tools
