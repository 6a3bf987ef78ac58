// Fits a model to its own logs, from wrong starting values.

#ifndef MJGRAD_TESTS_IDENTIFICATION_FIT_FIXTURE_H_
#define MJGRAD_TESTS_IDENTIFICATION_FIT_FIXTURE_H_

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "mjgrad/parameters.h"
#include "tests/identification/synthetic_log.h"
#include "tools/identification/identification.h"
#include "tools/support/error.h"
#include "tools/support/model.h"

namespace mjgrad::tools {

class FitTest : public ::testing::Test {
 protected:
  // Adds a log of the true model.
  void Log(SpecPtr spec, const Experiment& experiment) {
    spec_ = std::move(spec);
    logs_.push_back(Record(Compile(spec_.get()).get(), experiment));
  }

  // The names give the wrong starting values.
  void Identify(const std::vector<std::string>& names) {
    std::vector<std::string> bare;
    bare.reserve(names.size());
    for (const std::string& name : names) {
      bare.push_back(name.substr(0, name.find('=')));
    }
    Parameters truth;
    ThrowIfError(truth.Select(spec_.get(), bare));
    truth_.assign(truth.values().begin(), truth.values().end());
    Identification identification(spec_.get(), names, options_);
    for (const SyntheticLog& log : logs_) {
      identification.AddLog(log.table, "log", /*held_out=*/false);
    }
    for (const SyntheticLog& log : held_out_) {
      identification.AddLog(log.table, "other", /*held_out=*/true);
    }
    fit_ = identification.Run();
    estimates_ = fit_.estimates;
    for (std::size_t i = 0; i < truth_.size(); ++i) {
      if (truth_[i] == 0) continue;
      worst_error_ =
          std::max(worst_error_, std::abs(estimates_[i].value / truth_[i] - 1));
    }
    RecordProperty("worst_error", absl::StrFormat("%.1e", worst_error_));
  }

  void ExpectWithin(double share) const {
    EXPECT_TRUE(fit_.ok()) << DescribeFit(fit_);
    EXPECT_EQ(fit_.fallback, "");
    for (std::size_t i = 0; i < truth_.size(); ++i) {
      SCOPED_TRACE(estimates_[i].label);
      EXPECT_EQ(estimates_[i].verdict, Estimate::Verdict::kDetermined);
      EXPECT_NEAR(estimates_[i].value, truth_[i], share * std::abs(truth_[i]));
    }
  }

  // The RMS of the errors, in their own standard deviations.
  double ErrorInSigmas() const {
    double sum = 0;
    for (std::size_t i = 0; i < truth_.size(); ++i) {
      sum +=
          std::pow((estimates_[i].value - truth_[i]) / estimates_[i].sigma, 2);
    }
    return std::sqrt(sum / truth_.size());
  }

  SpecPtr spec_;
  std::vector<SyntheticLog> logs_, held_out_;
  FitOptions options_;
  Fit fit_;
  std::vector<Estimate> estimates_;
  std::vector<double> truth_;
  double worst_error_ = 0;
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TESTS_IDENTIFICATION_FIT_FIXTURE_H_
