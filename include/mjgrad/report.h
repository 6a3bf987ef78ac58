// What a call did: what fell back, which events it resolved, and how far its
// result can be trusted.

#ifndef MJGRAD_REPORT_H_
#define MJGRAD_REPORT_H_

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "mjgrad/export.h"

namespace mjgrad {

struct Note {
  enum class Kind {
    kFallback,        // Finite differences gave part or all of every output.
    kSensorFallback,  // They gave some sensors' rows, and nothing else.
    kKink,            // The state is on or near a point with no derivative.
    kTrueGeometry,    // A curved contact has the exact shapes' slope.
    kStockTiming,     // An event was left on the step boundary.
    kInfo,
    kSmoothed,  // The slope is a mean across a contact or a limit.
  };

  Kind kind = Kind::kInfo;
  std::string text;  // Names the MJCF element.
};

// A contact point or a limit that switched inside a step.
struct Event {
  enum class Kind {
    kClosing,  // MuJoCo's soft law starts to act.
    kOpening,  // It stops.
    kImpact,   // A rigid impulse is applied.
  };

  Kind kind = Kind::kClosing;
  double time = 0;                     // Simulation time, in s.
  std::array<int, 2> geom = {-1, -1};  // The geoms of a contact, or -1.
  int joint = -1;                      // The joint of a limit, or -1.
  int tendon = -1;                     // The tendon of a limit, or -1.

  // For contacts, in the world frame. The normal points from geom[0] to
  // geom[1], and the impulse (N s) acts on geom[1].
  std::array<double, 3> point = {};
  std::array<double, 3> normal = {};
  std::array<double, 3> impulse = {};

  std::string text;  // Names the MJCF elements.
};

class MJGRAD_API Report {
 public:
  // True if no finite differences entered any output.
  bool analytic() const;

  bool Has(Note::Kind kind) const;

  std::span<const Note> notes() const { return {notes_.data(), num_notes_}; }

  // In order of time.
  std::span<const Event> events() const {
    return {events_.data(), num_events_};
  }

  // The largest force imbalance that a constraint solve left, relative to the
  // forces in it.
  double solver_residual() const { return solver_residual_; }

  // One line for the method, then one for each note and event.
  std::string ToString() const;

 private:
  friend class ReportWriter;

  // Entries beyond the counts are kept for their storage.
  std::vector<Note> notes_;
  std::vector<Event> events_;
  std::size_t num_notes_ = 0;
  std::size_t num_events_ = 0;
  double solver_residual_ = 0;
};

}  // namespace mjgrad

#endif  // MJGRAD_REPORT_H_
