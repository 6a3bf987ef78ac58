// Binds rollout.h. One function serves single rollouts and batches.

#include "mjgrad/rollout.h"

#include <mujoco/mujoco.h>
#include <nanobind/nanobind.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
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

// The caller's arrays. Those without a batch axis are shared.
struct Inputs {
  struct Input {
    Array array;
    bool own = false;  // It has a batch axis.
  };
  enum Row { kCtrl, kQfrc, kXfrc, kMocapPos, kMocapQuat, kNumRows };

  // `row_objects` has an array with a row for each step, or None, for each Row.
  Inputs(const mjModel* m, nb::handle starts_object, nb::handle row_objects,
         std::optional<int> given_steps) {
    const std::array<std::pair<const char*, Shape>, kNumRows> forms = {
        {{"controls", {m->nu}},
         {"qfrc_applied", {m->nv}},
         {"xfrc_applied", {m->nbody, 6}},
         {"mocap_pos", {m->nmocap, 3}},
         {"mocap_quat", {m->nmocap, 4}}}};
    for (int i = 0; i < kNumRows; ++i) {
      const auto& [name, row] = forms[i];
      rows[i].array = Array::Input(name, row_objects[i]);
      if (!rows[i].array.given()) continue;
      const Shape shape = rows[i].array.shape();
      const auto leading = std::ssize(shape) - std::ssize(row);
      if (!given_steps) given_steps = leading < 1 ? 1 : shape[leading - 1];
      if (*given_steps >= 0)
        Admit(name, Concatenate({*given_steps}, row), rows[i]);
    }
    if (!given_steps) throw std::invalid_argument("give controls or steps");
    steps = *given_steps;
    if (steps < 0) throw std::invalid_argument("steps must not be negative");
    starts.array = Array::Input("initial_state", starts_object);
    Admit("initial_state", {StateSize(m)}, starts);
  }

  // Checks an input against the shape for one rollout. The first with a further
  // axis gives the size of the batch.
  void Admit(const char* name, const Shape& shape, Input& input) {
    input.own = input.array.shape().size() > shape.size();
    if (input.own && batch.empty()) batch = {input.array.shape()[0]};
    input.array.RequireShape(name,
                             Concatenate(input.own ? batch : Shape(), shape));
  }

  mjtSize count() const { return batch.empty() ? 1 : batch[0]; }

  // Rollout `item`'s part of an array that has the batch's axes first.
  std::span<double> Part(std::span<double> all, mjtSize item) const {
    const std::size_t size = all.size() / count();
    return all.subspan(item * size, size);
  }

  std::span<const double> Of(const Input& input, mjtSize item) const {
    return input.own ? Part(input.array.values(), item) : input.array.values();
  }

  Input starts;
  std::array<Input, kNumRows> rows;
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

// MuJoCo normalises a quaternion q, so δφ = 2 vec(q* δq) / |q|², and the
// gradient g by φ is 2 q (0, g) / |q|² by q.
void ToQuaternionGradient(const double* q, const double* by_rotation,
                          double* by_q) {
  mju_mulQuatAxis(by_q, q, by_rotation);
  mju_scl(by_q, by_q, 2 / std::max(mju_dot(q, q, 4), mjMINVAL), 4);
}

// Writes a gradient by the tangent state as one by (qpos, qvel, act).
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
    ToQuaternionGradient(qpos + address, &by_tangent[dof], &by_state[address]);
  }
  std::ranges::copy(by_tangent.subspan(m->nv), by_state.begin() + m->nq);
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
         {"by_step_qfrc_applied",
          &all.by_external.qfrc_applied,
          {inputs.steps, m->nv}},
         {"by_step_xfrc_applied",
          &all.by_external.xfrc_applied,
          {inputs.steps, m->nbody, 6}},
         {"by_step_mocap",
          &all.by_external.mocap,
          {inputs.steps, m->nmocap, 6}},
         {"by_step_mocap_quat", &by_mocap_quat, {inputs.steps, m->nmocap, 4}},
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
          &own.by_external.qfrc_applied, &own.by_external.xfrc_applied,
          &own.by_external.mocap, &j.states_by_start, &j.states_by_parameters,
          &j.sensors_by_start, &j.sensors_by_parameters}) {
      *array = inputs.Part(*array, item);
    }
    Status status = Rollout(m, start, problem, own, workspace);
    if (!loss.empty()) loss[item] = own.loss;
    if (!growth.empty()) growth[item] = own.growth;
    if (!by_initial_state.empty() && !own.by_start.empty()) {
      ToStateGradient(m,
                      problem.initial_state.empty()
                          ? start->qpos
                          : problem.initial_state.data(),
                      own.by_start, inputs.Part(by_initial_state, item));
    }
    const std::span<const double> quats = problem.external.mocap_quat;
    if (!by_mocap_quat.empty() && !own.by_external.mocap.empty()) {
      for (std::size_t i = 0; i < quats.size() / 4; ++i) {
        ToQuaternionGradient(&quats[4 * i], &own.by_external.mocap[6 * i + 3],
                             &inputs.Part(by_mocap_quat, item)[4 * i]);
      }
    }
    return status;
  }

  RolloutResult all;
  std::span<double> loss;
  std::span<double> growth;
  std::span<double> by_initial_state;  // Needs by_start.
  std::span<double>
      by_mocap_quat;  // Needs by_step_mocap, and mocap_quat's rows.
};

// With weights, the losses are ignored. `first` is the number of the first
// rollout, when this batch is part of a larger one.
nb::tuple Rollouts(nb::handle model, nb::handle data, nb::handle rows,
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
  const Inputs inputs(m, initial_state, rows, OptionalOf<int>("steps", steps));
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
  std::vector<Status> statuses(inputs.count());
  std::vector<Report> reports(inputs.count());
  const auto run = [&](std::size_t index, std::size_t thread) {
    const auto item = static_cast<mjtSize>(index);
    const auto row = [&](Inputs::Row i) {
      return inputs.Of(inputs.rows[i], item);
    };
    RolloutProblem problem = shared;
    problem.controls = row(Inputs::kCtrl);
    problem.external = {row(Inputs::kQfrc), row(Inputs::kXfrc),
                        row(Inputs::kMocapPos), row(Inputs::kMocapQuat)};
    callbacks.AddTo(problem, first + item);
    if (by_states.given() || by_sensors.given()) {
      problem.running_loss = problem.final_loss =
          LinearLoss(m, inputs.Part(by_states.values(), item),
                     inputs.Part(by_sensors.values(), item));
    }
    problem.initial_state = inputs.Of(inputs.starts, item);
    Workspace& workspace = call.workspaces()[thread];
    statuses[item] = results.Fill(m, d, problem, inputs, item, workspace);
    reports[item] = workspace.report();
  };
  const Status spread = WithoutGil(
      [&] { return ForEachInBatch(inputs.count(), call.workspaces(), run); });

  call.ReportInstead(std::move(reports));
  callbacks.Rethrow();
  Raise(spread);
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
