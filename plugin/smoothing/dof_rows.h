// Constant rows of nv entries, each of which is zero outside one range of dofs.
// A row then costs the size of its trees, and not that of the model.

#ifndef MJGRAD_PLUGIN_SMOOTHING_DOF_ROWS_H_
#define MJGRAD_PLUGIN_SMOOTHING_DOF_ROWS_H_

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

namespace mjgrad {

// The entries of one row, from dof `first` on.
struct DofRow {
  int end() const { return first + static_cast<int>(values.size()); }

  // row · rates, for all nv rates.
  double Times(const double* rates) const {
    return Times(DofRow{first, {rates + first, values.size()}});
  }

  double Times(const DofRow& other) const {
    double sum = 0;
    const int last = std::min(end(), other.end());
    for (int dof = std::max(first, other.first); dof < last; ++dof) {
      sum += values[dof - first] * other.values[dof - other.first];
    }
    return sum;
  }

  // sum += factor × row, for all nv entries of sum.
  void AddTo(double factor, double* sum) const {
    for (std::size_t k = 0; k < values.size(); ++k) {
      sum[first + k] += factor * values[k];
    }
  }

  int first;
  std::span<const double> values;
};

class DofRows {
 public:
  void Clear() {
    ranges_.clear();
    values_.clear();
  }

  int size() const { return static_cast<int>(ranges_.size()); }

  // Appends a row of zeros for the dofs [first, end).
  void Append(int first, int end) {
    ranges_.push_back({values_.size(), first, end - first});
    values_.resize(values_.size() + (end - first));
  }

  double& At(int row, int dof) {
    return values_[ranges_[row].offset + (dof - ranges_[row].first)];
  }

  // Lasts until the next Append.
  DofRow operator[](int row) const {
    const Range& range = ranges_[row];
    return {range.first, std::span(values_).subspan(range.offset, range.count)};
  }

 private:
  struct Range {
    std::size_t offset;
    int first;
    int count;
  };

  std::vector<Range> ranges_;
  std::vector<double> values_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_SMOOTHING_DOF_ROWS_H_
