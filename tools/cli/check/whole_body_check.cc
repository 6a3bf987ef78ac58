#include "tools/cli/check/whole_body_check.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "mjgrad/whole_body.h"
#include "tools/support/error.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

using Vector = std::vector<double>;

constexpr int kFramesOfEachKind = 16;

// An entry that the function leaves unwritten must not pass.
Vector Unwritten(std::size_t size) {
  Vector values(size, std::numeric_limits<double>::quiet_NaN());
  return values;
}

Vector Times(const Vector& matrix, const double* vector, int columns) {
  Vector product(matrix.size() / columns);
  mju_mulMatVec(product.data(), matrix.data(), vector,
                static_cast<int>(product.size()), columns);
  return product;
}

// Evenly spaced bodies, sites and geoms, and then the whole centre of mass.
std::vector<Frame> ChooseFrames(const mjModel* m) {
  std::vector<Frame> frames;
  const auto add = [&frames](Frame::Kind kind, mjtSize count) {
    const int stride = static_cast<int>(1 + (count - 1) / kFramesOfEachKind);
    for (int id = static_cast<int>(count) - 1; id >= 0; id -= stride) {
      frames.push_back({kind, id});
    }
  };
  add(Frame::Kind::kBody, m->nbody);
  add(Frame::Kind::kSite, m->nsite);
  add(Frame::Kind::kGeom, m->ngeom);
  frames.push_back(Frame::SubtreeCom(0));
  return frames;
}

Vector EngineJacobians(const mjModel* m, mjData* d,
                       const std::vector<Frame>& frames) {
  Vector jacobians(6 * m->nv * frames.size());
  double* angular = jacobians.data();
  for (const Frame& frame : frames) {
    double* linear = angular + 3 * m->nv;
    if (frame.kind == Frame::Kind::kBody) {
      mj_jacBody(m, d, linear, angular, frame.id);
    } else if (frame.kind == Frame::Kind::kSite) {
      mj_jacSite(m, d, linear, angular, frame.id);
    } else if (frame.kind == Frame::Kind::kGeom) {
      mj_jacGeom(m, d, linear, angular, frame.id);
    } else {
      mj_jacSubtreeCom(m, d, linear, frame.id);
    }
    angular += 6 * m->nv;
  }
  return jacobians;
}

// The entries of a dense matrix that MuJoCo's sparse M has room for.
Vector InMassPattern(const mjModel* m, const Vector& dense) {
  Vector kept(dense.size());
  for (int i = 0; i < m->nv; ++i) {
    for (int k = 0; k < m->M_rownnz[i]; ++k) {
      const int j = m->M_colind[m->M_rowadr[i] + k];
      kept[i * m->nv + j] = dense[i * m->nv + j];
      kept[j * m->nv + i] = dense[j * m->nv + i];
    }
  }
  return kept;
}

// A copy whose bodies have no inertial parameter of zero. Symmetric bodies
// would leave most columns of the regressor unchecked.
ModelPtr WithLopsidedBodies(const mjModel* m) {
  ModelPtr copy(mj_copyModel(nullptr, m));
  constexpr double kOffset[3] = {0.11, -0.13, 0.17};
  constexpr double kTurn[4] = {0.8, 0.2, 0.4, -0.4};
  for (int body = 1; body < m->nbody; ++body) {
    copy->body_mass[body] += 1;
    mju_addTo3(copy->body_ipos + 3 * body, kOffset);
    mju_copy4(copy->body_iquat + 4 * body, kTurn);
    copy->body_inertia[3 * body] += 0.1;
    copy->body_sameframe[body] = mjSAMEFRAME_NONE;
  }
  return copy;
}

}  // namespace

WholeBodyChecker::WholeBodyChecker(const mjModel* m, WholeBodyFunction function)
    : m_(m),
      awake_(*m),
      function_(std::move(function)),
      frames_(ChooseFrames(m)),
      qacc_(m->nv) {
  awake_.opt.enableflags &= ~mjENBL_SLEEP;
  lopsided_ = WithLopsidedBodies(&awake_);
  data_ = MakeData(&awake_);
  // The identities hold for any qacc, and this one leaves no dof out.
  for (int i = 0; i < m->nv; ++i) qacc_[i] = std::sin(i + 1);
}

void WholeBodyChecker::Add(int step, const mjData* state) {
  step_ = step;
  CheckFrames(state);
  CheckMomentum(state);
  CheckCoriolis(state);
  CheckRegressor(state);
}

void WholeBodyChecker::CheckFrames(const mjData* state) {
  const int nv = static_cast<int>(m_->nv);
  const std::size_t rows = 6 * frames_.size();
  Vector jacobian = Unwritten(rows * nv), rate = jacobian;
  Vector drift = Unwritten(rows), acceleration = drift;
  ThrowIfError(function_(m_, state, {.frames = frames_, .qacc = qacc_},
                         {.jacobian = jacobian,
                          .jacobian_rate = rate,
                          .drift = drift,
                          .acceleration = acceleration},
                         workspace_));
  Vector true_rate(rows * nv), true_drift(rows);
  ThrowIfError(EstimateJacobianRates(m_, state, frames_, {},
                                     {true_rate, true_drift}, workspace_));
  Place(state);
  const Vector true_jacobian = EngineJacobians(&awake_, data_.get(), frames_);
  Vector true_acceleration = Times(true_jacobian, qacc_.data(), nv);
  mju_addTo(true_acceleration.data(), true_drift.data(),
            static_cast<int>(rows));
  Record("jacobian", jacobian, true_jacobian);
  Record("jacobian_rate", rate, true_rate);
  Record("drift", drift, true_drift);
  Record("acceleration", acceleration, true_acceleration);
}

void WholeBodyChecker::CheckMomentum(const mjData* state) {
  const int nv = static_cast<int>(m_->nv);
  Vector matrix = Unwritten(6 * nv), rate = matrix, drift = Unwritten(6);
  ThrowIfError(function_(m_, state, {},
                         {.centroidal_matrix = matrix,
                          .centroidal_rate = rate,
                          .centroidal_drift = drift},
                         workspace_));
  const auto engine_matrix = [&] {
    Vector result(6 * nv);
    double* linear = &result[3 * nv];
    mj_angmomMat(&awake_, data_.get(), result.data(), 0);
    mj_jacSubtreeCom(&awake_, data_.get(), linear, 0);
    mju_scl(linear, linear, m_->body_subtreemass[0], 3 * nv);
    return result;
  };
  Place(state);
  Record("centroidal_matrix", matrix, engine_matrix());
  const Vector true_rate = RateOf(state, engine_matrix);
  Record("centroidal_rate", rate, true_rate);
  Record("centroidal_drift", drift, Times(true_rate, state->qvel, nv));
}

void WholeBodyChecker::CheckCoriolis(const mjData* state) {
  const int nv = static_cast<int>(m_->nv);
  Vector coriolis = Unwritten(m_->nv * nv), rate = coriolis;
  ThrowIfError(function_(m_, state, {},
                         {.coriolis = coriolis, .mass_matrix_rate = rate},
                         workspace_));
  const Vector true_rate = RateOf(state, [&] {
    Vector mass(rate.size());
    mj_fullM(&awake_, data_.get(), mass.data());
    return mass;
  });
  Vector symmetric(rate.size());
  mju_transpose(symmetric.data(), coriolis.data(), nv, nv);
  mju_addTo(symmetric.data(), coriolis.data(), nv * nv);
  // MuJoCo cuts the armature of a tendon between branches, as the report says.
  if (!workspace_.report().notes().empty()) {
    rate = InMassPattern(m_, rate);
    symmetric = InMassPattern(m_, symmetric);
  }
  Record("coriolis", symmetric, true_rate);
  Record("mass_matrix_rate", rate, true_rate);

  // C v is the part of the bias that vanishes at rest.
  Place(state);
  mj_fwdVelocity(&awake_, data_.get());
  Vector bias(data_->qfrc_bias, data_->qfrc_bias + nv);
  mju_zero(data_->qvel, nv);
  mj_fwdVelocity(&awake_, data_.get());
  mju_subFrom(bias.data(), data_->qfrc_bias, nv);
  Record("coriolis", Times(coriolis, state->qvel, nv), bias);
}

void WholeBodyChecker::CheckRegressor(const mjData* state) {
  const int count = static_cast<int>(10 * m_->nbody);
  Vector regressor = Unwritten(m_->nv * count);
  ThrowIfError(function_(m_, state, {.qacc = qacc_}, {.regressor = regressor},
                         workspace_));
  mjData* d = data_.get();
  mj_copyState(&awake_, state, d, mjSTATE_INTEGRATION);
  std::ranges::copy(qacc_, d->qacc);
  for (const mjModel* bodies : {&awake_, lopsided_.get()}) {
    Vector parameters = Unwritten(count), force(m_->nv);
    ThrowIfError(function_(bodies, state, {},
                           {.inertial_parameters = parameters}, workspace_));
    mj_kinematics(bodies, d);
    mj_comPos(bodies, d);
    mj_comVel(bodies, d);
    mj_rne(bodies, d, /*flg_acc=*/1, force.data());
    Record("regressor", Times(regressor, parameters.data(), count), force);
  }
}

void WholeBodyChecker::Place(const mjData* state, double time) {
  mjData* d = data_.get();
  mj_copyState(&awake_, state, d, mjSTATE_INTEGRATION);
  mj_integratePos(&awake_, d->qpos, d->qvel, time);
  mj_fwdPosition(&awake_, d);
}

Vector WholeBodyChecker::RateOf(const mjData* state,
                                const std::function<Vector()>& value) {
  double speed = 1e-3;
  for (int i = 0; i < m_->nv; ++i) {
    speed = std::max(speed, std::abs(state->qvel[i]));
  }
  // Fourth order allows a long step, so that the rounding of a large constant
  // mass does not hide a small rate.
  const double h = 1e-3 / speed;
  Vector rate;
  for (const auto& [steps, weight] :
       {std::pair{1, 8}, {-1, -8}, {2, -1}, {-2, 1}}) {
    Place(state, steps * h);
    const Vector sample = value();
    rate.resize(sample.size());
    mju_addToScl(rate.data(), sample.data(), weight / (12 * h),
                 static_cast<int>(rate.size()));
  }
  return rate;
}

void WholeBodyChecker::Record(const char* term, std::span<const double> values,
                              std::span<const double> reference) {
  double distance = 0;
  double scale = 1;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double gap = std::abs(values[i] - reference[i]);
    distance = std::isnan(gap) ? std::numeric_limits<double>::infinity()
                               : std::max(distance, gap);
    if (std::isfinite(reference[i])) {
      scale = std::max(scale, std::abs(reference[i]));
    }
  }
  const TermError found = {term, distance / scale, step_};
  const auto worst = std::ranges::find(errors_, found.term, &TermError::term);
  if (worst == errors_.end()) {
    errors_.push_back(found);
  } else if (found.error > worst->error) {
    *worst = found;
  }
}

}  // namespace mjgrad::tools
