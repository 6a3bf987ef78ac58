#include "tests/support/random_model.h"

#include <numeric>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace mjgrad::testing {
namespace {

class Generator {
 public:
  explicit Generator(std::mt19937& random) : random_(random) {}

  std::string Model() {
    std::string bodies;
    for (int tree = Integer(1, 3); tree > 0; --tree) bodies += Body(0);
    const std::string tendons = Tendons();
    const std::string equalities = Equalities();
    const std::string actuators = Actuators();
    return absl::StrCat(
        "<mujoco>", Option(),
        R"(<worldbody><geom type="plane" size="5 5 1" euler="2 1 0"/><site name="s0" pos="0.1 0 0.9"/>)",
        bodies, "</worldbody><tendon>", tendons, "</tendon><equality>",
        equalities, "</equality><actuator>", actuators, "</actuator><sensor>",
        Sensors(), "</sensor></mujoco>");
  }

 private:
  int Integer(int lowest, int highest) {
    return lowest + static_cast<int>(random_() % (highest - lowest + 1));
  }
  bool Chance(int percent) { return Integer(1, 100) <= percent; }
  std::string Pick(const std::vector<std::string>& choices) {
    return choices[Integer(0, static_cast<int>(choices.size()) - 1)];
  }

  // An attribute with `count` random numbers.
  std::string Numbers(const char* name, int count, double lowest,
                      double highest) {
    std::string text = absl::StrCat(" ", name, "=\"");
    while (count-- > 0)
      absl::StrAppend(
          &text, lowest + (highest - lowest) * Integer(0, 9999) / 9999, " ");
    return text + "\"";
  }
  std::string Maybe(int percent, const std::string& text) {
    return Chance(percent) ? text : "";
  }

  // Joins parts that are evaluated in order, unlike a function's arguments.
  static std::string Join(std::initializer_list<std::string> parts) {
    return std::accumulate(parts.begin(), parts.end(), std::string());
  }

  std::string Site(int lowest = 0) {
    return absl::StrCat("\"s", Integer(lowest, num_bodies_), "\"");
  }
  std::pair<std::string, std::string> TwoSites() {
    const int first = Integer(1, num_bodies_);
    return {absl::StrCat("\"s", first, "\""),
            absl::StrCat("\"s", Integer(0, first - 1), "\"")};
  }

  std::string Option() {
    return Join({"<option integrator=",
                 Pick({"'Euler'", "'implicit'", "'implicitfast'", "'RK4'"}),
                 " cone=", Pick({"'pyramidal'", "'elliptic'"}), " jacobian=",
                 Pick({"'dense'", "'sparse'"}), Numbers("impratio", 1, 1, 5),
                 Maybe(30, " density='300' viscosity='0.1' wind='1 0 0.3'"),
                 "/>"});
  }

  std::string Joint(const std::string& type) {
    const std::string name = absl::StrCat("\"j", num_joints_++, "\"");
    (type == "hinge" || type == "slide" ? scalar_joints_ : other_joints_)
        .push_back(name);
    return Join(
        {"<joint name=", name, " type='", type, "' armature='0.05'",
         type == "free"
             ? ""
             : Join({Numbers("axis", 3, -1, 1), Numbers("pos", 3, -0.05, 0.05),
                     Maybe(30, type == "slide" ? " range='0 0.02'"
                                               : " range='0 3'")}),
         Maybe(40, Numbers("stiffness", 3, 0, 9)),
         Maybe(50, Numbers("damping", Integer(1, 3), 0, 0.5)),
         Maybe(20, Numbers("frictionloss", 1, 0, 2)), "/>"});
  }

  std::string Body(int depth) {
    std::string xml = Join(
        {"<body",
         Numbers("pos", 3, depth == 0 ? 0.03 : -0.15, depth == 0 ? 0.3 : 0.15),
         Numbers("euler", 3, -90, 90), Maybe(20, " gravcomp='0.7'"), ">"});
    if (depth == 0 && Chance(50)) {
      xml += Joint("free");
    } else {
      // No rotation may follow a ball joint.
      if (Chance(30)) xml += Joint("hinge");
      xml += Joint(Pick({"hinge", "hinge", "ball", "slide"}));
      if (Chance(30)) xml += Joint("slide");
    }
    const std::string type = Pick({"sphere", "capsule", "box"});
    xml += Join(
        {"<geom type='", type, "'", Numbers("size", 3, 0.05, 0.1),
         Numbers("pos", 3, -0.03, 0.03), " condim=",
         Pick({"'1'", "'3'", "'4'", "'6'"}), Numbers("friction", 3, 0.05, 0.9),
         Maybe(20, " margin='0.01' gap='0.02'"), Maybe(15, " adhesion='2'"),
         Maybe(15, Numbers("surfacevel", 6, -1, 1)),
         Maybe(30, " fluidshape='ellipsoid'"),
         " solimp='0.8 0.95 0.05'/><site name='s",
         std::to_string(++num_bodies_), "'", Numbers("pos", 3, -0.1, 0.1),
         Numbers("euler", 3, -90, 90), "/>"});
    for (int child = depth < 2 ? Integer(0, 2 - depth) : 0; child > 0; --child)
      xml += Body(depth + 1);
    return xml + "</body>";
  }

  std::string Tendons() {
    std::string xml;
    for (int k = 0; k < 2; ++k) {
      const auto [first, second] = TwoSites();
      xml += Join({"<spatial name='t", std::to_string(k), "'",
                   Maybe(50, Numbers("stiffness", 2, 0, 30)),
                   Maybe(50, Numbers("damping", 2, 0, 2)),
                   Maybe(30, " armature='0.2'"), Maybe(30, " frictionloss='1'"),
                   Maybe(30, " range='0 0.2'"), "><site site=", first,
                   "/><site site=", second, "/></spatial>"});
    }
    return xml;
  }

  std::string Equalities() {
    const auto [first, second] = TwoSites();
    const std::string soft = " solref='0.3 1' solimp='0.5 0.9 2'/>";
    return Join(
        {Maybe(35, Join({Pick({"<weld", "<connect"}), " site1=", first,
                         " site2=", second, soft})),
         Maybe(20, "<tendon tendon1='t0' tendon2='t1' polycoef='0 1 0.5 0 0'" +
                       soft)});
  }

  std::string Actuators() {
    std::string xml;
    for (int k = Integer(1, 4); k > 0; --k) {
      const auto [first, second] = TwoSites();
      std::vector<std::string> targets = {
          "tendon='t0'", "site=" + first,
          Join({"site=", first, " refsite=", second}),
          Join({"cranksite=", first, " slidersite=", second,
                " cranklength='2'"})};
      if (!scalar_joints_.empty())
        targets.push_back("joint=" + Pick(scalar_joints_));
      if (!other_joints_.empty())
        targets.push_back("jointinparent=" + Pick(other_joints_));
      xml += Join({"<general ", Pick(targets), Numbers("gear", 6, -1, 1),
                   " dynprm='0.05' dyntype=",
                   Pick({"'none'", "'integrator'", "'filter' actearly='true'",
                         "'filterexact'"}),
                   " gaintype='affine'", Numbers("gainprm", 3, -1, 3),
                   " biastype='affine'", Numbers("biasprm", 3, -2, 0),
                   Maybe(20, " forcerange='-0.5 0.5'"), "/>"});
    }
    return xml;
  }

  std::string Sensors() {
    return Join({"<accelerometer site=", Site(), "/><torque site=", Site(1),
                 "/><force site=", Site(1),
                 "/><framelinvel objtype='site' objname=", Site(),
                 " reftype='site' refname=", Site(),
                 "/><subtreeangmom body='world'/><tendonvel tendon='t1'/>"});
  }

  std::mt19937& random_;
  int num_bodies_ = 0;
  int num_joints_ = 0;
  std::vector<std::string> scalar_joints_;
  std::vector<std::string> other_joints_;
};

}  // namespace

std::string RandomModel(std::mt19937& random) {
  return Generator(random).Model();
}

}  // namespace mjgrad::testing
