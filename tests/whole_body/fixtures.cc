#include "tests/whole_body/fixtures.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "mjgrad/whole_body.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

// Hinge, slide and ball, in every order of up to three that MuJoCo accepts: no
// rotation may follow a ball.
std::vector<std::string> JointOrders() {
  std::vector<std::string> orders = {""};
  for (std::size_t i = 0; i < orders.size(); ++i) {
    const std::string order = orders[i];
    if (order.size() == 3) continue;
    orders.push_back(order + 's');
    if (order.find('b') != std::string::npos) continue;
    orders.push_back(order + 'h');
    orders.push_back(order + 'b');
  }
  return orders;
}

class ForestWriter {
 public:
  // Each forest has 12 bodies below its roots, so any three consecutive seeds
  // cover all orders.
  explicit ForestWriter(int seed) : random_(seed), next_order_(12 * seed) {}

  std::string Xml() {
    std::string xml =
        "<mujoco><size memory='1M'/><option gravity='1 -2 -9'>"
        "<flag contact='disable'/></option><worldbody><site pos='.1 .2 .3'/>";
    xml += Body("", "<freejoint/>", 6);
    xml += Body("", "", 3);
    xml += Body("mocap='true'", "", 3);
    return xml + "</worldbody></mujoco>";
  }

 private:
  std::string Numbers(int count, double low, double high) {
    std::string text = "'";
    for (int i = 0; i < count; ++i) {
      text +=
          std::to_string(std::uniform_real_distribution(low, high)(random_));
      text += ' ';
    }
    return text + "'";
  }

  std::string Pose() {
    const std::string position = Numbers(3, -0.3, 0.3);
    return " pos=" + position + " quat=" + Numbers(4, -1, 1);
  }

  std::string NextJoints() {
    std::string xml;
    for (const char type : orders_[next_order_++ % orders_.size()]) {
      xml += "<joint armature='.1' type=";
      xml += type == 'h' ? "'hinge'" : type == 's' ? "'slide'" : "'ball'";
      xml += " pos=" + Numbers(3, -0.2, 0.2);
      xml += " axis=" + Numbers(3, -1, 1) + "/>";
    }
    return xml;
  }

  std::string Body(const std::string& attributes, const std::string& joints,
                   int descendants) {
    std::string xml = "<body " + attributes + Pose() + ">" + joints;
    xml += "<site" + Pose() + "/><geom type='box'";
    xml += Pose();
    xml += " size=" + Numbers(3, 0.03, 0.1) + "/>";
    while (descendants > 0) {
      const int branch = std::uniform_int_distribution(1, descendants)(random_);
      xml += Body("", NextJoints(), branch - 1);
      descendants -= branch;
    }
    return xml + "</body>";
  }

  std::mt19937 random_;
  std::vector<std::string> orders_ = JointOrders();
  std::size_t next_order_;
};

// `frame` must not be a world point.
void AppendJacobian(const mjModel* m, mjData* d, const Frame& frame,
                    Vector& jacobians) {
  const int nv = static_cast<int>(m->nv);
  const int id = frame.id;
  Vector world(6 * nv);
  double* angular = world.data();
  double* linear = angular + 3 * nv;
  const double* axes = nullptr;
  if (frame.kind == Frame::Kind::kSite) {
    mj_jacSite(m, d, linear, angular, id);
    axes = d->site_xmat + 9 * id;
  } else if (frame.kind == Frame::Kind::kGeom) {
    mj_jacGeom(m, d, linear, angular, id);
    axes = d->geom_xmat + 9 * id;
  } else if (frame.kind == Frame::Kind::kBodyCom) {
    mj_jacBodyCom(m, d, linear, angular, id);
    axes = d->ximat + 9 * id;
  } else {
    mj_jacBody(m, d, linear, angular, id);
    axes = d->xmat + 9 * id;
  }
  if (frame.kind == Frame::Kind::kSubtreeCom) {
    mj_jacSubtreeCom(m, d, linear, id);
  } else if (frame.kind == Frame::Kind::kOffset) {
    double point[3];
    mju_mulMatVec3(point, axes, frame.point.data());
    mju_addTo3(point, d->xpos + 3 * id);
    mj_jac(m, d, linear, nullptr, point, id);
  }
  Vector result = world;
  if (frame.local) {
    mju_mulMatTMat(result.data(), axes, angular, 3, 3, nv);
    mju_mulMatTMat(result.data() + 3 * nv, axes, linear, 3, 3, nv);
  }
  jacobians.insert(jacobians.end(), result.begin(), result.end());
}

Quantity JacobiansOf(const Scene& scene, std::span<const Frame> frames) {
  const Scene nominal = scene.Copy();
  nominal.m()->opt.enableflags &= ~mjENBL_SLEEP;
  mj_kinematics(nominal.m(), nominal.d());
  std::vector<Frame> fixed(frames.begin(), frames.end());
  for (Frame& frame : fixed) {
    if (frame.kind != Frame::Kind::kPoint) continue;
    double arm[3];
    mju_sub3(arm, frame.point.data(), nominal.d()->xpos + 3 * frame.id);
    mju_mulMatTVec3(frame.point.data(), nominal.d()->xmat + 9 * frame.id, arm);
    frame.kind = Frame::Kind::kOffset;
  }
  return [fixed](const mjModel* m, mjData* d) {
    Vector jacobians;
    for (const Frame& frame : fixed) AppendJacobian(m, d, frame, jacobians);
    return jacobians;
  };
}

Vector Sample(const Scene& scene, const Quantity& quantity, double time) {
  const Scene moved = scene.Copy();
  moved.m()->opt.enableflags &= ~mjENBL_SLEEP;
  mj_integratePos(moved.m(), moved.d()->qpos, moved.d()->qvel, time);
  mj_fwdPosition(moved.m(), moved.d());
  return quantity(moved.m(), moved.d());
}

}  // namespace

Scene RandomForest(int seed) {
  Scene scene = Scene::FromXml(ForestWriter(seed).Xml());
  Randomize(scene, seed);
  return scene;
}

void Randomize(const Scene& scene, int seed) {
  const mjModel* m = scene.m();
  mjData* d = scene.d();
  std::mt19937 random(seed);
  const auto draw = [&random](double* values, mjtSize count, double size) {
    std::generate_n(values, count, [&] {
      return std::uniform_real_distribution(-size, size)(random);
    });
  };
  draw(d->qpos, m->nq, 1);  // Quaternions need not have unit length.
  draw(d->qvel, m->nv, 2);
  draw(d->qacc, m->nv, 5);
  draw(d->mocap_pos, 3 * m->nmocap, 1);
  draw(d->mocap_quat, 4 * m->nmocap, 1);
}

std::vector<Frame> AllFrames(const mjModel* m) {
  std::vector<Frame> frames;
  const auto add = [&frames](const Frame& frame) {
    frames.push_back(frame);
    frames.push_back(frame.Local());
  };
  for (int body = 0; body < m->nbody; ++body) {
    add(Frame::Body(body));
    add(Frame::BodyCom(body));
    add(Frame::SubtreeCom(body));
    add(Frame::Point(body, {0.3, -0.2, 0.5}));
    add(Frame::Offset(body, {-0.1, 0.4, 0.2}));
  }
  for (int site = 0; site < m->nsite; ++site) add(Frame::Site(site));
  for (int geom = 0; geom < m->ngeom; ++geom) add(Frame::Geom(geom));
  return frames;
}

Vector EngineJacobians(const Scene& scene, std::span<const Frame> frames) {
  return ValueOf(scene, JacobiansOf(scene, frames));
}

Vector EngineJacobianRates(const Scene& scene, std::span<const Frame> frames) {
  return RateOf(scene, JacobiansOf(scene, frames));
}

Vector ValueOf(const Scene& scene, const Quantity& quantity) {
  return Sample(scene, quantity, 0);
}

Vector RateOf(const Scene& scene, const Quantity& quantity) {
  constexpr double kStep = 4e-3;
  constexpr double kWeights[] = {4.0 / 5, -1.0 / 5, 4.0 / 105, -1.0 / 280};
  Vector rate;
  for (int k = 1; k <= 4; ++k) {
    for (const int sign : {-1, 1}) {
      const Vector sample = Sample(scene, quantity, sign * k * kStep);
      rate.resize(sample.size());
      mju_addToScl(rate.data(), sample.data(), sign * kWeights[k - 1] / kStep,
                   static_cast<int>(rate.size()));
    }
  }
  return rate;
}

Vector Times(std::span<const double> matrix, std::span<const double> vector) {
  Vector product(matrix.size() / vector.size());
  mju_mulMatVec(product.data(), matrix.data(), vector.data(),
                static_cast<int>(product.size()),
                static_cast<int>(vector.size()));
  return product;
}

Vector Plus(Vector a, std::span<const double> b) {
  for (std::size_t i = 0; i < a.size(); ++i) a[i] += b[i];
  return a;
}

double Distance(std::span<const double> a, std::span<const double> b) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (a.size() != b.size()) return kInfinity;
  double distance = 0;
  const double* other = b.data();
  for (const double value : a) {
    const double gap = std::abs(value - *other++);
    if (std::isnan(gap)) return kInfinity;
    distance = std::max(distance, gap);
  }
  return distance;
}

double Largest(std::span<const double> a) {
  return Distance(a, Vector(a.size()));
}

}  // namespace mjgrad::testing
