// Makes logs with mj_step alone, so that they owe nothing to the code that fits
// them.

#ifndef MJGRAD_TESTS_TOOLS_IDENTIFY_FIXTURE_H_
#define MJGRAD_TESTS_TOOLS_IDENTIFY_FIXTURE_H_

#include <mujoco/mujoco.h>

#include <cmath>
#include <functional>
#include <random>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tools/support/model.h"

namespace mjgrad::tools {

struct Experiment {
  double duration = 1;  // In s.
  int stride = 1;       // Steps from one row to the next.
  double noise = 0;     // Standard deviation, on every reading.
  int seed = 1;
  std::function<double(int actuator, double time)> control = [](int i,
                                                                double time) {
    return 0.6 * std::sin((2 + 0.7 * i) * time) +
           0.2 * std::sin((13 - i) * time);
  };
};

struct SyntheticLog {
  std::string csv;
  int steps_in_contact = 0;
};

inline SyntheticLog Record(const mjModel* m, const Experiment& experiment) {
  SyntheticLog log = {"time"};
  for (int i = 0; i < m->nu; ++i) {
    absl::StrAppend(&log.csv, ",ctrl.", mj_id2name(m, mjOBJ_ACTUATOR, i));
  }
  for (int i = 0; i < m->nsensor; ++i) {
    for (int k = 0; k < m->sensor_dim[i]; ++k) {
      absl::StrAppend(&log.csv, ",sensor.", mj_id2name(m, mjOBJ_SENSOR, i));
      if (m->sensor_dim[i] > 1) absl::StrAppend(&log.csv, ".", k);
    }
  }
  const DataPtr d = MakeData(m);
  mj_resetDataKeyframe(m, d.get(), 0);
  std::mt19937 random(experiment.seed);
  std::normal_distribution<double> normal;
  for (int step = 0; step * m->opt.timestep <= experiment.duration; ++step) {
    const bool logged = step % experiment.stride == 0;
    if (logged) absl::StrAppendFormat(&log.csv, "\n%.6f", d->time);
    for (int i = 0; logged && i < m->nu; ++i) {
      d->ctrl[i] = experiment.control(i, d->time);
      absl::StrAppendFormat(&log.csv, ",%.12f", d->ctrl[i]);
    }
    mj_step(m, d.get());  // Its sensors are those at the step's start.
    log.steps_in_contact += d->nefc > 0 && d->ncon > 0;
    for (int i = 0; logged && i < m->nsensordata; ++i) {
      absl::StrAppendFormat(
          &log.csv, ",%.12f",
          d->sensordata[i] + experiment.noise * normal(random));
    }
  }
  log.csv += '\n';
  return log;
}

}  // namespace mjgrad::tools

#endif  // MJGRAD_TESTS_TOOLS_IDENTIFY_FIXTURE_H_
