// Every public call that takes a model and its data, in one form.

#ifndef MJGRAD_TESTS_ROBUSTNESS_ENTRY_POINTS_H_
#define MJGRAD_TESTS_ROBUSTNESS_ENTRY_POINTS_H_

#include <mujoco/mujoco.h>

#include <span>
#include <string>
#include <vector>

#include "mjgrad/workspace.h"
#include "tests/support/models.h"

namespace mjgrad::testing {

struct Outcome {
  bool operator==(const Outcome&) const = default;

  std::string error;           // Empty after a success.
  std::vector<double> values;  // All the outputs, after a success.
};

class Outputs;

struct EntryPoint {
  // Leaves the state in `d` as it was, and expects a failed call to do so too.
  Outcome Run(const mjModel* m, mjData* d, Workspace& workspace) const;

  // With a new workspace, on a new thread because the C API keeps one there.
  Outcome RunFresh(const mjModel* m, mjData* d) const;

  const char* name;
  bool simulates;  // False if it needs kinematics alone.
  std::string (*call)(const mjModel*, mjData*, Workspace&, Outputs&);
};

std::span<const EntryPoint> EntryPoints();

// A box that rests on the floor, a ball that reaches it within one step, and an
// actuated arm at its limit. `extra` is MJCF to add at the top level.
Scene BusyScene(const std::string& extra = "");

// For `extra`.
inline constexpr const char* kImpactPluginXml = R"(
  <extension><plugin plugin="mjgrad.impact">
    <instance name="impacts"><config key="restitution" value="0.5"/></instance>
  </plugin></extension>
  <worldbody><body><plugin instance="impacts"/></body></worldbody>)";

// Collects MuJoCo's warnings, instead of printing them, while it lives.
class Warnings {
 public:
  Warnings();
  ~Warnings();

  static std::string& text();
};

}  // namespace mjgrad::testing

#endif  // MJGRAD_TESTS_ROBUSTNESS_ENTRY_POINTS_H_
