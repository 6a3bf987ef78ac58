// A model for each row of docs/support.md.

#ifndef MJGRAD_TESTS_TRACED_STEP_FEATURES_H_
#define MJGRAD_TESTS_TRACED_STEP_FEATURES_H_

#include <mujoco/mujoco.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tests/support/models.h"

namespace mjgrad::testing {

struct Feature {
  std::string xml;  // MJCF sections, added to the bodies.
  std::function<void(const Scene&)> prepare = [](const Scene&) {};
  std::vector<mjtConstraint> rows;  // Each must be present and active.
};

// By the row's text.
std::map<std::string, Feature> Features();

// In motion. It may set callbacks, which the caller must reset.
Scene SceneOf(const Feature& feature, int integrator);

}  // namespace mjgrad::testing

#endif  // MJGRAD_TESTS_TRACED_STEP_FEATURES_H_
