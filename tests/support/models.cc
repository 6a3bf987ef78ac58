#include "tests/support/models.h"

#include <mujoco/mujoco.h>

#include <array>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

namespace mjgrad::testing {
namespace {

using ErrorText = std::array<char, 1024>;

Scene Compile(mjSpec* parsed, const ErrorText& parse_error) {
  if (parsed == nullptr) throw std::runtime_error(parse_error.data());
  const std::unique_ptr<mjSpec, void (*)(mjSpec*)> spec(parsed, mj_deleteSpec);
  mjModel* model = mj_compile(spec.get(), nullptr);
  if (model == nullptr) throw std::runtime_error(mjs_getError(spec.get()));
  return Scene(model);
}

}  // namespace

Scene Scene::FromXml(const std::string& xml) {
  ErrorText error{};
  return Compile(
      mj_parseXMLString(xml.c_str(), nullptr, error.data(), error.size()),
      error);
}

Scene Scene::FromFile(const std::string& path) {
  ErrorText error{};
  return Compile(mj_parseXML(path.c_str(), nullptr, error.data(), error.size()),
                 error);
}

Scene::Scene(mjModel* model)
    : model_(model, mj_deleteModel), data_(mj_makeData(model), mj_deleteData) {}

Scene Scene::Copy() const {
  Scene copy(mj_copyModel(nullptr, m()));
  mj_copyData(copy.d(), m(), d());
  return copy;
}

void Scene::Step(int count) const {
  for (int i = 0; i < count; ++i) mj_step(m(), d());
}

std::string LoadError(const std::function<void()>& load) {
#ifdef __SANITIZE_ADDRESS__
  // MuJoCo's compiler leaks when it leaves a plugin's error by longjmp.
  const __lsan::ScopedDisabler disabler;
#endif
  try {
    load();
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "";
}

std::string SourcePath(const std::string& relative) {
  return MJGRAD_SOURCE_DIR "/" + relative;
}

std::string SampleModelPath(const std::string& relative) {
  return MJGRAD_SAMPLE_MODELS "/" + relative;
}

}  // namespace mjgrad::testing
