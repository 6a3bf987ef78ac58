// For calls that simulate on copies of a const mjData: fails if a callback
// gives other numbers for the caller's own mjData or mjModel than for copies.
//
// After each forward pass, the callbacks are tried on its results with both
// pairs of pointers. For a derivative they are tried again at a state close by,
// because a term that is zero may still have a slope. Meanwhile the caller's
// data is on loan (caller.h), under a lock which such calls, and their losses
// and policies, also take to read it.

#ifndef MJGRAD_PLUGIN_MUJOCO_DATA_CALLBACK_PROBE_H_
#define MJGRAD_PLUGIN_MUJOCO_DATA_CALLBACK_PROBE_H_

#include <mujoco/mujoco.h>

#include <mutex>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "mjgrad/transition.h"
#include "plugin/mujoco_data/callback_outputs.h"
#include "plugin/mujoco_data/field_probe.h"
#include "plugin/mujoco_data/scratch_data.h"
#include "plugin/mujoco_data/side_comparison.h"

namespace mjgrad {

// What one call watches. Its threads share it.
class CallbackWatch {
 public:
  // Call this before reading `d`, which it may replace with a copy. Either
  // pointer may be null. `slopes` is false if the call finds only values.
  absl::Status Begin(const mjModel* m, const mjData*& d,
                     const StepOptions& options, bool slopes);

  // For a call that edits the model while it holds `mutex`.
  void GuardModel(std::mutex& mutex) { model_mutex_ = &mutex; }

  // `d` if another thread's call could borrow it, and otherwise null: what a
  // DataLock must hold for a call that reads it without a watch.
  static const mjData* IfBorrowable(const mjModel* m, const mjData* d);

 private:
  friend class CallbackProbe;

  const mjModel* m_ = nullptr;
  const mjData* d_ = nullptr;  // Null if there is nothing to watch.
  CallbackOutputs::Set callbacks_ = 0;
  bool slopes_ = true;
  bool may_disturb_ = true;  // False if SensorOptions spare mjcb_sensor that.
  std::mutex* model_mutex_ = nullptr;
  ScratchData copy_;
};

// One thread's trials. `view` is the model that the simulation uses: the
// watched one, or a copy, perhaps with other values. The checks do nothing
// unless IsWatching.
class CallbackProbe {
 public:
  // While it lives, checks on this thread use `probe`. If there is nothing to
  // watch, the enclosing scope goes on.
  class Scope {
   public:
    Scope(CallbackProbe& probe, const CallbackWatch& watch);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    CallbackProbe* enclosing_;
  };

  // While it lives, and if `paused`, a call that finds only values checks
  // nothing but the filter.
  class Pause {
   public:
    explicit Pause(bool paused);
    ~Pause();
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;

   private:
    CallbackProbe* probe_ = nullptr;  // Null unless this object paused it.
  };

  // False within the calls that a loss or a callback makes for other data.
  static bool IsWatching();

  // `d` holds the results of a forward pass. mjcb_sensor counts if `sensors`.
  static absl::Status CheckResults(const mjModel* view, const mjData* d,
                                   bool sensors);

  // The same if `d` holds only a state, at the cost of that pass.
  static absl::Status CheckState(const mjModel* view, const mjData* d,
                                 bool sensors);

  // Tries the filter on the pairs that are near under the margins of `wide`.
  static absl::Status CheckFilter(const mjModel* view, const mjModel* wide,
                                  const mjData* d);

  // Like TrapErrors, for a loss or a policy, which may read the watched data.
  static absl::Status RunUserCode(absl::FunctionRef<void()> code);

 private:
  using Set = CallbackOutputs::Set;

  // Runs `check` with trial_ fit for `view`, unless it has no callback to try.
  static absl::Status With(
      const mjModel* view, Set wanted,
      absl::FunctionRef<absl::Status(CallbackProbe&, Set)> check);

  // Each works on trial_.
  absl::Status Forward(const mjModel* view, Set callbacks);
  void MoveInputs(const mjModel* view);
  absl::Status CompareHereAndNear(const mjModel* view, Set callbacks);
  absl::Status Compare(const mjModel* view, const mjModel* margins,
                       Set callbacks);

  const CallbackWatch* watch_ = nullptr;
  bool paused_ = false;
  ScratchData trial_;
  FieldProbe fields_;
  CallbackOutputs outputs_;
  SideComparison comparison_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MUJOCO_DATA_CALLBACK_PROBE_H_
