#include "plugin/trajectory/motion_record.h"

#include <mujoco/mujoco.h>

#include <cstddef>

#include "absl/status/statusor.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/trajectory/motion.h"

namespace mjgrad {

void MotionRecord::Reset(const mjModel* m, int steps, std::size_t budget) {
  checkpoints_.Reset(m, steps, budget / 2);
  num_kept_ = 0;
  bytes_ = checkpoints_.bytes();
  budget_ = budget;
}

LinearizedPoint* MotionRecord::Save(const Motion& motion) {
  checkpoints_.Save(motion.point(), motion.d());
  if (motion.point() > num_kept_) return nullptr;
  if (num_kept_ > 0) bytes_ += kept_[num_kept_ - 1].bytes();
  if (bytes_ >= budget_) {
    kept_.resize(num_kept_);  // Frees what an earlier motion kept beyond them.
    return nullptr;
  }
  if (motion.at_end()) return nullptr;
  if (num_kept_ == std::ssize(kept_)) {
    const std::size_t terms = kept_.empty() ? 0 : kept_.back().tape.num_terms();
    kept_.emplace_back().tape.Reserve(terms);
  }
  return &kept_[num_kept_++];
}

absl::StatusOr<const LinearizedPoint*> MotionRecord::Revisit(int point,
                                                             Motion& motion) {
  const int first =
      checkpoints_.Has(point) ? point : checkpoints_.Previous(point);
  checkpoints_.Load(first, motion.d());
  motion.Resume(first);
  while (motion.point() < point) {
    MJGRAD_RETURN_IF_ERROR(motion.Simulate());
    motion.Advance();
    MJGRAD_RETURN_IF_ERROR(motion.Arrive(motion.point() + 1));
    checkpoints_.Save(motion.point(), motion.d());
  }
  if (point < num_kept_) {
    motion.Recall(kept_[point]);
    return &kept_[point];
  }
  MJGRAD_RETURN_IF_ERROR(motion.Linearize(redone_));
  return &redone_;
}

}  // namespace mjgrad
