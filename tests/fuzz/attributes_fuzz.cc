// The plugins' attribute readers, for libFuzzer. Each line is KEY=VALUE.

#include <mujoco/mujoco.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_split.h"
#include "plugin/impact/impact_settings.h"
#include "plugin/soft/binding.h"
#include "plugin/soft/config.h"
#include "tests/fuzz/target.h"

namespace mjgrad::testing {
namespace {

constexpr const char* kXml = R"(<mujoco>
  <extension>
    <plugin plugin="mjgrad.impact"><instance name="impact"/></plugin>
    <plugin plugin="mjgrad.soft"><instance name="soft">
      <config key="flex" value="cube"/><config key="young" value="1e4"/>
    </instance></plugin>
  </extension>
  <worldbody>
    <plugin instance="impact"/>
    <geom name="floor" type="plane" size="1 1 1"/>
    <geom name="ball" size=".1" pos="1 0 0"/>
    <geom name="egg" type="ellipsoid" size=".1 .2 .3" pos="2 0 0"/>
    <body name="host" pos="0 0 1">
      <plugin instance="soft"/>
      <site name="inside" type="box" size=".1 .1 .1"/>
      <site name="outside" pos="1 0 0"/>
      <flexcomp name="cube" type="grid" dim="3" count="2 2 2" spacing=".1 .1 .1">
        <contact contype="0" conaffinity="0"/><elasticity damping="1"/>
      </flexcomp>
    </body>
  </worldbody>
  <actuator>
    <general name="in" site="inside" gear="0" dyntype="filter"/>
    <general name="out" site="outside" gear="0" dyntype="filter"/>
    <motor name="motor" site="inside"/>
  </actuator>
</mujoco>)";

using Values = std::map<std::string, std::string>;

// The model, with its attributes for `instance` kept in `storage`.
mjModel WithAttributes(int instance, std::span<const char* const> keys,
                       Values& values, std::string& storage) {
  static mjSpec* const kSpec = mj_parseXMLString(kXml, nullptr, nullptr, 0);
  static const mjModel* const kModel = mj_compile(kSpec, nullptr);
  Require(kModel != nullptr);
  storage.assign(kModel->plugin_attradr[instance], '\0');
  for (const char* key : keys) {
    const std::string& value = values[key];
    storage += value.substr(0, value.find('\0')) + '\0';
  }
  mjModel m = *kModel;
  m.plugin_attr = storage.data();
  return m;
}

void ReadImpact(Values& values) {
  std::string storage;
  const mjModel m = WithAttributes(0, kImpactAttributes, values, storage);
  const absl::StatusOr<ImpactSettings> settings = ImpactSettings::Of(&m);
  if (!Accepted(settings.status())) return;
  const double restitution = settings->restitution.value_or(0);
  Require(restitution >= 0 && restitution <= 1);
  Require(settings->min_speed > 0 && std::isfinite(settings->min_speed));
  Require(settings->substeps >= 1 && settings->substeps <= kMaxSubsteps);
}

void ReadSoft(Values& values) {
  std::string storage;
  const mjModel m = WithAttributes(1, soft::kAttributes, values, storage);
  soft::Config config;
  if (!Accepted(soft::ReadConfig(&m, 1, config))) return;
  for (const double positive : {config.material.young, config.solver.tolerance})
    Require(positive > 0 && std::isfinite(positive));
  Require(config.material.poisson > -1 && config.material.poisson < 0.5);
  Require(config.threads >= 1 && config.solver.max_iterations >= 1);

  soft::Binding binding;
  if (!Accepted(binding.Read(&m, 1, config))) return;
  Require(binding.flex == 0);
  for (const int act : binding.muscle_acts) Require(act >= 0 && act < m.na);
  for (const int geom : binding.obstacle_geoms)
    Require(geom >= 0 && geom < m.ngeom);
}

}  // namespace
}  // namespace mjgrad::testing

// Any text gives a message, or settings within their documented ranges.
int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  mjgrad::testing::Values values;
  for (const std::string_view line : absl::StrSplit(text, '\n'))
    values.insert(std::pair<std::string, std::string>(
        absl::StrSplit(line, absl::MaxSplits('=', 1))));
  mjgrad::testing::ReadImpact(values);
  mjgrad::testing::ReadSoft(values);
  return 0;
}
