// The reader of parameter names, for libFuzzer. Each line is one name.

#include <mujoco/mujoco.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_split.h"
#include "plugin/parameters/selection.h"
#include "plugin/parameters/setting.h"
#include "plugin/parameters/spec_index.h"
#include "tests/fuzz/target.h"

namespace mjgrad::testing {
namespace {

constexpr const char* kXml = R"(<mujoco>
  <extension><plugin plugin="mjgrad.impact">
    <instance name="impact"><config key="restitution" value=".5"/></instance>
  </plugin></extension>
  <worldbody>
    <plugin instance="impact"/>
    <geom name="floor" type="plane" size="1 1 1"/>
    <body name="box" pos="1 0 1"><freejoint/><geom type="box" size=".1 .2 .3"/></body>
    <body name="left/arm" pos="0 0 1">
      <joint name="a.b=c" damping=".1" range="-1 1"/>
      <geom name="rod" type="capsule" size=".1 .2"/>
    </body>
  </worldbody>
  <contact><pair name="touch" geom1="floor" geom2="rod"/></contact>
  <tendon><fixed name="cord" range="0 1"><joint joint="a.b=c" coef="1"/></fixed></tendon>
  <actuator>
    <position name="servo" joint="a.b=c" kp="2" kv="1"/><motor tendon="cord"/>
  </actuator>
</mujoco>)";

void Read(const std::vector<std::string>& names) {
  static mjSpec* const kSpec = mj_parseXMLString(kXml, nullptr, nullptr, 0);
  static const mjModel* const kModel = mj_compile(kSpec, nullptr);
  Require(kModel != nullptr);
  static const parameters::SpecIndex kIndex(kSpec);

  parameters::Selection selection;
  if (!Accepted(selection.Parse({kIndex, kModel, {}}, names, {}))) return;
  Require(selection.size() >= std::ssize(names));
  int coordinates = 0;
  for (int i = 0; i < selection.size(); ++i) {
    Require(selection.list[i].first_coordinate == coordinates);
    coordinates += selection.list[i].num_coordinates;
    for (const double value : selection.values(i))
      Require(std::isfinite(value));
  }
  Require(coordinates == selection.num_coordinates);
  const std::vector<std::string>& labels = selection.labels;
  Require(std::set(labels.begin(), labels.end()).size() == labels.size());
}

}  // namespace
}  // namespace mjgrad::testing

// Any names give a message, or distinct unknowns with finite values.
int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  mjgrad::testing::Read(absl::StrSplit(text, '\n', absl::SkipEmpty()));
  return 0;
}
