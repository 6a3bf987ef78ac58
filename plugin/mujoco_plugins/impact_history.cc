#include "plugin/mujoco_plugins/impact_history.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <span>

#include "mjgrad/report.h"
#include "plugin/math/vec3.h"

namespace mjgrad {
namespace {

constexpr double kShownFor = 1.5;  // s of simulation time.

// A sensor on a geom or a body sees only that one's contacts.
bool Sees(const mjModel* m, int sensor, const Event& event) {
  const int type = m->sensor_objtype[sensor];
  if (type == mjOBJ_UNKNOWN) return true;
  return std::ranges::any_of(event.geom, [&](int geom) {
    return m->sensor_objid[sensor] ==
           (type == mjOBJ_GEOM ? geom : m->geom_bodyid[geom]);
  });
}

mjvGeom* AddDecoration(mjvScene* scene, int type, const Vec3d& size,
                       const Vec3d& position,
                       const std::array<float, 4>& color) {
  mjvGeom* geom = scene->geoms + scene->ngeom;
  mjv_initGeom(geom, type, size.entries.data(), position.entries.data(),
               nullptr, color.data());
  geom->category = mjCAT_DECOR;
  geom->objtype = mjOBJ_UNKNOWN;
  geom->objid = -1;
  geom->segid = scene->ngeom++;
  return geom;
}

}  // namespace

void ImpactHistory::Reset(const mjModel* m) {
  last_by_sensor_.resize(m->nsensor);
  by_sensor_before_.resize(m->nsensor);
  end_qpos_.resize(m->nq);
  end_time_ = 0;
  Forget();
}

void ImpactHistory::Forget() {
  count_ = count_before_ = 0;
  std::ranges::fill(last_by_sensor_, Hit());
  std::ranges::fill(by_sensor_before_, Hit());
}

// Finite differences take the same step many times, so one step can be undone.
// Of any earlier time nothing is known.
void ImpactHistory::ReturnTo(const mjModel* m, double time) {
  const double steps_back = (end_time_ - time) / m->opt.timestep;
  if (steps_back < 0.5) return;
  if (steps_back > 1.5) Forget();
  count_ = count_before_;
  last_by_sensor_ = by_sensor_before_;
  end_time_ = time;
}

void ImpactHistory::AddStep(const mjModel* m, const mjData* d,
                            std::span<const Event> events) {
  ReturnTo(m, d->time - m->opt.timestep);
  if (count_before_ != count_) by_sensor_before_ = last_by_sensor_;
  count_before_ = count_;
  end_time_ = d->time;
  std::copy_n(d->qpos, m->nq, end_qpos_.begin());
  for (const Event& event : events) {
    if (event.kind == Event::Kind::kOpening || event.geom[0] < 0) continue;
    const Hit hit = {
        event.time, LoadVec3(event.point.data()), LoadVec3(event.normal.data()),
        LoadVec3(event.impulse.data()), event.kind == Event::Kind::kImpact};
    recent_[count_++ % recent_.size()] = hit;
    for (int sensor = 0; sensor < m->nsensor; ++sensor) {
      if (m->sensor_type[sensor] == mjSENS_PLUGIN && Sees(m, sensor, event))
        last_by_sensor_[sensor] = hit;
    }
  }
}

void ImpactHistory::WriteSensors(const mjModel* m, mjData* d, int instance) {
  // A later time in another pose belongs to another motion.
  if (d->time > end_time_ + m->opt.timestep / 2 &&
      !std::equal(end_qpos_.begin(), end_qpos_.end(), d->qpos)) {
    Forget();
  }
  ReturnTo(m, d->time);
  for (int sensor = 0; sensor < m->nsensor; ++sensor) {
    if (m->sensor_type[sensor] != mjSENS_PLUGIN ||
        m->sensor_plugin[sensor] != instance)
      continue;
    const Hit& hit = last_by_sensor_[sensor];
    double* out = d->sensordata + m->sensor_adr[sensor];
    out[0] = hit.time;
    Store(hit.point, out + 1);
    Store(hit.normal, out + 4);
    Store(hit.impulse, out + 7);
  }
}

void ImpactHistory::Draw(const mjModel* m, double now, mjvScene* scene) const {
  const double length = 0.12 * m->stat.extent;
  for (const Hit& hit :
       std::span(recent_).first(std::min(count_, recent_.size()))) {
    const double age = (now - hit.time) / kShownFor;
    if (age < 0 || age > 1 || scene->ngeom + 2 > scene->maxgeom) continue;
    // Orange for rigid impacts and blue for soft ones, fading with age.
    const auto alpha = static_cast<float>(1 - age * age);
    const std::array color = hit.rigid ? std::array{1.F, .5F, .1F, alpha}
                                       : std::array{.2F, .7F, 1.F, alpha};
    AddDecoration(scene, mjGEOM_SPHERE, {length / 12, 0, 0}, hit.point, color);
    mjv_connector(AddDecoration(scene, mjGEOM_ARROW, {}, hit.point, color),
                  mjGEOM_ARROW, length / 25, hit.point.entries.data(),
                  (hit.point + 2 * length * hit.normal).entries.data());
  }
}

}  // namespace mjgrad
