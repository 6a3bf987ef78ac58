// The entries of a compiled model that the laws can be differentiated by.

#ifndef MJGRAD_PLUGIN_PARAMETERS_RAW_FIELDS_H_
#define MJGRAD_PLUGIN_PARAMETERS_RAW_FIELDS_H_

#include <mujoco/mujoco.h>

#include <array>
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
  Owner owner;
  int size;
  int first_index;  // Of its tangents in the field.
  bool rotation = false;

  // Where the numbers are: in an array of the model, or else in a setting, or
  // else they are computed.
  mjtNum* mjModel::* values = nullptr;
  int setting = -1;
  int first_number = 0;

  int offset = 0;  // In RawFields::Read's result.
};

// The elements that a change reaches. Both lists are sorted.
struct Reach {
  bool empty() const { return owners.empty(); }

  std::vector<Owner> owners;     // Any of their numbers may change.
  std::vector<Owner> followers;  // Only those that mj_setConst derives.
};

// Writes one row's numbers at its offset. Those that a model holds as text, or
// not at all, come from the settings.
void ReadRow(const RawRow& row, const mjModel* m,
             std::span<const Setting> settings, std::span<double> numbers);

class RawFields {
 public:
  void Reset(const mjModel* m, std::span<const Setting> settings);

  std::vector<double> Read(const mjModel* m,
                           std::span<const Setting> settings) const;

  std::span<const RawRow> rows() const { return rows_; }

  // Those within `reach`, or all if it is empty.
  std::vector<const RawRow*> RowsOf(const Reach& reach) const;

 private:
  void AddSettingRows(const mjModel* m, std::span<const Setting> settings);

  std::vector<RawRow> rows_;  // Sorted by owner.
  int size_ = 0;
};

using RowTangent = std::array<double, mjNFLUID>;  // The widest row.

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
