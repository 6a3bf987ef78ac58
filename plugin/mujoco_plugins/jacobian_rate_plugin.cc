// The sensor plugin mjgrad.jacobian_rate: J̇ v of a site, body or geom.

#include <mujoco/mujoco.h>

#include <optional>

#include "mjgrad/whole_body.h"
#include "plugin/math/vec3.h"
#include "plugin/mujoco_plugins/registration.h"
#include "plugin/whole_body/frame_terms.h"
#include "plugin/whole_body/frames.h"
#include "plugin/whole_body/moving_tree.h"

namespace mjgrad {
namespace {

constexpr char kName[] = "mjgrad.jacobian_rate";

// An acceleration of this size, in m/s², is drawn as long as the model's
// extent.
constexpr double kFullScale = 20;

bool Serves(const mjModel* m, int instance, int sensor) {
  return m->sensor_type[sensor] == mjSENS_PLUGIN &&
         m->sensor_plugin[sensor] == instance;
}

// As in MuJoCo's frame sensors, "body" is the inertial frame and "xbody" the
// regular one.
std::optional<Frame> SensedFrame(const mjModel* m, int sensor) {
  const int id = m->sensor_objid[sensor];
  switch (m->sensor_objtype[sensor]) {
    case mjOBJ_BODY:
      return Frame::BodyCom(id);
    case mjOBJ_XBODY:
      return Frame::Body(id);
    case mjOBJ_SITE:
      return Frame::Site(id);
    case mjOBJ_GEOM:
      return Frame::Geom(id);
    default:
      return std::nullopt;
  }
}

// mju_error leaves by longjmp, so this holds nothing that has a destructor.
void Refuse(const mjModel* m, int sensor, const char* reason) {
  if (const char* name = mj_id2name(m, mjOBJ_SENSOR, sensor)) {
    mju_error("%s: sensor '%s' %s", kName, name, reason);
  } else {
    mju_error("%s: sensor %d %s", kName, sensor, reason);
  }
}

// The compiler fills in the sensors' objects after it has asked for their
// sizes, so this is the first callback that can check them.
int InitJacobianRate(const mjModel* m, mjData* /*d*/, int instance) {
  RequireOwnSlot(m, instance);
  for (int sensor = 0; sensor < m->nsensor; ++sensor) {
    if (!Serves(m, instance, sensor)) continue;
    if (!SensedFrame(m, sensor).has_value()) {
      Refuse(m, sensor,
             "needs an objname and an objtype of site, body, xbody or geom");
      return -1;
    }
    if (m->sensor_reftype[sensor] != mjOBJ_UNKNOWN) {
      Refuse(m, sensor,
             "measures in the world frame; remove its reftype and refname");
      return -1;
    }
  }
  return 0;
}

void ComputeJacobianRate(const mjModel* m, mjData* d, int instance,
                         int /*capability*/) {
  for (int sensor = 0; sensor < m->nsensor; ++sensor) {
    if (!Serves(m, instance, sensor)) continue;
    const std::optional<Frame> frame = SensedFrame(m, sensor);
    if (!frame.has_value()) continue;
    StoreColumn(DriftFromEngine(m, d, Locate(m, d, *frame)), 0, 1,
                {d->sensordata + m->sensor_adr[sensor], 6});
  }
}

// Draws the linear part as an arrow from the frame's origin.
void Visualize(const mjModel* m, mjData* d, const mjvOption* /*options*/,
               mjvScene* scene, int instance) {
  constexpr float kMagenta[4] = {0.9F, 0.2F, 0.8F, 1};
  for (int sensor = 0; sensor < m->nsensor; ++sensor) {
    if (!Serves(m, instance, sensor)) continue;
    const std::optional<Frame> frame = SensedFrame(m, sensor);
    if (!frame.has_value() || scene->ngeom >= scene->maxgeom) continue;
    const Vec3d arrow = m->stat.extent / kFullScale *
                        LoadVec3(d->sensordata + m->sensor_adr[sensor] + 3);
    if (!(Norm(arrow) > 1e-6 * m->stat.extent)) continue;
    const Vec3d from = Locate(m, d, *frame).position;
    const Vec3d to = from + arrow;
    mjvGeom* geom = scene->geoms + scene->ngeom;
    mjv_initGeom(geom, mjGEOM_ARROW, nullptr, nullptr, nullptr, kMagenta);
    mjv_connector(geom, mjGEOM_ARROW,
                  m->vis.scale.forcewidth * m->stat.meansize,
                  from.entries.data(), to.entries.data());
    geom->objtype = mjOBJ_UNKNOWN;
    geom->objid = -1;
    geom->category = mjCAT_DECOR;
    geom->segid = scene->ngeom++;
  }
}

}  // namespace

mjpPlugin DescribeJacobianRatePlugin() {
  mjpPlugin plugin;
  mjp_defaultPlugin(&plugin);
  plugin.name = kName;
  plugin.capabilityflags = mjPLUGIN_SENSOR;
  plugin.needstage = mjSTAGE_VEL;
  plugin.nstate = [](const mjModel*, int) { return 0; };
  plugin.nsensordata = [](const mjModel*, int, int) { return 6; };
  plugin.init = InitJacobianRate;
  plugin.reset = [](const mjModel*, mjtNum*, void*, int) {};
  plugin.compute = ComputeJacobianRate;
  plugin.visualize = Visualize;
  return plugin;
}

}  // namespace mjgrad
