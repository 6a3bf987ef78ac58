// The motion of frames, and their Jacobians with rates.

#ifndef MJGRAD_PLUGIN_WHOLE_BODY_FRAME_TERMS_H_
#define MJGRAD_PLUGIN_WHOLE_BODY_FRAME_TERMS_H_

#include <mujoco/mujoco.h>

#include <span>

#include "mjgrad/whole_body.h"
#include "plugin/math/spatial.h"
#include "plugin/whole_body/frames.h"
#include "plugin/whole_body/moving_tree.h"

namespace mjgrad {

// Writes a frame's J and J̇, each 6 × nv or empty. `composites` is scratch.
void WriteJacobians(const MovingTree& moving, const Frame& frame,
                    CompositeBodies& composites, std::span<double> jacobian,
                    std::span<double> rate);

// Writes those of `terms` that have a block for each frame.
void WriteFrameTerms(const MovingTree& moving, std::span<const Frame> frames,
                     CompositeBodies& composites, const WholeBodyTerms& terms);

// J̇ v in world axes of a frame fixed to a body, for data that has been through
// mj_comVel. It visits only the body's ancestors, and needs no memory.
Spatiald DriftFromEngine(const mjModel* m, const mjData* d,
                         const Placement& placement);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_WHOLE_BODY_FRAME_TERMS_H_
