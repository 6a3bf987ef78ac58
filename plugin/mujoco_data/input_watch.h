// Notices when a callback or a plugin writes what a step takes as input, such
// as a drag in xfrc_applied. The formulas hold those fields to be given, so
// only differences of whole steps see such a write.

#ifndef MJGRAD_PLUGIN_MUJOCO_DATA_INPUT_WATCH_H_
#define MJGRAD_PLUGIN_MUJOCO_DATA_INPUT_WATCH_H_

#include <mujoco/mujoco.h>

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace mjgrad {

class InputWatch {
 public:
  // Runs `stages`, which work on `d`. They may leave by an error trap.
  void Run(const mjModel* m, const mjData* d, absl::FunctionRef<void()> stages);

  // The first field that any run has changed since Forget, or null.
  const char* written() const { return written_; }
  void Forget() { written_ = nullptr; }

  // Unimplemented if there is one.
  absl::Status status() const;

 private:
  const char* written_ = nullptr;
  std::string before_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MUJOCO_DATA_INPUT_WATCH_H_
