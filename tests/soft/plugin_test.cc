#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "plugin/mujoco_data/scratch_data.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/soft/linearization.h"
#include "plugin/soft/soft_body.h"
#include "tests/soft/fixtures.h"
#include "tests/support/models.h"

namespace mjgrad::soft {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using testing::Scene;

void ExpectRefused(const char* words, const std::function<void(Block&)>& edit) {
  Block block;
  edit(block);
  EXPECT_THAT(testing::LoadError([&] { block.Load(); }),
              AllOf(HasSubstr("plugin 'rubber'"), HasSubstr(words)));
}

TEST(Plugin, RefusesBadAttributes) {
  struct Case {
    const char* key;
    const char* value;
    const char* words;
  };
  for (const Case& c : std::vector<Case>{
           {"flex", "", "flex is missing"},
           {"flex", "blob", "no flex named 'blob'"},
           {"young", "", "young is missing"},
           {"young", "-1", "positive number of pascals"},
           {"young", "1,5e5", "young is '1,5e5'"},
           {"young", "nan", "one finite number"},
           {"poisson", "0.5", "use 0.49"},
           {"poisson", "-0.1", "at least 0"},
           {"muscles", "a", "muscle_stiffness is missing"},
           {"contact", "hard", "none, penalty or complementarity"},
           {"obstacles", "floor", "contact is missing"},
           {"contact_stiffness", "0", "must be positive"},
           {"solver", "cg", "newton or local_global"},
           {"iterations", "1.5", "whole number"},
           {"threads", "0", "whole number"}}) {
    ExpectRefused(c.words, [&](Block& b) { b.config[c.key] = c.value; });
  }
}

TEST(Plugin, RefusesWhatItCannotHonour) {
  ExpectRefused("Euler or implicitfast",
                [](Block& b) { b.option = "<option integrator='RK4'/>"; });
  ExpectRefused("enable one of them", [](Block& b) {
    b.option = "<option><flag spring='disable' damper='disable'/></option>";
  });
  ExpectRefused("disable the flag sleep", [](Block& b) {
    b.option = "<option><flag sleep='enable'/></option>";
  });
  ExpectRefused("remove its <elasticity>",
                [](Block& b) { b.inside += "<elasticity young='1'/>"; });
  ExpectRefused("remove its <edge>",
                [](Block& b) { b.inside += "<edge equality='true'/>"; });
  for (const std::string dof : {"trilinear", "radial", "2d"}) {
    ExpectRefused("set dof=\"full\"", [&](Block& b) {
      b.shape =
          "type='grid' dim='3' count='2 2 2' spacing='1 1 1' dof='" + dof + "'";
      b.inside = "<contact selfcollide='none' internal='false'/>";
    });
  }
  ExpectRefused("set dim=\"3\"", [](Block& b) {
    b.shape = "type='grid' dim='2' count='3 3 1' spacing='1 1 1'";
  });
  ExpectRefused("element 0 (vertices", [](Block& b) {
    b.shape =
        "type='direct' dim='3' point='0 0 0 1 0 0 0 1 0 1 1 0' element='0 1 2 "
        "3'";
  });
  ExpectRefused("contype=\"0\"", [](Block& b) {
    b.config["contact"] = "penalty";
    b.world = "<geom type='plane' size='1 1 1'/>";
    b.inside = "";
  });
  ExpectRefused("geom 'can' is no plane", [](Block& b) {
    b.config["contact"] = "penalty";
    b.world = "<geom name='can' type='cylinder' size='1 1'/>";
  });
  for (const auto& [attributes, words] :
       std::vector<std::pair<std::string, const char*>>{
           {"site='in' gear='0'", "needs one activation"},
           {"site='in' dyntype='filter'", "set gear=\"0\""},
           {"site='out' gear='0' dyntype='filter'", "contains no element"}}) {
    ExpectRefused(words, [&](Block& b) {
      b.config["muscles"] = "m";
      b.config["muscle_stiffness"] = "1e5";
      b.mount = "<site name='in' size='1'/><site name='out' pos='1 0 0'/>";
      b.sections =
          "<actuator><general name='m' " + attributes + "/></actuator>";
    });
  }
}

TEST(Plugin, RefusesVertexDampingAtLoad) {
  mjSpec* spec = mj_parseXMLString(Block().Xml().c_str(), nullptr, nullptr, 0);
  mjs_asJoint(mjs_firstElement(spec, mjOBJ_JOINT))->damping[0] = 1;
  EXPECT_EQ(mj_compile(spec, nullptr), nullptr);
  EXPECT_THAT(mjs_getError(spec),
              HasSubstr("body 'block_0' has joint damping"));
  mj_deleteSpec(spec);
}

TEST(Plugin, RefusesEditsAfterLoading) {
  const auto step_error = [](const std::function<void(mjModel*)>& edit) {
    const Scene scene = Block().Load();
    edit(scene.m());
    return std::string(TrapErrors(scene.d(), [&] {
                         mj_step(scene.m(), scene.d());
                       }).message());
  };
  EXPECT_THAT(step_error([](mjModel* m) { m->opt.integrator = mjINT_RK4; }),
              HasSubstr("RK4"));
  EXPECT_THAT(step_error([](mjModel* m) {
                m->opt.disableflags = mjDSBL_SPRING | mjDSBL_DAMPER;
              }),
              HasSubstr("both disabled"));
}

Block Hanging() {
  Block block;
  block.inside += kPinnedEnd;
  return block;
}

std::vector<double> Passive(const mjModel* m, mjData* d) {
  mj_forward(m, d);
  return {d->qfrc_passive, d->qfrc_passive + m->nv};
}

TEST(Plugin, NoticesEditsBetweenCalls) {
  const Scene scene = Hanging().Load();
  const std::vector<double> before = Passive(scene.m(), scene.d());
  Block other = Hanging();
  const auto expect_as_loaded = [&](mjData* d) {
    const Scene fresh = other.Load();
    EXPECT_EQ(Passive(scene.m(), d), Passive(fresh.m(), fresh.d()));
    EXPECT_NE(Passive(scene.m(), d), before);
  };
  scene.m()->opt.timestep = 0.02;
  other.option = "<option timestep='0.02'/>";
  expect_as_loaded(scene.d());

  const_cast<char*>(mj_getPluginConfig(scene.m(), 0, "young"))[0] = '3';
  other.config["young"] = "3e5";
  expect_as_loaded(scene.d());

  BodyOf(scene).material_override() = {.young = 2e4, .poisson = 0.1};
  other.config["young"] = "2e4";
  other.config["poisson"] = "0.1";
  expect_as_loaded(scene.d());
  mjData* copy = mj_copyData(nullptr, scene.m(), scene.d());
  expect_as_loaded(copy);
  mj_deleteData(copy);
}

TEST(Plugin, DependsOnTheStateAlone) {
  Block block;
  block.config["contact"] = "complementarity";
  block.world =
      "<geom type='plane' size='1 1 1' pos='0 0 -.06' euler='9 5 0'/>";
  const Scene scene = block.Load();
  StepConverged(scene, 20);
  ASSERT_FALSE(BodyOf(scene).solver().touches().empty());
  const Scene fresh = scene.Copy();
  EXPECT_EQ(Passive(scene.m(), scene.d()), Passive(fresh.m(), fresh.d()));
}

TEST(Plugin, ConvergesFullyOnScratchData) {
  const Scene scene = Hanging().Load();
  ScratchData scratch;
  ASSERT_TRUE(scratch.Fit(scene.m()).ok());
  EXPECT_THAT(Passive(scene.m(), scratch.get()),
              ::testing::Pointwise(::testing::DoubleNear(1e-7),
                                   Passive(scene.m(), scene.d())));
  SoftBody& body = *SoftBody::Find(scratch.get(), 0);
  EXPECT_LE(body.solver().summary().residual, 1e-13);
  Linearization linearization;
  EXPECT_TRUE(body.Linearize(linearization).ok());
}

TEST(Plugin, ReportsASolveThatStopsShort) {
  Block block = Hanging();
  block.config["iterations"] = "1";
  const Scene scene = block.Load();
  static std::vector<std::string> warnings;
  warnings.clear();
  const auto previous = std::exchange(
      mju_user_warning, [](const char* text) { warnings.emplace_back(text); });
  scene.Step(3);
  mju_user_warning = previous;
  EXPECT_THAT(warnings, ::testing::ElementsAre(
                            HasSubstr("flex 'block' did not converge")));
  Linearization linearization;
  EXPECT_THAT(std::string(BodyOf(scene).Linearize(linearization).message()),
              HasSubstr("raise iterations"));
  ScratchData scratch;
  ASSERT_TRUE(scratch.Fit(scene.m()).ok());
  EXPECT_FALSE(TrapErrors(scratch.get(), [&] {
                 mj_forward(scene.m(), scratch.get());
               }).ok());
}

TEST(Plugin, RunsAMeshFile) {
  const std::string mesh =
      "$MeshFormat\n4.1 0 8\n$EndMeshFormat\n$Nodes\n1 5 1 5\n3 1 0 "
      "5\n1\n2\n3\n4\n5\n"
      "0 0 0\n.1 0 0\n0 .1 0\n0 0 .1\n.1 .1 .1\n$EndNodes\n"
      "$Elements\n1 2 1 2\n3 1 4 2\n1 1 2 3 4\n2 2 3 4 5\n$EndElements\n";
  Block block;
  block.shape = "type='gmsh' dim='3' file='wedge.msh'";
  block.inside += "<pin id='0 1 2'/>";
  mjVFS files;
  mj_defaultVFS(&files);
  mj_addBufferVFS(&files, "wedge.msh", mesh.data(),
                  static_cast<int>(mesh.size()));
  mjSpec* spec = mj_parseXMLString(block.Xml().c_str(), &files, nullptr, 0);
  ASSERT_NE(spec, nullptr);
  const Scene scene(mj_compile(spec, &files));
  mj_deleteSpec(spec);
  mj_deleteVFS(&files);
  StepConverged(scene, 50);
  EXPECT_THAT(VertexOf(scene, 4)[2],
              AllOf(::testing::Gt(0.08), ::testing::Lt(0.0999)));
}

}  // namespace
}  // namespace mjgrad::soft
