// The MJCF attributes of mjgrad.soft.

#ifndef MJGRAD_PLUGIN_SOFT_CONFIG_H_
#define MJGRAD_PLUGIN_SOFT_CONFIG_H_

#include <mujoco/mujoco.h>

#include <array>
#include <string_view>

#include "absl/status/status.h"
#include "plugin/soft/contact.h"
#include "plugin/soft/mesh.h"
#include "plugin/soft/solver.h"

namespace mjgrad::soft {

inline constexpr std::string_view kPluginName = "mjgrad.soft";

inline constexpr std::array kAttributes = {"flex",
                                           "young",
                                           "poisson",
                                           "muscles",
                                           "muscle_stiffness",
                                           "contact",
                                           "obstacles",
                                           "contact_stiffness",
                                           "solver",
                                           "tolerance",
                                           "iterations",
                                           "threads"};

// The names point into the model.
struct Config {
  std::string_view flex;
  std::string_view muscles;    // Actuators, separated by spaces.
  std::string_view obstacles;  // Geoms, likewise. Empty: all that can collide.
  Material material;
  ContactSettings contact;
  SolverOptions solver;
  int threads = 1;
};

// Needs only the model's plugin attributes, so the compiler may call it early.
absl::Status ReadConfig(const mjModel* m, int instance, Config& config);

// Fails if mj_step with these options would not follow the solver.
absl::Status CheckOptions(const mjOption& options);

}  // namespace mjgrad::soft

#endif  // MJGRAD_PLUGIN_SOFT_CONFIG_H_
