#include "plugin/converged_step/history.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "absl/functional/function_ref.h"
#include "plugin/math/var.h"

namespace mjgrad {

HistoryBuffer::HistoryBuffer(const mjData* d, int address, const int* format,
                             int width)
    : address_(address),
      size_(format[0]),
      interpolation_(format[1]),
      width_(width),
      cursor_(static_cast<int>(d->history[address + 1])),
      times_(d->history + address + 2) {}

HistoryBuffer HistoryBuffer::OfActuator(const mjModel* m, const mjData* d,
                                        int id) {
  return {d, m->actuator_historyadr[id], m->actuator_history + 2 * id, 1};
}

HistoryBuffer HistoryBuffer::OfSensor(const mjModel* m, const mjData* d,
                                      int id) {
  return {d, m->sensor_historyadr[id], m->sensor_history + 2 * id,
          m->sensor_dim[id]};
}

std::array<HistoryBuffer::Tap, 4> HistoryBuffer::Taps(double time) const {
  const auto only = [this](int sample) {
    return std::array<Tap, 4>{{{EntryOf(sample), 1}}};
  };
  if (time <= TimeOf(0) + mjMINVAL) return only(0);
  if (time >= newest_time() - mjMINVAL) return only(size_ - 1);
  const int after = *std::ranges::partition_point(
      std::views::iota(0, size_), [&](int i) { return TimeOf(i) < time; });
  const int before = after - 1;
  if (TimeOf(after) - time < mjMINVAL) return only(after);
  if (interpolation_ == kHold) return only(before);

  const double gap = TimeOf(after) - TimeOf(before);
  const double x = (time - TimeOf(before)) / gap;
  if (interpolation_ == kLinear)
    return {{{EntryOf(before), 1 - x, -1 / gap}, {EntryOf(after), x, 1 / gap}}};

  // A Hermite spline. The slope at a sample is that of the chord between its
  // neighbours, or zero at an end of the buffer.
  const int first = std::max(before - 1, 0);
  const int last = std::min(after + 1, size_ - 1);
  const double in = first < before ? gap / (TimeOf(after) - TimeOf(first)) : 0;
  const double out = last > after ? gap / (TimeOf(last) - TimeOf(before)) : 0;
  const double blend = x * x * (3 - 2 * x);
  const double lead = in * x * (1 - x) * (1 - x);
  const double trail = out * x * x * (x - 1);
  const double blend_rate = 6 * x * (1 - x) / gap;
  const double lead_rate = in * (1 - x) * (1 - 3 * x) / gap;
  const double trail_rate = out * x * (3 * x - 2) / gap;
  return {{{EntryOf(first), -lead, -lead_rate},
           {EntryOf(before), 1 - blend - trail, -blend_rate - trail_rate},
           {EntryOf(after), blend + lead, blend_rate + lead_rate},
           {EntryOf(last), trail, trail_rate}}};
}

Var HistoryBuffer::Read(const Var& time, int component,
                        absl::FunctionRef<Var(int)> sample) const {
  Sum sum;
  for (const Tap& tap : Taps(time.value)) {
    if (tap.weight != 0)
      sum.AddScaled(tap.weight, sample(tap.entry + component));
  }
  if (!time.active()) return sum.Total();

  // A delay of whole steps reads at a corner of the linear interpolant, to
  // within the rounding of the clock. The slope is the mean of both sides.
  constexpr double kClockRounding = 1e-10;  // s
  for (const double side : {-kClockRounding, kClockRounding}) {
    for (const Tap& tap : Taps(time.value + side)) {
      if (tap.rate != 0)
        sum.AddTangent(tap.rate / 2 * sample(tap.entry + component).value,
                       time);
    }
  }
  return sum.Total();
}

int HistoryBuffer::Append(double time,
                          absl::FunctionRef<void(int, double)> set) const {
  if (time <= newest_time()) return EntryOf(size_ - 1);
  set(address_ + 1, PlaceOf(0));
  set(address_ + 2 + PlaceOf(0), time);
  return EntryOf(0);
}

bool HasDelayedActuators(const mjModel* m) {
  return m->nhistory > 0 &&
         std::any_of(m->actuator_delay, m->actuator_delay + m->nactuator,
                     [](double delay) { return delay != 0; });
}

void ForEachControlRead(const mjModel* m, const mjData* d,
                        absl::FunctionRef<void(int)> visit) {
  // RK4 reads again in the middle and at the end of the step.
  const int reads = m->opt.integrator == mjINT_RK4 ? 3 : 1;
  for (int id = 0; id < m->nactuator; ++id) {
    if (m->actuator_delay[id] == 0) continue;
    const HistoryBuffer buffer = HistoryBuffer::OfActuator(m, d, id);
    for (int k = 0; k < reads; ++k) {
      const double time = d->time + 0.5 * k * m->opt.timestep;
      for (const auto& tap : buffer.Taps(time - m->actuator_delay[id])) {
        if (tap.weight != 0) visit(tap.entry);
      }
    }
  }
}

}  // namespace mjgrad
