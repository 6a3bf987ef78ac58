// The buffers in mjData::history, which delay controls and sensors. A read is
// linear in at most four samples. Matches mj_readCtrl and mj_readSensor.

#ifndef MJGRAD_PLUGIN_CONVERGED_STEP_HISTORY_H_
#define MJGRAD_PLUGIN_CONVERGED_STEP_HISTORY_H_

#include <mujoco/mujoco.h>

#include <array>

#include "absl/functional/function_ref.h"
#include "plugin/math/var.h"

namespace mjgrad {

// A view of one element's buffer: a ring of samples and their times. An "entry"
// is an index into mjData::history.
class HistoryBuffer {
 public:
  // The element must have a buffer.
  static HistoryBuffer OfActuator(const mjModel* m, const mjData* d, int id);
  static HistoryBuffer OfSensor(const mjModel* m, const mjData* d, int id);

  // One sample's share of a read.
  struct Tap {
    int entry = 0;  // Of its first component.
    double weight = 0;
    double rate = 0;  // ∂weight/∂time
  };
  std::array<Tap, 4> Taps(double time) const;

  // One component at `time`, given the variable for an entry.
  Var Read(const Var& time, int component,
           absl::FunctionRef<Var(int)> sample) const;

  // False if the cursor is not one that MuJoCo wrote. Nothing may be read then.
  bool valid() const { return cursor_ >= 0 && cursor_ < size_; }
  double newest_time() const { return TimeOf(size_ - 1); }

  // Where a sensor with a sampling interval notes its last tick.
  int tick_entry() const { return address_; }

  // Gives set(entry, value) the changes that make room for a sample at `time`,
  // which must not precede the newest. Returns the new sample's first entry.
  int Append(double time, absl::FunctionRef<void(int, double)> set) const;

 private:
  enum Interpolation { kHold, kLinear, kCubic };

  HistoryBuffer(const mjData* d, int address, const int* format, int width);

  // Sample 0 is the oldest.
  int PlaceOf(int sample) const { return (cursor_ + 1 + sample) % size_; }
  double TimeOf(int sample) const { return times_[PlaceOf(sample)]; }
  int EntryOf(int sample) const {
    return address_ + 2 + size_ + width_ * PlaceOf(sample);
  }

  int address_;  // Then come the tick, the cursor, the times and the samples.
  int size_;
  int interpolation_;
  int width_;
  int cursor_;  // The newest sample's place.
  const double* times_;
};

bool HasDelayedActuators(const mjModel* m);

// Visits the entries that the delayed actuators read in the step from `d`.
void ForEachControlRead(const mjModel* m, const mjData* d,
                        absl::FunctionRef<void(int)> visit);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_CONVERGED_STEP_HISTORY_H_
