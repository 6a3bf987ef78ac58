// Binds linearized_batch.h. An array of rows has any leading axes, which its
// result shares. For a product, they hold whole batches one after another.

#include <mujoco/mujoco.h>
#include <nanobind/nanobind.h>

#include <algorithm>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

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

// A training loop makes a batch for each step, and allocating a small one takes
// a twentieth of its time. So up to this many, each of at most so many numbers,
// wait to be used again. The GIL guards them.
constexpr std::size_t kMaxSpares = 256;
constexpr mjtSize kSmallBatch = 1 << 14;

std::vector<LinearizedBatch>& Spares() {
  static auto* const kBatches = new std::vector<LinearizedBatch>();
  return *kBatches;
}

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
    Spares().reserve(kMaxSpares);  // So that the destructor cannot throw.
    if (Spares().empty()) return;
    batch_ = std::move(Spares().back());
    Spares().pop_back();
  }

  ~Batch() {
    if (problem_.parameters != nullptr || problem_.environments *
                                                  (input_size_ + output_size_) *
                                                  problem_.substeps >
                                              kSmallBatch)
      return;
    batch_.Release();
    if (Spares().size() < Spares().capacity())
      Spares().push_back(std::move(batch_));
  }
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

  // The outputs, which environments diverged, and an array that each Vjp fills
  // with their growth.
  nb::tuple Run(nb::handle data, nb::handle object) {
    const mjModel* m = Subject(model_).model();
    const mjData* d = DataOf(data, m);
    inputs_ = Rows("inputs", object, input_size_);
    const Array outputs = Like(inputs_, output_size_);
    const Shape leading = Leading(inputs_);
    growth_ = Array::Uninitialized(leading);
    problem_.environments = static_cast<int>(growth_.values().size());
    Use(MovesParameters(), [&](std::span<Workspace> workspaces) {
      return batch_.Run(m, d, problem_, inputs_.values(), outputs.values(),
                        workspaces);
    });
    ReadGrowth();
    return nb::make_tuple(
        outputs.object(),
        Mask(leading, [this](int i) { return batch_.diverged(i); }),
        growth_.object());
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
    ReadGrowth();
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

  void Release() { batch_.Release(); }

 private:
  static Shape Leading(const Array& rows) {
    Shape shape = rows.shape();
    if (!shape.empty()) shape.pop_back();
    return shape;
  }

  static Array Rows(const char* name, nb::handle object, mjtSize size) {
    Array rows = Array::Input(name, object);
    rows.RequireShape(name, Concatenate(Leading(rows), {size}));
    return rows;
  }

  static Array Like(const Array& rows, mjtSize size) {
    return Array::Uninitialized(Concatenate(Leading(rows), {size}));
  }

  void ReadGrowth() {
    for (int i = 0; i < problem_.environments; ++i)
      growth_.values()[i] = batch_.growth(i);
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
  Array growth_;
  LinearizedBatch batch_;
};

// What the shapes of a row's arrays depend on, and whether the model keeps a
// history. Asking the `mujoco` package for each is slow.
nb::tuple RowSizes(nb::handle data) {
  const mjModel* m = OwnModel(data);
  return nb::make_tuple(nb::make_tuple(StateSize(m), m->nu, m->nv, m->nbody,
                                       m->nmocap, m->nsensordata),
                        m->nhistory > 0);
}

}  // namespace

void BindBatch(nb::module_& module) {
  Define(module, "row_sizes", RowSizes);
  nb::class_<Batch>(module, "Batch")
      .def(nb::init<nb::handle, nb::handle, nb::handle>(), nb::arg().none(),
           nb::arg(), nb::arg().none())
      .def("run", &Batch::Run)
      .def("jvp", &Batch::Jvp)
      .def("vjp", &Batch::Vjp)
      .def("hvp", &Batch::Hvp)
      .def("release", &Batch::Release);
}

}  // namespace mjgrad::python
