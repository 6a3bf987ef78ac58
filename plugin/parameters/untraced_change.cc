#include "plugin/parameters/untraced_change.h"

#include <mujoco/mjxmacro.h>
#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "absl/strings/str_format.h"
#include "plugin/parameters/raw_fields.h"
#include "plugin/parameters/setting.h"
#include "plugin/reporting/element_name.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad::parameters {
namespace {

// MuJoCo skips a spring, a damper or a friction loss that is zero, and so do
// the laws. Only in these fields is zero a value like any other.
bool ZeroIsOrdinary(ModelField field) {
  using enum ModelField;
  return std::ranges::count(
             std::array{kGravity, kBodyCom, kBodyInertia, kBodyInertiaRotation,
                        kBodyPos, kBodyRotation, kGeomPos, kGeomRotation,
                        kSitePos, kSiteRotation, kJointReference,
                        kJointSpringReference, kTendonLength0, kEqualityData},
             field) > 0;
}

bool IsAffine(const mjModel* m, int actuator) {
  const int gain = m->actuator_gaintype[actuator];
  const int bias = m->actuator_biastype[actuator];
  return (gain == mjGAIN_FIXED || gain == mjGAIN_AFFINE) &&
         (bias == mjBIAS_NONE || bias == mjBIAS_AFFINE);
}

// Whether every law that reads entry k of the row takes its tangent too.
bool IsTraced(const mjModel* m, const RawRow& row, int k) {
  const int id = row.owner.second;
  switch (row.field) {
    case ModelField::kJointSpringReference:
      return CountDofs(m, id) == 1 ||
             (m->jnt_stiffness[id] == 0 &&
              mju_isZero(m->jnt_stiffnesspoly + mjNPOLY * id, mjNPOLY) != 0);
    case ModelField::kEqualityData:  // Anchors and rotations.
      return (m->eq_type[id] == mjEQ_CONNECT || m->eq_type[id] == mjEQ_WELD) &&
             k < 10;
    case ModelField::kActuatorGain:
    case ModelField::kActuatorBias:
    case ModelField::kActuatorDynamics:
      return IsAffine(m, id) && m->actuator_dyntype[id] != mjDYN_MUSCLE;
    default:
      return true;
  }
}

// The two steps of a smooth row are nearly equal.
bool IsSmooth(const RawRow& row, const ReadModel& behind,
              const ReadModel& middle, const ReadModel& ahead) {
  constexpr double kCurvature = 0.02;      // Their difference, over a step.
  constexpr double kCompilerError = 1e-5;  // Relative; from its eigenvectors.
  RowTangent first;
  RowTangent second;
  Subtract(row, middle.numbers, behind.numbers, first.data());
  Subtract(row, ahead.numbers, middle.numbers, second.data());
  const int size = row.num_tangents();
  mju_subFrom(second.data(), first.data(), size);
  return mju_norm(second.data(), size) <=
         kCurvature * mju_norm(first.data(), size) +
             kCompilerError * mju_norm(&middle.numbers[row.offset], row.size) +
             mjMINVAL;
}

// Why the row's tangents would be wrong, or "".
std::string_view JudgeRow(const RawRow& row, const Stencil& stencil) {
  const auto& [behind, middle, ahead, beyond] = stencil;
  for (int k = 0; k < row.size; ++k) {
    const int i = row.offset + k;
    if (behind.numbers[i] == ahead.numbers[i]) continue;
    if (!IsTraced(middle.m, row, k)) return "in a way that has no formula";
    if (middle.numbers[i] == 0 && !ZeroIsOrdinary(row.field))
      return "from zero";
  }
  const bool smooth = IsSmooth(row, behind, middle, ahead) &&
                      IsSmooth(row, middle, ahead, beyond);
  return smooth ? "" : "unevenly";
}

// Meshes and height fields are floats, and plugins' attributes are text.
template <typename T>
bool DiffersAsFloatsOrText(const T* a, const T* b, mjtSize count) {
  return (std::is_same_v<T, float> || std::is_same_v<T, char>) &&
         !std::equal(a, a + count, b);
}

std::string_view FindChangeOutsideFields(const mjModel* a, const mjModel* b) {
#define X(type, name, size)                                                \
  if (std::string_view(#name) != "gravity" &&                              \
      std::memcmp(&a->opt.name, &b->opt.name, sizeof(type) * (size)) != 0) \
    return "the option " #name;
#define XVEC X
  // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): copies, if equal.
  MJOPTION_FIELDS
#undef XVEC
#undef X
  MJMODEL_POINTERS_PREAMBLE(a)
#define X(type, name, rows, columns)                                \
  if (DiffersAsFloatsOrText(a->name, b->name, a->rows * (columns))) \
    return #name;
  MJMODEL_POINTERS
#undef X
  return FindOtherChange(a, b);
}

}  // namespace

std::string FindUntracedChange(const RawFields& fields,
                               const Stencil& stencil) {
  if (const std::string_view array =
          FindChangeOutsideFields(stencil.behind.m, stencil.ahead.m);
      !array.empty())
    return absl::StrFormat("%s, which has no formula", array);
  for (const RawRow& row : fields.rows()) {
    const std::string_view how = JudgeRow(row, stencil);
    if (how.empty()) continue;
    const auto [type, id] = row.owner;
    return type == mjOBJ_UNKNOWN
               ? absl::StrFormat("%s %s", row.array, how)
               : absl::StrFormat("%s of %v %s", row.array,
                                 Element{stencil.middle.m, type, id}, how);
  }
  return "";
}

}  // namespace mjgrad::parameters
