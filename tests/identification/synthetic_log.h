// Makes logs with mj_step alone, so that they owe nothing to the code that fits
// them.

#ifndef MJGRAD_TESTS_IDENTIFICATION_SYNTHETIC_LOG_H_
#define MJGRAD_TESTS_IDENTIFICATION_SYNTHETIC_LOG_H_

#include <mujoco/mujoco.h>

#include <cmath>
#include <cstddef>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tools/identification/headings.h"
#include "tools/identification/log.h"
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
  std::function<void(mjData*)> before_row;  // May set other inputs, or a start.
  std::vector<Field> fields = {Field::kControl, Field::kSensor};
};

struct SyntheticLog {
  LogTable table;
  int steps_in_contact = 0;

  std::string Csv() const {
    std::string csv = "time";
    for (const LogColumn& column : table.columns) csv += "," + column.name;
    for (std::size_t row = 0; row < table.times.size(); ++row) {
      absl::StrAppendFormat(&csv, "\n%.6f", table.times[row]);
      for (const LogColumn& column : table.columns) {
        absl::StrAppendFormat(&csv, ",%.12f", column.values[row]);
      }
    }
    return csv + '\n';
  }
};

inline SyntheticLog Record(const mjModel* m, const Experiment& experiment) {
  SyntheticLog log;
  for (const Field field : experiment.fields) {
    for (const std::string& name : Headings(m, field).NotTaken()) {
      log.table.columns.push_back({field, name});
    }
  }
  const DataPtr d = MakeData(m), before = MakeData(m);
  mj_resetDataKeyframe(m, d.get(), 0);
  std::mt19937 random(experiment.seed);
  std::normal_distribution<double> normal;
  for (int step = 0; step * m->opt.timestep <= experiment.duration; ++step) {
    const bool logged = step % experiment.stride == 0;
    for (int i = 0; logged && i < m->nu; ++i) {
      d->ctrl[i] = experiment.control(i, d->time);
    }
    if (logged && experiment.before_row) experiment.before_row(d.get());
    mj_copyState(m, d.get(), before.get(), mjSTATE_INTEGRATION);
    mj_step(m, d.get());  // Its sensors are those at the step's start.
    log.steps_in_contact += d->nefc > 0 && d->ncon > 0;
    if (!logged) continue;
    log.table.times.push_back(before->time);
    auto column = log.table.columns.begin();
    for (const Field field : experiment.fields) {
      const bool sensed = field == Field::kSensor;
      for (const double value :
           FieldOf(m, (sensed ? d : before).get(), field)) {
        (column++)->values.push_back(
            sensed ? value + experiment.noise * normal(random) : value);
      }
    }
  }
  return log;
}

}  // namespace mjgrad::tools

#endif  // MJGRAD_TESTS_IDENTIFICATION_SYNTHETIC_LOG_H_
