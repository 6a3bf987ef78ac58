// Binds rollout.h. One function serves single rollouts and batches.

#include "mjgrad/rollout.h"

#include <mujoco/mujoco.h>
#include <nanobind/nanobind.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "mjgrad/report.h"
#include "mjgrad/status.h"
#include "mjgrad/workspace.h"
#include "tools/python/binding/arrays.h"
#include "tools/python/binding/call.h"
#include "tools/python/binding/module.h"
#include "tools/python/binding/parameters.h"
#include "tools/python/binding/rollout_callbacks.h"
#include "tools/python/binding/scalars.h"
#include "tools/python/binding/structs.h"

namespace mjgrad::python {
namespace {

// An MjModel, or a Parameters, which cannot change while this lives.
class Subject {
 public:
  explicit Subject(nb::handle object) {
    if (nb::isinstance<SharedParameters>(object)) {
      shared_ = nb::cast<SharedParameters*>(object);
      m_ = shared_->Read().model();
      ++shared_->users;
    } else {
      m_ = ModelOf(object);
    }
  }
  ~Subject() {
    if (shared_ != nullptr) --shared_->users;
  }
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;

  const mjModel* model() const { return m_; }
  const Parameters* parameters() const {
    return shared_ != nullptr ? &shared_->parameters : nullptr;
  }

 private:
  SharedParameters* shared_ = nullptr;
  const mjModel* m_ = nullptr;
};

// The caller's arrays. Starts and controls without a batch axis are shared.
struct Inputs {
  Inputs(const mjModel* m, nb::handle starts_object, nb::handle controls_object,
         std::optional<int> given_steps)
      : starts(Array::Input("initial_state", starts_object)),
        controls(Array::Input("controls", controls_object)) {
    if (!controls.given() && !given_steps) {
      throw std::invalid_argument("give controls or steps");
    }
    const Shape shape = controls.shape();
    steps = given_steps.value_or(shape.size() < 2 ? 1 : shape.end()[-2]);
    if (steps < 0) throw std::invalid_argument("steps must not be negative");
    own_controls = shape.size() > 2;
    own_starts = starts.shape().size() > 1;
    if (own_controls || own_starts) {
      batch = {own_controls ? shape[0] : starts.shape()[0]};
    }
    controls.RequireShape(
        "controls",
        Concatenate(own_controls ? batch : Shape(), {steps, m->nu}));
    starts.RequireShape(
        "initial_state",
        Concatenate(own_starts ? batch : Shape(), {StateSize(m)}));
  }

  mjtSize count() const { return batch.empty() ? 1 : batch[0]; }

  // Rollout `item`'s part of an array that has the batch's axes first.
  std::span<double> Part(std::span<double> all, mjtSize item) const {
    const std::size_t size = all.size() / count();
    return all.subspan(item * size, size);
  }

  Array starts;
  Array controls;
  bool own_starts = false;
  bool own_controls = false;
  int steps = 0;
  Shape batch;  // Empty for a single rollout.
};

// The loss Σ weights · (qpos, qvel, act, sensordata), whose gradient is a
// vector-Jacobian product. Either array of weights may be empty.
Loss LinearLoss(const mjModel* m, std::span<const double> by_states,
                std::span<const double> by_sensors) {
  return [=](const RolloutPoint& point, const PointGradient& gradient) {
    const auto dot = [](std::span<const double> a, std::span<const double> b) {
      return mju_dot(a.data(), b.data(), static_cast<int>(a.size()));
    };
    double loss = 0;
    if (!by_states.empty()) {
      const auto row =
          by_states.subspan(point.step * StateSize(m), StateSize(m));
      const Status status =
          AddQposGradient(m, point.qpos, row.first(m->nq), gradient.state);
      if (!status.ok()) throw Error(status.message());
      std::ranges::copy(row.subspan(m->nq), gradient.state.begin() + m->nv);
      loss += dot(point.qpos, row) + dot(point.qvel, row.subspan(m->nq)) +
              dot(point.act, row.last(m->na));
    }
    if (!by_sensors.empty()) {
      const auto row =
          by_sensors.subspan(point.step * m->nsensordata, m->nsensordata);
      std::ranges::copy(row, gradient.sensordata.begin());
      loss += dot(point.sensordata, row);
    }
    return loss;
  };
}

// Writes a gradient by the tangent state as one by (qpos, qvel, act). MuJoCo
// normalises a quaternion q, so δφ = 2 vec(q* δq) / |q|², and the gradient by q
// is 2 q (0, g) / |q|².
void ToStateGradient(const mjModel* m, const double* qpos,
                     std::span<const double> by_tangent,
                     std::span<double> by_state) {
  for (int joint = 0; joint < m->njnt; ++joint) {
    int address = m->jnt_qposadr[joint];
    int dof = m->jnt_dofadr[joint];
    const int type = m->jnt_type[joint];
    if (type == mjJNT_HINGE || type == mjJNT_SLIDE) {
      by_state[address] = by_tangent[dof];
      continue;
    }
    for (int k = 0; type == mjJNT_FREE && k < 3; ++k) {
      by_state[address++] = by_tangent[dof++];
    }
    const double* q = qpos + address;
    const double squared_norm = mju_dot(q, q, 4);
    mju_mulQuatAxis(&by_state[address], q, &by_tangent[dof]);
    mju_scl(&by_state[address], &by_state[address],
            2 / std::max(squared_norm, mjMINVAL), 4);
  }
  std::ranges::copy(by_tangent.subspan(m->nv), by_state.begin() + m->nq);
}

// Calls run(item, thread) for each item. RolloutBatch would need an mjData for
// each start, where this needs one for each thread.
void Spread(mjtSize items, std::size_t threads,
            const std::function<void(mjtSize, std::size_t)>& run) {
  std::atomic<mjtSize> next = 0;
  const auto work = [&](std::size_t thread) {
    for (mjtSize item = next++; item < items; item = next++) run(item, thread);
  };
  std::vector<std::jthread> helpers;
  try {
    for (std::size_t i = 1; i < threads; ++i) helpers.emplace_back(work, i);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // The threads that did start take the work.
  }
  work(0);
}

// The arrays of a whole batch.
struct Results {
  Outputs Choose(const mjModel* m, mjtSize np, const Inputs& inputs,
                 nb::handle names) {
    const mjtSize points = inputs.steps + mjtSize{1};
    const mjtSize nx = TangentSize(m);
    const mjtSize ns = m->nsensordata;
    RolloutJacobians& j = all.jacobians;
    return Outputs(
        {{"states", &all.states, {points, StateSize(m)}},
         {"sensors", &all.sensors, {points, ns}},
         {"loss", &loss, {}},
         {"growth", &growth, {}},
         {"by_start", &all.by_start, {nx}},
         {"by_initial_state", &by_initial_state, {StateSize(m)}},
         {"by_controls", &all.by_controls, {inputs.steps, m->nu}},
         {"by_parameters", &all.by_parameters, {np}},
         {"by_qfrc_applied", &all.by_qfrc_applied, {m->nv}},
         {"by_xfrc_applied", &all.by_xfrc_applied, {m->nbody, 6}},
         {"states_by_start", &j.states_by_start, {points, nx, nx}},
         {"states_by_parameters", &j.states_by_parameters, {points, nx, np}},
         {"sensors_by_start", &j.sensors_by_start, {points, ns, nx}},
         {"sensors_by_parameters", &j.sensors_by_parameters, {points, ns, np}}},
        names, nb::none(), inputs.batch);
  }

  Status Fill(const mjModel* m, const mjData* start,
              const RolloutProblem& problem, const Inputs& inputs, mjtSize item,
              Workspace& workspace) const {
    RolloutResult own = all;
    RolloutJacobians& j = own.jacobians;
    for (std::span<double>* array :
         {&own.states, &own.sensors, &own.by_start, &own.by_controls,
          &own.by_parameters, &own.by_qfrc_applied, &own.by_xfrc_applied,
          &j.states_by_start, &j.states_by_parameters, &j.sensors_by_start,
          &j.sensors_by_parameters}) {
      *array = inputs.Part(*array, item);
    }
    Status status = Rollout(m, start, problem, own, workspace);
    if (!loss.empty()) loss[item] = own.loss;
    if (!growth.empty()) growth[item] = own.growth;
    if (!by_initial_state.empty() && !own.by_start.empty()) {
      ToStateGradient(m, start->qpos, own.by_start,
                      inputs.Part(by_initial_state, item));
    }
    return status;
  }

  RolloutResult all;
  std::span<double> loss;
  std::span<double> growth;
  std::span<double> by_initial_state;  // Needs by_start.
};

// With weights, the losses are ignored. `first` is the number of the first
// rollout, when this batch is part of a larger one.
nb::tuple Rollouts(nb::handle model, nb::handle data, nb::handle controls,
                   nb::handle initial_state, nb::handle steps, nb::handle names,
                   nb::handle running_loss, nb::handle final_loss,
                   nb::handle control, nb::handle backward,
                   nb::handle state_weights, nb::handle sensor_weights,
                   nb::handle uses_sensors, nb::handle step_options,
                   nb::handle memory_budget, nb::handle nthread,
                   mjtSize first) {
  const Subject subject(model);
  const mjModel* m = subject.model();
  const mjData* d = DataOf(data, m);
  RefusePythonCallbacks(m);
  const Inputs inputs(m, initial_state, controls,
                      OptionalOf<int>("steps", steps));
  const mjtSize points = inputs.steps + mjtSize{1};
  const Array by_states =
      Array::Input("by_states", state_weights,
                   Concatenate(inputs.batch, {points, StateSize(m)}));
  const Array by_sensors =
      Array::Input("by_sensors", sensor_weights,
                   Concatenate(inputs.batch, {points, m->nsensordata}));
  RolloutCallbacks callbacks(m, running_loss, final_loss, control, backward);
  const Parameters* parameters = subject.parameters();
  const RolloutProblem shared = {
      .steps = inputs.steps,
      .uses_sensors =
          FlagOf("uses_sensors", uses_sensors) || by_sensors.given(),
      .options = OptionsOf(step_options),
      .memory_budget = NumberOf<std::size_t>("memory_budget", memory_budget),
      .parameters = parameters};
  Results results;
  const Outputs outputs = results.Choose(
      m, parameters != nullptr ? parameters->size() : 0, inputs, names);

  Call call(CountThreads(nthread, inputs.count()));
  const SpareData spares(data,
                         inputs.starts.given() ? call.workspaces().size() : 0);
  const std::span<mjData* const> starts = spares.get();
  for (mjData* start : starts) mj_copyState(m, d, start, mjSTATE_INTEGRATION);

  std::vector<Status> statuses(inputs.count());
  std::vector<Report> reports(inputs.batch.empty() ? 0 : inputs.count());
  const auto run = [&](mjtSize item, std::size_t thread) {
    const auto part = [&](const Array& array, bool own) {
      return own ? inputs.Part(array.values(), item) : array.values();
    };
    RolloutProblem problem = shared;
    problem.controls = part(inputs.controls, inputs.own_controls);
    callbacks.AddTo(problem, first + item);
    if (by_states.given() || by_sensors.given()) {
      problem.running_loss = problem.final_loss =
          LinearLoss(m, part(by_states, true), part(by_sensors, true));
    }
    if (!starts.empty()) {
      mj_setState(m, starts[thread],
                  part(inputs.starts, inputs.own_starts).data(),
                  mjSTATE_QPOS | mjSTATE_QVEL | mjSTATE_ACT);
    }
    Workspace& workspace = call.workspaces()[thread];
    statuses[item] = results.Fill(m, starts.empty() ? d : starts[thread],
                                  problem, inputs, item, workspace);
    if (!reports.empty()) reports[item] = workspace.report();
  };
  {
    const nb::gil_scoped_release release;
    Spread(inputs.count(), call.workspaces().size(), run);
  }

  call.ReportInstead(std::move(reports));
  callbacks.Rethrow();
  for (mjtSize item = 0; item < inputs.count(); ++item) {
    const Status& status = statuses[item];
    Raise(status.ok() || inputs.batch.empty()
              ? status
              : Status("rollout " + std::to_string(first + item) + ": " +
                       status.message()));
  }
  return outputs.ToTuple();
}

}  // namespace

void BindRollout(nb::module_& module) { Define(module, "rollout", Rollouts); }

}  // namespace mjgrad::python
