// A clock for the loops whose length no size of a model predicts: the search
// for a convex contact's parts, and Coulomb's law. They count their turns on
// it, so that unlike a real clock it repeats. A tick is roughly a nanosecond.

#ifndef MJGRAD_PLUGIN_LAWS_EFFORT_H_
#define MJGRAD_PLUGIN_LAWS_EFFORT_H_

#include <cstdint>

namespace mjgrad {

class Effort {
 public:
  // In ticks.
  static constexpr int kProduct = 2;       // A multiplication in a solver.
  static constexpr int kTriangle = 4;      // Ruling a hull's triangle out.
  static constexpr int kTouch = 150;       // Measuring between two parts.
  static constexpr int kFace = 300;        // Listing a face's parts.
  static constexpr int kCurvedStep = 600;  // Newton's step on curved parts.
  static constexpr int kDistance = 1000;   // A call of mj_geomDistance.

  static void Add(std::int64_t ticks) { now_ += ticks; }
  static std::int64_t Now() { return now_; }

  // What this thread does while one lives does not count.
  class Pause {
   public:
    Pause() = default;
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause() { now_ = start_; }

   private:
    std::int64_t start_ = now_;
  };

 private:
  static inline thread_local std::int64_t now_ = 0;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_LAWS_EFFORT_H_
