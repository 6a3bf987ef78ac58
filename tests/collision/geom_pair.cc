#include "tests/collision/geom_pair.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <map>
#include <numbers>

#include "plugin/math/replay.h"
#include "plugin/math/tape.h"

namespace mjgrad::testing {
namespace {

std::string Numbers(const Vec3d& a) {
  return std::to_string(a[0]) + " " + std::to_string(a[1]) + " " +
         std::to_string(a[2]) + " ";
}

std::string Assets() {
  std::string rock;
  for (int i = 0; i < 40; ++i) {
    const double z = (i + 0.5) / 20 - 1;
    const double r = std::sqrt(1 - z * z);
    rock += Numbers(
        {0.13 * r * std::cos(2.4 * i), 0.1 * r * std::sin(2.4 * i), 0.08 * z});
  }
  std::string drum;
  for (int i = 0; i < 24; ++i) {
    const double angle = std::numbers::pi * (i % 12) / 6;
    drum += Numbers({0.09 * std::cos(angle), 0.08 * std::sin(angle),
                     i < 12 ? -0.05 : 0.05});
  }
  return "<mesh name='rock' vertex='" + rock + "'/><mesh name='drum' vertex='" +
         drum + R"('/>
    <mesh name="brick" scale=".11 .09 .06" vertex="-1 -1 -1  1 -1 -1  -1 1 -1
        1 1 -1  -1 -1 1  1 -1 1  -1 1 1  1 1 1"/>
    <hfield name="hills" size=".4 .3 .06 .1" nrow="4" ncol="5"
        elevation="0 3 1 4 2  5 2 6 1 3  1 7 3 5 0  4 0 2 6 3"/>
    <hfield name="flat" size=".4 .3 .06 .1" nrow="4" ncol="5"/>)";
}

std::string Geom(const std::string& shape, int side, double margin) {
  const std::map<std::string, std::array<const char*, 2>> sizes = {
      {"plane", {"1 1 1", ""}},
      {"sphere", {".07", ".09"}},
      {"capsule", {".04 .12", ".05 .09"}},
      {"ellipsoid", {".06 .09 .12", ".11 .05 .08"}},
      {"cylinder", {".1 .07", ".06 .09"}},
      {"box", {".14 .12 .07", ".06 .08 .05"}}};
  std::string attributes = "type='mesh' mesh='" + shape;
  if (sizes.contains(shape)) {
    attributes = "type='" + shape + "' size='" + sizes.at(shape)[side];
  } else if (shape == "hills" || shape == "flat") {
    attributes = "type='hfield' hfield='" + shape;
  }
  return "<geom " + attributes + "' margin='" + std::to_string(margin / 2) +
         "'/>";
}

template <typename T>
std::array<T, 13> Flatten(const ContactGeometry<T>& contact) {
  std::array<T, 13> numbers = {contact.distance};
  const std::array<Vec3<T>, 3> frame = ContactFrame(contact);
  for (int i = 0; i < 3; ++i) {
    numbers[1 + i] = contact.position[i];
    for (int row = 0; row < 3; ++row) numbers[4 + 3 * row + i] = frame[row][i];
  }
  return numbers;
}

}  // namespace

ContactNumbers NumbersOf(const mjContact& contact) {
  ContactNumbers numbers = {contact.dist};
  std::copy_n(contact.pos, 3, &numbers[1]);
  std::copy_n(contact.frame, 9, &numbers[4]);
  return numbers;
}

ContactNumbers NumbersOf(const ContactGeometry<double>& contact) {
  return Flatten(contact);
}

double Difference(const ContactNumbers& a, const ContactNumbers& b) {
  double largest = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (!std::isfinite(a[i] - b[i])) {
      return std::numeric_limits<double>::infinity();
    }
    largest = std::max(largest, std::abs(a[i] - b[i]));
  }
  return largest;
}

// Without the midphase, mj_collision reads no pose but the geoms' own.
GeomPair::GeomPair(const std::string& first, const std::string& second,
                   double margin)
    : scene_(Scene::FromXml(
          "<mujoco><size memory='1M'/><option><flag midphase='disable'/>"
          "</option><asset>" +
          Assets() + "</asset><worldbody>" + Geom(first, 0, margin) +
          "<body><freejoint/>" + Geom(second, 1, margin) +
          "</body></worldbody></mujoco>")),
      random_(first.size() + 16 * second.size()) {
  mj_kinematics(m(), d());
  in_body_ = {State(0).pose.rotation.matrix, State(1).pose.rotation.matrix};
}

void GeomPair::Set(int geom, const GeomState<double>& state) const {
  Store(state.pose.position, d()->geom_xpos + 3 * geom);
  Store(state.size, m()->geom_size + 3 * geom);
  for (int i = 0; i < 3; ++i) {
    Store(state.pose.rotation.matrix.rows[i],
          d()->geom_xmat + 9 * geom + 3 * i);
  }
}

void GeomPair::Place(int geom, const Pose<double>& pose) {
  Set(geom, {{pose.position, {pose.rotation.matrix * in_body_[geom]}},
             State(geom).size});
  mj_collision(m(), d());
}

void GeomPair::Approach(const Mat3& rotation, const Vec3d& target,
                        const Vec3d& direction, double depth) {
  double touching = 0;
  double apart = 0.5;
  for (int i = 0; i < 14; ++i) {
    const double middle = (touching + apart) / 2;
    Place(1, {AddScaled(target, middle, direction), {rotation}});
    (d()->ncon > 0 ? touching : apart) = middle;
  }
  Place(1, {AddScaled(target, touching - depth, direction), {rotation}});
}

Vec3d GeomPair::RandomVector() {
  Vec3d a;
  for (double& x : a.entries) {
    x = std::ldexp(static_cast<double>(random_()), -31) - 1;
  }
  return a;
}

void GeomPair::PlaceAtRandom(double depth) {
  const Pose<double> base = {RandomVector(), RotationExp(3 * RandomVector())};
  Place(0, base);
  const Mat3 rotation = RotationExp(3 * RandomVector()).matrix;
  const Vec3d random = RandomVector();
  if (m()->geom_type[0] > mjGEOM_HFIELD) {
    Approach(rotation, base.position, Normalized(random), depth);
  } else {
    Approach(rotation, base.ToWorld({0.3 * random[0], 0.2 * random[1], 0}),
             base.Axis(2), depth);
  }
}

void GeomPair::PlaceNearlyAligned(double tilt, double depth) {
  const Pose<double> base = {RandomVector(), RotationExp(3 * RandomVector())};
  Place(0, base);
  const Vec3d random = RandomVector();
  const int axis =
      m()->geom_type[0] > mjGEOM_HFIELD && random_() % 2 == 0 ? 0 : 2;
  const Vec3d up = UnitVector(axis);
  const double yaw = random_() % 3 == 0 ? 0 : 3 * random[axis];
  const double roll = random_() % 2 == 0 ? 0 : std::numbers::pi / 2;
  const Rotation<double> rotation =
      base.rotation * RotationExp(tilt * RandomVector()) *
      RotationExp(yaw * up) * RotationExp(roll * UnitVector(1));
  Approach(rotation.matrix,
           base.ToWorld(0.07 * AddScaled(random, -random[axis], up)),
           base.Axis(axis), depth);
}

Motion GeomPair::RandomMotion() {
  Motion motion;
  for (GeomRate& rate : motion) {
    rate = {0.1 * RandomVector(), RandomVector(), 0.1 * RandomVector()};
  }
  return motion;
}

GeomState<double> GeomPair::Moved(int geom, const Motion& motion,
                                  double time) const {
  const GeomState<double> state = State(geom);
  const GeomRate& rate = motion[geom];
  return {{AddScaled(state.pose.position, time, rate.velocity),
           RotationExp(time * rate.spin) * state.pose.rotation},
          AddScaled(state.size, time, rate.growth)};
}

ContactNumbers GeomPair::Rate(const ContactFeature& feature,
                              const Motion& motion) const {
  Tape tape;
  tape.Reset(1);
  const Tape::Recording recording(tape);
  const Var time = Var::Input(0, 0);
  const auto traced = [&](int geom) {
    const GeomState<double> state = State(geom);
    const GeomRate& rate = motion[geom];
    return GeomState<Var>{
        {AddScaled(state.pose.position, time, rate.velocity),
         {state.pose.rotation.matrix, time * Vec3v(rate.spin)}},
        AddScaled(state.size, time, rate.growth)};
  };
  const std::array<Var, 13> numbers =
      Flatten(EvaluateContact(m(), feature, traced(0), traced(1)));
  SlotValues tangents;
  tangents.Reset(tape);
  tangents.inputs(tape)[0] = 1;
  tangents.Forward(tape, 1);
  ContactNumbers rate;
  std::ranges::transform(numbers, rate.begin(),
                         [&](const Var& x) { return tangents.Tangent(x); });
  return rate;
}

std::optional<ContactNumbers> GeomPair::DifferencedRate(int index,
                                                        bool approximate,
                                                        const Motion& motion) {
  constexpr double kStep = 1e-6;
  const int count = d()->ncon;
  const ContactNumbers original = NumbersOf(d()->contact[index]);
  const std::array nominal = {State(0), State(1)};
  const auto after = [&](double time) {
    for (const int geom : {0, 1}) Set(geom, Moved(geom, motion, time));
    mj_collision(m(), d());
    std::optional<ContactNumbers> numbers;
    if (d()->ncon == count) {
      // MuJoCo may list the contacts in another order.
      const mjContact* nearest = std::ranges::min_element(
          d()->contact, d()->contact + count, {}, [&](const mjContact& other) {
            return Difference(NumbersOf(other), original);
          });
      if (!approximate) {
        numbers = NumbersOf(*nearest);
      } else if (const auto feature = IdentifyContact(
                     m(), d(), static_cast<int>(nearest - d()->contact))) {
        numbers = NumbersOf(Evaluate(*feature));
      }
    }
    for (const int geom : {0, 1}) Set(geom, nominal[geom]);
    return numbers;
  };
  std::optional<ContactNumbers> rate = after(kStep);
  const std::optional<ContactNumbers> before = after(-kStep);
  const std::optional<ContactNumbers> middle = after(0);
  if (!rate || !before || !middle) return std::nullopt;
  for (std::size_t i = 0; i < rate->size(); ++i) {
    if (std::abs((*rate)[i] - 2 * (*middle)[i] + (*before)[i]) > 1e-3 * kStep) {
      return std::nullopt;
    }
    (*rate)[i] = ((*rate)[i] - (*before)[i]) / (2 * kStep);
  }
  return rate;
}

void GeomPair::Overwrite(int index,
                         const ContactGeometry<double>& contact) const {
  const ContactNumbers numbers = NumbersOf(contact);
  mjContact& target = d()->contact[index];
  target.dist = numbers[0];
  std::copy_n(&numbers[1], 3, target.pos);
  std::copy_n(&numbers[4], 9, target.frame);
}

}  // namespace mjgrad::testing
