#include "tools/identification/state_readings.h"

#include <mujoco/mujoco.h>

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tools/identification/recording.h"

namespace mjgrad::tools {
namespace {

// The sizes of the vectors (3), quaternions (4) and numbers that make up qpos.
std::vector<int> PositionSizes(const mjModel* m) {
  std::vector<int> sizes;
  for (const int type : std::span(m->jnt_type, m->njnt)) {
    if (type == mjJNT_FREE) sizes.push_back(3);
    sizes.push_back(type == mjJNT_FREE || type == mjJNT_BALL ? 4 : 1);
  }
  return sizes;
}

// Moves the first `count` numbers of `from` to the end of `to`.
void Transfer(std::span<const double>& from, std::size_t count,
              std::vector<double>& to) {
  to.insert(to.end(), from.begin(), from.begin() + count);
  from = from.subspan(count);
}

}  // namespace

std::vector<Channel> StateChannels(const mjModel* m) {
  std::vector<Channel> channels;
  int sensor = m->nsensor;
  const auto add = [&](const char* field, mjtStage stage,
                       const std::vector<int>& sizes) {
    int next = 0;
    for (const int size : sizes) {
      const std::string first = absl::StrCat(field, ".", next);
      for (int k = 0; k < size; ++k) {
        channels.push_back(
            {.name = absl::StrCat(field, ".", next++),
             .sensor_name = first,
             .sensor = sensor,
             .address = static_cast<int>(m->nsensordata + channels.size()),
             .stage = stage,
             .quaternion = size == 4});
      }
      ++sensor;
    }
  };
  std::vector<int> sizes = PositionSizes(m);
  add("qpos", mjSTAGE_POS, sizes);
  for (int& size : sizes) size -= size == 4;
  add("qvel", mjSTAGE_VEL, sizes);
  add("act", mjSTAGE_VEL, std::vector<int>(m->na, 1));
  return channels;
}

void AppendStates(const mjModel* m, std::span<const double> states,
                  std::vector<double>& sensors) {
  std::vector<double> both;
  for (std::span<const double> rest = sensors; !states.empty();) {
    Transfer(rest, m->nsensordata, both);
    Transfer(states, m->nq + m->nv + m->na, both);
  }
  sensors = std::move(both);
}

void AppendStateSlopes(const mjModel* m, std::span<const double> states,
                       std::span<const double> of_states,
                       std::vector<double>& of_sensors) {
  const std::size_t steps = states.size() / (m->nq + m->nv + m->na);
  const std::size_t width = of_states.size() / (steps * (2 * m->nv + m->na));
  const std::vector<int> sizes = PositionSizes(m);
  std::vector<double> both;
  for (std::span<const double> rest = of_sensors; !of_states.empty();) {
    Transfer(rest, m->nsensordata * width, both);
    for (const int size : sizes) {
      if (size == 4) {  // dq = ½ q ⊗ (0, dθ), with dθ in the local frame.
        both.resize(both.size() + 4 * width);
        const std::span rows = std::span(both).last(4 * width);
        for (std::size_t i = 0; i < width; ++i) {
          const std::array turn = {of_states[i], of_states[width + i],
                                   of_states[2 * width + i]};
          std::array<double, 4> change;
          mju_mulQuatAxis(change.data(), states.data(), turn.data());
          for (int k = 0; k < 4; ++k) rows[k * width + i] = change[k] / 2;
        }
        of_states = of_states.subspan(3 * width);
      } else {
        Transfer(of_states, size * width, both);
      }
      states = states.subspan(size);
    }
    Transfer(of_states, (m->nv + m->na) * width, both);
    states = states.subspan(m->nv + m->na);
  }
  of_sensors = std::move(both);
}

}  // namespace mjgrad::tools
