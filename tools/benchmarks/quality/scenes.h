// The scenes of the gradient-quality benchmark.

#ifndef MJGRAD_TOOLS_BENCHMARKS_QUALITY_SCENES_H_
#define MJGRAD_TOOLS_BENCHMARKS_QUALITY_SCENES_H_

#include <mujoco/mujoco.h>

#include <string>
#include <vector>

#include "tools/support/model.h"

namespace mjgrad::tools {

// The source of error whose remedies a scene also measures.
enum class Study { kNone, kRipple, kSlowContact };

// Asks for a slope: the derivative of some entries of the final state by one
// starting position. Entries index the tangent state (q, v).
struct Scene {
  std::string name;
  std::string model;       // A file of models/, or else of MJGRAD_CORPUS.
  bool in_corpus = false;  // Which of the two.
  std::string keyframe = "start";
  double offset = 0;    // Added to the keyframe's input.
  double duration = 0;  // s, a multiple of every timestep.
  int input = 0;
  std::vector<int> outputs;

  // Of the reference: its finest timestep (s), and the smallest distance from
  // the start to either side of its central difference (m or rad).
  double reference_timestep = 0;
  double reference_width = 0;

  Study study = Study::kNone;
};

std::vector<Scene> AllScenes();

// Null for a scene of the corpus when MJGRAD_CORPUS is not set.
SpecPtr ParseScene(const Scene& scene);

// The starting state, with `nudge` added to the input.
DataPtr StartScene(const Scene& scene, const mjModel* m, double nudge = 0);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_BENCHMARKS_QUALITY_SCENES_H_
