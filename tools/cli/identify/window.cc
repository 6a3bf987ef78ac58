#include "tools/cli/identify/window.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "mjgrad/report.h"
#include "mjgrad/rollout.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

constexpr double kMaxJacobianBytes = 2.0 * (1 << 30);
constexpr double kVelocityScale = 10;  // Of a position's, in 1/s.
constexpr double kStartSecant = 0.1;   // Of the coordinates', in scaled units.
constexpr double kProbe = 0.01;        // The secant that Roughness takes.
constexpr int kState = mjSTATE_QPOS | mjSTATE_QVEL | mjSTATE_ACT;

// state ⊕ (scales × offset).
std::vector<double> Plus(const mjModel* m, std::vector<double> state,
                         std::span<const double> offset,
                         std::vector<double> scales) {
  for (std::size_t i = 0; i < scales.size(); ++i) scales[i] *= offset[i];
  mj_integratePos(m, state.data(), scales.data(), 1);
  mju_addTo(state.data() + m->nq, scales.data() + m->nv, m->nv + m->na);
  return state;
}

// (state ⊖ origin) / scales.
std::vector<double> Minus(const mjModel* m, std::span<const double> state,
                          std::span<const double> origin,
                          std::span<const double> scales) {
  std::vector<double> offset(scales.size());
  mj_differentiatePos(m, offset.data(), 1, origin.data(), state.data());
  mju_sub(offset.data() + m->nv, state.data() + m->nq, origin.data() + m->nq,
          m->nv + m->na);
  for (std::size_t i = 0; i < scales.size(); ++i) offset[i] /= scales[i];
  return offset;
}

// q and −q are one rotation. Returns the sign that brings the reading of
// `sensor` in this row nearer to `simulated`.
double ReadingSign(const mjModel* m, const Recording& recording, int sensor,
                   int row, const double* simulated) {
  if (m->sensor_datatype[sensor] != mjDATATYPE_QUATERNION) return 1;
  double dot = 0;
  for (const Channel& channel : recording.channels) {
    if (channel.sensor == sensor && !std::isnan(channel.values[row])) {
      dot += channel.values[row] * simulated[channel.address];
    }
  }
  return dot < 0 ? -1 : 1;
}

// One step beyond the last row, so that its sensors see its own controls.
int StepsOf(const Window& window, int parts) {
  const int last = window.first_row + window.RowsInFirst(parts) - 1;
  return static_cast<int>(std::ceil(window.recording->positions[last])) -
         window.first_step() + 1;
}

}  // namespace

WindowSimulator::WindowSimulator(Parameters& parameters, const mjData* start,
                                 const StepOptions& options)
    : parameters_(parameters),
      m_(parameters.model()),
      options_(options),
      data_(MakeData(m_)),
      start_time_(start->time),
      scales_(2 * m_->nv + m_->na, 1) {
  mj_copyState(m_, start, data_.get(), mjSTATE_INTEGRATION);
  std::fill_n(scales_.begin() + m_->nv, m_->nv, kVelocityScale);
}

std::optional<WindowSimulator::Neighbors> WindowSimulator::MakeNeighbors(
    std::span<const double> offset) {
  const std::vector<double> center(parameters_.coordinates().begin(),
                                   parameters_.coordinates().end());
  Neighbors neighbors;
  for (int side = 0; side < 2; ++side) {
    std::vector<double> x = center;
    mju_addToScl(x.data(), offset.data(), 2 * side - 1, x.size());
    if (parameters_.SetCoordinates(x).ok()) {
      neighbors[side].reset(mj_copyModel(nullptr, m_));
    }
  }
  ThrowIfError(parameters_.SetCoordinates(center));
  if (neighbors[0] == nullptr || neighbors[1] == nullptr) return std::nullopt;
  return neighbors;
}

bool WindowSimulator::MoveTo(std::span<const double> coordinates,
                             double secant) {
  if (const Status status = parameters_.SetCoordinates(coordinates);
      !status.ok()) {
    failure_ = status.message();
    return false;
  }
  secant_ = secant;
  neighbors_.clear();
  for (int i = 0; secant > 0 && i < parameters_.size(); ++i) {
    std::vector<double> offset(parameters_.size());
    offset[i] = secant;
    std::optional<Neighbors> neighbors = MakeNeighbors(offset);
    if (!neighbors) return false;
    neighbors_.push_back(*std::move(neighbors));
  }
  return true;
}

bool WindowSimulator::Simulate(const mjModel* m, const Window& window,
                               int steps, RolloutResult& result) {
  const Recording& recording = *window.recording;
  mj_setState(m_, data_.get(), window.start.data(), kState);
  data_->time = start_time_ + window.first_step() * m_->opt.timestep;
  const bool linearizes = !result.jacobians.sensors_by_parameters.empty();
  const Status status = Rollout(
      m, data_.get(),
      {.steps = steps,
       .controls = std::span(recording.controls)
                       .subspan(window.first_step() * m_->nu, steps * m_->nu),
       .uses_sensors = linearizes,
       .options = options_,
       .parameters = linearizes ? &parameters_ : nullptr},
      result, workspace_);
  if (!status.ok()) {
    failure_ =
        absl::StrFormat("%s: simulating from %.12g s: %s", recording.name,
                        recording.times[window.first_row], status.message());
  }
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
  if (!Simulate(m_, window, steps, result)) return false;
  next.start.assign(states.end() - size, states.end());
  return true;
}

bool WindowSimulator::Differentiate(const Window& window, int steps, int nx) {
  sensors_.resize((steps + 1) * m_->nsensordata);
  by_start_.resize(sensors_.size() * nx);
  by_parameters_.resize(sensors_.size() * parameters_.size());
  RolloutResult result = {.sensors = sensors_,
                          .jacobians = {.sensors_by_parameters = by_parameters_,
                                        .sensors_by_start = by_start_}};
  return Simulate(m_, window, steps, result);
}

bool WindowSimulator::AddSensors(const mjModel* m, const Window& window,
                                 int steps, double scale,
                                 std::vector<double>& matrix, int column) {
  RolloutResult result = {.sensors = sensors_};
  if (!Simulate(m, window, steps, result)) return false;
  const std::size_t width = matrix.size() / sensors_.size();
  for (std::size_t i = 0; i < sensors_.size(); ++i) {
    matrix[i * width + column] += scale * sensors_[i];
  }
  return true;
}

bool WindowSimulator::TakeSecants(const Window& window, int steps, int nx) {
  sensors_.resize((steps + 1) * m_->nsensordata);
  by_start_.assign(sensors_.size() * nx, 0);
  by_parameters_.assign(sensors_.size() * parameters_.size(), 0);
  Window moved = {window.recording, window.first_row};
  for (int side = 0; side < 2; ++side) {
    const double step = (2 * side - 1) * secant_;
    for (int i = 0; i < parameters_.size(); ++i) {
      if (!AddSensors(neighbors_[i][side].get(), window, steps, 0.5 / step,
                      by_parameters_, i)) {
        return false;
      }
    }
    for (int i = 0; i < nx; ++i) {
      std::vector<double> offset(nx);
      offset[i] = kStartSecant * step;
      moved.start = Plus(m_, window.start, offset, scales_);
      if (!AddSensors(m_, moved, steps, 0.5 / (offset[i] * scales_[i]),
                      by_start_, i)) {
        return false;
      }
    }
  }
  RolloutResult result = {.sensors = sensors_};
  return Simulate(m_, window, steps, result);
}

double WindowSimulator::Roughness(std::span<const Window> windows, int parts,
                                  std::span<const double> weights) {
  // Unequal entries, so that no common scaling of the parameters cancels it.
  const int np = parameters_.size();
  std::vector<double> offset(np);
  for (int i = 0; i < np; ++i) offset[i] = std::cos(2.4 * i);
  mju_scl(offset.data(), offset.data(), kProbe / mju_norm(offset.data(), np),
          np);
  const std::optional<Neighbors> neighbors = MakeNeighbors(offset);
  if (!neighbors) return 0;

  double discrepancy = 0, size = kProbe * kProbe;  // A slope of 1 is as none.
  for (const Window& window : windows) {
    const int steps = StepsOf(window, parts);
    if (!Differentiate(window, steps, 0)) return 0;
    std::vector<double> changes(sensors_.size());
    if (!AddSensors((*neighbors)[0].get(), window, steps, -0.5, changes, 0) ||
        !AddSensors((*neighbors)[1].get(), window, steps, 0.5, changes, 0)) {
      return 0;
    }
    for (std::size_t i = 0; i < changes.size(); ++i) {
      const double weight = weights[i % weights.size()];
      const double predicted =
          mju_dot(&by_parameters_[i * np], offset.data(), np);
      discrepancy += std::pow(weight * (predicted - changes[i]), 2);
      size += std::pow(weight * changes[i], 2);
    }
  }
  return std::sqrt(discrepancy / size);
}

std::optional<LinearProblem> WindowSimulator::Linearize(
    Window& window, int parts, const Weights& weights) {
  const Recording& recording = *window.recording;
  const int nx = window.known_start ? 0 : scales_.size();
  const int np = parameters_.size();
  const std::size_t ns = m_->nsensordata;
  const int steps = StepsOf(window, parts);
  if (8.0 * steps * ns * (nx + np) > kMaxJacobianBytes) {
    throw Error(absl::StrFormat(
        "%s: the derivatives of %d steps need more than the limit of 2 GiB; "
        "use a shorter --window",
        recording.name, steps));
  }
  if (!(secant_ > 0 ? TakeSecants(window, steps, nx)
                    : Differentiate(window, steps, nx))) {
    return std::nullopt;
  }

  LinearProblem problem(nx + np);
  window.errors.clear();
  for (int row = window.first_row;
       row < window.first_row + window.RowsInFirst(parts); ++row) {
    const double position = recording.positions[row] - window.first_step();
    const int step = static_cast<int>(position);
    const double shares[] = {step + 1 - position, position - step};
    for (const Channel& channel : recording.channels) {
      if (std::isnan(channel.values[row])) {
        window.errors.push_back(std::numeric_limits<double>::quiet_NaN());
        continue;
      }
      const double sign =
          ReadingSign(m_, recording, channel.sensor, row, &sensors_[step * ns]);
      const std::span<double> entries = problem.AddRow();
      const double weight =
          weights.channels[channel.address] *
          weights.segments[window.Segment(row - window.first_row)];
      double error = -channel.values[row];
      for (int k = 0; k < 2 && shares[k] > 0; ++k) {
        const std::size_t at = (step + k) * ns + channel.address;
        const double scale = sign * shares[k] * weight;
        error += sign * shares[k] * sensors_[at];
        for (int i = 0; i < nx; ++i) {
          entries[i] += scale * scales_[i] * by_start_[at * nx + i];
        }
        mju_addToScl(&entries[nx], &by_parameters_[at * np], scale, np);
      }
      entries.back() = weight * error;
      window.errors.push_back(error);
    }
  }
  return problem;
}

std::optional<LinearProblem> WindowSimulator::Project(
    Window& window, int parts, const Weights& weights,
    std::span<const double> anchor) {
  if (window.known_start) return Linearize(window, parts, weights);

  const int nx = scales_.size();
  const std::vector<double> origin = window.start;
  Window trial = window;
  std::optional<LinearProblem> last, best;
  // Rotations are differentiated at the trial state and not at the origin. That
  // changes the steps a little, and the minimum not at all.
  const Minimization minimization = {
      .evaluate =
          [&](std::span<const double> offset) -> std::optional<LinearProblem> {
        trial.start = Plus(m_, origin, offset, scales_);
        last = Linearize(trial, parts, weights);
        if (!last) return std::nullopt;
        last->AddPrior(Minus(m_, trial.start, anchor, scales_), 1);
        return last->First(nx);
      },
      .accept =
          [&](const LinearProblem&) {
            window = trial;
            best = std::move(last);
          },
      .radius = 0.3,
      .max_iterations = 10,
      .absolute_tolerance = 1e-3,
      .relative_tolerance = 1e-3};
  const std::optional<LinearProblem> at_start =
      Minimize(minimization, std::vector<double>(nx));
  if (!at_start) return std::nullopt;

  // Eliminating takes one more linear step. Beyond the tolerance that step
  // cannot be trusted, so its gain stays in the cost.
  LinearProblem projected = best->Eliminate(nx);
  projected.AddRow().back() = std::sqrt(std::max(
      0.0, at_start->RemovableCost() - minimization.absolute_tolerance -
               minimization.relative_tolerance * at_start->Cost()));
  return projected;
}

}  // namespace mjgrad::tools
