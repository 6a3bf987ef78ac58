// Scenes and measurements that the impact tests share.

#ifndef MJGRAD_TESTS_IMPACT_SCENES_H_
#define MJGRAD_TESTS_IMPACT_SCENES_H_

#include <string>
#include <vector>

#include "mjgrad/report.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {

struct SceneOptions {
  std::string restitution;  // Empty: no plugin.
  std::string option = R"(timestep="0.002")";
  std::string extra;  // Sections after the worldbody.
};

Scene MakeScene(const std::string& worldbody, const SceneOptions& options);

inline constexpr const char* kFloor =
    R"(<geom name="floor" type="plane" size="5 5 1"/>)";
inline constexpr const char* kIcyFloor =
    R"(<geom name="floor" type="plane" size="5 5 1" condim="1"/>)";

// A free, frictionless ball.
std::string Ball(const std::string& position, double radius = 0.1,
                 double mass = 1);

void SetVelocity(const Scene& scene, const std::vector<double>& qvel);

// The scene in this state, with its quaternions normalised.
Scene At(Scene scene, const std::vector<double>& qpos,
         const std::vector<double>& qvel);

// Takes one time-of-impact step and returns its events.
std::vector<Event> Step(const Scene& scene);

// Steps until the next step has events, and returns them without taking it.
std::vector<Event> StopBeforeEvents(const Scene& scene, int max_steps = 2000);

// The tangent of the state after `steps`, for a unit change of one starting
// entry, by chaining step derivatives along the rollout that `step` takes.
std::vector<double> ChainedSlope(const Scene& scene, int steps, int entry,
                                 const StepFunction& step = StepToiOrThrow);

double KineticEnergy(const Scene& scene);

}  // namespace mjgrad::testing

#endif  // MJGRAD_TESTS_IMPACT_SCENES_H_
