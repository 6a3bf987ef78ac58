// A copy of a model that owns only the arrays in which it differs from another.
// Many of them fit in memory, even for a model with large meshes.

#ifndef MJGRAD_PLUGIN_MUJOCO_DATA_MODEL_VARIANT_H_
#define MJGRAD_PLUGIN_MUJOCO_DATA_MODEL_VARIANT_H_

#include <mujoco/mujoco.h>

#include <cstddef>
#include <memory>
#include <vector>

namespace mjgrad {

class ModelVariant {
 public:
  // Copies `source`. `shared` must outlive this object, and stay as it is.
  ModelVariant(const mjModel* source, const mjModel* shared);

  const mjModel* get() const { return model_.get(); }

 private:
  void* Keep(const void* array, std::size_t bytes, void* shared,
             std::size_t shared_bytes);

  std::unique_ptr<mjModel> model_;
  std::vector<std::vector<std::byte>> arrays_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MUJOCO_DATA_MODEL_VARIANT_H_
