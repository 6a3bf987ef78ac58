#include "tools/identification/window.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <functional>
#include <map>
#include <new>
#include <span>
#include <vector>

#include "absl/strings/str_format.h"
#include "mjgrad/report.h"
#include "mjgrad/rollout.h"
#include "tools/identification/noise.h"
#include "tools/identification/state_readings.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

constexpr double kMaxJacobianBytes = 2.0 * (1 << 30);

// A reading cannot change by much more than its sensor's spread. If its slope
// says that it does within this step of the unknowns, the slope is no trend.
constexpr double kTrendStep = 0.3;

// A large change in entry i of the tangent state: 1, or 10/s for a velocity.
double LargeChange(const mjModel* m, int i) {
  return i >= m->nv && i < 2 * m->nv ? 10 : 1;
}

// q and −q are one rotation. Returns the sign that brings the reading of
// `sensor` in this row nearer to `simulated`.
double ReadingSign(const Recording& recording, int sensor, int row,
                   const double* simulated) {
  double dot = 0;
  for (const Channel& channel : recording.channels) {
    if (channel.sensor == sensor && !std::isnan(channel.values[row])) {
      dot += channel.values[row] * simulated[channel.address];
    }
  }
  return dot < 0 ? -1 : 1;
}

// One step beyond the last row, so that its sensors see its own controls.
int StepsOf(const Window& window, int rows) {
  const double last = window.recording->positions[window.first_row + rows - 1];
  return static_cast<int>(std::ceil(last)) - window.first_step() + 1;
}

}  // namespace

void Window::MoveStart(std::span<const double> offset) {
  std::vector<double> change(offset.begin(), offset.end());
  for (int i = 0; i < std::ssize(change); ++i) change[i] *= LargeChange(m, i);
  mj_integratePos(m, start.data(), change.data(), 1);
  mju_addTo(start.data() + m->nq, change.data() + m->nv, m->nv + m->na);
}

std::vector<double> Window::OffsetFromAnchor() const {
  if (known_start) return {};
  std::vector<double> offset(start_size());
  mj_differentiatePos(m, offset.data(), 1, anchor.data(), start.data());
  mju_sub(offset.data() + m->nv, start.data() + m->nq, anchor.data() + m->nq,
          m->nv + m->na);
  for (int i = 0; i < std::ssize(offset); ++i) offset[i] /= LargeChange(m, i);
  return offset;
}

WindowSimulator::WindowSimulator(const Simulation& simulation)
    : simulation_(simulation),
      parameters_(simulation.unknowns->models()[simulation.model]),
      m_(parameters_.model()),
      data_(mj_makeData(m_)) {
  if (data_ == nullptr) throw std::bad_alloc();
}

// A delayed actuator remembers the logged controls, and a sampled sensor keeps
// its phase. Before the log there is what mj_resetData leaves.
void WindowSimulator::SetHistory(const Window& window) {
  const double h = m_->opt.timestep;
  const std::vector<double>& controls =
      window.recording->inputs[static_cast<int>(Field::kControl)];
  for (int id = 0; id < m_->nactuator; ++id) {
    const int count = m_->actuator_history[2 * id];
    if (count == 0) continue;
    std::vector<double> times(count), values(count);
    const int address = m_->actuator_ctrladr[id];
    for (int k = 0; k < count; ++k) {
      times[k] = data_->time - (count - k) * h;
      const int step = window.first_step() - (count - k);
      if (step < 0) continue;
      values[k] = controls.empty() ? data_->ctrl[address]
                                   : controls[step * m_->nu + address];
    }
    mj_initCtrlHistory(m_, data_.get(), id, times.data(), values.data());
  }
  for (int id = 0; id < m_->nsensor; ++id) {
    const double period = m_->sensor_interval[2 * id];
    if (m_->sensor_history[2 * id] == 0 || period <= 0) continue;
    double& last_tick = data_->history[m_->sensor_historyadr[id]];
    last_tick += std::floor(window.first_step() * h / period) * period;
  }
}

bool WindowSimulator::Run(const Window& window, int steps, bool smooth,
                          RolloutResult& result, const Loss& watch) {
  const Recording& recording = *window.recording;
  mj_copyState(m_, simulation_.keyframe.get(), data_.get(),
               mjSTATE_INTEGRATION);
  mj_setState(m_, data_.get(), window.start.data(), kMotionState);
  data_->time += window.first_step() * m_->opt.timestep;
  if (window.first_step() > 0) SetHistory(window);
  const auto input = [&](Field field) {
    const std::span rows = recording.inputs[static_cast<int>(field)];
    const std::size_t width = rows.size() / recording.steps();
    return rows.subspan(window.first_step() * width, steps * width);
  };
  const Status status =
      Rollout(m_, data_.get(),
              {.steps = steps,
               .controls = input(Field::kControl),
               .running_loss = watch,
               .uses_sensors = !result.jacobians.sensors_by_parameters.empty(),
               .options = {.time_of_impact = simulation_.time_of_impact,
                           .smooth = smooth},
               .parameters = &parameters_,
               .external = {.qfrc_applied = input(Field::kJointForce),
                            .xfrc_applied = input(Field::kBodyForce),
                            .mocap_pos = input(Field::kMocapPosition),
                            .mocap_quat = input(Field::kMocapRotation)}},
              result, workspace_);
  if (!status.ok()) {
    failure_ =
        absl::StrFormat("%s: simulating from %.12g s: %s", recording.name,
                        recording.times[window.first_row], status.message());
  }
  smoothed_ |= workspace_.report().Has(Note::Kind::kSmoothed);
  for (const Note& note : workspace_.report().notes()) {
    if (fallback_.empty() && (note.kind == Note::Kind::kFallback ||
                              note.kind == Note::Kind::kSensorFallback)) {
      fallback_ = note.text;
    }
  }
  return status.ok();
}

bool WindowSimulator::Continue(const Window& window, Window& next) {
  const int steps = next.first_step() - window.first_step();
  const std::size_t size = window.start.size();
  std::vector<double> states((steps + 1) * size);
  RolloutResult result = {.states = states};
  if (!Run(window, steps, /*smooth=*/false, result)) return false;
  next.start.assign(states.end() - size, states.end());
  return true;
}

void WindowSimulator::Play(
    const Window& window, int steps,
    const std::function<void(const RolloutPoint&)>& watch) {
  RolloutResult result;
  Run(window, steps, /*smooth=*/false, result,
      [&](const RolloutPoint& point, const PointGradient&) {
        watch(point);
        return 0.0;
      });
}

template <typename Visit>
void WindowSimulator::Compare(Window& window, int rows,
                              const Visit& visit) const {
  const Recording& recording = *window.recording;
  window.errors.clear();
  for (int row = window.first_row; row < window.first_row + rows; ++row) {
    const double position = recording.positions[row] - window.first_step();
    const int step = static_cast<int>(position);
    for (const Channel& channel : recording.channels) {
      if (std::isnan(channel.values[row]) ||
          (channel.sensor < m_->nsensor &&
           position < simulation_.blind_steps[channel.sensor])) {
        window.errors.push_back(NAN);
        continue;
      }
      const double sign = channel.quaternion
                              ? ReadingSign(recording, channel.sensor, row,
                                            &readings_[step * width_])
                              : 1;
      const std::array shares = {sign * (step + 1 - position),
                                 sign * (position - step)};
      const std::size_t at = step * width_ + channel.address;
      window.errors.push_back(shares[0] * readings_[at] +
                              shares[1] * readings_[at + width_] -
                              channel.values[row]);
      visit(channel, row, window.errors.back(), at, shares);
    }
  }
}

bool WindowSimulator::Read(const Window& window, int rows,
                           const Slopes* slopes) {
  const int steps = StepsOf(window, rows);
  const std::size_t nx = slopes == nullptr ? 0 : window.start_size();
  const std::size_t np = slopes == nullptr ? 0 : parameters_.size();
  const bool with_state =
      window.recording->channels.back().sensor >= m_->nsensor;
  width_ = m_->nsensordata + (with_state ? window.start.size() : 0);
  if (8.0 * steps * width_ * (nx + np) > kMaxJacobianBytes) {
    throw Error(absl::StrFormat(
        "%s: the derivatives of %d steps need more than the limit of 2 GiB; "
        "use a shorter window",
        window.recording->name, steps));
  }
  const std::size_t points = steps + 1;
  readings_.resize(points * m_->nsensordata);
  by_start_.resize(readings_.size() * nx);
  by_parameters_.resize(readings_.size() * np);
  const std::size_t tangents = with_state ? points * (2 * m_->nv + m_->na) : 0;
  std::vector<double> states(with_state ? points * window.start.size() : 0),
      states_by_start(tangents * nx), states_by_parameters(tangents * np);
  RolloutResult result = {
      .states = states,
      .sensors = readings_,
      .jacobians = {.sensors_by_parameters = by_parameters_,
                    .sensors_by_start = by_start_,
                    .states_by_parameters = states_by_parameters,
                    .states_by_start = states_by_start}};
  if (!Run(window, steps, slopes != nullptr && slopes->smooth, result)) {
    return false;
  }
  if (with_state) {
    AppendStates(m_, states, readings_);
    AppendStateSlopes(m_, states, states_by_start, by_start_);
    AppendStateSlopes(m_, states, states_by_parameters, by_parameters_);
  }
  return true;
}

bool WindowSimulator::Simulate(Window& window, int rows) {
  if (!Read(window, rows, nullptr)) return false;
  Compare(window, rows, [](const auto&...) {});
  return true;
}

bool WindowSimulator::Linearize(Window& window, int rows, const Noise& noise,
                                const Slopes& slopes,
                                std::map<int, LinearProblem>& blocks) {
  // Smoothed slopes that overflow give way to the exact ones.
  const Slopes exact;
  if (!Read(window, rows, &slopes) &&
      !(slopes.smooth && Read(window, rows, &exact))) {
    return false;
  }
  const std::vector<Unknowns::Link> links =
      simulation_.unknowns->LinksOf(simulation_.model);
  const int nx = window.start_size(), np = parameters_.size();
  const int n = simulation_.unknowns->size();
  const double length = window.recording->times.size();
  const double count =
      slopes.block_rows > 0 ? std::round(length / slopes.block_rows) : 0;
  blocks.clear();
  Compare(window, rows,
          [&](const Channel& channel, int row, double error, std::size_t at,
              std::array<double, 2> shares) {
            const auto block = static_cast<int>(row * count / length);
            const std::span<double> entries =
                blocks.try_emplace(block, nx + n).first->second.AddRow();
            for (const double share : shares) {
              for (int i = 0; i < nx; ++i) {
                entries[i] +=
                    share * LargeChange(m_, i) * by_start_[at * nx + i];
              }
              for (const auto [coordinate, unknown, factor] : links) {
                entries[nx + unknown] +=
                    share * factor * by_parameters_[at * np + coordinate];
              }
              at += width_;
            }
            entries.back() = error;
            double weight = noise.Weight(channel, error);
            if (slopes.trend) {
              weight /= 1 + std::pow(kTrendStep * mju_norm(&entries[nx], n) /
                                         noise.spread(channel),
                                     2);
            }
            mju_scl(entries.data(), entries.data(), weight, entries.size());
          });
  return true;
}

}  // namespace mjgrad::tools
