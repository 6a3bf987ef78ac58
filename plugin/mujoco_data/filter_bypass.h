// Lets mj_collision run on a private mjModel although mjcb_contactfilter is a
// Python function, which can be given only a model that Python knows.

#ifndef MJGRAD_PLUGIN_MUJOCO_DATA_FILTER_BYPASS_H_
#define MJGRAD_PLUGIN_MUJOCO_DATA_FILTER_BYPASS_H_

#include <mutex>

namespace mjgrad {

// While it lives, such a filter keeps every pair on this thread, so the caller
// must apply it afterwards. MuJoCo has only a global hook, which holds a relay
// meanwhile: other threads still reach the filter. A compiled one is left
// alone, unless `even_compiled`.
class FilterBypass {
 public:
  explicit FilterBypass(bool even_compiled);
  ~FilterBypass();
  FilterBypass(const FilterBypass&) = delete;
  FilterBypass& operator=(const FilterBypass&) = delete;

 private:
  std::unique_lock<std::mutex> lock_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_MUJOCO_DATA_FILTER_BYPASS_H_
