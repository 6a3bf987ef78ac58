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
#include "plugin/parameters/mesh_solid.h"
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
    MJGRAD_ARRAY(site_pos, kSitePos, nsite, 3),
    MJGRAD_ARRAY(site_quat, kSiteRotation, nsite, 4),
    MJGRAD_ARRAY(pair_friction, kPairFriction, npair, 5),
    MJGRAD_ARRAY(pair_solref, kPairSolref, npair, mjNREF),
    MJGRAD_ARRAY(pair_solimp, kPairSolimp, npair, mjNIMP),
    MJGRAD_ARRAY(jnt_stiffness, kJointStiffness, njnt, 1),
    MJGRAD_ARRAY(jnt_actfrcrange, kJointForceRange, njnt, 2),
    MJGRAD_ARRAY(qpos0, kJointReference, nq, 1),
    MJGRAD_ARRAY(qpos_spring, kJointSpringReference, nq, 1),
    MJGRAD_ARRAY(dof_armature, kDofArmature, nv, 1),
    MJGRAD_ARRAY(dof_damping, kDofDamping, nv, 1),
    MJGRAD_ARRAY(dof_frictionloss, kDofFrictionLoss, nv, 1),
    MJGRAD_ARRAY(dof_invweight0, kDofInvWeight, nv, 1),
    MJGRAD_ARRAY(tendon_invweight0, kTendonInvWeight, ntendon, 1),
    MJGRAD_ARRAY(tendon_length0, kTendonLength0, ntendon, 1),
    MJGRAD_ARRAY(tendon_lengthspring, kTendonSpringLength, ntendon, 2),
    MJGRAD_ARRAY(tendon_stiffness, kTendonStiffness, ntendon, 1),
    MJGRAD_ARRAY(tendon_damping, kTendonDamping, ntendon, 1),
    MJGRAD_ARRAY(tendon_actfrcrange, kTendonForceRange, ntendon, 2),
    MJGRAD_ARRAY(eq_data, kEqualityData, neq, mjNEQDATA),
    MJGRAD_ARRAY(actuator_gear, kActuatorGear, nout, 6),
    MJGRAD_ARRAY(actuator_gainprm, kActuatorGain, nactuator, mjNGAIN),
    MJGRAD_ARRAY(actuator_biasprm, kActuatorBias, nactuator, mjNBIAS),
    MJGRAD_ARRAY(actuator_dynprm, kActuatorDynamics, nactuator, mjNDYN),
    MJGRAD_ARRAY(actuator_forcerange, kActuatorForceRange, nactuator, 2),
    MJGRAD_ARRAY(actuator_delay, kActuatorDelay, nactuator, 1),
    MJGRAD_ARRAY(sensor_delay, kSensorDelay, nsensor, 1),
    MJGRAD_ARRAY(actuator_acc0, kActuatorAcc0, nout, 1),
    MJGRAD_ARRAY(tuple_objprm, kTupleValue, ntupledata, 1),
};

// Those that have an effect only for some bodies.
constexpr Array kMoments =
    MJGRAD_ARRAY(body_inertia, kBodyPrincipalInertia, nbody, 3);
constexpr Array kAxes =
    MJGRAD_ARRAY(body_iquat, kBodyInertiaRotation, nbody, 4);

#undef MJGRAD_ARRAY

// Arrays that the laws derive again from the raw fields, that only prune the
// search for contacts, or that no analytic step reads.
constexpr auto kAccountedFor =
    std::to_array<std::string_view>({"body_inertia",     "body_iquat",
                                     "body_subtreemass", "bvh_aabb",
                                     "geom_aabb",        "geom_rbound",
                                     "dof_M0",           "dof_length",
                                     "actuator_length0", "cam_pos0",
                                     "cam_poscom0",      "cam_mat0",
                                     "light_pos0",       "light_poscom0",
                                     "light_dir0",       "flexedge_invweight0",
                                     "key_qpos",         "mesh_pos",
                                     "mesh_quat",        "mesh_scale",
                                     "mesh_polynormal"});

bool IsDerived(ModelField field) {
  return field == kBodyInvWeight || field == kDofInvWeight ||
         field == kTendonInvWeight || field == kTendonLength0 ||
         field == kTendonSpringLength || field == kEqualityData;
}

// The last of `count` elements whose block starts at or before `index`.
int BlockOf(int index, const int* address, mjtSize count) {
  return static_cast<int>(std::upper_bound(address, address + count, index) -
                          address - 1);
}

Owner OwnerOf(const mjModel* m, const Array& array, int i) {
  if (array.count == &mjModel::nv) return {mjOBJ_JOINT, m->dof_jntid[i]};
  if (array.count == &mjModel::nq)
    return {mjOBJ_JOINT, BlockOf(i, m->jnt_qposadr, m->njnt)};
  if (array.count == &mjModel::nout)
    return {mjOBJ_ACTUATOR, BlockOf(i, m->actuator_outadr, m->nactuator)};
  if (array.count == &mjModel::ntupledata)
    return {static_cast<mjtObj>(m->tuple_objtype[i]), m->tuple_objid[i]};
  for (const auto& [count, type] : {std::pair(&mjModel::nbody, mjOBJ_BODY),
                                    {&mjModel::ngeom, mjOBJ_GEOM},
                                    {&mjModel::nsite, mjOBJ_SITE},
                                    {&mjModel::npair, mjOBJ_PAIR},
                                    {&mjModel::njnt, mjOBJ_JOINT},
                                    {&mjModel::ntendon, mjOBJ_TENDON},
                                    {&mjModel::neq, mjOBJ_EQUALITY},
                                    {&mjModel::nsensor, mjOBJ_SENSOR}}) {
    if (array.count == count) return {type, i};
  }
  return {mjOBJ_ACTUATOR, i};
}

RawRow StoredRow(const Array& array, const Owner& owner, int i) {
  const bool rotation = array.width == 4;
  return {.array = array.name,
          .field = array.field,
          .owner = owner,
          .size = array.width,
          .first_index = (rotation ? 3 : array.width) * i,
          .rotation = rotation,
          .values = array.values,
          .first_number = array.width * i};
}

// No other actuator reads actuator_acc0.
bool IsMuscle(const mjModel* m, int actuator) {
  return m->actuator_gaintype[actuator] == mjGAIN_MUSCLE ||
         m->actuator_biastype[actuator] == mjBIAS_MUSCLE;
}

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

void RawFields::AddSettingRows(const mjModel* m,
                               std::span<const Setting> settings) {
  for (int i = 0; i < std::ssize(settings); ++i) {
    const int id = settings[i].id;
    const Owner owner = {settings[i].type, id};
    const auto add = [&](ModelField field, int size, int index, int number) {
      rows_.push_back({.array = "plugin_attr",
                       .field = field,
                       .owner = owner,
                       .size = size,
                       .first_index = index,
                       .setting = i,
                       .first_number = number});
    };
    switch (const Group group = settings[i].group) {
      case Group::kImpact:
        add(kRestitution, 1, 0, 0);
        break;
      case Group::kSoft:
        add(kSoftYoung, 1, id, 0);
        add(kSoftPoisson, 1, id, 1);
        break;
      case Group::kSensorGain:
      case Group::kSensorBias:
        add(group == Group::kSensorGain ? kSensorGain : kSensorBias,
            m->sensor_dim[id], m->sensor_adr[id], 0);
        break;
      case Group::kMeshScale:
        rows_.push_back({"mesh_scale", kMeshStrain, owner, 6, 6 * id});
        break;
      default:
        break;
    }
  }
}

void RawFields::Reset(const mjModel* m, std::span<const Setting> settings) {
  *this = {};
  for (const Array& array : kArrays) {
    for (int i = 0; i < m->*array.count; ++i) {
      const Owner owner = OwnerOf(m, array, i);
      if (array.field != kActuatorAcc0 || IsMuscle(m, owner.second))
        rows_.push_back(StoredRow(array, owner, i));
    }
  }
  rows_.push_back({"gravity", kGravity, {mjOBJ_UNKNOWN, 0}, 3, 0});
  for (int body = 1; body < m->nbody; ++body) {
    const Owner owner = {mjOBJ_BODY, body};
    rows_.push_back({"body_inertia", kBodyInertia, owner, 6, 6 * body});
    const bool fluid = HasBoxFluid(m, body);
    if (fluid) rows_.push_back(StoredRow(kMoments, owner, body));
    // Viscous drag is the same along every axis.
    if ((fluid && m->opt.density > 0) || SensesAxes(m, body))
      rows_.push_back(StoredRow(kAxes, owner, body));
  }
  AddSettingRows(m, settings);
  std::ranges::stable_sort(rows_, {}, &RawRow::owner);
  for (RawRow& row : rows_) {
    row.offset = size_;
    size_ += row.size;
  }
}

void ReadRow(const RawRow& row, const mjModel* m,
             std::span<const Setting> settings, std::span<double> numbers) {
  double* out = &numbers[row.offset];
  const int id = row.owner.second;
  if (row.values != nullptr) {
    std::copy_n(m->*row.values + row.first_number, row.size, out);
  } else if (row.setting >= 0) {
    std::copy_n(&settings[row.setting].numbers[row.first_number], row.size,
                out);
  } else if (row.field == kBodyInertia) {
    std::ranges::copy(Inertial::OfBody(m, id).tensor, out);
  } else if (row.field == kMeshStrain) {
    std::array<double, 3> strain;
    for (int k = 0; k < 3; ++k)
      strain[k] = std::log(std::abs(m->mesh_scale[3 * id + k]));
    std::ranges::copy(InMeshFrame(m, id, strain.data()), out);
  } else {
    mju_copy3(out, m->opt.gravity);
  }
}

std::vector<double> RawFields::Read(const mjModel* m,
                                    std::span<const Setting> settings) const {
  std::vector<double> numbers(size_);
  for (const RawRow& row : rows_) ReadRow(row, m, settings, numbers);
  return numbers;
}

std::vector<const RawRow*> RawFields::RowsOf(const Reach& reach) const {
  std::vector<const RawRow*> found;
  const auto add = [&found](std::span<const RawRow> rows, bool all) {
    for (const RawRow& row : rows) {
      if (all || IsDerived(row.field)) found.push_back(&row);
    }
  };
  // Owners in a reach mostly follow each other, so the next row is tried first.
  auto next = rows_.begin();
  const auto rows_of = [&](const Owner& owner) {
    if (next == rows_.end() || next->owner != owner)
      next = std::ranges::lower_bound(rows_, owner, {}, &RawRow::owner);
    const auto first = next;
    while (next != rows_.end() && next->owner == owner) ++next;
    return std::span(first, next);
  };
  if (reach.empty()) add(rows_, /*all=*/true);
  for (const Owner& owner : reach.owners) add(rows_of(owner), /*all=*/true);
  for (const Owner& owner : reach.followers) {
    if (!std::ranges::binary_search(reach.owners, owner))
      add(rows_of(owner), /*all=*/false);
  }
  return found;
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
