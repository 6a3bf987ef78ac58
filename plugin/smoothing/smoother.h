// The smoothed derivative: the mean slope of a step across the contacts and
// limits that switch or stiffen within it.
//
// A boundary with gap g travels t in the step. With a(g) the acceleration when
// that gap alone is changed, at the step's final velocity, the slope ∂a/∂g is
// replaced by the secant over a window of width w about g + t / 2:
//   w = max(|t|, 2 h² |n · (a(0⁻) − a(0⁺))|).
// Successive windows tile the path, so each crossing counts once at any phase.
// The floor on w is twice what the jump in force moves the gap in one step. It
// bounds the slope where t is small. Values never change.

#ifndef MJGRAD_PLUGIN_SMOOTHING_SMOOTHER_H_
#define MJGRAD_PLUGIN_SMOOTHING_SMOOTHER_H_

#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/smoothing/boundary_set.h"
#include "plugin/smoothing/face_hold.h"
#include "plugin/smoothing/gap_response.h"
#include "plugin/traced_step/dynamics.h"
#include "plugin/traced_step/stage.h"
#include "plugin/traced_step/step_tracer.h"

namespace mjgrad {

struct SmoothingSettings {
  double timestep = 0;  // h, in s. A part of a split step may be shorter.
  double reach = 0;     // See StepOptions, in m.
  // In a split step, faster crossings are events. In m/s or rad/s.
  std::optional<double> event_speed;
};

class Smoother final : public AccelerationCorrection {
 public:
  void set_settings(const SmoothingSettings& settings) { settings_ = settings; }

  absl::Status Apply(Stage& stage, Dynamics& dynamics,
                     std::span<const double> durations,
                     const State& end) override;

 private:
  absl::Status SmoothBoundaries(Stage& stage, Dynamics& dynamics,
                                std::span<const double> durations,
                                const State& end);
  void FindMotion(Stage& stage, Dynamics& dynamics,
                  std::span<const double> durations, const State& end);
  double WindowWidth(const NearBoundary& boundary, GapResponse::Vector& open,
                     GapResponse::Vector& closed);
  bool AddMeanSlope(Stage& stage, const NearBoundary& boundary);
  void AddReach(Stage& stage, const NearBoundary& boundary, double share);

  SmoothingSettings settings_;
  StepMotion motion_;
  BoundarySet set_;
  GapResponse response_;
  FaceHold faces_;
  std::vector<const NearBoundary*> crossings_;  // In order of time.
  std::vector<const NearBoundary*> missed_;     // Contacts within reach.
  std::vector<double> force_;                   // nv zeros.
  std::span<Sum> forces_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_SMOOTHING_SMOOTHER_H_
