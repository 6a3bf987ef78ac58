// For calls that simulate on copies of a const mjData: finds a callback that
// acts on that data but not on a copy.
//
// Until a callback has acted on a copy, it is also tried on the caller's data
// at each point. That data is then on loan (caller.h), under a lock which such
// calls, and their losses and policies, also take to read it.

#ifndef MJGRAD_PLUGIN_MUJOCO_DATA_CALLBACK_PROBE_H_
#define MJGRAD_PLUGIN_MUJOCO_DATA_CALLBACK_PROBE_H_

#include <mujoco/mujoco.h>

#include <atomic>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "plugin/mujoco_data/scratch_data.h"

namespace mjgrad {

class CallbackProbe {
 public:
  // While it lives, CheckPoint on this thread uses `probe`. If that has nothing
  // to watch, the enclosing scope goes on.
  class Scope {
   public:
    explicit Scope(CallbackProbe& probe);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    CallbackProbe* enclosing_;
  };

  // Call this before reading `d`, which it may replace with a copy. Either
  // pointer may be null. mjcb_sensor counts if `sensors`.
  absl::Status Watch(const mjModel* m, const mjData*& d, bool sensors);

  // Fails, naming the callback, if one would be missed at or near the state in
  // `point`. The simulation uses `view`, which is the watched model or a copy.
  static absl::Status CheckPoint(const mjModel* view, const mjData* point,
                                 bool sensors, ScratchData& spare);

  // Like TrapErrors, for a loss or a policy, which may read the watched data.
  static absl::Status RunUserCode(absl::FunctionRef<void()> code);

 private:
  absl::Status Check(const mjModel* view, const mjData* point, unsigned wanted,
                     ScratchData& spare);

  const mjModel* m_ = nullptr;
  const mjData* d_ = nullptr;  // Null if there is nothing to watch.
  ScratchData copy_;
  std::atomic<unsigned> idle_ = 0;  // A bit for each that has not acted yet.
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MUJOCO_DATA_CALLBACK_PROBE_H_
