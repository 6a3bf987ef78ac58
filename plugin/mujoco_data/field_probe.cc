#include "plugin/mujoco_data/field_probe.h"

#include <mujoco/mjxmacro.h>
#include <mujoco/mujoco.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <random>
#include <span>
#include <string_view>
#include <type_traits>

#include "absl/functional/function_ref.h"
#include "plugin/math/lanes.h"

namespace mjgrad {
namespace {

// An array that is not named here is kOther, so a new one in MuJoCo is safe.
consteval Fields::Set GroupOf(std::string_view array) {
  const auto among = [array](std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, array) != names.end();
  };
  if (among({"xpos", "xquat", "xmat", "xipos", "ximat", "xanchor", "xaxis",
             "geom_xpos", "geom_xmat", "site_xpos", "site_xmat"})) {
    return Fields::kPoses;
  }
  if (among({"subtree_com", "cdof", "cinert"})) return Fields::kCenters;
  if (among({"cvel", "cdof_dot"})) return Fields::kVelocities;
  if (among({"subtree_linvel", "subtree_angmom"})) return Fields::kMomenta;
  if (among({"cam_xpos", "cam_xmat", "light_xpos", "light_xdir",
             "flexvert_xpos", "flexedge_length", "ten_J", "wrap_xpos"})) {
    return Fields::kAttachments;
  }
  if (among({"ten_length", "ten_velocity"})) return Fields::kTendons;
  if (among({"actuator_length", "actuator_velocity", "actuator_force",
             "qfrc_actuator", "act_dot"})) {
    return Fields::kActuators;
  }
  if (array == "qacc") return Fields::kAcceleration;
  if (array == "qfrc_bias") return Fields::kBias;
  if (array == "qfrc_passive") return Fields::kPassive;
  if (array == "qfrc_constraint") return Fields::kConstraint;
  if (array == "efc_force") return Fields::kRowForces;
  if (array == "cfrc_ext") return Fields::kExternalWrenches;
  if (among({"cacc", "cfrc_int"})) return Fields::kBodyDynamics;
  return Fields::kOther;
}

std::ptrdiff_t BytesBetween(const void* first, const void* second) {
  return static_cast<const char*>(second) - static_cast<const char*>(first);
}

}  // namespace

// The plugins' pointers lie between these and the results, from xpos on.
void CopyInputs(const mjData* from, mjData* to) {
  std::memcpy(to->buffer, from->buffer,
              BytesBetween(from->buffer, from->plugin_data));
}

// NOLINTBEGIN(bugprone-macro-parentheses)
void CopyResults(const mjData* from, mjData* to) {
  CopyInputs(from, to);
  std::memcpy(to->xpos, from->xpos,
              from->nbuffer - BytesBetween(from->buffer, from->xpos));
  std::memcpy(to->arena, from->arena, from->parena);
#define X(type, name) to->name = from->name;
  MJDATA_SCALAR
#undef X
#define X(type, name, rows, columns)                                \
  to->name =                                                        \
      from->name == nullptr                                         \
          ? nullptr                                                 \
          : reinterpret_cast<type*>(static_cast<char*>(to->arena) + \
                                    BytesBetween(from->arena, from->name));
  MJDATA_ARENA_POINTERS
#undef X
  std::ranges::copy(from->energy, to->energy);
}

#pragma push_macro("MJ_M")
#pragma push_macro("MJ_D")
#undef MJ_M
#undef MJ_D
#define MJ_M(n) m->n
#define MJ_D(n) nominal->n
void FieldProbe::ListRuns(const mjModel* m, const mjData* d) {
  const std::string_view sizes(reinterpret_cast<const char*>(m),
                               offsetof(mjModel, nbuffer));
  if (sizes == sizes_) return;
  sizes_ = sizes;
  runs_.clear();
  // Arrays start 64 bytes apart or more, so a shorter gap is padding.
  constexpr std::ptrdiff_t kAlignment = 64 / sizeof(double);
  const auto add = [&]<typename T>(Fields::Set group, const T* array,
                                   std::ptrdiff_t size) {
    if constexpr (std::is_same_v<T, double>) {
      // The state and the inputs come before xpos.
      if (size == 0 || (group == Fields::kOther && array < d->xpos)) return;
      const std::ptrdiff_t first = array - static_cast<const T*>(d->buffer);
      if (runs_.empty() || runs_.back().group != group ||
          first - runs_.back().end >= kAlignment) {
        runs_.push_back({group, first});
      }
      // Whole Lanes are quicker to disturb.
      runs_.back().end = std::min<std::ptrdiff_t>(
          first + kLanes * CountLanes(size), d->nbuffer / sizeof(double));
    }
  };
#define X(type, name, rows, columns) \
  add(GroupOf(#name), d->name, m->rows*(columns));
  MJDATA_POINTERS
#undef X
}

void FieldProbe::ListArrays(const mjModel* m, const mjData* nominal,
                            mjData* copy) {
  arrays_.clear();
  present_ = 0;
  std::size_t total = 0;
  const auto add = [&]<typename T>(Fields::Set group, const T* from, T* to,
                                   std::size_t size) {
    if constexpr (std::is_same_v<T, double>) {
      if (size == 0 || from == nullptr) return;
      if (!arrays_.empty() && arrays_.back().group == group &&
          arrays_.back().nominal + arrays_.back().size == from) {
        arrays_.back().size += size;
      } else {
        arrays_.push_back({group, from, to, size});
      }
      present_ |= group;
      total += size;
    }
  };
  ListRuns(m, nominal);
  for (const auto& [group, first, end] : runs_) {
    arrays_.push_back({group,
                       static_cast<const double*>(nominal->buffer) + first,
                       static_cast<double*>(copy->buffer) + first,
                       static_cast<std::size_t>(end - first)});
    present_ |= group;
    total += end - first;
  }
#define X(type, name, rows, columns) \
  add(GroupOf(#name), nominal->name, copy->name, (rows) * (columns));
  if (nominal->parena > 0) {
    MJDATA_ARENA_POINTERS
  }
#undef X
#pragma pop_macro("MJ_M")
#pragma pop_macro("MJ_D")
  add(Fields::kOther, +nominal->energy, +copy->energy, 2);
  for (int i = 0; i < nominal->ncon; ++i) {
    const mjContact& from = nominal->contact[i];
    mjContact& to = copy->contact[i];
    add(Fields::kContacts, &from.dist, &to.dist, 1);
    add(Fields::kContacts, +from.pos, +to.pos, 3);
    add(Fields::kContacts, +from.frame, +to.frame, 9);
    add(Fields::kOther, +from.H, +to.H, from.dim * from.dim);
  }
  for (int id = 0; id < m->nsensor; ++id) {
    if (m->sensor_type[id] == mjSENS_USER) continue;
    const int first = m->sensor_adr[id];
    add(Fields::OfSensor(m, id), nominal->sensordata + first,
        copy->sensordata + first, m->sensor_dim[id]);
  }
  Noise(total);
}
// NOLINTEND(bugprone-macro-parentheses)

std::span<const double> FieldProbe::Noise(std::size_t count) {
  if (noise_.size() < count) {
    noise_.resize(2 * count);
    std::mt19937_64 random;  // From its start, so that history has no effect.
    std::uniform_real_distribution<double> uniform(0.5, 1);
    for (double& value : noise_) value = uniform(random);
  }
  return std::span(noise_).first(count);
}

void FieldProbe::Disturb(Fields::Set groups) {
  RunWide([this, groups, size = size_] {
    const double* noise = noise_.data();
    for (const auto [group, nominal, copy, count] : arrays_) {
      const std::size_t end = (group & groups) != 0 ? count : 0;
      std::size_t i = 0;
      for (; i + kLanes <= end; i += kLanes) {
        const Lanes value = *AsLanes(nominal + i);
        *AsLanes(copy + i) = value + size * *AsLanes(noise + i) *
                                         (1 + (value < 0 ? -value : value));
      }
      for (; i < end; ++i)
        copy[i] = nominal[i] + size * noise[i] * (1 + std::abs(nominal[i]));
      noise += count;
    }
  });
}

void FieldProbe::DisturbAll(const mjModel* m, mjData* d, double size) {
  ListArrays(m, d, d);
  size_ = size;
  Disturb(present_);
}

void FieldProbe::Restore(Fields::Set groups) const {
  for (const Array& array : arrays_) {
    if ((array.group & groups) != 0)
      std::copy_n(array.nominal, array.size, array.copy);
  }
}

// By halves. What is not read stays disturbed.
Fields::Set FieldProbe::Search(Fields::Set groups,
                               absl::FunctionRef<bool()> unchanged) {
  if (groups == 0) return 0;
  Disturb(groups);
  if (unchanged()) return 0;
  Restore(groups);
  if (std::has_single_bit(groups)) return groups;
  Fields::Set upper = groups;
  for (int i = std::popcount(groups) / 2; i > 0; --i) upper &= upper - 1;
  const Fields::Set found = Search(groups & ~upper, unchanged);
  return found | Search(upper, unchanged);
}

Fields::Set FieldProbe::Find(const mjModel* m, const mjData* nominal,
                             mjData* copy, double size,
                             absl::FunctionRef<bool()> unchanged) {
  ListArrays(m, nominal, copy);
  size_ = size;
  // Most callbacks read sensors or nothing, so those are searched apart.
  const Fields::Set results = present_ & ~Fields::kSensors;
  Fields::Set found = 0;
  Disturb(results);
  if (!unchanged()) {
    Restore(results & ~Fields::kOther);
    if (!unchanged()) return Fields::kOther;
    found = Search(results & ~Fields::kOther, unchanged);
  }
  return found | Search(present_ & Fields::kSensors, unchanged);
}

}  // namespace mjgrad
