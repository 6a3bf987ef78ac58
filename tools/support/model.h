// Loads MuJoCo models. Every function throws Error with the cause.

#ifndef MJGRAD_TOOLS_SUPPORT_MODEL_H_
#define MJGRAD_TOOLS_SUPPORT_MODEL_H_

#include <mujoco/mujoco.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace mjgrad::tools {

struct MujocoDeleter {
  void operator()(mjSpec* spec) const { mj_deleteSpec(spec); }
  void operator()(mjModel* m) const { mj_deleteModel(m); }
  void operator()(mjData* d) const { mj_deleteData(d); }
};
using SpecPtr = std::unique_ptr<mjSpec, MujocoDeleter>;
using ModelPtr = std::unique_ptr<mjModel, MujocoDeleter>;
using DataPtr = std::unique_ptr<mjData, MujocoDeleter>;

// An MJCF or URDF file.
SpecPtr ParseModel(const std::filesystem::path& path);

// MJCF or URDF text.
SpecPtr ParseModelText(const std::string& xml);

// A file of this project's models/ folder, such as "bounce.xml". They are
// compiled into the program.
SpecPtr ParseProjectModel(std::string_view name);

// Of a project model that has mjgrad.impact, as the instance "impacts".
void RemoveImpactPlugin(mjSpec* spec);

ModelPtr Compile(mjSpec* spec);

// An MJCF, URDF or .mjb file.
ModelPtr LoadModel(const std::filesystem::path& path);

DataPtr MakeData(const mjModel* m);

// The id of the keyframe with this name or number.
int FindKeyframe(const mjModel* m, const std::string& name);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_SUPPORT_MODEL_H_
