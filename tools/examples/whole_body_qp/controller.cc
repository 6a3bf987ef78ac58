// Each step solves for the accelerations a and the forces f on the soles:
//
//   minimise    Σ weight × |J a + J̇ v − wanted acceleration|²
//   subject to  M a + bias − Jᵀ f = torque, within the motors' limits
//               J a + J̇ v = 0 at the feet, and f inside the friction pyramids
//               a keeps the joints inside their ranges

#include "tools/examples/whole_body_qp/controller.h"

#include <mujoco/mujoco.h>

#include <Eigen/Core>
#include <span>
#include <string>

#include "mjgrad/whole_body.h"
#include "tools/examples/whole_body_qp/quadratic_program.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

// Indices into the list of frames. The corners of the soles come last.
enum FrameIndex { kCom, kTorso, kLeftFoot, kRightFoot, kFirstCorner };
constexpr int kCorners = 8;

constexpr double kFriction = 0.6;
constexpr double kBandwidth = 7;  // Of the critically damped tasks, in rad/s.

template <typename Dense>
std::span<double> Span(Dense& dense) {
  return {dense.data(), dense.data() + dense.size()};
}

Vector Feedback(const Vector& error, const Vector& error_rate) {
  return kBandwidth * kBandwidth * error + 2 * kBandwidth * error_rate;
}

}  // namespace

int FindHumanoidPart(const mjModel* m, mjtObj type, const char* name) {
  const int id = mj_name2id(m, type, name);
  if (id >= 0) return id;
  throw Error(std::string("the model has no ") + mju_type2Str(type) + " '" +
              name + "'; this example needs MuJoCo's humanoid.xml");
}

Controller::Controller(const mjModel* m, const mjData* d, bool use_drift)
    : m_(m),
      use_drift_(use_drift),
      rest_qpos_(Eigen::Map<const Vector>(d->qpos, m->nq)),
      gear_(Vector::Zero(m->nv)) {
  for (int i = 0; i < m->nactuator; ++i) {
    if (m->actuator_trntype[i] != mjTRN_JOINT || m->nu != m->nactuator) {
      throw Error("this example needs every actuator to be a joint motor");
    }
    gear_[m->jnt_dofadr[m->actuator_trnid[2 * i]]] =
        m->actuator_gear[6 * m->actuator_outadr[i]];
  }
  const int torso = FindHumanoidPart(m, mjOBJ_BODY, "torso");
  const int left = FindHumanoidPart(m, mjOBJ_BODY, "foot_left");
  const int right = FindHumanoidPart(m, mjOBJ_BODY, "foot_right");
  frames_ = {Frame::SubtreeCom(torso), Frame::Body(torso), Frame::Body(left),
             Frame::Body(right)};
  // A foot is two capsules, and stands on their ends.
  for (const int foot : {left, right}) {
    for (const double side : {-1, 1}) {
      frames_.push_back(Frame::Offset(foot, {-0.07, 0.01 * side, -0.027}));
      frames_.push_back(Frame::Offset(foot, {0.14, 0.03 * side, -0.027}));
    }
  }
  constexpr int kFrames = kFirstCorner + kCorners;
  position_.resize(3 * kFrames);
  orientation_.resize(9 * kFrames);
  velocity_.resize(6 * kFrames);
  drift_.resize(6 * kFrames);
  jacobian_.resize(6 * kFrames, m->nv);
  momentum_matrix_.resize(6, m->nv);
  momentum_drift_.resize(6);
}

void Controller::FindTerms(const mjData* d) {
  ThrowIfError(
      WholeBody(m_, d, {.frames = frames_, .centroidal_body = frames_[kCom].id},
                {.position = Span(position_),
                 .orientation = Span(orientation_),
                 .velocity = Span(velocity_),
                 .jacobian = Span(jacobian_),
                 .drift = Span(drift_),
                 .centroidal_matrix = Span(momentum_matrix_),
                 .centroidal_drift = Span(momentum_drift_)},
                workspace_));
  if (use_drift_) return;
  drift_.setZero();
  momentum_drift_.setZero();
}

void Controller::AddTasks(const mjData* d, const ComTarget& target,
                          QuadraticProgram& program) const {
  const int nv = static_cast<int>(m_->nv);
  const Eigen::Map<const Vector> qvel(d->qvel, nv);

  // The centre of mass follows its target.
  constexpr int kComRow = 6 * kCom + 3;
  const Vector com_acceleration =
      target.acceleration +
      Feedback(target.position - position_.segment(3 * kCom, 3),
               target.velocity - velocity_.segment(kComRow, 3));
  program.AddTask(200, jacobian_.middleRows(kComRow, 3),
                  com_acceleration - drift_.segment(kComRow, 3));

  // The torso stays upright.
  double quaternion[4];
  Vector tilt(3);
  mju_mat2Quat(quaternion, &orientation_[9 * kTorso]);
  mju_quat2Vel(tilt.data(), quaternion, 1);
  program.AddTask(0.1, jacobian_.middleRows(6 * kTorso, 3),
                  Feedback(-tilt, -velocity_.segment(6 * kTorso, 3)) -
                      drift_.segment(6 * kTorso, 3));

  // Angular momentum decays.
  const Matrix angular = momentum_matrix_.topRows(3);
  program.AddTask(
      0.001, angular,
      -kBandwidth * angular.lazyProduct(qvel) - momentum_drift_.head(3));

  // What freedom remains goes to the joints' rest pose and to small forces.
  const int joints = nv - 6;
  Vector to_rest(nv);
  mj_differentiatePos(m_, to_rest.data(), 1, d->qpos, rest_qpos_.data());
  program.AddTask(0.002, Matrix::Identity(joints, joints),
                  Feedback(to_rest.tail(joints), -qvel.tail(joints)), 6);
  program.AddTask(1e-6, Matrix::Identity(3 * kCorners, 3 * kCorners),
                  Vector::Zero(3 * kCorners), nv);

  // The feet stay where they are.
  constexpr int kFeetRow = 6 * kLeftFoot;
  const Vector feet = -kBandwidth * velocity_.segment(kFeetRow, 12) -
                      drift_.segment(kFeetRow, 12);
  program.AddBounds(jacobian_.middleRows(kFeetRow, 12), feet, feet);
}

void Controller::AddFriction(QuadraticProgram& program) const {
  const Matrix pyramid{{1, 0, kFriction},
                       {-1, 0, kFriction},
                       {0, 1, kFriction},
                       {0, -1, kFriction}};
  for (int corner = 0; corner < kCorners; ++corner) {
    program.AddBounds(pyramid, Vector::Zero(4), Vector::Constant(4, 1e4),
                      m_->nv + 3 * corner);
  }
}

// A joint may approach a limit no faster than a critically damped spring would.
void Controller::AddJointLimits(const mjData* d,
                                QuadraticProgram& program) const {
  constexpr double kRate = 15;  // rad/s
  for (int joint = 0; joint < m_->njnt; ++joint) {
    if (!m_->jnt_limited[joint]) continue;
    const int dof = m_->jnt_dofadr[joint];
    const auto bound = [&](int side) {
      const double room =
          m_->jnt_range[2 * joint + side] - d->qpos[m_->jnt_qposadr[joint]];
      return Vector::Constant(1, kRate * (kRate * room - 2 * d->qvel[dof]));
    };
    program.AddBounds(Matrix::Ones(1, 1), bound(0), bound(1), dof);
  }
}

void Controller::Control(mjData* d, const ComTarget& target) {
  const int nv = static_cast<int>(m_->nv);
  FindTerms(d);

  // torque = dynamics (a, f) + bias.
  Matrix mass(nv, nv);
  mj_fullM(m_, d, mass.data());
  // The integrator treats damping implicitly, which acts like more inertia.
  mass.diagonal() +=
      m_->opt.timestep * Eigen::Map<const Vector>(m_->dof_damping, nv);
  Matrix dynamics(nv, nv + 3 * kCorners);
  dynamics.leftCols(nv) = mass;
  for (int corner = 0; corner < kCorners; ++corner) {
    dynamics.middleCols(nv + 3 * corner, 3) =
        -jacobian_.middleRows(6 * (kFirstCorner + corner) + 3, 3).transpose();
  }
  const Vector bias = Eigen::Map<const Vector>(d->qfrc_bias, nv) -
                      Eigen::Map<const Vector>(d->qfrc_passive, nv);

  // Controls lie in [−1, 1], and the floating base has no motor.
  QuadraticProgram program(dynamics.cols());
  program.AddBounds(dynamics, -gear_ - bias, gear_ - bias);
  AddFriction(program);
  AddJointLimits(d, program);
  AddTasks(d, target, program);
  const Vector torque = dynamics.lazyProduct(program.Solve()) + bias;
  for (int i = 0; i < m_->nactuator; ++i) {
    const int dof = m_->jnt_dofadr[m_->actuator_trnid[2 * i]];
    d->ctrl[i] = torque[dof] / gear_[dof];
  }
}

}  // namespace mjgrad::tools
