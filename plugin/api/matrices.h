// The arrays that a caller may ask of a linearised step.

#ifndef MJGRAD_PLUGIN_API_MATRICES_H_
#define MJGRAD_PLUGIN_API_MATRICES_H_

#include <mujoco/mujoco.h>

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "mjgrad/transition.h"
#include "plugin/api/workspace_access.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/linearization/linearizer.h"
#include "plugin/math/replay.h"

namespace mjgrad {

// Which outputs a matrix has for rows.
enum class Rows { kNextState, kQacc, kActDot, kSensors };

// A state's three groups of columns count as one, under kPosition.
struct Matrix {
  const char* name;
  std::span<double> values;
  Rows rows;
  InputGroup columns;
};

std::array<Matrix, 10> MatricesOf(const TransitionJacobians& j);

// The results of a product, whose sizes are checked later.
std::array<OutputArray, 2> ArraysOf(const StepInputs<double>& result);
std::array<OutputArray, 2> ArraysOf(const StepOutputs<double>& result);

// The sizes of a model that shape the matrices.
struct StepSizes {
  static StepSizes Of(const mjModel* m) {
    return {m->nv, m->na, m->nu, m->nbody, m->nmocap, m->nsensordata};
  }

  std::size_t Count(Rows rows) const;
  std::size_t Count(InputGroup columns) const;
  std::size_t Entries(const Matrix& matrix) const {
    return Count(matrix.rows) * Count(matrix.columns);
  }

  mjtSize nv = 0;
  mjtSize na = 0;
  mjtSize nu = 0;
  mjtSize nbody = 0;
  mjtSize nmocap = 0;
  mjtSize nsensordata = 0;
};

class MatrixReplay {
 public:
  // Fills the matrices that are not empty.
  absl::Status Compute(const StepSizes& sizes, const Linearization& step,
                       std::span<const Matrix> matrices);

 private:
  JacobianReplay replay_;
  std::vector<JacobianBlock> blocks_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_API_MATRICES_H_
