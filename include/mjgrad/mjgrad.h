// The C API: drop-in replacements for MuJoCo's derivative functions.
//
// Each function returns 0 on success, which includes a reported fallback. On
// failure it returns non-zero, gives the reason through mju_warning, leaves the
// state as it was and fills its outputs with NaN. Threads may share an mjModel;
// each needs its own mjData.

#ifndef MJGRAD_MJGRAD_H_
#define MJGRAD_MJGRAD_H_

#include <mujoco/mujoco.h>

#include "mjgrad/export.h"

#ifdef __cplusplus
extern "C" {
#endif

// Derivative of mj_step with its constraint solve converged. Arguments and
// layout are mjd_transitionFD's; `eps` and `flg_centered` steer only the parts
// that fall back to finite differences.
MJGRAD_API int mjgrad_transition(const mjModel* m, mjData* d, mjtNum eps,
                                 mjtBool flg_centered, mjtNum* A, mjtNum* B,
                                 mjtNum* C, mjtNum* D);

// The mean slope of mj_step across the contacts and limits that switch or
// stiffen within the step. Away from them it equals mjgrad_transition, as C and
// D always do.
MJGRAD_API int mjgrad_transitionSmooth(const mjModel* m, mjData* d, mjtNum eps,
                                       mjtBool flg_centered, mjtNum* A,
                                       mjtNum* B, mjtNum* C, mjtNum* D);

// mj_step with contact and limit events resolved at their time of impact. A
// step without events is bit-identical to mj_step.
MJGRAD_API int mjgrad_stepTOI(const mjModel* m, mjData* d);

// Derivative of mjgrad_stepTOI. Equal to mjgrad_transition on a step without
// events.
MJGRAD_API int mjgrad_transitionTOI(const mjModel* m, mjData* d, mjtNum eps,
                                    mjtBool flg_centered, mjtNum* A, mjtNum* B,
                                    mjtNum* C, mjtNum* D);

// Derivative of mj_inverse. Arguments and layout are mjd_inverseFD's, so rows
// are inputs.
MJGRAD_API int mjgrad_inverse(const mjModel* m, mjData* d, mjtNum eps,
                              mjtBool flg_actuation, mjtNum* DfDq, mjtNum* DfDv,
                              mjtNum* DfDa, mjtNum* DsDq, mjtNum* DsDv,
                              mjtNum* DsDa, mjtNum* DmDq);

// Time derivative of mj_jac for a point, in world coordinates, that is fixed to
// a body. Needs only qpos, qvel and mocap poses. Either output may be null.
MJGRAD_API int mjgrad_jacDot(const mjModel* m, mjData* d, mjtNum* jacp,
                             mjtNum* jacr, const mjtNum point[3], int body);

// The error of this thread's last call (empty after a success), and its report.
// Valid until the thread's next call.
MJGRAD_API const char* mjgrad_lastError(void);
MJGRAD_API const char* mjgrad_lastReport(void);

#ifdef __cplusplus
}  // extern "C"
#endif

#endif  // MJGRAD_MJGRAD_H_
