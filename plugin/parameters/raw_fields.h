// The entries of a compiled model that the laws can be differentiated by.

#ifndef MJGRAD_PLUGIN_PARAMETERS_RAW_FIELDS_H_
#define MJGRAD_PLUGIN_PARAMETERS_RAW_FIELDS_H_

#include <mujoco/mujoco.h>

#include <span>
#include <string_view>
#include <vector>

#include "plugin/parameters/setting.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad::parameters {

// The numbers of one element in one field.
struct RawRow {
  // Of a rotation, which is stored as a quaternion.
  int num_tangents() const { return rotation ? 3 : size; }

  std::string_view array;  // Its name in mjModel.
  ModelField field;
  int element;
  int offset;  // In RawFields::Read's result.
  int size;
  bool rotation;
};

class RawFields {
 public:
  void Reset(const mjModel* m, std::span<const Setting> settings);

  // Plugin attributes, which are text in a model, come from the settings.
  void Read(const mjModel* m, std::span<const Setting> settings,
            std::vector<double>& numbers) const;

  std::span<const RawRow> rows() const { return rows_; }

 private:
  void AddRow(std::string_view array, ModelField field, int element, int size,
              bool rotation = false);

  std::vector<RawRow> rows_;
  std::vector<int> moment_bodies_;  // Whose principal moments have an effect.
  std::vector<int> axes_bodies_;    // Likewise for their principal axes.
};

// to ⊖ from for one row, in its first num_tangents() entries.
void Subtract(const RawRow& row, std::span<const double> to,
              std::span<const double> from, double* difference);

// The name of an array of real numbers, bounding volumes aside, whose size
// differs between two models. Empty if there is none.
std::string_view FindResized(const mjModel* a, const mjModel* b);

// The name of an array that differs between two models and that a step reads,
// but that is not among the raw fields. Empty if there is none.
std::string_view FindOtherChange(const mjModel* a, const mjModel* b);

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_RAW_FIELDS_H_
