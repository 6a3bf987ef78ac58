// The volume of a site, which selects vertices or contacts.

#ifndef MJGRAD_PLUGIN_LAWS_SITE_VOLUME_H_
#define MJGRAD_PLUGIN_LAWS_SITE_VOLUME_H_

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>

#include "plugin/math/vec3.h"
#include "plugin/reporting/unknown_value.h"

namespace mjgrad {

// `p` is in the site's frame.
inline bool SiteContains(const mjModel* m, int site, const Vec3d& p) {
  const Vec3d size = LoadVec3(m->site_size + 3 * site);
  switch (m->site_type[site]) {
    case mjGEOM_SPHERE:
      return Norm(p) <= size[0];
    case mjGEOM_CAPSULE:
      return Norm(Vec3d(p[0], p[1], std::max(0.0, std::abs(p[2]) - size[1]))) <=
             size[0];
    case mjGEOM_CYLINDER:
      return Norm(Vec3d(p[0], p[1], 0)) <= size[0] && std::abs(p[2]) <= size[1];
    case mjGEOM_ELLIPSOID:
      return Norm(Vec3d(p[0] / size[0], p[1] / size[1], p[2] / size[2])) <= 1;
    case mjGEOM_BOX:
      return std::abs(p[0]) <= size[0] && std::abs(p[1]) <= size[1] &&
             std::abs(p[2]) <= size[2];
    default:
      RefuseUnknown("site type", m->site_type[site]);
  }
}

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_LAWS_SITE_VOLUME_H_
