// Binds linearized_batch.h. Arrays of rows are (environments, ·) for Run, and
// (batches, environments, ·) for products.

#include <mujoco/mujoco.h>
#include <nanobind/nanobind.h>

#include <algorithm>
#include <cstddef>
#include <span>

#include "mjgrad/linearized_batch.h"
#include "mjgrad/status.h"
#include "mjgrad/workspace.h"
#include "tools/python/binding/arrays.h"
#include "tools/python/binding/call.h"
#include "tools/python/binding/module.h"
#include "tools/python/binding/parameters.h"
#include "tools/python/binding/scalars.h"
#include "tools/python/binding/structs.h"

namespace mjgrad::python {
namespace {

class Batch {
 public:
  // `fields` are those of a BatchProblem from `actions` on, as _batch.py lists
  // them.
  Batch(nb::handle model, nb::handle fields, nb::handle nthread)
      : model_(nb::borrow(model)), nthread_(nb::borrow(nthread)) {
    const Subject subject(model);
    problem_ = {
        .actions = NumberOf<int>("actions", fields[0]),
        .substeps = NumberOf<int>("substeps", fields[1]),
        .sensors = static_cast<BatchProblem::Sensors>(
            NumberOf<int>("sensors", fields[2])),
        .options = OptionsOf(fields[3]),
        .qfrc_applied = FlagOf("qfrc_applied", fields[4]),
        .xfrc_applied = FlagOf("xfrc_applied", fields[5]),
        .mocap_pos = FlagOf("mocap_pos", fields[6]),
        .mocap_quat = FlagOf("mocap_quat", fields[7]),
        .parameters = subject.parameters(),
        .masks_divergence = FlagOf("masks_divergence", fields[8]),
        .memory_budget = NumberOf<std::size_t>("memory_budget", fields[9])};
    input_size_ = static_cast<mjtSize>(
        LinearizedBatch::InputSize(subject.model(), problem_));
    output_size_ = static_cast<mjtSize>(
        LinearizedBatch::OutputSize(subject.model(), problem_));
  }

  nb::object Run(nb::handle data, nb::handle object) {
    const Array inputs = Array::Input("inputs", object);
    const mjtSize count = Leading(inputs);
    const mjModel* m = Subject(model_).model();
    const mjData* d = DataOf(data, m);
    inputs.RequireShape("inputs", {count, input_size_});
    problem_.environments = static_cast<int>(count);
    const Array outputs = Array::Uninitialized({count, output_size_});
    inputs_ = inputs;
    Use(MovesParameters(), [&](std::span<Workspace> workspaces) {
      return batch_.Run(m, d, problem_, inputs.values(), outputs.values(),
                        workspaces);
    });
    return outputs.object();
  }

  nb::object Jvp(nb::handle object) {
    const Array directions = Rows("directions", object, input_size_);
    const Array result = Like(directions, output_size_);
    Use(MovesParameters(), [&](std::span<Workspace> workspaces) {
      return batch_.Jvp(directions.values(), result.values(), workspaces);
    });
    return result.object();
  }

  nb::object Vjp(nb::handle object) {
    const Array weights = Rows("weights", object, output_size_);
    const Array result = Like(weights, input_size_);
    Use(MovesParameters(), [&](std::span<Workspace> workspaces) {
      return batch_.Vjp(weights.values(), result.values(), workspaces);
    });
    return result.object();
  }

  nb::object Hvp(nb::handle weights_object, nb::handle directions_object) {
    const Array weights = Rows("weights", weights_object, output_size_);
    const Array directions = Rows("directions", directions_object, input_size_);
    const Array result = Like(weights, input_size_);
    Use(problem_.parameters != nullptr, [&](std::span<Workspace> workspaces) {
      return batch_.Hvp(weights.values(), directions.values(), result.values(),
                        workspaces);
    });
    return result.object();
  }

  template <auto kGet>
  nb::object EachEnvironment() {
    const Array result = Array::Uninitialized({problem_.environments});
    for (int i = 0; i < problem_.environments; ++i)
      result.values()[i] = (batch_.*kGet)(i);
    return result.object();
  }

  void Release() { batch_.Release(); }

 private:
  static mjtSize Leading(const Array& array) {
    const Shape shape = array.shape();
    return shape.empty() ? 0 : shape[0];
  }

  Array Rows(const char* name, nb::handle object, mjtSize size) const {
    Array rows = Array::Input(name, object);
    rows.RequireShape(name, {Leading(rows), problem_.environments, size});
    return rows;
  }

  Array Like(const Array& rows, mjtSize size) const {
    return Array::Uninitialized({Leading(rows), problem_.environments, size});
  }

  bool MovesParameters() const {
    if (problem_.parameters == nullptr) return false;
    const std::span<const double> now = problem_.parameters->coordinates();
    for (std::span<const double> inputs = inputs_.values(); !inputs.empty();
         inputs = inputs.subspan(input_size_)) {
      if (!std::ranges::equal(inputs.first(input_size_).last(now.size()), now))
        return true;
    }
    return false;
  }

  template <typename Body>
  void Use(bool moves_parameters, const Body& body) {
    const Subject subject(model_, moves_parameters);
    RefusePythonCallbacks(subject.model());
    const Call call(CountThreads(nthread_, problem_.environments));
    Raise(WithoutGil([&] { return body(call.workspaces()); }));
  }

  nb::object model_;
  nb::object nthread_;
  BatchProblem problem_;
  mjtSize input_size_ = 0;
  mjtSize output_size_ = 0;
  Array inputs_;
  LinearizedBatch batch_;
};

}  // namespace

void BindBatch(nb::module_& module) {
  nb::class_<Batch>(module, "Batch")
      .def(nb::init<nb::handle, nb::handle, nb::handle>(), nb::arg().none(),
           nb::arg(), nb::arg().none())
      .def("run", &Batch::Run)
      .def("jvp", &Batch::Jvp)
      .def("vjp", &Batch::Vjp)
      .def("hvp", &Batch::Hvp)
      .def("diverged", &Batch::EachEnvironment<&LinearizedBatch::diverged>)
      .def("growth", &Batch::EachEnvironment<&LinearizedBatch::growth>)
      .def("release", &Batch::Release);
}

}  // namespace mjgrad::python
