// A log's motions before a fit and after it, as the frames of a video.

#ifndef MJGRAD_TOOLS_IDENTIFICATION_REPLAY_H_
#define MJGRAD_TOOLS_IDENTIFICATION_REPLAY_H_

#include <span>
#include <vector>

#include "tools/identification/objective.h"
#include "tools/identification/unknowns.h"
#include "tools/identification/window.h"

namespace mjgrad::tools {

// Each array has a row for each frame, from the step nearest to its time.
struct Replay {
  std::vector<double> times;  // On the log's clock, evenly spaced.
  // qpos. NaN from where a window's motion diverges, or if it has no start.
  std::vector<double> before, after;
  std::vector<double> mocap;  // mocap_pos, and then mocap_quat.
};

// Adds one for each log of the candidates, which have the same windows. Leaves
// the unknowns at `after`.
void AddReplays(Unknowns& unknowns, std::span<const Simulation> simulations,
                const Candidate& before, const Candidate& after,
                std::vector<Replay>& replays);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_IDENTIFICATION_REPLAY_H_
