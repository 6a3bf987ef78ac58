// A Parameters that Python threads and callbacks can share.

#ifndef MJGRAD_TOOLS_PYTHON_BINDING_PARAMETERS_H_
#define MJGRAD_TOOLS_PYTHON_BINDING_PARAMETERS_H_

#include <mujoco/mujoco.h>
#include <nanobind/nanobind.h>

#include "mjgrad/parameters.h"
#include "tools/python/binding/call.h"
#include "tools/python/binding/structs.h"

namespace mjgrad::python {

// From a SpecBuilder of _custom.py, which must outlive all use of the result.
CustomParameters CustomOf(nb::handle builder);

// The GIL guards `users`.
struct SharedParameters {
  static constexpr int kWriting = -1;

  const Parameters& Read() const {
    if (users == kWriting) {
      throw Error("another thread is setting these Parameters' coordinates");
    }
    return parameters;
  }

  Parameters parameters;
  int users = 0;  // The rollouts in progress, or kWriting.
};

// An MjModel, or a Parameters, which nothing else can change while this lives.
class Subject {
 public:
  // With `moves`, nothing else can use them either.
  explicit Subject(nb::handle object, bool moves = false) {
    if (!nb::isinstance<SharedParameters>(object)) {
      m_ = ModelOf(object);
      return;
    }
    shared_ = nb::cast<SharedParameters*>(object);
    m_ = shared_->Read().model();
    if (moves && shared_->users != 0)
      throw Error("these Parameters are in use, so they cannot change");
    share_ = moves ? SharedParameters::kWriting : 1;
    shared_->users += share_;
  }
  ~Subject() {
    if (shared_ != nullptr) shared_->users -= share_;
  }
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;

  const mjModel* model() const { return m_; }
  Parameters* parameters() const {
    return shared_ != nullptr ? &shared_->parameters : nullptr;
  }

 private:
  SharedParameters* shared_ = nullptr;
  const mjModel* m_ = nullptr;
  int share_ = 0;  // Of shared_->users.
};

}  // namespace mjgrad::python

#endif  // MJGRAD_TOOLS_PYTHON_BINDING_PARAMETERS_H_
