// Derivatives of inverse dynamics.

#ifndef MJGRAD_INVERSE_H_
#define MJGRAD_INVERSE_H_

#include <mujoco/mujoco.h>

#include <span>

#include "mjgrad/export.h"
#include "mjgrad/status.h"
#include "mjgrad/workspace.h"

namespace mjgrad {

struct InverseOptions {
  bool actuation = false;  // Subtract qfrc_actuator from qfrc_inverse.
  double eps = 1e-6;       // For the parts that use finite differences.
};

// The arrays of mjd_inverseFD. As there, and unlike elsewhere in mjgrad, rows
// are inputs: qpos's tangent, qvel or qacc. An empty span is not computed.
struct InverseJacobians {
  std::span<double> DfDq, DfDv, DfDa;  // nv × nv, of qfrc_inverse
  std::span<double> DsDq, DsDv, DsDa;  // nv × nsensordata
  std::span<double> DmDq;              // nv × nC, of M's stored entries
};

// The derivative of mj_inverse at the state and qacc in `d`: mjgrad_inverse,
// with a report in the workspace.
MJGRAD_API Status Inverse(const mjModel* m, mjData* d,
                          const InverseOptions& options,
                          const InverseJacobians& jacobians,
                          Workspace& workspace);

}  // namespace mjgrad

#endif  // MJGRAD_INVERSE_H_
