// One evaluation of MuJoCo's dynamics, as the laws see it: the engine's values,
// the traced inputs, and the traced quantities that several laws share.

#ifndef MJGRAD_PLUGIN_TRACED_STEP_STAGE_H_
#define MJGRAD_PLUGIN_TRACED_STEP_STAGE_H_

#include <mujoco/mujoco.h>

#include <array>
#include <cmath>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/report.h"
#include "plugin/collision/collider.h"
#include "plugin/collision/contact_geometry.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/reporting/element_name.h"
#include "plugin/tree/kinematics.h"
#include "plugin/tree/lazy_array.h"
#include "plugin/tree/motion_field.h"
#include "plugin/tree/sparse_row.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {

struct TracedTendon {
  Var length;
  Var velocity;
  SparseRow jacobian;
};

struct TracedContact {
  std::array<int, 2> body;
  Var distance;
  Vec3v position;
  std::array<Vec3v, 3> frame;  // Normal, then tangents.
};

class Stage {
 public:
  // `simulator` must hold at least the position stage at `inputs`. Everything
  // must outlive the use of this object.
  void Reset(const TracedModel& model, const Simulator& simulator,
             const TracedInputs& inputs);

  const mjModel* m() const { return model().m(); }
  const mjData* d() const { return simulator_->d(); }
  const TracedModel& model() const { return kinematics_.model(); }
  const Simulator& simulator() const { return *simulator_; }
  const TracedInputs& inputs() const { return *inputs_; }
  std::span<const Var> qvel() const { return velocity_.rates(); }

  Kinematics& kinematics() { return kinematics_; }
  MotionField& velocity() { return velocity_; }
  AccelerationField& drift() { return drift_; }  // J̇ v, as MuJoCo has it.

  const TracedTendon& Tendon(int id);
  const TracedContact& Contact(int index);

  // Any contact at this stage's poses.
  TracedContact TraceContact(const ContactFeature& feature);

  // For the contacts that have no feature.
  ColliderDifferences& collider_differences() { return collider_differences_; }

  // The guard against drifting from MuJoCo: a law's value must be the engine's,
  // relative to `scale`. Otherwise this stage is unsupported.
  void Expect(const Var& ours, double engines, double scale, mjtObj type,
              int id, const char* quantity) {
    constexpr double kTolerance = 1e-7;
    if (std::abs(ours.value - engines) <=
        kTolerance * (std::abs(engines) + scale)) [[likely]] {
      return;
    }
    Unsupported(absl::StrFormat(
        "%v: MuJoCo's %s is %.9g where the analytic law gives %.9g",
        Element{m(), type, id}, quantity, engines, ours.value));
  }

  // Records why the analytic derivative cannot be trusted.
  void Unsupported(std::string_view reason) {
    status_.Update(absl::UnimplementedError(reason));
  }

  // Unimplemented, with the first reason, if the caller must fall back.
  const absl::Status& status() const { return status_; }

  template <typename... Args>
  void NoteKink(const absl::FormatSpec<Args...>& format, const Args&... args) {
    simulator_->reporter().Add(Note::Kind::kKink, format, args...);
  }

 private:
  const Simulator* simulator_ = nullptr;
  const TracedInputs* inputs_ = nullptr;
  Kinematics kinematics_;
  MotionField velocity_;
  AccelerationField drift_;
  LazyArray<TracedTendon> tendons_;
  LazyArray<TracedContact> contacts_;
  ColliderDifferences collider_differences_;
  absl::Status status_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_TRACED_STEP_STAGE_H_
