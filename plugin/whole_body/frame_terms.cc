#include "plugin/whole_body/frame_terms.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>
#include <span>

#include "mjgrad/whole_body.h"
#include "plugin/math/spatial.h"
#include "plugin/math/vec3.h"
#include "plugin/tree/axis_tree.h"
#include "plugin/whole_body/centroidal.h"
#include "plugin/whole_body/frames.h"
#include "plugin/whole_body/moving_tree.h"

namespace mjgrad {
namespace {

PointMotion MotionOfPoint(const MovingTree& moving, const MotionSweep& motions,
                          int body, const Vec3d& position) {
  return PointMotion::Of(motions[moving.tree.OfBody(body)],
                         position - Origin(moving.m, moving.d, body));
}

// In world axes.
PointMotion MotionOfFrame(const MovingTree& moving, const MotionSweep& motions,
                          const Frame& frame, const Placement& placement) {
  PointMotion motion =
      MotionOfPoint(moving, motions, placement.body, placement.position);
  if (frame.kind != Frame::Kind::kSubtreeCom) return motion;
  Vec3d momentum;
  Vec3d force;
  const int end = SubtreeEnd(moving.m, frame.id);
  for (int body = frame.id; body < end; ++body) {
    const PointMotion part = MotionOfPoint(
        moving, motions, body, LoadVec3(moving.d->xipos + 3 * body));
    momentum += moving.m->body_mass[body] * part.velocity.linear;
    force += moving.m->body_mass[body] * part.acceleration.linear;
  }
  const double mass = moving.m->body_subtreemass[frame.id];
  motion.velocity.linear = momentum / mass;
  motion.acceleration.linear = force / mass;
  return motion;
}

// Expresses vectors and their rates in the axes that a frame asks for.
class OutputAxes {
 public:
  OutputAxes(const Frame& frame, const Placement& placement, const Vec3d& spin)
      : local_(frame.local),
        to_local_(placement.rotation.Transposed()),
        spin_(spin) {}

  Spatiald Vector(const Spatiald& x) const {
    return local_ ? Rotate(to_local_, x) : x;
  }

  // d/dt (Rᵀ x) = Rᵀ (ẋ − ω × x).
  Spatiald Rate(const Spatiald& x, const Spatiald& rate) const {
    if (!local_) return rate;
    return Rotate(to_local_, rate - CrossMotion(Spatiald{spin_, {}}, x));
  }

 private:
  bool local_;
  Mat3 to_local_;
  Vec3d spin_;
};

std::span<double> Block(std::span<double> blocks, std::size_t index,
                        std::size_t size) {
  return blocks.empty() ? blocks : blocks.subspan(index * size, size);
}

}  // namespace

void WriteJacobians(const MovingTree& moving, const Frame& frame,
                    CompositeBodies& composites, std::span<double> jacobian,
                    std::span<double> rate) {
  std::ranges::fill(jacobian, 0);
  std::ranges::fill(rate, 0);
  const AxisTree& tree = moving.tree;
  const Placement placement = Locate(moving.m, moving.d, frame);
  const Spatiald velocity =
      MotionOfFrame(moving, moving.coasting, frame, placement).velocity;
  const OutputAxes axes(frame, placement, velocity.angular);
  const auto store = [&](int axis, const Spatiald& column,
                         const Spatiald& column_rate) {
    StoreColumn(axes.Vector(column), tree[axis].dof, moving.nv(), jacobian);
    StoreColumn(axes.Rate(column, column_rate), tree[axis].dof, moving.nv(),
                rate);
  };

  // Axes that carry the whole frame. The arm grows at the origin's velocity.
  const Vec3d arm =
      placement.position - Origin(moving.m, moving.d, placement.body);
  const int last = tree.OfBody(placement.body);
  for (int axis = last; axis != 0; axis = tree[axis].parent) {
    const Spatiald& motion = tree[axis].motion;
    Spatiald column_rate = ShiftMotion(moving.AxisRate(axis), arm);
    column_rate.linear += Cross(motion.angular, velocity.linear);
    store(axis, ShiftMotion(motion, arm), column_rate);
  }
  if (frame.kind != Frame::Kind::kSubtreeCom) return;

  // Axes inside a subtree move its centre of mass by their linear momentum.
  moving.SumSubtree(frame.id, composites);
  const double mass = moving.m->body_subtreemass[frame.id];
  const int end = SubtreeEnd(moving.m, frame.id);
  for (int axis = last + 1; axis < tree.size(); ++axis) {
    if (tree[axis].body <= frame.id || tree[axis].body >= end) continue;
    const AxisMomentum unit = AxisMomentum::Of(moving, composites, axis);
    store(axis, {{}, unit.momentum.linear / mass},
          {{}, unit.rate.linear / mass});
  }
}

void WriteFrameTerms(const MovingTree& moving, std::span<const Frame> frames,
                     CompositeBodies& composites, const WholeBodyTerms& terms) {
  for (std::size_t i = 0; i < frames.size(); ++i) {
    const Frame& frame = frames[i];
    const Placement placement = Locate(moving.m, moving.d, frame);
    if (!terms.position.empty()) {
      Store(placement.position, &terms.position[3 * i]);
    }
    if (!terms.orientation.empty()) {
      for (int k = 0; k < 3; ++k) {
        Store(placement.rotation.rows[k], &terms.orientation[9 * i + 3 * k]);
      }
    }
    const auto store = [i](const Spatiald& vector, std::span<double> blocks) {
      StoreColumn(vector, 0, 1, Block(blocks, i, 6));
    };
    const PointMotion coasting =
        MotionOfFrame(moving, moving.coasting, frame, placement);
    const OutputAxes axes(frame, placement, coasting.velocity.angular);
    store(axes.Vector(coasting.velocity), terms.velocity);
    store(axes.Rate(coasting.velocity, coasting.acceleration), terms.drift);
    if (!terms.acceleration.empty()) {
      const PointMotion driven =
          MotionOfFrame(moving, moving.accelerated, frame, placement);
      store(axes.Vector(driven.acceleration), terms.acceleration);
    }
    if (!terms.jacobian.empty() || !terms.jacobian_rate.empty()) {
      WriteJacobians(moving, frame, composites,
                     Block(terms.jacobian, i, 6 * moving.nv()),
                     Block(terms.jacobian_rate, i, 6 * moving.nv()));
    }
  }
}

// A ball joint's three cdof_dot are not the rates of its axes, but their sum
// weighted by qvel is right.
Spatiald DriftFromEngine(const mjModel* m, const mjData* d,
                         const Placement& placement) {
  Spatiald velocity;
  Spatiald acceleration;
  for (int body = placement.body; body != 0; body = m->body_parentid[body]) {
    const int first = m->body_dofadr[body];
    for (int dof = first; dof < first + m->body_dofnum[body]; ++dof) {
      velocity += d->qvel[dof] * LoadSpatial(d->cdof + 6 * dof);
      acceleration += d->qvel[dof] * LoadSpatial(d->cdof_dot + 6 * dof);
    }
  }
  return PointMotion::Of({velocity, acceleration},
                         placement.position - Origin(m, d, placement.body))
      .acceleration;
}

}  // namespace mjgrad
