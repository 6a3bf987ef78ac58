// Collects traced joint forces and body wrenches into one generalised force.

#ifndef MJGRAD_PLUGIN_TREE_FORCE_SUM_H_
#define MJGRAD_PLUGIN_TREE_FORCE_SUM_H_

#include <array>
#include <span>
#include <vector>

#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/tree/kinematics.h"

namespace mjgrad {

class ForceSum {
 public:
  void Reset(Kinematics& kinematics);

  std::span<Sum> dofs() { return dofs_; }

  // In the c-frame.
  void AddWrench(int body, const Spatialv& wrench);

  // In the world frame, with the force acting at `point`.
  void AddAtPoint(int body, const Vec3v& point, const Vec3v& force,
                  const Vec3v& torque);

  // Moves the wrenches into dofs() in one sweep, and returns them.
  std::span<Sum> Project();

 private:
  Kinematics* kinematics_ = nullptr;
  std::vector<Sum> dofs_;
  std::vector<std::array<Sum, 6>> wrenches_;  // By body; valid where loaded.
  std::vector<char> loaded_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TREE_FORCE_SUM_H_
