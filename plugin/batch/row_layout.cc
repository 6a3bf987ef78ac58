#include "plugin/batch/row_layout.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "mjgrad/linearized_batch.h"
#include "plugin/converged_step/traced_inputs.h"

namespace mjgrad {
namespace {

// An array of mjData that each action sets: `count` items of `width` entries.
// Item i's tangent is at `offset` + i `spacing` in its group.
struct ActionField {
  mjtNum* mjData::* field;
  mjtSize count;
  InputGroup group;
  int width = 1;
  int spacing = 1;
  int offset = 0;
};

// In the order of a row.
std::array<ActionField, 5> ActionFields(const mjModel* m,
                                        const BatchProblem& problem) {
  using enum InputGroup;
  return {
      {{&mjData::ctrl, m->nu, kCtrl},
       {&mjData::qfrc_applied, problem.qfrc_applied ? m->nv : 0, kJointForce},
       {&mjData::xfrc_applied, problem.xfrc_applied ? 6 * m->nbody : 0,
        kBodyForce},
       {&mjData::mocap_pos, problem.mocap_pos ? m->nmocap : 0, kMocap, 3, 6},
       {&mjData::mocap_quat, problem.mocap_quat ? m->nmocap : 0, kMocap, 4, 6,
        3}}};
}

std::size_t CountCoordinates(const BatchProblem& problem) {
  return problem.parameters != nullptr ? problem.parameters->size() : 0;
}

std::size_t CountSensors(const mjModel* m, const BatchProblem& problem) {
  return problem.sensors == BatchProblem::Sensors::kNone ? 0 : m->nsensordata;
}

double QuaternionScale(const double* q, bool is_output) {
  return is_output ? 0.5 : 2 / std::max(mju_dot(q, q, 4), mjMINVAL);
}

}  // namespace

void RowChart::ToTangent(std::span<const double> row,
                         std::span<double> tangent) const {
  for (const RowLink& link : links) {
    const std::size_t entry = link.entry + action * link.stride;
    if (!link.quaternion) {
      tangent[link.tangent] += row[entry];
      continue;
    }
    std::array<double, 4> conjugate;
    std::array<double, 4> product;
    mju_negQuat(conjugate.data(), &values[entry]);
    mju_mulQuat(product.data(), conjugate.data(), &row[entry]);
    mju_addToScl3(&tangent[link.tangent], &product[1],
                  QuaternionScale(&values[entry], is_output));
  }
}

void RowChart::ToRow(std::span<const double> tangent,
                     std::span<double> row) const {
  for (const RowLink& link : links) {
    const std::size_t entry = link.entry + action * link.stride;
    if (!link.quaternion) {
      row[entry] += tangent[link.tangent];
      continue;
    }
    std::array<double, 4> product;
    mju_mulQuatAxis(product.data(), &values[entry], &tangent[link.tangent]);
    mju_addToScl(&row[entry], product.data(),
                 QuaternionScale(&values[entry], is_output), 4);
  }
}

std::size_t RowLayout::InputSize(const mjModel* m,
                                 const BatchProblem& problem) {
  std::size_t size = m->nq + m->nv + m->na + CountCoordinates(problem);
  for (const ActionField& field : ActionFields(m, problem))
    size += problem.actions * field.count * field.width;
  return size;
}

std::size_t RowLayout::OutputSize(const mjModel* m,
                                  const BatchProblem& problem) {
  return problem.actions * (m->nq + m->nv + m->na + CountSensors(m, problem));
}

void RowLayout::LinkState(const mjModel* m) {
  state_links_.clear();
  std::size_t entry = 0;
  int tangent = 0;
  const auto link = [&](mjtSize numbers, bool quaternion) {
    for (; numbers > 0; --numbers)
      state_links_.push_back({entry++, state_size_, tangent++});
    if (!quaternion) return;
    state_links_.push_back({entry, state_size_, tangent, true});
    entry += 4;
    tangent += 3;
  };
  for (const int type : std::span(m->jnt_type, m->njnt)) {
    const bool rotates = type == mjJNT_FREE || type == mjJNT_BALL;
    link(type == mjJNT_FREE ? 3 : static_cast<int>(!rotates), rotates);
  }
  link(m->nv + m->na, false);
}

void RowLayout::Reset(const mjModel* m, const mjData* d,
                      const BatchProblem& problem) {
  input_size_ = InputSize(m, problem);
  output_size_ = OutputSize(m, problem);
  state_size_ = m->nq + m->nv + m->na;
  num_coordinates_ = CountCoordinates(problem);
  first_sensor_ = problem.actions * state_size_;
  num_sensors_ = CountSensors(m, problem);
  active_ = {.state = true,
             .ctrl = true,
             .joint_force = problem.qfrc_applied,
             .body_force = problem.xfrc_applied,
             .mocap = problem.mocap_pos || problem.mocap_quat,
             .history = true};
  tape_inputs_.Reset(m, d, active_);
  LinkState(m);

  blocks_.clear();
  action_links_.clear();
  std::size_t first = state_size_;
  for (const auto& [field, count, group, width, spacing, offset] :
       ActionFields(m, problem)) {
    const std::size_t stride = count * width;
    const bool quaternion = field == &mjData::mocap_quat;
    blocks_.push_back({field, first, stride});
    for (int item = 0; item < count; ++item) {
      for (int k = 0; k < (quaternion ? 1 : width); ++k) {
        action_links_.push_back(
            {first + item * width + k, stride,
             tape_inputs_.first(group) + offset + item * spacing + k,
             quaternion});
      }
    }
    first += problem.actions * stride;
  }
}

void RowLayout::SetAction(std::span<const double> inputs, int action,
                          mjData* d) const {
  for (const auto& [field, first, width] : blocks_)
    std::ranges::copy(inputs.subspan(first + action * width, width), d->*field);
}

}  // namespace mjgrad
