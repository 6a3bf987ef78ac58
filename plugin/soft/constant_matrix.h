// The matrix of the global step, A = M/h² + Σ wV GᵀG. It depends on no state
// and is the same for each coordinate, so one scalar Cholesky factor serves
// every forward and backward solve.

#ifndef MJGRAD_PLUGIN_SOFT_CONSTANT_MATRIX_H_
#define MJGRAD_PLUGIN_SOFT_CONSTANT_MATRIX_H_

#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "plugin/soft/mesh.h"

namespace mjgrad::soft {

class ConstantMatrix {
 public:
  static absl::StatusOr<std::shared_ptr<const ConstantMatrix>> Factor(
      std::shared_ptr<const Mesh> mesh, const Material& material,
      double timestep);

  const Mesh& mesh() const { return *mesh_; }
  const Material& material() const { return material_; }
  double timestep() const { return timestep_; }
  std::span<const double> diagonal() const { return diagonal_; }

  // m/h², in N/m. Zero for a pin.
  double inertia(int vertex) const { return inertia_[vertex]; }

  // product = A field, over all vertices.
  void Multiply(std::span<const double> field, std::span<double> product) const;

  // Replaces `field` by A⁻¹ field on the free vertices, with the pins held.
  // The pins' entries stay as they are.
  void Solve(std::span<double> field, std::vector<double>& scratch) const;

 private:
  void Assemble();
  bool FindFactor();

  std::shared_ptr<const Mesh> mesh_;
  Material material_;
  double timestep_ = 0;
  std::vector<double> inertia_;
  std::vector<double> diagonal_;
  std::vector<double> by_edge_;

  // L below its diagonal, by columns, in elimination order.
  std::vector<int> vertex_of_;
  std::vector<int> column_start_;
  std::vector<int> row_;
  std::vector<double> entry_;
  std::vector<double> inverse_pivot_;
};

}  // namespace mjgrad::soft

#endif  // MJGRAD_PLUGIN_SOFT_CONSTANT_MATRIX_H_
