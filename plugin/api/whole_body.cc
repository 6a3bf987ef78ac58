#include "mjgrad/whole_body.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/mjgrad.h"
#include "mjgrad/report.h"
#include "mjgrad/status.h"
#include "mjgrad/workspace.h"
#include "plugin/api/c_call.h"
#include "plugin/api/workspace_access.h"
#include "plugin/mujoco_data/callback_probe.h"
#include "plugin/mujoco_data/caller.h"
#include "plugin/mujoco_data/data_lock.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/whole_body/estimator.h"
#include "plugin/whole_body/frames.h"
#include "plugin/whole_body/posture.h"
#include "plugin/whole_body/terms.h"

namespace mjgrad {
namespace {

struct WholeBodyPart {
  Posture posture;
  CallbackWatch watch;
  CallbackProbe probe;
  TermWriter writer;
  JacobianRateEstimator estimator;
  std::vector<double> point_rate;  // For mjgrad_jacDot.
};

template <std::size_t N>
std::span<const OutputArray> Sized(const mjModel* m,
                                   OutputArray (&outputs)[N]) {
  if (!HasSizes(m)) {
    for (OutputArray& output : outputs) output.size = output.values.size();
  }
  return outputs;
}

DataLock LockToRead(const mjModel* m, const mjData* d) {
  return {CallbackWatch::IfBorrowable(m, d), DataLock::Use::kRead};
}

absl::Status Bind(const mjModel* m, const mjData* d,
                  std::span<const Frame> frames, Posture& posture) {
  MJGRAD_RETURN_IF_ERROR(CheckModelAndMotion(m, d));
  MJGRAD_RETURN_IF_ERROR(CheckFrames(m, frames));
  return posture.Bind(m, d);
}

absl::Status CheckQacc(const mjModel* m, std::span<const double> qacc) {
  MJGRAD_RETURN_IF_ERROR(CheckSize("qacc", qacc, m->nv));
  for (std::size_t i = 0; i < qacc.size(); ++i) {
    if (std::isfinite(qacc[i])) continue;
    return absl::InvalidArgumentError(
        absl::StrFormat("qacc[%d] of %v is %g; it must be finite", i,
                        Element{m, mjOBJ_JOINT, m->dof_jntid[i]}, qacc[i]));
  }
  return absl::OkStatus();
}

Status PointJacobianRate(const mjModel* m, const mjData* d, double* jacp,
                         double* jacr, const double* point, int body,
                         Workspace& workspace) {
  const std::size_t size = HasSizes(m) ? 3 * m->nv : 0;
  const OutputArray outputs[] = {{"jacp", OptionalArray(jacp, size), size},
                                 {"jacr", OptionalArray(jacr, size), size}};
  return WorkspaceAccess::Call(workspace, outputs, [&] {
    if (point == nullptr) return absl::InvalidArgumentError("point is null");
    auto& part = WorkspaceAccess::Get<WholeBodyPart>(workspace);
    const DataLock lock = LockToRead(m, d);
    const Frame frames[] = {Frame::Point(body, {point[0], point[1], point[2]})};
    MJGRAD_RETURN_IF_ERROR(Bind(m, d, frames, part.posture));
    part.point_rate.resize(2 * size);
    MJGRAD_RETURN_IF_ERROR(part.writer.Write(
        part.posture, {.frames = frames}, {.jacobian_rate = part.point_rate},
        WorkspaceAccess::Reporter(workspace)));
    if (jacr != nullptr) std::copy_n(part.point_rate.data(), size, jacr);
    if (jacp != nullptr) std::copy_n(part.point_rate.data() + size, size, jacp);
    return absl::OkStatus();
  });
}

}  // namespace

Status WholeBody(const mjModel* m, const mjData* d, const WholeBodyQuery& query,
                 const WholeBodyTerms& terms, Workspace& workspace) {
  const std::size_t n = query.frames.size();
  const std::size_t nv = HasSizes(m) ? m->nv : 0;
  const std::size_t parameters = HasSizes(m) ? 10 * m->nbody : 0;
  OutputArray outputs[] = {
      {"position", terms.position, 3 * n},
      {"orientation", terms.orientation, 9 * n},
      {"velocity", terms.velocity, 6 * n},
      {"jacobian", terms.jacobian, 6 * n * nv},
      {"jacobian_rate", terms.jacobian_rate, 6 * n * nv},
      {"drift", terms.drift, 6 * n},
      {"acceleration", terms.acceleration, 6 * n},
      {"centroidal_matrix", terms.centroidal_matrix, 6 * nv},
      {"centroidal_rate", terms.centroidal_rate, 6 * nv},
      {"centroidal_drift", terms.centroidal_drift, 6},
      {"coriolis", terms.coriolis, nv * nv},
      {"mass_matrix_rate", terms.mass_matrix_rate, nv * nv},
      {"regressor", terms.regressor, nv * parameters},
      {"inertial_parameters", terms.inertial_parameters, parameters}};
  return WorkspaceAccess::Call(workspace, Sized(m, outputs), [&] {
    auto& part = WorkspaceAccess::Get<WholeBodyPart>(workspace);
    const DataLock lock = LockToRead(m, d);
    const bool accelerates =
        !(terms.acceleration.empty() && terms.regressor.empty()) &&
        query.qacc.empty();
    MJGRAD_RETURN_IF_ERROR(
        part.watch.Begin(accelerates ? m : nullptr, d, {}, /*slopes=*/false));
    const CallbackProbe::Scope scope(part.probe, part.watch);
    MJGRAD_RETURN_IF_ERROR(Bind(m, d, query.frames, part.posture));
    MJGRAD_RETURN_IF_ERROR(CheckQacc(m, query.qacc));
    ReportWriter& reporter = WorkspaceAccess::Reporter(workspace);
    const Caller caller(m, nullptr);
    return part.writer.Write(part.posture, query, terms, reporter);
  });
}

Status EstimateJacobianRates(const mjModel* m, const mjData* d,
                             std::span<const Frame> frames,
                             const EstimatorOptions& options,
                             const JacobianRates& rates, Workspace& workspace) {
  const std::size_t rows = 6 * frames.size();
  const std::size_t nv = HasSizes(m) ? m->nv : 0;
  OutputArray outputs[] = {{"jacobian_rate", rates.jacobian_rate, rows * nv},
                           {"drift", rates.drift, rows}};
  return WorkspaceAccess::Call(workspace, Sized(m, outputs), [&] {
    auto& part = WorkspaceAccess::Get<WholeBodyPart>(workspace);
    const DataLock lock = LockToRead(m, d);
    MJGRAD_RETURN_IF_ERROR(Bind(m, d, frames, part.posture));
    WorkspaceAccess::Reporter(workspace).Add(
        Note::Kind::kFallback, "Jacobians were differenced along qvel");
    return part.estimator.Run(part.posture, frames, options, rates);
  });
}

}  // namespace mjgrad

int mjgrad_jacDot(const mjModel* m, mjData* d, mjtNum* jacp, mjtNum* jacr,
                  const mjtNum point[3], int body) {
  return mjgrad::CallFromC("mjgrad_jacDot", [&](mjgrad::Workspace& workspace) {
    return mjgrad::PointJacobianRate(m, d, jacp, jacr, point, body, workspace);
  });
}
