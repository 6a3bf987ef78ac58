// Small models with the impact plugin.

#ifndef MJGRAD_TESTS_MUJOCO_PLUGINS_FIXTURES_H_
#define MJGRAD_TESTS_MUJOCO_PLUGINS_FIXTURES_H_

#include <mujoco/mujoco.h>

#include <memory>
#include <string>

#include "absl/strings/str_format.h"
#include "tests/support/models.h"

namespace mjgrad::testing {

using Spec = std::unique_ptr<mjSpec, void (*)(mjSpec*)>;

inline Spec Parse(const std::string& xml) {
  return {mj_parseXMLString(xml.c_str(), nullptr, nullptr, 0), mj_deleteSpec};
}

// `sections` are MJCF, in which the plugin's instance is called "impacts".
inline Scene WithPlugin(const std::string& key, double value,
                        const std::string& sections) {
  return Scene::FromXml(absl::StrFormat(
      R"(<mujoco><extension><plugin plugin="mjgrad.impact">
        <instance name="impacts"><config key="%s" value="%g"/></instance></plugin></extension>
        <worldbody><plugin instance="impacts"/></worldbody>%s</mujoco>)",
      key, value, sections));
}

}  // namespace mjgrad::testing

#endif  // MJGRAD_TESTS_MUJOCO_PLUGINS_FIXTURES_H_
