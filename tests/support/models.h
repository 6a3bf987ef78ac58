// Loads models for tests.

#ifndef MJGRAD_TESTS_SUPPORT_MODELS_H_
#define MJGRAD_TESTS_SUPPORT_MODELS_H_

#include <mujoco/mujoco.h>

#include <functional>
#include <memory>
#include <string>

namespace mjgrad::testing {

// A model and its data. A model that does not load throws, which fails the test
// with MuJoCo's message.
class Scene {
 public:
  static Scene FromXml(const std::string& xml);
  static Scene FromFile(const std::string& path);

  // Takes ownership.
  explicit Scene(mjModel* model);

  mjModel* m() const { return model_.get(); }
  mjData* d() const { return data_.get(); }

  // Another model and data, in the same state.
  Scene Copy() const;

  void Step(int count = 1) const;

 private:
  std::unique_ptr<mjModel, void (*)(mjModel*)> model_;
  std::unique_ptr<mjData, void (*)(mjData*)> data_;
};

// The message with which `load` throws, or else nothing.
std::string LoadError(const std::function<void()>& load);

// A path in this repository, such as "models/bounce.xml".
std::string SourcePath(const std::string& relative);

// A path among the models that ship with MuJoCo: "humanoid/humanoid.xml".
std::string SampleModelPath(const std::string& relative);

}  // namespace mjgrad::testing

#endif  // MJGRAD_TESTS_SUPPORT_MODELS_H_
