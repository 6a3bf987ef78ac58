// The unknowns of a step, and the constant matrix reduced to them.
//
// A vector of unknowns is a field followed by the carrier's modes. Its entries
// are zero for pins, and for vertices frozen by contact. Q maps it to the
// displacement of every vertex.

#ifndef MJGRAD_PLUGIN_SOFT_UNKNOWNS_H_
#define MJGRAD_PLUGIN_SOFT_UNKNOWNS_H_

#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "plugin/soft/constant_matrix.h"
#include "plugin/soft/field.h"
#include "plugin/soft/mesh.h"
#include "plugin/soft/problem.h"

namespace mjgrad::soft {

// For mju_cholFactor, which must not raise small pivots.
inline constexpr double kMinPivot = std::numeric_limits<double>::min();

// Columns of A⁻¹ by vertex, each found when first needed.
using InverseColumns = std::vector<std::vector<double>>;

class Unknowns {
 public:
  // `columns` must have served no other matrix.
  void Reset(const std::shared_ptr<const ConstantMatrix>& matrix,
             const Carrier& carrier, std::span<const int> frozen,
             InverseColumns& columns);

  const ConstantMatrix& matrix() const { return *matrix_; }
  const Mesh& mesh() const { return matrix_->mesh(); }
  int field_size() const { return 3 * mesh().num_vertices(); }
  int size() const { return field_size() + carrier_.num_modes(); }

  // m_c/h².
  double carrier_inertia() const {
    return carrier_.mass / (matrix_->timestep() * matrix_->timestep());
  }

  // field = Q unknowns, and unknowns = Qᵀ field.
  void Expand(std::span<const double> unknowns, std::span<double> field) const;
  void Reduce(std::span<const double> field, std::span<double> unknowns) const;

  // The global step: the displacement that balances `residual` under A.
  void Precondition(std::span<const double> residual, std::span<double> step);

  // Moves the frozen vertices to `anchors`, one for each, and the other free
  // vertices along with them, at the least cost under A.
  void MoveFrozen(std::span<const double> anchors, std::span<double> field);

 private:
  void FactorFrozen(InverseColumns& columns);
  void FactorCarrier();
  void SolveField(std::span<double> field);

  std::shared_ptr<const ConstantMatrix> matrix_;
  Carrier carrier_;

  // The low-rank update for the frozen set C, with Z = A⁻¹ I_C.
  std::vector<int> frozen_;
  std::vector<double> frozen_columns_;  // Zᵀ
  std::vector<double> frozen_factor_;   // Cholesky factor of Z_CC.

  // The Schur complement onto the carrier's modes.
  std::vector<double> mode_responses_;  // A_ff⁻¹ A_fp P, a field for each mode.
  std::vector<double> mode_factor_;

  std::vector<double> sweep_scratch_;
  std::vector<double> multipliers_;
  std::vector<double> mode_;
  std::vector<double> load_;
  Field shape_;
  Field product_;
};

}  // namespace mjgrad::soft

#endif  // MJGRAD_PLUGIN_SOFT_UNKNOWNS_H_
