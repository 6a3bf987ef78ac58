// Compiles an mjSpec, and finds its elements by their ids in the model.

#ifndef MJGRAD_PLUGIN_PARAMETERS_SPEC_INDEX_H_
#define MJGRAD_PLUGIN_PARAMETERS_SPEC_INDEX_H_

#include <mujoco/mujoco.h>

#include <limits>
#include <map>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace mjgrad::parameters {

struct Deleter {
  void operator()(mjSpec* spec) const { mj_deleteSpec(spec); }
  void operator()(mjModel* m) const { mj_deleteModel(m); }
};
using SpecPtr = std::unique_ptr<mjSpec, Deleter>;
using ModelPtr = std::unique_ptr<mjModel, Deleter>;

// How an mjSpec marks a number that the compiler is to find.
inline constexpr double kUndefined = std::numeric_limits<double>::quiet_NaN();

std::vector<mjsElement*> ElementsOf(const mjSpec* spec, mjtObj type);

absl::Status Copy(const mjSpec* spec, SpecPtr& copy);
absl::Status Compile(mjSpec* spec, ModelPtr& model);

// With the masses as written: <compiler settotalmass> is left out.
absl::Status CompileUnscaled(mjSpec* spec, ModelPtr& model);

// Drawing built-in textures can take most of a compilation. So a spec that is
// compiled often gets tiny ones, and its models are compared and copied without
// their textures.
void ShrinkTextures(mjSpec* spec);
void CopyValues(const mjModel* from, mjModel* to);

// The name of one of mjModel's sizes in which the two differ, or nothing.
std::string_view FindOtherSize(const mjModel* a, const mjModel* b);

// True if they have equally many of each element that a parameter can name.
bool SameElements(const mjModel* a, const mjModel* b);

class SpecIndex {
 public:
  SpecIndex() = default;

  // `spec` must have been compiled.
  explicit SpecIndex(mjSpec* spec);

  mjSpec* spec() const { return spec_; }
  mjsElement* element(mjtObj type, int id) const {
    return elements_.at(type).at(id);
  }

  mjsBody* body(int id) const { return mjs_asBody(element(mjOBJ_BODY, id)); }
  mjsGeom* geom(int id) const { return mjs_asGeom(element(mjOBJ_GEOM, id)); }
  mjsSite* site(int id) const { return mjs_asSite(element(mjOBJ_SITE, id)); }
  mjsMesh* mesh(int id) const { return mjs_asMesh(element(mjOBJ_MESH, id)); }
  mjsJoint* joint(int id) const {
    return mjs_asJoint(element(mjOBJ_JOINT, id));
  }
  mjsActuator* actuator(int id) const {
    return mjs_asActuator(element(mjOBJ_ACTUATOR, id));
  }

 private:
  mjSpec* spec_ = nullptr;
  std::map<mjtObj, std::vector<mjsElement*>> elements_;
};

}  // namespace mjgrad::parameters

#endif  // MJGRAD_PLUGIN_PARAMETERS_SPEC_INDEX_H_
