// Finds where a gap falls through zero, from samples that the caller takes at
// the times it asks for. Each guess is the root of the parabola through the
// last three data (Muller's method), kept inside a bracket.

#ifndef MJGRAD_PLUGIN_CONVERGED_STEP_ROOT_FINDER_H_
#define MJGRAD_PLUGIN_CONVERGED_STEP_ROOT_FINDER_H_

namespace mjgrad {

class RootFinder {
 public:
  RootFinder() = default;

  // Searches from 0 to `end`, given the gap and its slope at `time`.
  RootFinder(double time, double gap, double slope, double end);

  void Add(double time, double gap);

  // Where to sample next. Once done, the last sample: a root, an end beyond
  // which the root lies, or neither.
  double time() const { return next_; }
  bool done() const { return done_; }

  // At the last sample.
  double gap() const { return gap_; }
  double slope() const { return secant_ + curvature_ * (time_ - previous_); }

 private:
  void Aim();

  // g(t) ≈ gap_ + (t − time_) (secant_ + curvature_ (t − previous_)).
  double time_ = 0;
  double previous_ = 0;
  double gap_ = 0;
  double secant_ = 0;
  double curvature_ = 0;

  double early_ = 0;
  double late_ = 0;
  bool sampled_early_ = false;
  bool sampled_late_ = false;
  double next_ = 0;
  int samples_ = 0;
  bool done_ = false;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_CONVERGED_STEP_ROOT_FINDER_H_
