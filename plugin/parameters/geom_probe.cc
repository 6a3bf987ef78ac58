#include "plugin/parameters/geom_probe.h"

#include <mujoco/mujoco.h>

#include <algorithm>

#include "absl/status/status.h"
#include "plugin/parameters/spec_index.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad::parameters {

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
  return absl::OkStatus();
}

}  // namespace mjgrad::parameters
