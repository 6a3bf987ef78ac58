#include "plugin/sensors/supplied_sensors.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <span>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "mjgrad/sensors.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/caller.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {
namespace {

bool IsCutOff(const mjModel* m, int id, double value) {
  const double cutoff = m->sensor_cutoff[id];
  const int type = m->sensor_datatype[id];
  return cutoff > 0 && (type == mjDATATYPE_REAL
                            ? std::abs(value) >= cutoff
                            : type == mjDATATYPE_POSITIVE && value >= cutoff);
}

int SensorOfRow(const mjModel* m, int row) {
  const std::span addresses(m->sensor_adr, m->nsensor);
  return std::ranges::upper_bound(addresses, row) - addresses.begin() - 1;
}

}  // namespace

void SuppliedSensors::Keep(std::span<const double> row_of_partials, int row,
                           int first_by) {
  for (int i = 0; i < std::ssize(row_of_partials); ++i) {
    if (row_of_partials[i] != 0)
      slopes_.push_back({row, first_by + i, row_of_partials[i]});
  }
}

absl::Status SuppliedSensors::Ask(const Stage& stage,
                                  const SensorOptions& options, int id,
                                  std::span<char> needed, bool& given) {
  using enum InputGroup;
  const mjModel* m = stage.m();
  const TracedInputs& inputs = stage.inputs();
  const int dim = m->sensor_dim[id];
  struct Block {
    int first_by;
    mjtSize columns;
    std::span<double> matrix;
  };
  const auto if_active = [&](InputGroup group) {
    const bool active = std::ranges::any_of(inputs[group], &Var::active);
    return Block{inputs.first(group), active ? inputs.size(group) : 0};
  };
  std::array<Block, 6> blocks = {{{inputs.first(kPosition), TangentSize(m)},
                                  {inputs.first(kCtrl), m->nu},
                                  {inputs.size(), m->nsensordata},
                                  if_active(kJointForce),
                                  if_active(kBodyForce),
                                  if_active(kMocap)}};
  std::size_t size = 0;
  for (const Block& block : blocks) size += dim * block.columns;
  partials_.assign(size, 0);
  size = 0;
  for (Block& block : blocks) {
    block.matrix = std::span(partials_).subspan(size, dim * block.columns);
    size += block.matrix.size();
  }
  MJGRAD_RETURN_IF_ERROR(Caller::Run(
      m, stage.simulator().d(), [&](const mjModel* model, mjData* d) {
        given = options.user_jacobian(
            model, d, id,
            {blocks[0].matrix,
             blocks[1].matrix,
             blocks[2].matrix,
             {blocks[3].matrix, blocks[4].matrix, blocks[5].matrix}});
      }));
  if (!given) return absl::OkStatus();

  const std::size_t first_slope = slopes_.size();
  for (int k = 0, row = m->sensor_adr[id]; k < dim; ++k, ++row) {
    if (IsCutOff(m, id, stage.d()->sensordata[row])) continue;
    for (const auto& [first_by, columns, matrix] : blocks)
      Keep(matrix.subspan(k * columns, columns), row, first_by);
  }
  for (const Slope& slope : std::span(slopes_).subspan(first_slope)) {
    if (!std::isfinite(slope.value)) {
      return absl::InvalidArgumentError(
          absl::StrFormat("user_jacobian gave %v a partial derivative of %g",
                          Element{m, mjOBJ_SENSOR, id}, slope.value));
    }
    if (slope.by < inputs.size()) continue;
    const int source = SensorOfRow(m, slope.by - inputs.size());
    if (m->sensor_type[source] == mjSENS_USER) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "user_jacobian gave %v a partial derivative by %v, a user sensor; "
          "give it by what that one reads",
          Element{m, mjOBJ_SENSOR, id}, Element{m, mjOBJ_SENSOR, source}));
    }
    needed[source] = 1;
  }
  return absl::OkStatus();
}

void SuppliedSensors::Trace(const Stage& stage,
                            std::span<Var> sensordata) const {
  const std::span<const Var> inputs = stage.inputs().all();
  const int count = static_cast<int>(inputs.size());
  for (auto slope = slopes_.begin(); slope != slopes_.end();) {
    const int row = slope->row;
    Sum sum;
    for (; slope != slopes_.end() && slope->row == row; ++slope) {
      sum.AddTangent(slope->value, slope->by < count
                                       ? inputs[slope->by]
                                       : sensordata[slope->by - count]);
    }
    sensordata[row] = WithValue(sensordata[row].value, sum.Total());
  }
}

}  // namespace mjgrad
