// Linearised steps that wait for their products.
//
// A training loop makes a batch for each step and keeps them all until its
// backward pass, so the budget counts every step kept in the process. Steps
// that are let go are reused: fresh memory would cost more than recording into
// it.

#ifndef MJGRAD_PLUGIN_BATCH_KEPT_STEPS_H_
#define MJGRAD_PLUGIN_BATCH_KEPT_STEPS_H_

#include <cstddef>
#include <list>

#include "plugin/trajectory/motion.h"

namespace mjgrad {

class KeptSteps {
 public:
  KeptSteps() = default;
  ~KeptSteps() { Release(); }
  KeptSteps(const KeptSteps&) = delete;
  KeptSteps& operator=(const KeptSteps&) = delete;

  // A new last step to record into, or null if `budget` bytes are in use. Call
  // Count once it is recorded.
  LinearizedPoint* Add(std::size_t budget);
  void Count();

  void Release();

  const std::list<LinearizedPoint>& steps() const { return steps_; }

 private:
  std::list<LinearizedPoint> steps_;  // Splicing neither allocates nor throws.
  std::size_t bytes_ = 0;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_BATCH_KEPT_STEPS_H_
