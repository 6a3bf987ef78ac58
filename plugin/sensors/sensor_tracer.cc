#include "plugin/sensors/sensor_tracer.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/report.h"
#include "mjgrad/sensors.h"
#include "plugin/converged_step/boundary.h"
#include "plugin/math/quaternion.h"
#include "plugin/math/rotation.h"
#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/mujoco_data/field_probe.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/sensors/differenced_sensors.h"
#include "plugin/sensors/followers.h"
#include "plugin/sensors/frame_sensors.h"
#include "plugin/sensors/wanted_sensors.h"
#include "plugin/traced_step/actuation.h"
#include "plugin/traced_step/contact_forces.h"
#include "plugin/traced_step/coverage.h"
#include "plugin/traced_step/dynamics.h"
#include "plugin/traced_step/limit_row.h"
#include "plugin/traced_step/passive_forces.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/force_sum.h"
#include "plugin/tree/kinematics.h"

namespace mjgrad {
namespace {

// The normal forces of the body's contacts whose normals meet the site.
Var TouchForce(Stage& stage, Dynamics& dynamics, int site) {
  const mjModel* m = stage.m();
  const mjData* d = stage.d();
  const int body = m->site_bodyid[site];
  Sum total;
  for (const mjContact& contact : std::span(d->contact, d->ncon)) {
    const bool second = m->geom_bodyid[contact.geom[1]] == body;
    if (contact.efc_address < 0 ||
        (!second && m->geom_bodyid[contact.geom[0]] != body))
      continue;
    const Vec3d ray = (second ? -1 : 1) * LoadVec3(contact.frame);
    if (mju_rayGeom(d->site_xpos + 3 * site, d->site_xmat + 9 * site,
                    m->site_size + 3 * site, contact.pos, ray.entries.data(),
                    m->site_type[site], nullptr) < 0) {
      continue;
    }
    const int count =
        m->opt.cone == mjCONE_PYRAMIDAL ? RowCount(m, contact) : 1;
    Var normal = -contact.adhesion;
    for (const Var& force :
         dynamics.RowForces(stage).subspan(contact.efc_address, count)) {
      normal += force;
    }
    if (normal.value > 0) total.Add(normal);
  }
  return total.Total();
}

Var KineticEnergy(Stage& stage, Dynamics& dynamics) {
  ForceSum& momentum = dynamics.forces();
  momentum.Reset(stage.kinematics());
  dynamics.inertia().AddProduct(0.5, stage, stage.qvel(), momentum);
  Sum energy;
  const std::span<Sum> halves = momentum.Project();
  for (std::size_t i = 0; i < halves.size(); ++i)
    energy.AddProduct(halves[i].Total(), stage.qvel()[i]);
  return energy.Total();
}

// Applies the cutoff, and takes MuJoCo's values. False if they are not ours.
bool Settle(const Stage& stage, int id, std::span<Var> out) {
  const mjModel* m = stage.m();
  const double cutoff =
      m->sensor_type[id] == mjSENS_CONTACT ? 0 : m->sensor_cutoff[id];
  const double* engines = stage.d()->sensordata + m->sensor_adr[id];
  const double scale =
      1 + mju_norm(engines, m->sensor_dim[id]) +
      (m->sensor_needstage[id] == mjSTAGE_ACC ? stage.simulator().force_scale()
                                              : 0);
  for (std::size_t k = 0; k < out.size(); ++k) {
    if (cutoff > 0 && m->sensor_datatype[id] == mjDATATYPE_REAL) {
      out[k] = Clip(out[k], -cutoff, cutoff);
    } else if (cutoff > 0 && m->sensor_datatype[id] == mjDATATYPE_POSITIVE) {
      out[k] = Min(out[k], cutoff);
    }
    if (!(std::abs(out[k].value - engines[k]) <= 1e-7 * scale)) return false;
    out[k].value = engines[k];
  }
  return true;
}

void NoteDifferenced(const Stage& stage, int id) {
  ReportWriter& reporter = stage.simulator().reporter();
  // Each call notes every user sensor, and an Element is slow to format.
  if (const char* name = mj_id2name(stage.m(), mjOBJ_SENSOR, id)) {
    reporter.AddJoined(Note::Kind::kSensorFallback, "sensor '", name,
                       "' was differenced");
  } else {
    reporter.Add(Note::Kind::kSensorFallback, "sensor %d was differenced", id);
  }
}

}  // namespace

bool SensorTracer::TraceActuatorSensor(const Stage& stage,
                                       const Actuation& actuation, int id,
                                       std::span<Var> out) {
  const mjModel* m = stage.m();
  const int object = m->sensor_objid[id];
  const int type = m->sensor_type[id];
  if (type == mjSENS_JOINTACTFRC) {
    out[0] = actuation.joint_forces()[m->jnt_dofadr[object]];
  } else if (type == mjSENS_TENDONACTFRC) {
    out[0] = 0;
    for (int i = 0; i < m->nactuator; ++i) {
      if (m->actuator_trntype[i] == mjTRN_TENDON &&
          m->actuator_trnid[2 * i] == object) {
        out[0] += actuation.forces()[m->actuator_outadr[i]];
      }
    }
  } else {
    for (std::size_t k = 0; k < out.size(); ++k) {
      const std::size_t i = m->actuator_outadr[object] + k;
      out[k] = type == mjSENS_ACTUATORPOS   ? actuation.outputs()[i].length
               : type == mjSENS_ACTUATORVEL ? actuation.outputs()[i].velocity
                                            : actuation.forces()[i];
    }
  }
  return true;
}

// Of the element's first limit row, or zero.
bool SensorTracer::TraceLimitSensor(Stage& stage, Dynamics& dynamics, int id,
                                    std::span<Var> out) {
  const mjModel* m = stage.m();
  const mjData* d = stage.d();
  const int object = m->sensor_objid[id];
  const int row_type = m->sensor_objtype[id] == mjOBJ_JOINT
                           ? mjCNSTR_LIMIT_JOINT
                           : mjCNSTR_LIMIT_TENDON;
  out[0] = 0;
  for (int row = d->ne + d->nf; row < d->ne + d->nf + d->nl; ++row) {
    if (d->efc_type[row] != row_type || d->efc_id[row] != object) continue;
    const Var distance = TraceLimit(stage, LimitKind(d, row), object,
                                    LimitSide(m, d, row), row_);
    out[0] = m->sensor_needstage[id] == mjSTAGE_POS
                 ? distance - d->efc_margin[row]
             : m->sensor_needstage[id] == mjSTAGE_VEL
                 ? row_.Times(stage.qvel())
                 : dynamics.RowForces(stage)[row];
    break;
  }
  return true;
}

bool SensorTracer::TraceSensor(Stage& stage, Dynamics& dynamics, int id,
                               std::span<Var> out) {
  const mjModel* m = stage.m();
  Kinematics& kinematics = stage.kinematics();
  const int object = m->sensor_objid[id];
  switch (const int type = m->sensor_type[id]) {
    case mjSENS_JOINTPOS:
      out[0] = kinematics.JointPosition(object);
      return true;
    case mjSENS_JOINTVEL:
    case mjSENS_BALLANGVEL:
      std::copy_n(&stage.qvel()[m->jnt_dofadr[object]], out.size(),
                  out.begin());
      return true;
    case mjSENS_BALLQUAT:
      Put(Quaternion::Of(stage.d()->sensordata + m->sensor_adr[id],
                         kinematics.JointRotation(object).spin),
          out);
      return true;
    case mjSENS_TENDONPOS:
      out[0] = stage.Tendon(object).length;
      return true;
    case mjSENS_TENDONVEL:
      out[0] = stage.Tendon(object).velocity;
      return true;
    case mjSENS_ACTUATORPOS:
    case mjSENS_ACTUATORVEL:
    case mjSENS_ACTUATORFRC:
    case mjSENS_JOINTACTFRC:
    case mjSENS_TENDONACTFRC:
      return TraceActuatorSensor(stage, dynamics.actuation(), id, out);
    case mjSENS_JOINTLIMITPOS:
    case mjSENS_JOINTLIMITVEL:
    case mjSENS_JOINTLIMITFRC:
    case mjSENS_TENDONLIMITPOS:
    case mjSENS_TENDONLIMITVEL:
    case mjSENS_TENDONLIMITFRC:
      return TraceLimitSensor(stage, dynamics, id, out);
    case mjSENS_SUBTREECOM:
      Put(subtrees_.CenterOfMass(object), out);
      return true;
    case mjSENS_SUBTREELINVEL:
      Put(subtrees_.Velocity(object), out);
      return true;
    case mjSENS_SUBTREEANGMOM:
      Put(subtrees_.AngularMomentum(object), out);
      return true;
    case mjSENS_E_POTENTIAL:
      out[0] = subtrees_.GravityEnergy() + SpringEnergy(stage);
      return true;
    case mjSENS_E_KINETIC:
      out[0] = KineticEnergy(stage, dynamics);
      return true;
    case mjSENS_TOUCH:
      out[0] = TouchForce(stage, dynamics, object);
      return true;
    case mjSENS_CONTACT:
      contacts_.Trace(stage, dynamics, id, out);
      return true;
    case mjSENS_FORCE:
    case mjSENS_TORQUE: {
      const int body = m->site_bodyid[object];
      const Spatialv& wrench = subtrees_.InteractionWrench(body);
      const Pose<Var> site = kinematics.SitePose(object);
      Put(Unrotate(site.rotation,
                   type == mjSENS_FORCE
                       ? wrench.linear
                       : AddCross(wrench.angular, wrench.linear,
                                  kinematics.Arm(body, site.position))),
          out);
      return true;
    }
    case mjSENS_CLOCK:
    case mjSENS_INSIDESITE:
    case mjSENS_USER:  // It is here only if there is no callback.
      return true;     // Constant, almost everywhere.
    case mjSENS_PLUGIN:
      return IsLastImpactSensor(m, id);  // It belongs to earlier steps.
    default:
      return TraceFrameSensor(stage, acceleration_, id, out);
  }
}

// Sorts the wanted user sensors into supplied and differenced ones, and adds
// the sensors that they read to those that are needed.
absl::Status SensorTracer::PlanUserSensors(const Stage& stage,
                                           const SensorOptions* options,
                                           const DifferenceScheme& scheme) {
  const mjModel* m = stage.m();
  supplied_.Clear();
  user_ids_.clear();
  for (int id = 0; mjcb_sensor != nullptr && id < m->nsensor; ++id) {
    if (m->sensor_type[id] != mjSENS_USER || needed_[id] == 0) continue;
    needed_[id] = 0;
    bool given = false;
    if (options != nullptr && options->user_jacobian != nullptr) {
      MJGRAD_RETURN_IF_ERROR(
          supplied_.Ask(stage, *options, id, needed_, given));
    }
    if (given) continue;
    user_ids_.push_back(id);
    NoteDifferenced(stage, id);
    if (stage.model().has_inputs()) {
      return absl::UnimplementedError(absl::StrFormat(
          "%v has no analytic form", Element{m, mjOBJ_SENSOR, id}));
    }
  }
  if (user_ids_.empty()) return absl::OkStatus();
  const bool declared = options != nullptr && options->reads.has_value();
  MJGRAD_RETURN_IF_ERROR(user_.FindReads(
      stage, user_ids_, declared ? &*options->reads : nullptr, scheme));
  for (int id = 0; id < m->nsensor; ++id) {
    if ((user_.reads() & Fields::OfSensor(m, id)) != 0) needed_[id] = 1;
  }
  return absl::OkStatus();
}

bool SensorTracer::NeedsDynamics(const mjModel* m) const {
  constexpr Fields::Set kFromPoses =
      Fields::kKinematics | Fields::kMotionSensors;
  if (!user_ids_.empty() && (user_.reads() & ~kFromPoses) != 0) return true;
  for (int id = 0; id < m->nsensor; ++id) {
    if (needed_[id] != 0 && (m->sensor_needstage[id] == mjSTAGE_ACC ||
                             m->sensor_objtype[id] == mjOBJ_ACTUATOR)) {
      return true;
    }
  }
  return false;
}

absl::Status SensorTracer::Trace(
    Stage& stage, Dynamics& dynamics, std::span<Var> sensordata,
    const SensorOptions* options,
    absl::FunctionRef<absl::Status()> trace_dynamics) {
  const mjModel* m = stage.m();
  const double* values = stage.d()->sensordata;
  std::copy_n(values, m->nsensordata, sensordata.begin());
  if (Disabled(m, mjDSBL_SENSOR)) return absl::OkStatus();
  MarkWantedSensors(m, options, needed_);
  MJGRAD_RETURN_IF_ERROR(
      PlanUserSensors(stage, options, dynamics.differences().scheme()));
  if (NeedsDynamics(m)) MJGRAD_RETURN_IF_ERROR(trace_dynamics());
  acceleration_.Reset(stage.velocity(), dynamics.qacc(),
                      stage.model().Gravity());
  subtrees_.Reset(stage, dynamics, acceleration_);
  const TracedResults traced = {stage, dynamics, acceleration_, subtrees_,
                                sensordata};
  const auto difference = [&](std::span<const int> ids) {
    MJGRAD_RETURN_IF_ERROR(stage.status());
    if (!std::ranges::all_of(ids, std::bind_front(ReadsOnlyPoses, m)))
      MJGRAD_RETURN_IF_ERROR(trace_dynamics());
    return differenced_.Trace(traced, ids, sensordata);
  };

  differenced_ids_.clear();
  for (int id = 0; id < m->nsensor; ++id) {
    if (needed_[id] == 0) continue;
    const std::span<Var> out =
        sensordata.subspan(m->sensor_adr[id], m->sensor_dim[id]);
    if (TraceSensor(stage, dynamics, id, out) && Settle(stage, id, out))
      continue;
    std::copy_n(values + m->sensor_adr[id], out.size(), out.begin());
    differenced_ids_.push_back(id);
    NoteDifferenced(stage, id);
  }
  if (!user_ids_.empty() && (user_.reads() & Fields::kOther) != 0) {
    // One pass of MuJoCo's serves both kinds.
    differenced_ids_.insert(differenced_ids_.end(), user_ids_.begin(),
                            user_ids_.end());
    user_ids_.clear();
  }
  if (!differenced_ids_.empty())
    MJGRAD_RETURN_IF_ERROR(difference(differenced_ids_));
  if (!user_ids_.empty()) {
    bool followed = false;
    MJGRAD_RETURN_IF_ERROR(user_.Trace(traced, sensordata, followed));
    if (!followed) MJGRAD_RETURN_IF_ERROR(difference(user_ids_));
  }
  supplied_.Trace(stage, sensordata);
  return stage.status();
}

}  // namespace mjgrad
