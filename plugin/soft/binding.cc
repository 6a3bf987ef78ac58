#include "plugin/soft/binding.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "plugin/laws/site_volume.h"
#include "plugin/math/rotation.h"
#include "plugin/math/vec3.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/soft/config.h"
#include "plugin/soft/contact.h"
#include "plugin/soft/field.h"
#include "plugin/tree/point_jacobian.h"

namespace mjgrad::soft {
namespace {

template <typename... Args>
absl::Status Refusal(const absl::FormatSpec<Args...>& format,
                     const Args&... args) {
  return absl::InvalidArgumentError(absl::StrFormat(format, args...));
}

auto Words(std::string_view text) {
  return absl::StrSplit(text, absl::ByAnyChar(" \t\n\v\f\r"),
                        absl::SkipEmpty());
}

bool AnyNonzero(const double* values, int count) {
  return std::any_of(values, values + count, [](double x) { return x != 0; });
}

// A point of a body, in the world frame at qpos0.
Vec3d AtRest(const mjModel* m, int body, Vec3d point) {
  for (; body != 0; body = m->body_parentid[body]) {
    point = LoadVec3(m->body_pos + 3 * body) +
            QuaternionToMatrix(m->body_quat + 4 * body) * point;
  }
  return point;
}

Pose<double> SiteAtRest(const mjModel* m, int site) {
  Pose<double> pose;
  pose.position =
      AtRest(m, m->site_bodyid[site], LoadVec3(m->site_pos + 3 * site));
  Mat3& matrix = pose.rotation.matrix;
  matrix = QuaternionToMatrix(m->site_quat + 4 * site);
  for (int b = m->site_bodyid[site]; b != 0; b = m->body_parentid[b]) {
    matrix = QuaternionToMatrix(m->body_quat + 4 * b) * matrix;
  }
  return pose;
}

absl::Status CheckFlex(const mjModel* m, int flex) {
  const Element name{m, mjOBJ_FLEX, flex};
  if (m->flex_dim[flex] != 3) {
    return Refusal("%v is not made of tetrahedra; set dim=\"3\"", name);
  }
  if (m->flex_rigid[flex]) {
    return Refusal("%v is rigid; leave some of its vertices unpinned", name);
  }
  if (m->flex_interp[flex] != 0) {
    return Refusal("%v has reduced dofs; set dof=\"full\"", name);
  }
  const int stiffness = m->flex_stiffnessadr[flex];
  if (stiffness >= 0 && m->flex_stiffness[stiffness] != 0) {
    return Refusal(
        "%v has MuJoCo's built-in elasticity as well; remove its <elasticity>",
        name);
  }
  if (m->flex_edgestiffness[flex] != 0 || m->flex_edgedamping[flex] != 0 ||
      m->flex_edgeequality[flex] != 0) {
    return Refusal(
        "%v has edge springs, dampers or constraints as well; remove its "
        "<edge>",
        name);
  }
  return absl::OkStatus();
}

absl::Status CheckSoleOwner(const mjModel* m, int instance, int flex,
                            std::string_view flex_name) {
  for (int other = 0; other < instance; ++other) {
    if (m->plugin[other] == m->plugin[instance] &&
        absl::StripAsciiWhitespace(mj_getPluginConfig(m, other, "flex")) ==
            flex_name) {
      return Refusal("%v belongs to %v already; keep one instance for it",
                     Element{m, mjOBJ_FLEX, flex},
                     Element{m, mjOBJ_PLUGIN, other});
    }
  }
  return absl::OkStatus();
}

bool OnlySlides(const mjModel* m, int body) {
  const int* types = m->jnt_type + std::max(m->body_jntadr[body], 0);
  return m->body_jntnum[body] > 0 &&
         std::all_of(types, types + m->body_jntnum[body],
                     [](int type) { return type == mjJNT_SLIDE; });
}

// The solver takes a free vertex for a point mass that nothing else holds back.
absl::Status CheckFreeVertex(const mjModel* m, int body) {
  const Element name{m, mjOBJ_BODY, body};
  const double* axes = m->jnt_axis + 3 * m->body_jntadr[body];
  if (m->body_jntnum[body] != 3 ||
      std::abs(Dot(LoadVec3(axes),
                   Cross(LoadVec3(axes + 3), LoadVec3(axes + 6)))) < 1e-6) {
    return Refusal(
        "the vertex %v has reduced dofs; set dof=\"full\", or give it three "
        "independent slide joints",
        name);
  }
  const int dof = m->body_dofadr[body];
  if (AnyNonzero(m->dof_damping + dof, 3) ||
      AnyNonzero(m->dof_dampingpoly + mjNPOLY * dof, 3 * mjNPOLY) ||
      AnyNonzero(m->dof_armature + dof, 3)) {
    return Refusal(
        "the vertex %v has joint damping or armature; set them to 0, here and "
        "in <default>",
        name);
  }
  if (AnyNonzero(m->body_ipos + 3 * body, 3) || !(m->body_mass[body] > 0)) {
    return Refusal("the vertex %v needs a positive mass, at its origin", name);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Binding::Read(const mjModel* m, int instance,
                           const Config& config) {
  MJGRAD_RETURN_IF_ERROR(Find(m, mjOBJ_FLEX, config.flex, flex));
  MJGRAD_RETURN_IF_ERROR(CheckSoleOwner(m, instance, flex, config.flex));
  MJGRAD_RETURN_IF_ERROR(CheckFlex(m, flex));
  MJGRAD_RETURN_IF_ERROR(ReadVertices(m));
  FindCarrierDofs(m);
  mesh.elements.resize(m->flex_elemnum[flex]);
  const int* corners = m->flex_elem + m->flex_elemdataadr[flex];
  for (std::array<int, 4>& element : mesh.elements) {
    std::copy_n(corners, 4, element.begin());
    corners += 4;
  }
  mesh.fibres.clear();
  mesh.num_muscles = 0;
  muscle_acts.clear();
  for (const std::string_view name : Words(config.muscles)) {
    int actuator = -1;
    MJGRAD_RETURN_IF_ERROR(Find(m, mjOBJ_ACTUATOR, name, actuator));
    MJGRAD_RETURN_IF_ERROR(ReadMuscle(m, actuator));
  }
  return ReadObstacles(m, config);
}

absl::Status Binding::Find(const mjModel* m, mjtObj type, std::string_view name,
                           int& id) {
  name_ = name;
  id = mj_name2id(m, type, name_.c_str());
  if (id >= 0) return absl::OkStatus();
  return Refusal("the model has no %s named '%s'; correct the name",
                 mju_type2Str(type), name);
}

// A free vertex is alone on a body of sliders. Any other is pinned to its body.
absl::Status Binding::ReadVertices(const mjModel* m) {
  const int first = m->flex_vertadr[flex];
  const int count = m->flex_vertnum[flex];
  vertex_bodies.assign(m->flex_vertbodyid + first,
                       m->flex_vertbodyid + first + count);
  uses_.assign(m->nbody, 0);
  for (const int body : vertex_bodies) ++uses_[body];
  for (int body = 1; body < m->nbody; ++body) ++uses_[m->body_parentid[body]];

  mesh.rest.resize(3 * vertex_bodies.size());
  mesh.mass.assign(count, 0);
  for (int v = 0; v < count; ++v) {
    const int body = vertex_bodies[v];
    const Vec3d offset = m->flex_centered[flex]
                             ? Vec3d()
                             : LoadVec3(m->flex_vert + 3 * (first + v));
    Set(mesh.rest, v, AtRest(m, body, offset));
    if (uses_[body] > 1 || Norm(offset) > 0 || !OnlySlides(m, body)) continue;
    MJGRAD_RETURN_IF_ERROR(CheckFreeVertex(m, body));
    mesh.mass[v] = m->body_mass[body];
  }
  return absl::OkStatus();
}

void Binding::FindCarrierDofs(const mjModel* m) {
  carrier_dofs.clear();
  for (int v = 0; v < std::ssize(vertex_bodies); ++v) {
    if (mesh.mass[v] > 0) continue;
    for (int dof = LastDof(m, vertex_bodies[v]);
         dof >= 0 && std::ranges::count(carrier_dofs, dof) == 0;
         dof = m->dof_parentid[dof]) {
      carrier_dofs.push_back(dof);
    }
  }
  std::ranges::sort(carrier_dofs);
}

// A muscle fills the elements whose centres lie in its site, along its z axis.
absl::Status Binding::ReadMuscle(const mjModel* m, int actuator) {
  const Element name{m, mjOBJ_ACTUATOR, actuator};
  if (m->actuator_trntype[actuator] != mjTRN_SITE) {
    return Refusal("the muscle %v has no region; give it site=\"...\"", name);
  }
  if (m->actuator_actnum[actuator] != 1) {
    return Refusal(
        "the muscle %v needs one activation; set dyntype=\"filterexact\" and "
        "dynprm to its time constant",
        name);
  }
  if (AnyNonzero(m->actuator_gear + 6 * m->actuator_outadr[actuator], 6)) {
    return Refusal("the muscle %v would also push its site; set gear=\"0\"",
                   name);
  }
  const int site = m->actuator_trnid[2 * actuator];
  const Pose<double> pose = SiteAtRest(m, site);
  for (int e = 0; e < std::ssize(mesh.elements); ++e) {
    Vec3d centre;
    for (const int v : mesh.elements[e]) centre += 0.25 * At(mesh.rest, v);
    if (!SiteContains(m, site, pose.ToLocal(centre))) continue;
    mesh.fibres.push_back({e, mesh.num_muscles, pose.Axis(2).entries});
  }
  if (mesh.fibres.empty() || mesh.fibres.back().muscle != mesh.num_muscles) {
    return Refusal(
        "%v of the muscle %v contains no element's centre; move or enlarge it",
        Element{m, mjOBJ_SITE, site}, name);
  }
  ++mesh.num_muscles;
  muscle_acts.push_back(m->actuator_actadr[actuator]);
  return absl::OkStatus();
}

absl::Status Binding::ReadObstacles(const mjModel* m, const Config& config) {
  obstacle_geoms.clear();
  if (config.contact.model == ContactModel::kNone) return absl::OkStatus();
  for (const std::string_view name : Words(config.obstacles)) {
    int geom = -1;
    MJGRAD_RETURN_IF_ERROR(Find(m, mjOBJ_GEOM, name, geom));
    MJGRAD_RETURN_IF_ERROR(AddObstacle(m, geom));
  }
  if (config.obstacles.empty()) {
    // As in MuJoCo, static geoms meet even a body that is pinned to the world.
    in_soft_.assign(m->nbody, 0);
    for (const int body : vertex_bodies) in_soft_[m->body_weldid[body]] = 1;
    for (int geom = 0; geom < m->ngeom; ++geom) {
      const int weld = m->body_weldid[m->geom_bodyid[geom]];
      if ((m->geom_contype[geom] | m->geom_conaffinity[geom]) == 0 ||
          (weld != 0 && in_soft_[weld] != 0)) {
        continue;
      }
      MJGRAD_RETURN_IF_ERROR(AddObstacle(m, geom));
    }
  }
  if (Disabled(m, mjDSBL_CONTACT) || Disabled(m, mjDSBL_CONSTRAINT)) {
    obstacle_geoms.clear();
  }
  return absl::OkStatus();
}

absl::Status Binding::AddObstacle(const mjModel* m, int geom) {
  const Element name{m, mjOBJ_GEOM, geom};
  const int type = m->geom_type[geom];
  if (type != mjGEOM_PLANE && type != mjGEOM_SPHERE && type != mjGEOM_CAPSULE &&
      type != mjGEOM_BOX) {
    return Refusal(
        "%v is no plane, sphere, capsule or box; set the key obstacles to a "
        "list of geoms without it",
        name);
  }
  if ((m->flex_contype[flex] & m->geom_conaffinity[geom]) != 0 ||
      (m->flex_conaffinity[flex] & m->geom_contype[geom]) != 0) {
    return Refusal(
        "MuJoCo would collide %v with %v as well; give the flex <contact "
        "contype=\"0\" conaffinity=\"0\"/>",
        Element{m, mjOBJ_FLEX, flex}, name);
  }
  if (std::ranges::count(obstacle_geoms, geom) == 0) {
    obstacle_geoms.push_back(geom);
  }
  return absl::OkStatus();
}

}  // namespace mjgrad::soft
