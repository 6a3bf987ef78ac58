// Binds transition.h, linearized_step.h, check.h and TransitionBatch.

#include "mjgrad/transition.h"

#include <mujoco/mujoco.h>
#include <nanobind/nanobind.h>

#include <mutex>
#include <span>

#include "mjgrad/check.h"
#include "mjgrad/linearized_step.h"
#include "mjgrad/rollout.h"
#include "mjgrad/workspace.h"
#include "tools/python/binding/arrays.h"
#include "tools/python/binding/call.h"
#include "tools/python/binding/module.h"
#include "tools/python/binding/scalars.h"
#include "tools/python/binding/structs.h"

namespace mjgrad::python {
namespace {

struct Scene {
  Scene(nb::handle model, nb::handle data)
      : m(ModelOf(model)), d(DataOf(data, m)), nx(TangentSize(m)) {}

  const mjModel* m;
  mjData* d;
  mjtSize nx;
};

Outputs Choose(const mjModel* m, TransitionJacobians& j, nb::handle names,
               nb::handle out, const Shape& batch = {}) {
  const mjtSize nx = TangentSize(m);
  const mjtSize ns = m->nsensordata;
  ExternalJacobians& next = j.next_state_by;
  ExternalJacobians& sensors = j.sensors_by;
  return Outputs(
      {{"A", &j.A, {nx, nx}},
       {"B", &j.B, {nx, m->nu}},
       {"C", &j.C, {ns, nx}},
       {"D", &j.D, {ns, m->nu}},
       {"next_state_by_qfrc_applied", &next.qfrc_applied, {nx, m->nv}},
       {"next_state_by_xfrc_applied", &next.xfrc_applied, {nx, 6 * m->nbody}},
       {"next_state_by_mocap", &next.mocap, {nx, 6 * m->nmocap}},
       {"sensors_by_qfrc_applied", &sensors.qfrc_applied, {ns, m->nv}},
       {"sensors_by_xfrc_applied", &sensors.xfrc_applied, {ns, 6 * m->nbody}},
       {"sensors_by_mocap", &sensors.mocap, {ns, 6 * m->nmocap}}},
      names, out, batch);
}

template <auto kDifferentiate>
nb::tuple Jacobians(nb::handle model, nb::handle data, nb::handle names,
                    nb::handle out, nb::handle step_options) {
  const StepOptions options = OptionsOf(step_options);
  const Scene scene(model, data);
  TransitionJacobians jacobians;
  const Outputs outputs = Choose(scene.m, jacobians, names, out);
  Run([&](Workspace& workspace) {
    return kDifferentiate(scene.m, scene.d, options, jacobians, workspace);
  });
  return outputs.ToTuple();
}

nb::tuple Batch(nb::handle model, nb::handle data, nb::handle states_object,
                nb::handle rows, nb::handle names, nb::handle out,
                nb::handle step_options, nb::handle nthread) {
  const StepOptions options = OptionsOf(step_options);
  const Scene scene(model, data);
  RefusePythonCallbacks(scene.m, /*private_control=*/true);
  const Array states = Array::Input("states", states_object);
  if (!states.given()) nb::raise_type_error("states must be an array");
  const mjtSize knots = states.shape().size() < 2 ? 1 : states.shape()[0];
  states.RequireShape("states", {knots, StateSize(scene.m)});
  const mjModel* m = scene.m;
  const Array controls = Array::Input("controls", rows[0], {knots, m->nu});
  const Array qfrc = Array::Input("qfrc_applied", rows[1], {knots, m->nv});
  const Array xfrc =
      Array::Input("xfrc_applied", rows[2], {knots, m->nbody, 6});
  const Array pos = Array::Input("mocap_pos", rows[3], {knots, m->nmocap, 3});
  const Array quat = Array::Input("mocap_quat", rows[4], {knots, m->nmocap, 4});
  TransitionJacobians jacobians;
  const Outputs outputs = Choose(scene.m, jacobians, names, out, {knots});
  const Call call(CountThreads(nthread, knots));
  Raise(WithoutGil([&] {
    return TransitionBatchWithInputs(
        scene.m, scene.d, states.values(), controls.values(), options,
        jacobians, call.workspaces(),
        {qfrc.values(), xfrc.values(), pos.values(), quat.values()});
  }));
  return outputs.ToTuple();
}

void Step(nb::handle model, nb::handle data) {
  const Scene scene(model, data);
  Run([&](Workspace& workspace) {
    return StepToi(scene.m, scene.d, workspace);
  });
}

// `multiply(direction, result, workspace)` runs without the GIL. The result has
// `num_sensors` sensors.
template <typename Multiply>
nb::tuple MultiplyForward(const mjModel* m, mjtSize num_sensors,
                          nb::handle state_object, nb::handle ctrl_object,
                          nb::handle names, nb::handle out,
                          const Multiply& multiply) {
  const Array state = Array::Input("state", state_object, {TangentSize(m)});
  const Array ctrl = Array::Input("ctrl", ctrl_object, {m->nu});
  const StepInputs<const double> direction = {state.values(), ctrl.values()};
  StepOutputs<double> result;
  const Outputs outputs({{"next_state", &result.next_state, {TangentSize(m)}},
                         {"sensors", &result.sensors, {num_sensors}}},
                        names, out);
  Run([&](Workspace& workspace) {
    return multiply(direction, result, workspace);
  });
  return outputs.ToTuple();
}

// Likewise, with `multiply(weights, result, workspace)`.
template <typename Multiply>
nb::tuple MultiplyBackward(const mjModel* m, nb::handle next_object,
                           nb::handle sensors_object, nb::handle names,
                           nb::handle out, const Multiply& multiply) {
  const Array next = Array::Input("next_state", next_object, {TangentSize(m)});
  const Array sensors =
      Array::Input("sensors", sensors_object, {m->nsensordata});
  const StepOutputs<const double> weights = {next.values(), sensors.values()};
  StepInputs<double> result;
  const Outputs outputs({{"state", &result.state, {TangentSize(m)}},
                         {"ctrl", &result.ctrl, {m->nu}}},
                        names, out);
  Run([&](Workspace& workspace) {
    return multiply(weights, result, workspace);
  });
  return outputs.ToTuple();
}

nb::tuple Jvp(nb::handle model, nb::handle data, nb::handle state,
              nb::handle ctrl, nb::handle step_options, nb::handle names,
              nb::handle out) {
  const StepOptions options = OptionsOf(step_options);
  const Scene scene(model, data);
  return MultiplyForward(scene.m, scene.m->nsensordata, state, ctrl, names, out,
                         [&](auto&... rest) {
                           return TransitionJvp(scene.m, scene.d, options,
                                                rest...);
                         });
}

nb::tuple Vjp(nb::handle model, nb::handle data, nb::handle next_state,
              nb::handle sensors, nb::handle step_options, nb::handle names,
              nb::handle out) {
  const StepOptions options = OptionsOf(step_options);
  const Scene scene(model, data);
  return MultiplyBackward(
      scene.m, next_state, sensors, names, out, [&](auto&... rest) {
        return TransitionVjp(scene.m, scene.d, options, rest...);
      });
}

// A LinearizedStep that Python's threads can share.
class SharedStep {
 public:
  SharedStep(nb::handle model, nb::handle data, nb::handle sensors,
             nb::handle external, nb::handle step_options)
      : model_(nb::borrow(model)), m_(ModelOf(model)) {
    mjData* d = DataOf(data, m_);
    const StepOptions options = OptionsOf(step_options);
    const StepScope scope = {FlagOf("sensors", sensors),
                             FlagOf("external", external)};
    Run([&](Workspace& workspace) {
      return step_.Linearize(m_, d, options, scope, workspace);
    });
  }

  nb::object NextState() const {
    return Array::CopyOf(step_.next_state()).object();
  }
  nb::object Sensors() const { return Array::CopyOf(step_.sensors()).object(); }

  nb::tuple Matrices(nb::handle names, nb::handle out) {
    TransitionJacobians jacobians;
    const Outputs outputs = Choose(m_, jacobians, names, out);
    Run([&](Workspace& workspace) {
      const std::scoped_lock lock(mutex_);
      return step_.Jacobians(jacobians, workspace);
    });
    return outputs.ToTuple();
  }

  nb::tuple Forward(nb::handle state, nb::handle ctrl, nb::handle names,
                    nb::handle out) {
    return MultiplyForward(m_, std::ssize(step_.sensors()), state, ctrl, names,
                           out, [&](auto&... rest) {
                             const std::scoped_lock lock(mutex_);
                             return step_.Jvp(rest...);
                           });
  }

  nb::tuple Backward(nb::handle next_state, nb::handle sensors,
                     nb::handle names, nb::handle out) {
    return MultiplyBackward(m_, next_state, sensors, names, out,
                            [&](auto&... rest) {
                              const std::scoped_lock lock(mutex_);
                              return step_.Vjp(rest...);
                            });
  }

 private:
  nb::object model_;  // Keeps m_ alive, for its sizes.
  const mjModel* m_;
  std::mutex mutex_;  // Never taken with the GIL.
  LinearizedStep step_;
};

nb::tuple Accelerations(nb::handle model, nb::handle data, nb::handle names,
                        nb::handle out, nb::handle step_options) {
  const Scene scene(model, data);
  const mjModel* m = scene.m;
  const StepOptions options = OptionsOf(step_options);
  AccelerationJacobians j;
  const Outputs outputs(
      {{"qacc_by_state", &j.qacc_by_state, {m->nv, scene.nx}},
       {"qacc_by_ctrl", &j.qacc_by_ctrl, {m->nv, m->nu}},
       {"act_dot_by_state", &j.act_dot_by_state, {m->na, scene.nx}},
       {"act_dot_by_ctrl", &j.act_dot_by_ctrl, {m->na, m->nu}},
       {"qacc_by_qfrc_applied", &j.qacc_by.qfrc_applied, {m->nv, m->nv}},
       {"qacc_by_xfrc_applied", &j.qacc_by.xfrc_applied, {m->nv, 6 * m->nbody}},
       {"qacc_by_mocap", &j.qacc_by.mocap, {m->nv, 6 * m->nmocap}}},
      names, out);
  Run([&](Workspace& workspace) {
    return Acceleration(m, scene.d, options, j, workspace);
  });
  return outputs.ToTuple();
}

nb::tuple Check(nb::handle model, nb::handle data, nb::handle a, nb::handle b,
                nb::handle c, nb::handle d, nb::handle step_options) {
  const Scene scene(model, data);
  const mjModel* m = scene.m;
  const Array A = Array::Input("A", a, {scene.nx, scene.nx});
  const Array B = Array::Input("B", b, {scene.nx, m->nu});
  const Array C = Array::Input("C", c, {m->nsensordata, scene.nx});
  const Array D = Array::Input("D", d, {m->nsensordata, m->nu});
  const StepOptions options = OptionsOf(step_options);
  TransitionCheck check;
  Run([&](Workspace& workspace) {
    return CheckTransition(m, scene.d, options,
                           {A.values(), B.values(), C.values(), D.values()},
                           check, workspace);
  });
  nb::list blocks;
  for (const BlockCheck& block : {check.A, check.B, check.C, check.D}) {
    blocks.append(nb::make_tuple(block.error, block.row, block.column));
  }
  return nb::make_tuple(check.smooth, blocks);
}

}  // namespace

void BindTransition(nb::module_& module) {
  Define(module, "transition", Jacobians<Transition>);
  Define(module, "transition_by_differences",
         Jacobians<TransitionByDifferences>);
  Define(module, "transition_batch", Batch);
  Define(module, "step_toi", Step);
  Define(module, "transition_jvp", Jvp);
  Define(module, "transition_vjp", Vjp);
  Define(module, "acceleration", Accelerations);
  Define(module, "check_transition", Check);

  const auto any = nb::arg().none();
  nb::class_<SharedStep>(module, "LinearizedStep")
      .def(nb::init<nb::handle, nb::handle, nb::handle, nb::handle,
                    nb::handle>(),
           any, any, any, any, any)
      .def("next_state", &SharedStep::NextState)
      .def("sensors", &SharedStep::Sensors)
      .def("jacobians", &SharedStep::Matrices, any, any)
      .def("jvp", &SharedStep::Forward, any, any, any, any)
      .def("vjp", &SharedStep::Backward, any, any, any, any);
}

}  // namespace mjgrad::python
