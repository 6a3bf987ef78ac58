#include "tests/support/corpus.h"

#include <mujoco/mujoco.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "tests/support/models.h"

namespace mjgrad::testing {

namespace fs = std::filesystem;

std::vector<std::string> CorpusPaths() {
  const char* corpus = std::getenv("MJGRAD_CORPUS");
  if (corpus == nullptr) {
    return {SourcePath("models/bounce.xml"),
            SourcePath("models/throw.xml"),
            SampleModelPath("humanoid/humanoid.xml"),
            SampleModelPath("car/car.xml"),
            SampleModelPath("balloons/balloons.xml"),
            SampleModelPath("slider_crank/slider_crank.xml"),
            SampleModelPath("tendon_arm/arm26.xml")};
  }
  std::vector<std::string> paths;
  std::ifstream index(fs::path(corpus) / "index.txt");
  for (std::string line; index >> line;)
    paths.push_back(fs::path(corpus) / line);
  if (!paths.empty()) return paths;
  for (const fs::directory_entry& entry :
       fs::recursive_directory_iterator(corpus)) {
    if (entry.path().extension() != ".xml") continue;
    // Files that are only included by others do not load.
    mjModel* m = mj_loadXML(entry.path().c_str(), nullptr, nullptr, 0);
    if (m != nullptr) paths.push_back(entry.path());
    mj_deleteModel(m);
  }
  return paths;
}

void Stir(const Scene& scene, std::mt19937& random) {
  const mjModel* m = scene.m();
  std::uniform_real_distribution<double> uniform(-1, 1);
  for (double& rate : std::span(scene.d()->qvel, m->nv))
    rate += 0.1 * uniform(random);
  for (int i = 0; i < m->nu; ++i) {
    const double* range = m->actuator_ctrlrange + 2 * i;
    const double share = 0.5 + 0.15 * uniform(random);
    scene.d()->ctrl[i] = m->actuator_ctrllimited[i]
                             ? range[0] + share * (range[1] - range[0])
                             : share - 0.3;
  }
}

}  // namespace mjgrad::testing
