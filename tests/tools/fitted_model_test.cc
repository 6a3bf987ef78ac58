#include "tools/cli/identify/fitted_model.h"

#include <array>
#include <string>

#include "absl/strings/escaping.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/tools/program_fixture.h"
#include "tools/identification/identification.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

using FittedModelTest = ProgramTest;

TEST_F(FittedModelTest, FindsEachFaceOfACubeTexture) {
  std::string pixel;  // A PNG file.
  ASSERT_TRUE(
      absl::Base64Unescape("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADEl"
                           "EQVR4nGNgYGAAAAAEAAH2FzhVAAAAAElFTkSuQmCC",
                           &pixel));
  Write("skin/up & away.png", pixel);
  Write("skin/back.png", pixel);
  Write("die.xml", R"(<mujoco><compiler texturedir="skin"/><asset>
    <texture name="plain" builtin="flat" width="2" height="2"/>
    <texture name="faces" fileup="up &amp; away.png" fileback="back.png"/></asset>
    <worldbody><body name="die"><freejoint/><geom size="1"/></body></worldbody></mujoco>)");
  const Identification identification(
      ParseModel(folder() / "die.xml").get(),
      std::array<std::string, 1>{"body/die/mass"}, {});
  EXPECT_THAT(
      SaveFittedModel(folder() / "die.xml", identification, 0,
                      folder() / "out.xml")
          .xml,
      ::testing::HasSubstr(
          R"(fileup="skin/up &amp; away.png" fileback="skin/back.png")"));
}

}  // namespace
}  // namespace mjgrad::tools
