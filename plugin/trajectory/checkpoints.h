// The points of a rollout under a memory budget: every stride-th is kept, and
// one run of those between them at a time.

#ifndef MJGRAD_PLUGIN_TRAJECTORY_CHECKPOINTS_H_
#define MJGRAD_PLUGIN_TRAJECTORY_CHECKPOINTS_H_

#include <mujoco/mujoco.h>

#include <cstddef>
#include <vector>

namespace mjgrad {

class Checkpoints {
 public:
  // Plans for points 0 to `steps`, within `budget` bytes if it can. It never
  // needs more than about 2 √steps points.
  void Reset(const mjModel* m, int steps, std::size_t budget);

  std::size_t bytes() const { return values_.size() * sizeof(double); }

  // The checkpoint at or before a point.
  int Previous(int point) const { return point - point % stride_; }

  bool Has(int point) const { return stored_[Index(point)] == point; }

  // A point is its time, state, history, controls and warm start.
  void Save(int point, const mjData* d);
  void Load(int point, mjData* d) const;

 private:
  static constexpr int kFields =
      mjSTATE_TIME | mjSTATE_PHYSICS | mjSTATE_CTRL | mjSTATE_WARMSTART;

  std::size_t Index(int point) const {
    return point % stride_ == 0 ? stride_ - 1 + point / stride_
                                : point % stride_ - 1;
  }

  const mjModel* m_ = nullptr;
  int stride_ = 1;
  std::size_t size_ = 0;
  std::vector<double> values_;
  std::vector<int> stored_;  // Which point each place holds.
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRAJECTORY_CHECKPOINTS_H_
