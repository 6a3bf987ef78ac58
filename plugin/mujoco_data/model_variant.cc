#include "plugin/mujoco_data/model_variant.h"

#include <mujoco/mjxmacro.h>
#include <mujoco/mujoco.h>

#include <cstddef>
#include <cstring>
#include <memory>
#include <vector>

namespace mjgrad {
namespace {

std::vector<std::size_t> ArrayBytes(const mjModel* m) {
  MJMODEL_POINTERS_PREAMBLE(m)
#define X(type, name, rows, columns) \
  sizeof(type) * static_cast<std::size_t>(m->rows * (columns)),
  return {MJMODEL_POINTERS};
#undef X
}

}  // namespace

void* ModelVariant::Keep(const void* array, std::size_t bytes, void* shared,
                         std::size_t shared_bytes) {
  if (bytes == 0 ||
      (bytes == shared_bytes && std::memcmp(array, shared, bytes) == 0)) {
    return shared;
  }
  const auto* first = static_cast<const std::byte*>(array);
  return arrays_.emplace_back(first, first + bytes).data();
}

ModelVariant::ModelVariant(const mjModel* source, const mjModel* shared)
    : model_(std::make_unique<mjModel>(*source)) {
  const std::vector<std::size_t> bytes = ArrayBytes(source);
  const std::vector<std::size_t> shared_bytes = ArrayBytes(shared);
  std::size_t k = 0;
#define X(type, name, rows, columns)                                \
  model_->name = static_cast<decltype(model_->name)>(               \
      Keep(source->name, bytes[k], shared->name, shared_bytes[k])); \
  ++k;
  MJMODEL_POINTERS
#undef X
  model_->buffer = shared->buffer;
}

}  // namespace mjgrad
