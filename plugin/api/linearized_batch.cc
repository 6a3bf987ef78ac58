#include "mjgrad/linearized_batch.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>
#include <deque>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/report.h"
#include "mjgrad/status.h"
#include "mjgrad/workspace.h"
#include "plugin/api/model_snapshots.h"
#include "plugin/api/parallel.h"
#include "plugin/api/parameters_access.h"
#include "plugin/api/workspace_access.h"
#include "plugin/batch/environment.h"
#include "plugin/batch/model_snapshot.h"
#include "plugin/batch/row_layout.h"
#include "plugin/mujoco_data/callback_probe.h"
#include "plugin/mujoco_data/caller.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/append_report.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/exception_trap.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/trajectory/gradient_difference.h"
#include "plugin/trajectory/loss_sum.h"

namespace mjgrad {
namespace {

struct LinearizedBatchBuffers {
  EnvironmentScratch scratch;
  CallbackProbe probe;
  GradientDifference difference;
  std::vector<double> moved_inputs;
};

absl::Status CheckProblem(const mjModel* m, const mjData* d,
                          const BatchProblem& problem) {
  MJGRAD_RETURN_IF_ERROR(CheckModelAndData(m, d));
  if (problem.environments < 0 || problem.actions < 0)
    return absl::InvalidArgumentError(
        "environments and actions must not be negative");
  if (problem.substeps < 1)
    return absl::InvalidArgumentError("substeps must be at least 1");
  if ((problem.actions + 1.0) * (problem.substeps + 1.0) >
      std::numeric_limits<int>::max())
    return absl::InvalidArgumentError("actions × substeps is too large");
  if (problem.parameters != nullptr && problem.parameters->model() != m) {
    return absl::InvalidArgumentError("the model must be parameters->model()");
  }
  return absl::OkStatus();
}

// True for values out of range, and for a solve that failed, as MuJoCo's and
// the impact law's can on huge forces. What the model or the caller got wrong
// has other codes.
bool IsDivergence(const absl::Status& status) {
  return absl::IsOutOfRange(status) || absl::IsInternal(status);
}

// Runs a public call, and fills `result` with NaN if that fails.
Status CallBatch(std::span<double> result,
                 absl::FunctionRef<absl::Status()> body) {
  const absl::Status status = TrapExceptions(body);
  if (status.ok()) return {};
  if (result.data() != nullptr)
    std::ranges::fill(result, std::numeric_limits<double>::quiet_NaN());
  return Status(std::string(status.message()));
}

}  // namespace

class LinearizedBatch::Impl {
 public:
  absl::Status Run(const mjModel* m, const mjData* d,
                   const BatchProblem& problem, std::span<const double> inputs,
                   std::span<double> outputs, std::span<Workspace> workspaces) {
    CallbackWatch unused;  // Without a workspace, ForEach fails.
    CallbackWatch& watch =
        workspaces.empty() ? unused
                           : WorkspaceAccess::Get<CallbackWatch>(workspaces[0]);
    MJGRAD_RETURN_IF_ERROR(watch.Begin(m, d, problem.options, /*slopes=*/true));
    MJGRAD_RETURN_IF_ERROR(CheckProblem(m, d, problem));
    if (problem.parameters != nullptr)
      watch.GuardModel(ParametersAccess::Snapshots(*problem.parameters).mutex);
    Prepare(m, d, problem);
    MJGRAD_RETURN_IF_ERROR(CheckRows("inputs", inputs, 1, input_size()));
    MJGRAD_RETURN_IF_ERROR(CheckRows("outputs", outputs, 1, output_size()));
    ModelSnapshots snapshots(problem.parameters);
    absl::Status status =
        ForEach(workspaces, [&](std::size_t i, auto& buffers) {
          const CallbackProbe::Scope scope(buffers.probe, watch);
          const std::span<const double> row =
              RowsOf(inputs, i, 1, input_size())[0];
          MJGRAD_RETURN_IF_ERROR(RunOne(i, row, snapshots, buffers.scratch));
          std::ranges::copy(environments_[i].outputs(),
                            RowsOf(outputs, i, 1, output_size()).first);
          return absl::OkStatus();
        });
    status.Update(snapshots.Finish(/*keep=*/true));
    ready_ = status.ok();
    if (!ready_) Release();
    return status;
  }

  absl::Status Jvp(std::span<const double> directions, std::span<double> result,
                   std::span<Workspace> workspaces) {
    const std::size_t count = CountBatches(directions, input_size());
    MJGRAD_RETURN_IF_ERROR(
        CheckRows("directions", directions, count, input_size()));
    MJGRAD_RETURN_IF_ERROR(CheckRows("result", result, count, output_size()));
    return ForEach(workspaces, [&](std::size_t i, auto& buffers) {
      return environments_[i].Jvp(RowsOf(directions, i, count, input_size()),
                                  RowsOf(result, i, count, output_size()),
                                  buffers.scratch);
    });
  }

  absl::Status Vjp(std::span<const double> weights, std::span<double> result,
                   std::span<Workspace> workspaces) {
    const std::size_t count = CountBatches(result, input_size());
    MJGRAD_RETURN_IF_ERROR(CheckRows("weights", weights, count, output_size()));
    MJGRAD_RETURN_IF_ERROR(CheckRows("result", result, count, input_size()));
    return ForEach(workspaces, [&](std::size_t i, auto& buffers) {
      return environments_[i].Vjp(RowsOf(weights, i, count, output_size()),
                                  RowsOf(result, i, count, input_size()),
                                  buffers.scratch);
    });
  }

  absl::Status Hvp(std::span<const double> weights,
                   std::span<const double> directions, std::span<double> result,
                   std::span<Workspace> workspaces) {
    const std::size_t count = CountBatches(result, input_size());
    MJGRAD_RETURN_IF_ERROR(CheckRows("weights", weights, count, output_size()));
    MJGRAD_RETURN_IF_ERROR(
        CheckRows("directions", directions, count, input_size()));
    MJGRAD_RETURN_IF_ERROR(CheckRows("result", result, count, input_size()));
    std::ranges::fill(result, 0);
    ModelSnapshots snapshots(setup_.problem.parameters);
    absl::Status status = ForEach(workspaces, [&](std::size_t i,
                                                  auto& buffers) {
      Environment& environment = environments_[i];
      bool checked = false;
      for (std::size_t k = 0; k < count && !environment.diverged(); ++k) {
        const auto w = RowsOf(weights, i, count, output_size())[k];
        const auto v = RowsOf(directions, i, count, input_size())[k];
        // Exactly zero. A Jacobian-vector product by two backward passes asks
        // this.
        if (LargestEntry(w) == 0 || LargestEntry(v) == 0) continue;
        if (!std::exchange(checked, true))
          MJGRAD_RETURN_IF_ERROR(environment.CheckUnchanged(buffers.scratch));
        MJGRAD_RETURN_IF_ERROR(
            Difference(environment, w, v, snapshots, buffers,
                       RowsOf(result, i, count, input_size())[k]));
      }
      return absl::OkStatus();
    });
    status.Update(snapshots.Finish(/*keep=*/false));
    return status;
  }

  void Release() {
    for (Environment& environment : environments_) environment.Release();
  }

  // Fails unless `self`, which may be null, has run.
  static absl::Status CheckReady(const Impl* self) {
    if (self != nullptr && self->ready_) return absl::OkStatus();
    return absl::FailedPreconditionError(
        "the LinearizedBatch is empty; call Run first");
  }

  // Null if there is no such environment.
  static const Environment* Find(const Impl* self, int index) {
    if (self == nullptr || !self->ready_ || index < 0 ||
        index >= std::ssize(self->environments_))
      return nullptr;
    return &self->environments_[index];
  }

  void Clear() { ready_ = false; }

 private:
  std::size_t input_size() const { return setup_.layout.input_size(); }
  std::size_t output_size() const { return setup_.layout.output_size(); }

  void Prepare(const mjModel* m, const mjData* d, const BatchProblem& problem) {
    setup_.m = m;
    setup_.problem = problem;
    setup_.layout.Reset(m, d, problem);
    setup_.data.resize(mj_stateSize(m, mjSTATE_INTEGRATION));
    mj_getState(m, d, setup_.data.data(), mjSTATE_INTEGRATION);
    setup_.reset.resize(setup_.layout.state_size());
    mj_getState(m, d, setup_.reset.data(),
                mjSTATE_QPOS | mjSTATE_QVEL | mjSTATE_ACT);
    environments_.resize(problem.environments);
    for (Environment& environment : environments_)
      environment.reporter().Clear();
  }

  std::size_t CountBatches(std::span<const double> rows,
                           std::size_t size) const {
    return rows.size() / std::max<std::size_t>(environments_.size() * size, 1);
  }

  absl::Status CheckRows(const char* name, std::span<const double> rows,
                         std::size_t batches, std::size_t size) const {
    if (rows.size() == batches * environments_.size() * size)
      return CheckSize(name, rows, rows.size());
    return absl::InvalidArgumentError(
        absl::StrFormat("%s has %d entries, but needs %d × %d rows of %d", name,
                        rows.size(), batches, environments_.size(), size));
  }

  template <typename T>
  StridedRows<T> RowsOf(std::span<T> all, std::size_t environment,
                        std::size_t batches, std::size_t size) const {
    if (batches == 0) return {.count = 0};
    return {all.data() + environment * size, size, environments_.size() * size,
            batches};
  }

  // Runs each environment, and gives the first workspace their reports.
  absl::Status ForEach(
      std::span<Workspace> workspaces,
      absl::FunctionRef<absl::Status(std::size_t, LinearizedBatchBuffers&)>
          run) {
    const Status status = RunBatch(
        "rollout", environments_.size(), workspaces,
        [&](std::size_t i, Workspace& workspace) {
          return WorkspaceAccess::Call(workspace, {}, [&] {
            const Caller caller(setup_.m, nullptr);
            return run(i,
                       WorkspaceAccess::Get<LinearizedBatchBuffers>(workspace));
          });
        });
    if (!workspaces.empty()) {
      for (Environment& environment : environments_)
        AppendReport(environment.reporter().report(),
                     WorkspaceAccess::Reporter(workspaces[0]));
    }
    return status.ok() ? absl::OkStatus()
                       : absl::AbortedError(status.message());
  }

  absl::Status RunOne(std::size_t index, std::span<const double> inputs,
                      ModelSnapshots& snapshots, EnvironmentScratch& scratch) {
    std::shared_ptr<const ModelSnapshot> snapshot;
    MJGRAD_RETURN_IF_ERROR(
        snapshots.At(setup_.layout.Coordinates(inputs), snapshot));
    Environment& environment = environments_[index];
    absl::Status status =
        environment.Run(setup_, std::move(snapshot), inputs,
                        setup_.problem.memory_budget, scratch);
    if (!setup_.problem.masks_divergence || !IsDivergence(status))
      return status;
    environment.Mask();
    environment.reporter().Add(Note::Kind::kInfo,
                               "environment %d was masked %s", index,
                               status.message());
    return absl::OkStatus();
  }

  absl::Status Difference(Environment& environment,
                          std::span<const double> weights,
                          std::span<const double> direction,
                          ModelSnapshots& snapshots,
                          LinearizedBatchBuffers& buffers,
                          std::span<double> product) const {
    Environment moved;
    std::vector<double>& inputs = buffers.moved_inputs;
    const auto gradient = [&](double step, std::span<double> values) {
      if (step != 0) {
        inputs.assign(environment.inputs().begin(), environment.inputs().end());
        for (std::size_t i = 0; i < inputs.size(); ++i)
          inputs[i] += step * direction[i];
        std::shared_ptr<const ModelSnapshot> snapshot;
        MJGRAD_RETURN_IF_ERROR(snapshots.At(
            setup_.layout.Coordinates(std::span(inputs)), snapshot));
        MJGRAD_RETURN_IF_ERROR(moved.Run(setup_, std::move(snapshot), inputs,
                                         setup_.problem.memory_budget,
                                         buffers.scratch));
      }
      return (step != 0 ? moved : environment)
          .Vjp({weights.data(), weights.size()}, {values.data(), values.size()},
               buffers.scratch);
    };
    return buffers.difference.Compute(setup_.problem.options,
                                      LargestEntry(direction), gradient,
                                      environment.reporter(), product);
  }

  bool ready_ = false;
  BatchSetup setup_;
  std::deque<Environment> environments_;
};

LinearizedBatch::LinearizedBatch() = default;
LinearizedBatch::~LinearizedBatch() = default;
LinearizedBatch::LinearizedBatch(LinearizedBatch&&) noexcept = default;
LinearizedBatch& LinearizedBatch::operator=(LinearizedBatch&&) noexcept =
    default;

std::size_t LinearizedBatch::InputSize(const mjModel* m,
                                       const BatchProblem& problem) {
  return HasSizes(m) && problem.actions >= 0 ? RowLayout::InputSize(m, problem)
                                             : 0;
}

std::size_t LinearizedBatch::OutputSize(const mjModel* m,
                                        const BatchProblem& problem) {
  return HasSizes(m) && problem.actions >= 0 ? RowLayout::OutputSize(m, problem)
                                             : 0;
}

Status LinearizedBatch::Run(const mjModel* m, const mjData* d,
                            const BatchProblem& problem,
                            std::span<const double> inputs,
                            std::span<double> outputs,
                            std::span<Workspace> workspaces) {
  return CallBatch(outputs, [&] {
    if (impl_ == nullptr) impl_ = std::make_unique<Impl>();
    impl_->Clear();
    return impl_->Run(m, d, problem, inputs, outputs, workspaces);
  });
}

Status LinearizedBatch::Jvp(std::span<const double> directions,
                            std::span<double> result,
                            std::span<Workspace> workspaces) {
  return CallBatch(result, [&] {
    MJGRAD_RETURN_IF_ERROR(Impl::CheckReady(impl_.get()));
    return impl_->Jvp(directions, result, workspaces);
  });
}

Status LinearizedBatch::Vjp(std::span<const double> weights,
                            std::span<double> result,
                            std::span<Workspace> workspaces) {
  return CallBatch(result, [&] {
    MJGRAD_RETURN_IF_ERROR(Impl::CheckReady(impl_.get()));
    return impl_->Vjp(weights, result, workspaces);
  });
}

Status LinearizedBatch::Hvp(std::span<const double> weights,
                            std::span<const double> directions,
                            std::span<double> result,
                            std::span<Workspace> workspaces) {
  return CallBatch(result, [&] {
    MJGRAD_RETURN_IF_ERROR(Impl::CheckReady(impl_.get()));
    return impl_->Hvp(weights, directions, result, workspaces);
  });
}

bool LinearizedBatch::diverged(int environment) const {
  const Environment* found = Impl::Find(impl_.get(), environment);
  return found != nullptr && found->diverged();
}

double LinearizedBatch::growth(int environment) const {
  const Environment* found = Impl::Find(impl_.get(), environment);
  return found != nullptr ? found->growth()
                          : std::numeric_limits<double>::quiet_NaN();
}

void LinearizedBatch::Release() {
  if (impl_ != nullptr) impl_->Release();
}

}  // namespace mjgrad
