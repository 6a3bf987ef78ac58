#include "tools/python/binding/rollout_callbacks.h"

#include <mujoco/mujoco.h>
#include <nanobind/nanobind.h>

#include <cstddef>
#include <exception>
#include <span>

#include "mjgrad/rollout.h"
#include "tools/python/binding/arrays.h"
#include "tools/python/binding/call.h"

namespace mjgrad::python {
namespace {

Array Vector(const char* name, nb::handle object, mjtSize size) {
  if (object.is_none()) nb::raise_type_error("%s must not be None", name);
  return Array::Input(name, object, {size});
}

void Add(const char* name, nb::handle addend, std::span<double> sum) {
  const Array array = Vector(name, addend, std::ssize(sum));
  const std::span<const double> values = array.values();
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += values[i];
}

nb::object ByBody(const Array& array) {
  return array.object().attr("reshape")(-1, 3);
}

}  // namespace

RolloutCallbacks::RolloutCallbacks(const mjModel* m, nb::handle running_loss,
                                   nb::handle final_loss, nb::handle control,
                                   nb::handle backward)
    : m_(m),
      running_loss_(running_loss),
      final_loss_(final_loss),
      control_(control),
      backward_(backward) {
  for (const nb::handle function :
       {running_loss, final_loss, control, backward}) {
    if (function.is_none()) continue;
    if (PyCallable_Check(function.ptr()) == 0) {
      nb::raise_type_error("losses and a policy's methods must be callable");
    }
    if (!types_) types_ = nb::module_::import_("mjgrad._point");
  }
}

template <typename Body>
void RolloutCallbacks::WithGil(const Body& body) {
  const nb::gil_scoped_acquire gil;
  if (!failure_) {
    try {
      body();
      return;
    } catch (...) {
      if (!failure_) failure_ = std::current_exception();
    }
  }
  throw Error("a Python callback failed");  // The library makes it a Status.
}

nb::object RolloutCallbacks::MakePoint(const RolloutPoint& point,
                                       mjtSize index) const {
  const auto copy = [](std::span<const double> values) {
    return Array::CopyOf(values).object();
  };
  return types_.attr("RolloutPoint")(
      index, point.step, point.time, copy(point.qpos), copy(point.qvel),
      copy(point.act), copy(point.ctrl), copy(point.sensordata),
      ByBody(Array::CopyOf(point.impulse)));
}

nb::object RolloutCallbacks::MakeGradient(const PointGradient& target) const {
  const auto zeros = [](std::size_t size) {
    return Array::Zeros(size).object();
  };
  return types_.attr("PointGradient")(
      zeros(m_->nq), zeros(m_->nv), zeros(m_->na), zeros(target.ctrl.size()),
      zeros(target.sensordata.size()), zeros(target.state.size()),
      ByBody(Array::Zeros(target.impulse.size())));
}

void RolloutCallbacks::AddGradient(nb::handle gradient,
                                   const RolloutPoint& point,
                                   const PointGradient& target) const {
  const Array by_qpos = Vector("gradient.qpos", gradient.attr("qpos"), m_->nq);
  Raise(AddQposGradient(m_, point.qpos, by_qpos.values(), target.state));
  Add("gradient.qvel", gradient.attr("qvel"),
      target.state.subspan(m_->nv, m_->nv));
  Add("gradient.act", gradient.attr("act"), target.state.last(m_->na));
  Add("gradient.ctrl", gradient.attr("ctrl"), target.ctrl);
  Add("gradient.sensordata", gradient.attr("sensordata"), target.sensordata);
  const Array by_impulse =
      Array::Input("gradient.impulse", gradient.attr("impulse"),
                   {std::ssize(target.impulse) / 3, 3});
  for (std::size_t i = 0; i < by_impulse.values().size(); ++i)
    target.impulse[i] += by_impulse.values()[i];
  Add("gradient.state", gradient.attr("state"), target.state);
}

Loss RolloutCallbacks::MakeLoss(nb::handle function, mjtSize index) {
  if (function.is_none()) return {};
  return [=, this](const RolloutPoint& point, const PointGradient& target) {
    double loss = 0;
    WithGil([&] {
      const nb::object gradient = MakeGradient(target);
      const nb::object value = function(MakePoint(point, index), gradient);
      if (!nb::try_cast(value, loss)) {
        nb::raise_type_error("a loss must return a number, not %s",
                             nb::inst_name(value).c_str());
      }
      AddGradient(gradient, point, target);
    });
    return loss;
  };
}

void RolloutCallbacks::AddTo(RolloutProblem& problem, mjtSize index) {
  problem.running_loss = MakeLoss(running_loss_, index);
  problem.final_loss = MakeLoss(final_loss_, index);
  if (!control_.is_none()) {
    problem.policy.control = [=, this](const RolloutPoint& point,
                                       std::span<double> ctrl) {
      WithGil([&] {
        Add("the policy's control", control_(MakePoint(point, index)), ctrl);
      });
    };
  }
  if (!backward_.is_none()) {
    problem.policy.backward = [=, this](const RolloutPoint& point,
                                        std::span<const double> by_ctrl,
                                        std::span<double> by_state) {
      WithGil([&] {
        const nb::object gradient = MakeGradient({.state = by_state});
        backward_(MakePoint(point, index), Array::CopyOf(by_ctrl).object(),
                  gradient);
        AddGradient(gradient, point, {.state = by_state});
      });
    };
  }
}

void RolloutCallbacks::Rethrow() const {
  if (failure_) std::rethrow_exception(failure_);
}

}  // namespace mjgrad::python
