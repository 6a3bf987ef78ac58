// A private copy of a spec, made ready for settings to be read and written.

#ifndef MJGRAD_PLUGIN_PARAMETERS_DRAFT_H_
#define MJGRAD_PLUGIN_PARAMETERS_DRAFT_H_

#include "absl/status/status.h"
#include "plugin/parameters/setting.h"
#include "plugin/parameters/settlement.h"
#include "plugin/parameters/spec_index.h"

namespace mjgrad::parameters {

struct Draft {
  // Given `spec`, fills in the rest.
  absl::Status Settle();

  // Valid until DropModels, which frees their meshes and textures.
  Source source() const { return {index, unscaled.get(), settlement.shifts()}; }
  void DropModels() {
    first.reset();
    unscaled.reset();
  }

  SpecPtr spec;
  Settlement settlement;
  SpecIndex index;
  ModelPtr first;     // What the spec gave as it stood.
  ModelPtr unscaled;  // What it gives once settled, without settotalmass.
};

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_DRAFT_H_
