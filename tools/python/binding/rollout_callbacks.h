// Losses and policies written in Python.

#ifndef MJGRAD_TOOLS_PYTHON_BINDING_ROLLOUT_CALLBACKS_H_
#define MJGRAD_TOOLS_PYTHON_BINDING_ROLLOUT_CALLBACKS_H_

#include <mujoco/mujoco.h>
#include <nanobind/nanobind.h>

#include <exception>
#include <span>

#include "mjgrad/rollout.h"

namespace mjgrad::python {

namespace nb = nanobind;

// Python sees copies of the library's arrays, so it may keep them. The first
// exception ends every rollout at its next callback, and is kept for Rethrow.
class RolloutCallbacks {
 public:
  // Each function may be None. The caller keeps them alive.
  RolloutCallbacks(const mjModel* m, nb::handle running_loss,
                   nb::handle final_loss, nb::handle control,
                   nb::handle backward);

  // Needs no GIL. Python sees `index` as RolloutPoint.rollout.
  void AddTo(RolloutProblem& problem, mjtSize index);

  void Rethrow() const;

 private:
  template <typename Body>
  void WithGil(const Body& body);

  nb::object MakePoint(const RolloutPoint& point, mjtSize index) const;
  nb::object MakeGradient(const PointGradient& target) const;
  void AddGradient(nb::handle gradient, const RolloutPoint& point,
                   const PointGradient& target) const;
  Loss MakeLoss(nb::handle function, mjtSize index);

  const mjModel* m_;
  nb::handle running_loss_;
  nb::handle final_loss_;
  nb::handle control_;
  nb::handle backward_;
  nb::object types_;            // The module of RolloutPoint and PointGradient.
  std::exception_ptr failure_;  // The GIL guards it.
};

}  // namespace mjgrad::python

#endif  // MJGRAD_TOOLS_PYTHON_BINDING_ROLLOUT_CALLBACKS_H_
