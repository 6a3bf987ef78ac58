#include "plugin/parameters/geom_probe.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "absl/status/status.h"
#include "plugin/parameters/inertial.h"
#include "plugin/parameters/spec_index.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad::parameters {
namespace {

// At unit density. Nothing for a shape that only the compiler can weigh.
std::optional<Inertial> WeighPrimitive(int type, const double* size) {
  // From the volume and the means of x², y² and z².
  const auto solid = [](double volume, double x, double y, double z) {
    return Inertial{
        .mass = volume,
        .tensor = {volume * (y + z), volume * (x + z), volume * (x + y)}};
  };
  const double a = size[0];
  const double b = size[1];
  const double c = size[2];
  const double ball = 4 * mjPI * a * a * a / 3;
  const double tube = 2 * mjPI * a * a * b;
  switch (type) {
    case mjGEOM_SPHERE:
      return solid(ball, a * a / 5, a * a / 5, a * a / 5);
    case mjGEOM_ELLIPSOID:
      return solid(4 * mjPI * a * b * c / 3, a * a / 5, b * b / 5, c * c / 5);
    case mjGEOM_BOX:
      return solid(8 * a * b * c, a * a / 3, b * b / 3, c * c / 3);
    case mjGEOM_CYLINDER:
      return solid(tube, a * a / 4, a * a / 4, b * b / 3);
    case mjGEOM_CAPSULE: {
      const double caps = ball / (ball + tube);
      const double across = a * a * (caps / 5 + (1 - caps) / 4);
      return solid(
          ball + tube, across, across,
          caps * (a * a / 5 + 0.75 * a * b + b * b) + (1 - caps) * b * b / 3);
    }
    default:
      return std::nullopt;
  }
}

}  // namespace

absl::Status GeomProbe::Reset(const SpecIndex& spec, int geom) {
  const mjsGeom* original = spec.geom(geom);
  const char* mesh = mjs_getString(original->meshname);
  if (*mesh == '\0') {
    spec_.reset(mj_makeSpec());
    spec_->memory = 1 << 16;
  } else {
    // A mesh needs its asset. It has no size to change, so this compiles once.
    MJGRAD_RETURN_IF_ERROR(Copy(spec.spec(), spec_));
  }
  mjsCompiler& compiler = spec_->compiler;
  compiler.boundmass = compiler.boundinertia = 0;
  compiler.fusestatic = compiler.discardvisual = false;
  compiler.inertiafromgeom = mjINERTIAFROMGEOM_AUTO;
  std::copy_n(mjs_getCompiler(original->element)->inertiagrouprange, 2,
              compiler.inertiagrouprange);

  geom_ = mjs_addGeom(mjs_addBody(mjs_findBody(spec_.get(), "world"), nullptr),
                      nullptr);
  // Planes and height fields have no mass, so a sphere stands in for them.
  const bool solid = original->type >= mjGEOM_SPHERE;
  geom_->type = solid ? original->type : mjGEOM_SPHERE;
  if (geom_->type == mjGEOM_SDF) geom_->type = mjGEOM_MESH;
  geom_->mass = solid ? original->mass : 0;
  geom_->density = original->density;
  geom_->group = original->group;
  geom_->typeinertia = original->typeinertia;
  geom_->fitscale = original->fitscale;
  geom_->fluid_ellipsoid = solid ? original->fluid_ellipsoid : 0;
  std::ranges::copy(original->fluid_coefs, geom_->fluid_coefs);
  mjs_setString(geom_->meshname, mesh);
  return absl::OkStatus();
}

absl::Status GeomProbe::Resize(const double* size) {
  if (std::equal(size_.begin(), size_.end(), size)) return absl::OkStatus();
  const std::optional<Inertial> unit = WeighPrimitive(geom_->type, size);
  if (density_.has_value() && unit.has_value()) {
    Inertial& inertial = solid_.inertial;
    if (std::isnan(geom_->mass)) inertial.mass = *density_ * unit->mass;
    mju_scl3(inertial.tensor.data(), unit->tensor.data(),
             inertial.mass / unit->mass);
    mju_copy3(size_.data(), size);
    return absl::OkStatus();
  }
  mju_copy3(geom_->size, size);
  if (geom_->size[0] == 0) geom_->size[0] = 1;  // An infinite plane.
  ModelPtr m;
  MJGRAD_RETURN_IF_ERROR(CompileUnscaled(spec_.get(), m));
  const int geom = mjs_getId(geom_->element);
  const int body = m->geom_bodyid[geom];
  mju_copy3(size_.data(), size);
  solid_.inertial.mass = m->body_mass[body];
  mju_copy3(solid_.inertial.tensor.data(), m->body_inertia + 3 * body);
  mju_copy(solid_.fluid.data(), m->geom_fluid + mjNFLUID * geom, mjNFLUID);
  if (unit.has_value() && geom_->typeinertia == mjINERTIA_VOLUME &&
      geom_->fluid_ellipsoid == 0 && *mjs_getString(geom_->meshname) == '\0')
    density_ = solid_.inertial.mass / unit->mass;
  return absl::OkStatus();
}

}  // namespace mjgrad::parameters
