#include "plugin/converged_step/root_finder.h"

#include <algorithm>
#include <cmath>

#include "plugin/laws/impact_tolerances.h"

namespace mjgrad {

RootFinder::RootFinder(double time, double gap, double slope, double end)
    : time_(time), previous_(time), gap_(gap), secant_(slope), late_(end) {
  // A gap that starts at zero and rises has its root still ahead.
  const bool ahead = gap > toi::kRounding || slope >= 0;
  (ahead ? early_ : late_) = time;
  (ahead ? sampled_early_ : sampled_late_) = true;
  // The root on its way up is no crossing, so the bracket begins beyond that.
  if (slope > 0 && gap < toi::kAtRoot)
    early_ += std::min((toi::kAtRoot - gap) / slope, (end - time) / 2);
  done_ = !ahead && (time == 0 || gap >= -toi::kRounding);
  Aim();
}

void RootFinder::Add(double time, double gap) {
  if (done_) return;
  const bool stalled = samples_ > 0 && std::abs(gap) < toi::kAtRoot &&
                       2 * std::abs(gap) > std::abs(gap_);
  // A difference near rounding says nothing about the slope.
  if (std::abs(gap - gap_) > 10 * toi::kRounding && time != time_) {
    const double secant = (gap - gap_) / (time - time_);
    curvature_ =
        time != previous_ ? (secant - secant_) / (time - previous_) : 0;
    secant_ = secant;
    previous_ = time_;
  }
  time_ = time;
  gap_ = gap;
  (gap > 0 ? early_ : late_) = time;
  (gap > 0 ? sampled_early_ : sampled_late_) = true;
  done_ = std::abs(gap) <= toi::kRootAccuracy || stalled || early_ >= late_ ||
          ++samples_ == toi::kMaxRootSamples;
  Aim();
}

void RootFinder::Aim() {
  next_ = time_;
  if (done_) return;
  // Of the two roots, the falling one; not a number if there is none.
  const double b = slope();
  const double radical = std::sqrt(b * b - 4 * curvature_ * gap_);
  next_ += b < 0 ? 2 * gap_ / (radical - b) : -(b + radical) / (2 * curvature_);
  if (next_ > early_ && next_ < late_) return;
  if (next_ <= early_ && !sampled_early_) {
    next_ = early_;
  } else if (next_ >= late_ && !sampled_late_) {
    next_ = late_;
  } else {
    next_ = (early_ + late_) / 2;
  }
}

}  // namespace mjgrad
