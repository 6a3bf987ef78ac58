#include "plugin/soft/unknowns.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "plugin/math/vec3.h"
#include "plugin/soft/constant_matrix.h"
#include "plugin/soft/field.h"
#include "plugin/soft/problem.h"

namespace mjgrad::soft {

void Unknowns::Reset(const std::shared_ptr<const ConstantMatrix>& matrix,
                     const Carrier& carrier, std::span<const int> frozen,
                     InverseColumns& columns) {
  matrix_ = matrix;
  carrier_ = carrier;
  frozen_.assign(frozen.begin(), frozen.end());
  FactorFrozen(columns);
  FactorCarrier();
}

void Unknowns::FactorFrozen(InverseColumns& columns) {
  const int num_vertices = mesh().num_vertices();
  columns.resize(num_vertices);
  frozen_columns_.clear();
  frozen_factor_.clear();
  for (const int vertex : frozen_) {
    std::vector<double>& column = columns[vertex];
    if (column.empty()) {
      shape_.assign(field_size(), 0);
      Set(shape_, vertex, UnitVector(0));
      matrix_->Solve(shape_, sweep_scratch_);
      column.resize(num_vertices);
      for (int v = 0; v < num_vertices; ++v) column[v] = At(shape_, v)[0];
    }
    frozen_columns_.insert(frozen_columns_.end(), column.begin(), column.end());
    for (const int other : frozen_) frozen_factor_.push_back(column[other]);
  }
  mju_cholFactor(frozen_factor_.data(), static_cast<int>(frozen_.size()),
                 kMinPivot);
}

void Unknowns::FactorCarrier() {
  const int count = carrier_.num_modes();
  const int width = field_size();
  mode_responses_.resize(static_cast<std::size_t>(count) * width);
  mode_factor_.resize(static_cast<std::size_t>(count) * count);
  shape_.resize(width);
  product_.resize(width);
  load_.resize(size());
  for (int k = 0; k < count; ++k) {
    mode_.assign(size(), 0);
    mode_[width + k] = 1;
    Expand(mode_, shape_);
    matrix_->Multiply(shape_, product_);
    Reduce(product_, load_);
    const std::span<double> response = Row(mode_responses_, k, width);
    std::copy_n(load_.begin(), width, response.begin());
    SolveField(response);
    // The factorisation reads the lower triangle only.
    const std::span<double> row = Row(mode_factor_, k, count);
    for (int j = 0; j <= k; ++j) {
      row[j] = load_[width + j] - Inner(Row(mode_responses_, j, width), load_);
    }
    row[k] += carrier_inertia();
  }
  mju_cholFactor(mode_factor_.data(), count, kMinPivot);
}

void Unknowns::Expand(std::span<const double> unknowns,
                      std::span<double> field) const {
  std::copy_n(unknowns.begin(), field_size(), field.begin());
  const std::vector<int>& pins = mesh().pins;
  for (int k = 0; k < carrier_.num_modes(); ++k) {
    const auto mode = Row(carrier_.modes, k, 3 * pins.size());
    for (std::size_t p = 0; p < pins.size(); ++p) {
      Add(field, pins[p], unknowns[field_size() + k] * At(mode, p));
    }
  }
}

void Unknowns::Reduce(std::span<const double> field,
                      std::span<double> unknowns) const {
  std::ranges::copy(field, unknowns.begin());
  const std::vector<int>& pins = mesh().pins;
  for (int k = 0; k < carrier_.num_modes(); ++k) {
    const auto mode = Row(carrier_.modes, k, 3 * pins.size());
    double sum = 0;
    for (std::size_t p = 0; p < pins.size(); ++p) {
      sum += Dot(At(mode, p), At(field, pins[p]));
    }
    unknowns[field_size() + k] = sum;
  }
  for (const int vertex : pins) Set(unknowns, vertex, {});
  for (const int vertex : frozen_) Set(unknowns, vertex, {});
}

// x += Z Z_CC⁻¹ (anchors − x_C), with no anchors meaning zero.
void Unknowns::MoveFrozen(std::span<const double> anchors,
                          std::span<double> field) {
  const std::size_t count = frozen_.size();
  if (count == 0) return;
  const auto anchor = [anchors](std::size_t c) {
    return anchors.empty() ? Vec3d() : At(anchors, c);
  };
  multipliers_.resize(3 * count);
  for (int axis = 0; axis < 3; ++axis) {
    const std::span<double> row = Row(multipliers_, axis, count);
    for (std::size_t c = 0; c < count; ++c) {
      row[c] = anchor(c)[axis] - At(field, frozen_[c])[axis];
    }
    mju_cholSolve(row.data(), frozen_factor_.data(), row.data(),
                  static_cast<int>(count));
  }
  const int num_vertices = mesh().num_vertices();
  for (int axis = 0; axis < 3; ++axis) {
    const std::span<double> shift = Row(product_, 0, num_vertices);
    mju_mulMatTVec(shift.data(), frozen_columns_.data(),
                   Row(multipliers_, axis, count).data(),
                   static_cast<int>(count), num_vertices);
    for (int v = 0; v < num_vertices; ++v) field[3 * v + axis] += shift[v];
  }
  for (std::size_t c = 0; c < count; ++c) Set(field, frozen_[c], anchor(c));
}

void Unknowns::SolveField(std::span<double> field) {
  matrix_->Solve(field, sweep_scratch_);
  MoveFrozen({}, field);
}

void Unknowns::Precondition(std::span<const double> residual,
                            std::span<double> step) {
  const int width = field_size();
  const int count = carrier_.num_modes();
  std::ranges::copy(residual, step.begin());
  SolveField(step.first(width));
  if (count == 0) return;
  const std::span<double> modes = step.subspan(width);
  for (int k = 0; k < count; ++k) {
    modes[k] -= Inner(Row(mode_responses_, k, width), residual);
  }
  mju_cholSolve(modes.data(), mode_factor_.data(), modes.data(), count);
  for (int k = 0; k < count; ++k) {
    Accumulate(-modes[k], Row(mode_responses_, k, width), step);
  }
}

}  // namespace mjgrad::soft
