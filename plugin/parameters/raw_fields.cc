#include "plugin/parameters/raw_fields.h"

#include <mujoco/mjxmacro.h>
#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "plugin/parameters/inertial.h"
#include "plugin/parameters/setting.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad::parameters {
namespace {

using enum ModelField;

struct Array {
  std::string_view name;
  ModelField field;
  mjtNum* mjModel::* values;
  mjtSize mjModel::* count;
  int width;
};

#define MJGRAD_ARRAY(name, field, count, width) \
  Array { #name, field, &mjModel::name, &mjModel::count, width }

// Those that the laws read as they are stored. Only quaternions have width 4.
constexpr std::array kArrays = {
    MJGRAD_ARRAY(body_mass, kBodyMass, nbody, 1),
    MJGRAD_ARRAY(body_ipos, kBodyCom, nbody, 3),
    MJGRAD_ARRAY(body_pos, kBodyPos, nbody, 3),
    MJGRAD_ARRAY(body_quat, kBodyRotation, nbody, 4),
    MJGRAD_ARRAY(body_invweight0, kBodyInvWeight, nbody, 2),
    MJGRAD_ARRAY(geom_pos, kGeomPos, ngeom, 3),
    MJGRAD_ARRAY(geom_quat, kGeomRotation, ngeom, 4),
    MJGRAD_ARRAY(geom_size, kGeomSize, ngeom, 3),
    MJGRAD_ARRAY(geom_friction, kGeomFriction, ngeom, 3),
    MJGRAD_ARRAY(geom_solref, kGeomSolref, ngeom, mjNREF),
    MJGRAD_ARRAY(geom_solimp, kGeomSolimp, ngeom, mjNIMP),
    MJGRAD_ARRAY(geom_fluid, kGeomFluid, ngeom, mjNFLUID),
    MJGRAD_ARRAY(pair_friction, kPairFriction, npair, 5),
    MJGRAD_ARRAY(pair_solref, kPairSolref, npair, mjNREF),
    MJGRAD_ARRAY(pair_solimp, kPairSolimp, npair, mjNIMP),
    MJGRAD_ARRAY(jnt_stiffness, kJointStiffness, njnt, 1),
    MJGRAD_ARRAY(dof_armature, kDofArmature, nv, 1),
    MJGRAD_ARRAY(dof_damping, kDofDamping, nv, 1),
    MJGRAD_ARRAY(dof_frictionloss, kDofFrictionLoss, nv, 1),
    MJGRAD_ARRAY(dof_invweight0, kDofInvWeight, nv, 1),
    MJGRAD_ARRAY(tendon_invweight0, kTendonInvWeight, ntendon, 1),
    MJGRAD_ARRAY(tendon_length0, kTendonLength0, ntendon, 1),
    MJGRAD_ARRAY(tendon_lengthspring, kTendonSpringLength, ntendon, 2),
    MJGRAD_ARRAY(eq_data, kEqualityData, neq, mjNEQDATA),
    MJGRAD_ARRAY(actuator_gear, kActuatorGear, nout, 6),
    MJGRAD_ARRAY(actuator_gainprm, kActuatorGain, nactuator, mjNGAIN),
    MJGRAD_ARRAY(actuator_biasprm, kActuatorBias, nactuator, mjNBIAS),
    MJGRAD_ARRAY(actuator_acc0, kActuatorAcc0, nout, 1),
    MJGRAD_ARRAY(tuple_objprm, kTupleValue, ntupledata, 1),
};

#undef MJGRAD_ARRAY

// Arrays that the laws derive again from the raw fields, that only prune the
// search for contacts, or that no analytic step reads.
constexpr auto kAccountedFor = std::to_array<std::string_view>(
    {"body_inertia", "body_iquat", "body_subtreemass", "bvh_aabb", "geom_aabb",
     "geom_rbound", "dof_M0", "dof_length", "actuator_length0", "cam_pos0",
     "cam_poscom0", "cam_mat0", "light_pos0", "light_poscom0", "light_dir0",
     "flexedge_invweight0"});

bool HasBoxFluid(const mjModel* m, int body) {
  for (int k = 0; k < m->body_geomnum[body]; ++k) {
    if (m->geom_fluid[mjNFLUID * (m->body_geomadr[body] + k)] > 0) return false;
  }
  return m->body_treeid[body] >= 0 &&
         (m->opt.density > 0 || m->opt.viscosity > 0);
}

bool SensesAxes(const mjModel* m, int body) {
  for (int i = 0; i < m->nsensor; ++i) {
    const int type = m->sensor_type[i];
    if (type < mjSENS_FRAMEPOS || type > mjSENS_FRAMEANGACC) continue;
    if (m->sensor_reftype[i] == mjOBJ_BODY && m->sensor_refid[i] == body)
      return true;
    if (m->sensor_objtype[i] == mjOBJ_BODY && m->sensor_objid[i] == body &&
        type >= mjSENS_FRAMEQUAT && type <= mjSENS_FRAMEZAXIS)
      return true;
  }
  return false;
}

template <typename T>
bool DiffersUnaccounted(std::string_view name, const T* a, const T* b,
                        mjtSize count) {
  if constexpr (std::is_same_v<T, mjtNum>) {
    const auto same = [](double x, double y) {
      return !(std::abs(x - y) > 1e-12 * (1 + std::abs(x)));
    };
    return std::ranges::find(kArrays, name, &Array::name) == kArrays.end() &&
           std::ranges::find(kAccountedFor, name) == kAccountedFor.end() &&
           !std::equal(a, a + count, b, same);
  }
  return false;
}

}  // namespace

void RawFields::AddRow(std::string_view array, ModelField field, int element,
                       int size, bool rotation) {
  const int offset =
      rows_.empty() ? 0 : rows_.back().offset + rows_.back().size;
  rows_.push_back({array, field, element, offset, size, rotation});
}

void RawFields::Reset(const mjModel* m, std::span<const Setting> settings) {
  *this = {};
  for (const Array& array : kArrays) {
    for (int i = 0; i < m->*array.count; ++i)
      AddRow(array.name, array.field, i, array.width, array.width == 4);
  }
  AddRow("gravity", kGravity, 0, 3);
  for (int body = 1; body < m->nbody; ++body) {
    AddRow("body_inertia", kBodyInertia, body, 6);
    const bool fluid = HasBoxFluid(m, body);
    if (fluid) moment_bodies_.push_back(body);
    // Viscous drag is the same along every axis.
    if ((fluid && m->opt.density > 0) || SensesAxes(m, body))
      axes_bodies_.push_back(body);
  }
  for (const int body : moment_bodies_)
    AddRow("body_inertia", kBodyPrincipalInertia, body, 3);
  for (const int body : axes_bodies_)
    AddRow("body_iquat", kBodyInertiaRotation, body, 4, /*rotation=*/true);
  for (const Setting& setting : settings) {
    if (setting.group == Group::kImpact)
      AddRow("plugin_attr", kRestitution, 0, 1);
    if (setting.group != Group::kSoft) continue;
    AddRow("plugin_attr", kSoftYoung, setting.id, 1);
    AddRow("plugin_attr", kSoftPoisson, setting.id, 1);
  }
}

void RawFields::Read(const mjModel* m, std::span<const Setting> settings,
                     std::vector<double>& numbers) const {
  numbers.clear();
  const auto append = [&numbers](const double* values, mjtSize count) {
    numbers.insert(numbers.end(), values, values + count);
  };
  for (const Array& array : kArrays)
    append(m->*array.values, m->*array.count * array.width);
  append(m->opt.gravity, 3);
  for (int body = 1; body < m->nbody; ++body)
    append(Inertial::OfBody(m, body).tensor.data(), 6);
  for (const int body : moment_bodies_) append(m->body_inertia + 3 * body, 3);
  for (const int body : axes_bodies_) append(m->body_iquat + 4 * body, 4);
  for (const Setting& setting : settings) {
    if (setting.group == Group::kImpact) append(setting.numbers.data(), 1);
    if (setting.group == Group::kSoft) append(setting.numbers.data(), 2);
  }
}

void Subtract(const RawRow& row, std::span<const double> to,
              std::span<const double> from, double* difference) {
  if (row.rotation) {
    mju_subQuat(difference, &to[row.offset], &from[row.offset]);
  } else {
    mju_sub(difference, &to[row.offset], &from[row.offset], row.size);
  }
}

std::string_view FindResized(const mjModel* a, const mjModel* b) {
  const auto sizes = [](const mjModel* m) {
    MJMODEL_POINTERS_PREAMBLE(m)
    std::vector<std::pair<std::string_view, mjtSize>> list;
#define X(type, name, rows, columns) \
  list.emplace_back(#name, std::is_same_v<type, mjtNum> * m->rows * (columns));
    MJMODEL_POINTERS
#undef X
    std::erase_if(list, [](const auto& entry) {
      return entry.first.starts_with("bvh_");
    });
    return list;
  };
  const auto first = sizes(a);
  const auto differing = std::ranges::mismatch(first, sizes(b)).in1;
  return differing != first.end() ? differing->first : "";
}

std::string_view FindOtherChange(const mjModel* a, const mjModel* b) {
  MJMODEL_POINTERS_PREAMBLE(a)
#define X(type, name, rows, columns)                                    \
  if (DiffersUnaccounted(#name, a->name, b->name, a->rows * (columns))) \
    return #name;
  MJMODEL_POINTERS
#undef X
  return {};
}

}  // namespace mjgrad::parameters
