// The oracle is MuJoCo's own values, and has no truncation error. They are
// quadratic in a slide, a velocity or an acceleration, so a central difference
// of any width is exact. In an angle they are trigonometric polynomials, whose
// slope follows exactly from samples around the circle.

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <functional>
#include <numbers>
#include <random>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/math/spatial.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/tree/axis_tree.h"
#include "plugin/tree/body_inertia.h"
#include "plugin/tree/composite_bodies.h"
#include "plugin/tree/force_sum.h"
#include "plugin/tree/inverse_dynamics.h"
#include "plugin/tree/kinematics.h"
#include "plugin/tree/motion_field.h"
#include "plugin/tree/point_jacobian.h"
#include "plugin/tree/sparse_row.h"
#include "plugin/tree/traced_model.h"
#include "tests/support/derivatives.h"
#include "tests/support/exact_slopes.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

// The oracle sums ten rounded values for each slope.
constexpr double kTreeEpsilons = 16;

constexpr char kEveryJoint[] = R"(<mujoco>
  <default><geom type="box" size="0.1 0.2 0.15" pos="0.1 0 0.2" euler="5 0 40" contype="0" density="100"/>
    <site pos="0 0.3 0.1" euler="10 20 30"/><joint pos="0.1 0.2 0" axis="1 2 3"/></default>
  <worldbody>
    <body><freejoint/><geom/><site/>
      <body pos="0.5 0 0"><joint/><joint type="ball"/><joint type="slide"/><geom/><site/>
        <body pos="0 0.4 0"><geom/><site/><body pos="0.2 0 0"><joint axis="0 1 0"/><geom/><site/></body></body></body>
      <body pos="0 0 0.6"><joint type="slide"/><joint/><geom/><site/></body></body>
    <body mocap="true" pos="0 1 0"><site/><body pos="0.3 0 0"><joint/><geom/><site/></body></body>
  </worldbody></mujoco>)";

void Append(const Vec3v& vector, Vars& out) {
  out.insert(out.end(), vector.entries.begin(), vector.entries.end());
}

class Tree : public ::testing::TestWithParam<int> {
 protected:
  using Engine = std::function<std::vector<double>(mjData*)>;

  Tree() {
    std::mt19937 random(GetParam());
    Randomize(scene_, random, 1);
    for (int i = 0; i < m_->nv; ++i) d_->qacc[i] = 3 * std::sin(GetParam() + i);
    Update(d_);
    inputs_.Reset(m_, d_, {.state = true, .mocap = true, .acceleration = true});
    model_.Reset(m_);
  }

  void Update(mjData* d) const {
    mj_fwdPosition(m_, d);
    mj_fwdVelocity(m_, d);
    mj_rnePostConstraint(m_, d);
  }

  // Odd seeds ask for the leaves first, which records twists in another way.
  int SiteInTurn(int i) const {
    return GetParam() % 2 == 0 ? i : static_cast<int>(m_->nsite) - 1 - i;
  }

  bool IsAngle(int input) const {
    const int mocap = input - inputs_.first(InputGroup::kMocap);
    if (mocap >= 0 && mocap < 6) return mocap >= 3;
    return input < m_->nv && mju_norm3(d_->cdof + 6 * input) > 0;
  }

  Slopes EngineSlopes(const Engine& engine) const {
    const int columns = inputs_.size();
    Slopes slopes = {engine(d_)};
    slopes.jacobian.resize(slopes.values.size() * columns);
    const Scene work = scene_.Copy();
    const auto add = [&](int input, double step, double weight) {
      for (const double sign : {1, -1}) {
        mj_copyState(m_, d_, work.d(), mjSTATE_INTEGRATION);
        std::copy_n(d_->qacc, m_->nv, work.d()->qacc);
        inputs_.Nudge(m_, work.d(), input, sign * step);
        Update(work.d());
        const std::vector<double> values = engine(work.d());
        for (std::size_t i = 0; i < values.size(); ++i)
          slopes.jacobian[i * columns + input] += sign * weight * values[i];
      }
    };
    for (int input = 0; input < columns; ++input) {
      if (!inputs_.all()[input].active()) continue;
      if (!IsAngle(input)) add(input, 1, 0.5);
      for (int k = 1; IsAngle(input) && k <= 5; ++k) {
        const double angle = 2 * std::numbers::pi * k / 11;
        add(input, angle, (k % 2 == 1 ? 0.5 : -0.5) / std::sin(angle / 2));
      }
    }
    return slopes;
  }

  void ExpectSame(const std::function<Vars()>& ours, const Engine& engine) {
    const Slopes traced =
        TapeSlopes(std::vector<double>(inputs_.size()), [&](const Vars&) {
          kinematics_.Reset(model_, d_, inputs_[InputGroup::kPosition],
                            inputs_[InputGroup::kMocap]);
          velocity_.Reset(kinematics_, inputs_[InputGroup::kVelocity]);
          acceleration_.Reset(velocity_, inputs_[InputGroup::kAcceleration],
                              model_.Gravity());
          forces_.Reset(kinematics_);
          return ours();
        });
    const Slopes exact = EngineSlopes(engine);
    EXPECT_LT(Epsilons(traced.values, exact.values), kTreeEpsilons);
    EXPECT_LT(Epsilons(traced.jacobian, exact.jacobian), kTreeEpsilons);
  }

  // For a twist of each site, or any other six numbers.
  void ExpectSameAtSites(
      const std::function<Spatialv(int body, const Pose<Var>& site)>& ours,
      const std::function<void(mjData*, int site, double* six)>& engine) {
    ExpectSame(
        [&] {
          Vars out;
          for (int i = 0; i < m_->nsite; ++i) {
            const Spatialv six = ours(m_->site_bodyid[SiteInTurn(i)],
                                      kinematics_.SitePose(SiteInTurn(i)));
            Append(six.angular, out);
            Append(six.linear, out);
          }
          return out;
        },
        [&](mjData* d) {
          std::vector<double> out(6 * m_->nsite);
          for (int i = 0; i < m_->nsite; ++i)
            engine(d, SiteInTurn(i), &out[6 * i]);
          return out;
        });
  }

  Vars JointForces() {
    Vars out;
    for (Sum& sum : forces_.Project()) out.push_back(sum.Total());
    return out;
  }

  std::vector<double> EngineInverseDynamics(mjData* d) const {
    std::vector<double> out(m_->nv);
    mj_rne(m_, d, /*flg_acc=*/1, out.data());
    return out;
  }

  const Scene scene_ = Scene::FromXml(kEveryJoint);
  const mjModel* m_ = scene_.m();
  mjData* d_ = scene_.d();
  TracedInputs inputs_;
  TracedModel model_;
  Kinematics kinematics_;
  MotionField velocity_;
  AccelerationField acceleration_;
  ForceSum forces_;
};

TEST_P(Tree, Poses) {
  ExpectSameAtSites(
      [](int, const Pose<Var>& site) {
        return Spatialv{site.Axis(1), site.position};
      },
      [](mjData* d, int site, double* six) {
        Store(Mat3::Load(d->site_xmat + 9 * site).Column(1), six);
        mju_copy3(six + 3, d->site_xpos + 3 * site);
      });
}

TEST_P(Tree, Velocities) {
  ExpectSameAtSites(
      [&](int body, const Pose<Var>& site) {
        return Spatialv{velocity_.OfBody(body).angular,
                        velocity_.AtPoint(body, site.position)};
      },
      [&](mjData* d, int site, double* six) {
        mj_objectVelocity(m_, d, mjOBJ_SITE, site, six, /*flg_local=*/0);
      });
}

TEST_P(Tree, Accelerations) {
  ExpectSameAtSites(
      [&](int body, const Pose<Var>& site) {
        if (m_->body_treeid[body] < 0) return Spatialv{};  // As MuJoCo has it.
        return Spatialv{acceleration_.OfBody(body).angular,
                        acceleration_.AtPoint(body, site.position)};
      },
      [&](mjData* d, int site, double* six) {
        mj_objectAcceleration(m_, d, mjOBJ_SITE, site, six, /*flg_local=*/0);
      });
}

TEST_P(Tree, WrenchesProjectAsMujocosDoBothWays) {
  const Vec3d force = {1, -2, 3};
  const Vec3d torque = {0.5, 0.2, -0.4};
  const Engine engine = [&](mjData* d) {
    std::vector<double> out(m_->nv);
    for (int site = 0; site < m_->nsite; ++site) {
      mj_applyFT(m_, d, force.entries.data(), torque.entries.data(),
                 d->site_xpos + 3 * site, m_->site_bodyid[site], out.data());
    }
    return out;
  };
  for (const bool by_rows : {false, true}) {
    ExpectSame(
        [&] {
          SparseRow row;
          for (int i = 0; i < m_->nsite; ++i) {
            const int body = m_->site_bodyid[SiteInTurn(i)];
            const Vec3v point = kinematics_.SitePose(SiteInTurn(i)).position;
            if (by_rows) {
              kinematics_.AddToRow(body, point, force, torque, 0, row);
            } else {
              forces_.AddAtPoint(body, point, force, torque);
            }
          }
          row.Apply(1, forces_.dofs());
          return JointForces();
        },
        engine);
  }
  std::vector<double> direct(m_->nv);
  for (int site = 0; site < m_->nsite; ++site) {
    AddWrench(m_, d_, m_->site_bodyid[site], LoadVec3(d_->site_xpos + 3 * site),
              torque, force, direct.data());
  }
  EXPECT_LT(Epsilons(direct, engine(d_)), kTreeEpsilons);
}

TEST_P(Tree, InverseDynamicsInClosedForm) {
  InverseDynamics dynamics;
  ExpectSame(
      [&] {
        dynamics.Add(1, kinematics_, velocity_.rates(),
                     inputs_[InputGroup::kAcceleration], model_.Gravity(),
                     forces_);
        return JointForces();
      },
      [&](mjData* d) { return EngineInverseDynamics(d); });
}

TEST_P(Tree, InverseDynamicsBodyByBody) {
  ExpectSame(
      [&] {
        for (int body = 1; body < m_->nbody; ++body) {
          Pose<Var> pose = kinematics_.BodyPose(body);
          pose.position = kinematics_.Arm(body, pose.position);
          forces_.AddWrench(body, BodyInertia(model_, body, pose)
                                      .Wrench(velocity_.OfBody(body),
                                              acceleration_.OfBody(body)));
        }
        return JointForces();
      },
      [&](mjData* d) { return EngineInverseDynamics(d); });
}

TEST_P(Tree, SweepsGiveMujocosMotionsInertiasAndWrenches) {
  AxisTree tree;
  tree.Build(m_, d_, [](int) { return false; });
  MotionSweep motions;
  motions.Run(tree, d_->qvel, d_->qacc, LoadVec3(m_->opt.gravity));
  CompositeBodies composites;
  composites.Sum(d_, tree, motions, 1, static_cast<int>(m_->nbody));
  std::array<std::vector<double>, 4> ours;
  std::array<std::vector<double>, 4> engines;
  for (int body = 1; body < m_->nbody; ++body) {
    if (m_->body_dofnum[body] == 0) continue;
    const int axis = tree.OfBody(body);
    const Spatiald cvel = LoadSpatial(d_->cvel + 6 * body);
    const std::array<std::pair<Spatiald, Spatiald>, 4> pairs = {
        {{motions[axis].velocity, cvel},
         {motions[axis].acceleration, LoadSpatial(d_->cacc + 6 * body)},
         {composites[axis].wrench, LoadSpatial(d_->cfrc_int + 6 * body)},
         {composites[axis].inertia * cvel,
          SpatialInertia::Load(d_->crb + 10 * body) * cvel}}};
    for (int k = 0; k < 24; ++k) {
      ours[k / 6].push_back(pairs[k / 6].first[k % 6]);
      engines[k / 6].push_back(pairs[k / 6].second[k % 6]);
    }
  }
  for (int i = 0; i < 4; ++i) EXPECT_LT(Epsilons(ours[i], engines[i]), 4) << i;
}

INSTANTIATE_TEST_SUITE_P(Seeds, Tree, ::testing::Range(0, 4));

}  // namespace
}  // namespace mjgrad::testing
