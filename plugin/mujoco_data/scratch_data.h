// A private mjData that follows whichever model it is asked to serve.

#ifndef MJGRAD_PLUGIN_MUJOCO_DATA_SCRATCH_DATA_H_
#define MJGRAD_PLUGIN_MUJOCO_DATA_SCRATCH_DATA_H_

#include <mujoco/mujoco.h>

#include <memory>
#include <string>

#include "absl/status/status.h"

namespace mjgrad {

class ScratchData {
 public:
  ScratchData() = default;
  ~ScratchData();
  ScratchData(const ScratchData&) = delete;
  ScratchData& operator=(const ScratchData&) = delete;

  // Makes get() valid for `m`, with nothing asleep and no warnings. It is made
  // anew only when the model's sizes or plugins differ from the last one's: an
  // address says nothing, as another model may be loaded there.
  absl::Status Fit(const mjModel* m);

  // Makes get() a copy of all of `d`, as mj_copyData would if the stack of `d`
  // were not in use.
  absl::Status CopyWhole(const mjModel* m, const mjData* d);

  mjData* get() const { return data_; }

  // True if `d` belongs to some ScratchData. mjgrad's plugins that act on a
  // whole step stay inert there.
  static bool Owns(const mjData* d);

  // For when the two trade everything else too.
  static void TradeMarks(mjData* a, mjData* b);

 private:
  mjData* data_ = nullptr;
  std::unique_ptr<mjData> idle_;  // A source, without its stack.
  std::string layout_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MUJOCO_DATA_SCRATCH_DATA_H_
