#include "plugin/trajectory/checkpoints.h"

#include <mujoco/mujoco.h>

#include <cstddef>

namespace mjgrad {

void Checkpoints::Reset(const mjModel* m, int steps, std::size_t budget) {
  m_ = m;
  size_ = mj_stateSize(m, kFields);
  const auto places = [steps](int stride) {
    return static_cast<std::size_t>(steps / stride) + stride;
  };
  stride_ = 1;
  while (places(stride_) * size_ * sizeof(double) > budget &&
         stride_ < steps / stride_)
    ++stride_;
  values_.resize(places(stride_) * size_);
  stored_.assign(places(stride_), -1);
}

void Checkpoints::Save(int point, const mjData* d) {
  stored_[Index(point)] = point;
  mj_getState(m_, d, &values_[Index(point) * size_], kFields);
}

void Checkpoints::Load(int point, mjData* d) const {
  mj_setState(m_, d, &values_[Index(point) * size_], kFields);
}

}  // namespace mjgrad
