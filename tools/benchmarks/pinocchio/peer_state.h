// A MuJoCo state in Pinocchio's coordinates: a free joint's linear terms are in
// the body's frame, its quaternion is (x, y, z, w), and hinges count from
// qpos0.

#ifndef MJGRAD_TOOLS_BENCHMARKS_PINOCCHIO_PEER_STATE_H_
#define MJGRAD_TOOLS_BENCHMARKS_PINOCCHIO_PEER_STATE_H_

#include <mujoco/mujoco.h>

#include <algorithm>
#include <vector>

namespace mjgrad::tools {

struct PeerState {
  // For a free root and hinges. `d` must have been through mj_forward.
  PeerState(const mjModel* m, const mjData* d)
      : q(d->qpos, d->qpos + m->nq), v(d->qvel, d->qvel + m->nv), tau(m->nv) {
    std::rotate(&q[3], &q[4], &q[7]);
    mju_subFrom(&q[7], m->qpos0 + 7, m->nq - 7);
    mju_mulMatTVec3(v.data(), d->xmat + 9, d->qvel);
    mju_add(tau.data(), d->qfrc_passive, d->qfrc_actuator, m->nv);
  }

  std::vector<double> q, v, tau;
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_BENCHMARKS_PINOCCHIO_PEER_STATE_H_
