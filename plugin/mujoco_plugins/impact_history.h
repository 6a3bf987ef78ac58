// The recent contacts that the impact plugin shows in sensors and the viewer.

#ifndef MJGRAD_PLUGIN_MUJOCO_PLUGINS_IMPACT_HISTORY_H_
#define MJGRAD_PLUGIN_MUJOCO_PLUGINS_IMPACT_HISTORY_H_

#include <mujoco/mujoco.h>

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "mjgrad/report.h"
#include "plugin/math/vec3.h"

namespace mjgrad {

class ImpactHistory {
 public:
  // Time, point, normal and impulse.
  static constexpr int kSensorSize = 10;

  void Reset(const mjModel* m);

  // Keeps the closings and impacts of contacts, from the step that led to `d`.
  void AddStep(const mjModel* m, const mjData* d,
               std::span<const Event> events);

  // Fills the sensors of this plugin instance.
  void WriteSensors(const mjModel* m, mjData* d, int instance);

  // Marks each recent point, with an arrow along its normal.
  void Draw(const mjModel* m, double now, mjvScene* scene) const;

 private:
  struct Hit {
    double time = -1;
    Vec3d point;
    Vec3d normal;
    Vec3d impulse;
    bool rigid = false;
  };

  void Forget();
  void ReturnTo(const mjModel* m, double time);

  std::array<Hit, 64> recent_;  // A ring.
  std::size_t count_ = 0;
  std::vector<Hit> last_by_sensor_;

  // The history is no part of MuJoCo's state, so it must notice when the state
  // is set back. This is where the last step ended, and what it changed.
  double end_time_ = 0;
  std::vector<double> end_qpos_;
  std::size_t count_before_ = 0;
  std::vector<Hit> by_sensor_before_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MUJOCO_PLUGINS_IMPACT_HISTORY_H_
