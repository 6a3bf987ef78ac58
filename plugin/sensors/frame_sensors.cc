#include "plugin/sensors/frame_sensors.h"

#include <mujoco/mujoco.h>

#include <array>
#include <numbers>
#include <optional>
#include <span>

#include "plugin/math/quaternion.h"
#include "plugin/math/rotation.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/reporting/unknown_value.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/kinematics.h"
#include "plugin/tree/motion_field.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {
namespace {

// A frame that is fixed in a body. The world's, the usual reference, costs
// nothing.
class Frame {
 public:
  // The world for id −1. Nothing for a camera that tracks or aims.
  static std::optional<Frame> Of(Kinematics& kinematics, int type, int id) {
    const mjModel* m = kinematics.m();
    const auto frame = [&](int body, const double* quaternions) {
      return Frame(kinematics, type, id, body,
                   quaternions != nullptr ? quaternions + 4 * id : nullptr);
    };
    if (id < 0) return Frame(kinematics, mjOBJ_XBODY, 0, 0, nullptr);
    switch (type) {
      case mjOBJ_XBODY:
        return frame(id, nullptr);
      case mjOBJ_BODY:
        return frame(id, m->body_iquat);
      case mjOBJ_GEOM:
        return frame(m->geom_bodyid[id], m->geom_quat);
      case mjOBJ_SITE:
        return frame(m->site_bodyid[id], m->site_quat);
      case mjOBJ_CAMERA:
        if (m->cam_mode[id] != mjCAMLIGHT_FIXED) return std::nullopt;
        return frame(m->cam_bodyid[id], m->cam_quat);
      default:
        return std::nullopt;
    }
  }

  int body() const { return body_; }
  bool is_world() const { return type_ == mjOBJ_XBODY && id_ == 0; }

  Pose<Var> TracePose() const {
    const mjData* d = kinematics_->d();
    switch (type_) {
      case mjOBJ_XBODY:
        return kinematics_->BodyPose(id_);
      case mjOBJ_BODY:
        return kinematics_->InertialPose(id_);
      case mjOBJ_GEOM:
        return kinematics_->GeomPose(id_);
      case mjOBJ_SITE:
        return kinematics_->SitePose(id_);
      case mjOBJ_CAMERA:
        return kinematics_->AttachedPose(body_, d->cam_xpos + 3 * id_,
                                         d->cam_xmat + 9 * id_);
      default:
        RefuseUnknown("object type", type_);
    }
  }

  Vec3v PointInside(const Vec3v& world) const {
    return is_world() ? world : TracePose().ToLocal(world);
  }

  Vec3v VectorInside(const Vec3v& world) const {
    return is_world() ? world : Unrotate(TracePose().rotation, world);
  }

  Quaternion QuaternionAt(const Pose<Var>& pose) const {
    constexpr std::array<double, 4> kIdentity = {1, 0, 0, 0};
    std::array<double, 4> value;
    mju_mulQuat(value.data(), kinematics_->d()->xquat + 4 * body_,
                quaternion_ != nullptr ? quaternion_ : kIdentity.data());
    return Quaternion::Of(value.data(), pose.rotation.spin);
  }

 private:
  Frame(Kinematics& kinematics, int type, int id, int body,
        const double* quaternion)
      : kinematics_(&kinematics),
        type_(type),
        id_(id),
        body_(body),
        quaternion_(quaternion) {}

  Kinematics* kinematics_;
  int type_;
  int id_;
  int body_;
  const double* quaternion_;  // In the body; null: the identity.
};

// Pixel coordinates of a point in the camera's frame.
void ProjectOnCamera(const mjModel* m, int camera, const Vec3v& point,
                     std::span<Var> out) {
  const int* resolution = m->cam_resolution + 2 * camera;
  const float* size = m->cam_sensorsize + 2 * camera;
  for (int k = 0; k < 2; ++k) {
    const double focal =
        size[0] != 0 && size[1] != 0
            ? m->cam_intrinsic[4 * camera + k] / size[k] *
                  static_cast<float>(resolution[k])
            : resolution[1] /
                  (2 * std::tan(m->cam_fovy[camera] * std::numbers::pi / 360));
    out[k] =
        (k == 0 ? -focal : focal) * point[k] / point[2] + resolution[k] / 2.0;
  }
}

// To first order, the ray meets the tangent plane at the point that it hit.
Var RayDistance(Stage& stage, int body, const Pose<Var>& pose) {
  const Vec3v direction = pose.Axis(2);
  int geom = -1;
  Vec3d normal;
  const double distance =
      mj_ray(stage.m(), stage.d(), Value(pose.position).entries.data(),
             Value(direction).entries.data(), nullptr, true, body, &geom,
             normal.entries.data());
  if (geom < 0) return distance;
  const Vec3v end = AddScaled(pose.position, distance, direction);
  const Pose<Var>& target = stage.kinematics().GeomPose(geom);
  const Vec3v surface = target.ToWorld(Value(target.ToLocal(Value(end))));
  return distance +
         Dot(Vec3v(normal), surface - end) / Dot(normal, Value(direction));
}

// Whether a geom's size or a mesh's scale is an input, which RayDistance cannot
// follow.
bool SizesMove(const TracedModel& model) {
  for (int i = 0; model.has_inputs() && i < 3 * model.m()->ngeom; ++i) {
    if (model.Tangent(ModelField::kGeomSize, i).active()) return true;
  }
  for (int i = 0; model.has_inputs() && i < 6 * model.m()->nmesh; ++i) {
    if (model.Tangent(ModelField::kMeshStrain, i).active()) return true;
  }
  return false;
}

}  // namespace

bool TraceFrameSensor(Stage& stage, AccelerationField& acceleration, int id,
                      std::span<Var> out) {
  const mjModel* m = stage.m();
  const std::optional<Frame> found =
      Frame::Of(stage.kinematics(), m->sensor_objtype[id], m->sensor_objid[id]);
  const std::optional<Frame> found_reference =
      Frame::Of(stage.kinematics(), m->sensor_reftype[id], m->sensor_refid[id]);
  if (!found.has_value() || !found_reference.has_value()) return false;
  const Frame& frame = *found;
  const Frame& reference = *found_reference;
  const Pose<Var> pose = frame.TracePose();
  const Vec3v& point = pose.position;
  MotionField& velocity = stage.velocity();
  const auto put_local = [&](const Vec3v& world) {
    Put(Unrotate(pose.rotation, world), out);
  };
  const auto put_relative = [&](const Vec3v& world) {
    Put(reference.VectorInside(world), out);
  };
  // MuJoCo gives a body without dofs no acceleration, not even minus gravity.
  const auto linear_acceleration = [&] {
    return m->body_treeid[frame.body()] < 0
               ? Vec3v()
               : acceleration.AtPoint(frame.body(), point);
  };

  switch (const int type = m->sensor_type[id]) {
    case mjSENS_MAGNETOMETER:
      put_local(LoadVec3(m->opt.magnetic));
      break;
    case mjSENS_CAMPROJECTION:
      ProjectOnCamera(m, m->sensor_refid[id], reference.PointInside(point),
                      out);
      break;
    case mjSENS_RANGEFINDER:
      if (m->sensor_objtype[id] != mjOBJ_SITE || SizesMove(stage.model()) ||
          m->sensor_intprm[mjNSENS * id] != 1 << mjRAYDATA_DIST) {
        return false;
      }
      out[0] = RayDistance(stage, frame.body(), pose);
      break;
    case mjSENS_FRAMEPOS:
      Put(reference.PointInside(point), out);
      break;
    case mjSENS_FRAMEXAXIS:
    case mjSENS_FRAMEYAXIS:
    case mjSENS_FRAMEZAXIS:
      put_relative(pose.Axis(type - mjSENS_FRAMEXAXIS));
      break;
    case mjSENS_FRAMEQUAT:
      Put(reference.QuaternionAt(reference.TracePose()).Conjugate() *
              frame.QuaternionAt(pose),
          out);
      break;
    case mjSENS_VELOCIMETER:
      put_local(velocity.AtPoint(frame.body(), point));
      break;
    case mjSENS_GYRO:
      put_local(velocity.OfBody(frame.body()).angular);
      break;
    case mjSENS_FRAMELINVEL:
      put_relative(velocity.AtPoint(frame.body(), point) -
                   velocity.AtPoint(reference.body(), point));
      break;
    case mjSENS_FRAMEANGVEL:
      put_relative(velocity.OfBody(frame.body()).angular -
                   velocity.OfBody(reference.body()).angular);
      break;
    case mjSENS_ACCELEROMETER:
      put_local(linear_acceleration());
      break;
    case mjSENS_FRAMELINACC:
      Put(linear_acceleration(), out);
      break;
    case mjSENS_FRAMEANGACC:
      Put(acceleration.OfBody(frame.body()).angular, out);
      break;
    default:
      return false;
  }
  return true;
}

}  // namespace mjgrad
