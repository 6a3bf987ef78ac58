// Shows MuJoCo's global callbacks the caller's own mjModel and mjData.
//
// mjgrad simulates on private data, but a callback may act only on the pointers
// that it knows, and Python's can be given no others. So while MuJoCo runs a
// stage that calls one, the private data trades places with the caller's.

#ifndef MJGRAD_PLUGIN_MUJOCO_DATA_CALLER_H_
#define MJGRAD_PLUGIN_MUJOCO_DATA_CALLER_H_

#include <mujoco/mujoco.h>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace mjgrad {

using Stages = absl::FunctionRef<void(const mjModel* m, mjData* d)>;

// While it lives, this thread works for the owner of `m` and `d`. If the data
// may not be written, pass null and use CallbackProbe.
class Caller {
 public:
  enum class Control { kHeld, kCalledAtEachStage };

  Caller(const mjModel* m, mjData* d, Control control = Control::kHeld);
  ~Caller();
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;

  // Like TrapErrors, for the MuJoCo functions that may reach a callback:
  // collision, passive forces, actuation and sensors. `stages` must use only
  // the pointers that it is given; its results end up in `d`.
  static absl::Status Run(const mjModel* m, mjData* d, Stages stages);

  // For `stages`, where mj_forward calls mjcb_control. Does nothing if held.
  static void CallControl(const mjModel* m, mjData* d);

  // True if Run shows `m` in place of `view`: they differ at most in options
  // that the stages treat alike on data in which nothing sleeps.
  static bool StandsFor(const mjModel* view, const mjModel* m);

  // True if this thread works for the owner of `m`, with no data to lend.
  static bool WorksOnCopiesFor(const mjModel* m);

 private:
  enum class Trade { kNothing, kPointers, kContents };
  class Loan;

  const mjModel* m_;
  mjData* d_;
  Control control_;
  Trade trade_ = Trade::kNothing;
  Caller* enclosing_;
  bool on_loan_ = false;
};

// False for the `mujoco` package's trampoline to Python, and for ctypes' code,
// which is made at run time.
bool IsCompiled(void* callback);

// Whether `m` would reach mjcb_sensor; and one of the callbacks behind forces,
// which are all the others but mjcb_control.
bool UsesSensorCallback(const mjModel* m);
bool UsesForceCallback(const mjModel* m);

// Those may read sensordata, before a step has renewed all of it.
void CopySensorsForCallbacks(const mjModel* m, const double* from, mjData* to);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MUJOCO_DATA_CALLER_H_
