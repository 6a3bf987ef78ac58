// Finds a soft body's parts in an mjModel, and refuses what it cannot honour.

#ifndef MJGRAD_PLUGIN_SOFT_BINDING_H_
#define MJGRAD_PLUGIN_SOFT_BINDING_H_

#include <mujoco/mujoco.h>

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "plugin/soft/config.h"
#include "plugin/soft/mesh.h"

namespace mjgrad::soft {

class Binding {
 public:
  // Reads everything afresh, reusing storage.
  absl::Status Read(const mjModel* m, int instance, const Config& config);

  int flex = -1;
  MeshSpec mesh;
  std::vector<int> vertex_bodies;
  std::vector<int> carrier_dofs;  // Those that move a pin, increasing.
  std::vector<int> muscle_acts;   // Each muscle's index in act.
  std::vector<int> obstacle_geoms;

 private:
  absl::Status Find(const mjModel* m, mjtObj type, std::string_view name,
                    int& id);
  absl::Status ReadVertices(const mjModel* m);
  void FindCarrierDofs(const mjModel* m);
  absl::Status ReadMuscle(const mjModel* m, int actuator);
  absl::Status ReadObstacles(const mjModel* m, const Config& config);
  absl::Status AddObstacle(const mjModel* m, int geom);

  std::string name_;
  std::vector<int> uses_;      // By body: its vertices and children.
  std::vector<char> in_soft_;  // By body: a vertex is welded to it.
};

}  // namespace mjgrad::soft

#endif  // MJGRAD_PLUGIN_SOFT_BINDING_H_
