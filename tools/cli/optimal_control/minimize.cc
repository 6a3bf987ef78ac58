#include "tools/cli/optimal_control/minimize.h"

#include <lbfgs.h>
#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <exception>
#include <iterator>
#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "absl/strings/str_format.h"
#include "tools/support/cpu_time.h"

namespace mjgrad::tools {
namespace {

// libLBFGS always starts with a step of length 1, so it works on
// y = (x − origin) / unit.
class Search {
 public:
  Search(const Objective& objective, std::span<const double> guess,
         const MinimizeOptions& options)
      : objective_(objective),
        options_(options),
        x_(guess.begin(), guess.end()),
        best_{.x = x_} {}

  bool spent() const {
    return error_ || loss() < options_.good_enough ||
           std::ssize(best_.losses) >= options_.max_evaluations;
  }

  double loss() const {
    return best_.losses.empty() ? std::numeric_limits<double>::infinity()
                                : best_.losses.back();
  }

  const Minimum& best() const { return best_; }

  // Runs from the best point until a line search fails.
  void Descend(double unit) {
    origin_ = best_.x;
    unit_ = unit;
    lbfgs_parameter_t parameters;
    lbfgs_parameter_init(&parameters);
    parameters.m = 30;
    parameters.epsilon = 1e-10 * unit;
    // At a kink no step need meet the strong Wolfe conditions.
    parameters.linesearch = LBFGS_LINESEARCH_BACKTRACKING_WOLFE;
    parameters.max_linesearch = 15;

    // A build with SSE needs aligned memory, in multiples of 16 entries.
    const int size = static_cast<int>((x_.size() + 15) / 16 * 16);
    const std::unique_ptr<double, void (*)(double*)> y(lbfgs_malloc(size),
                                                       lbfgs_free);
    std::fill_n(y.get(), size, 0);
    lbfgs(size, y.get(), nullptr, Evaluate, nullptr, this, &parameters);
    if (error_) std::rethrow_exception(error_);
  }

 private:
  static double Evaluate(void* instance, const double* y, double* gradient,
                         int size, double /*step*/) {
    Search& search = *static_cast<Search*>(instance);
    std::fill_n(gradient, size, 0);
    try {
      if (!search.spent()) return search.LossAt(y, gradient);
    } catch (...) {
      search.error_ = std::current_exception();  // It must not unwind C frames.
    }
    // Fails the line search, which is the only way to stop inside one.
    return std::numeric_limits<double>::infinity();
  }

  double LossAt(const double* y, double* gradient) {
    const int size = static_cast<int>(x_.size());
    mju_addScl(x_.data(), origin_.data(), y, unit_, size);
    const double value = objective_(x_, std::span(gradient, size));
    mju_scl(gradient, gradient, unit_, size);
    if (value < loss()) best_.x = x_;
    best_.losses.push_back(std::min(loss(), value));
    if (const std::size_t count = best_.losses.size();
        count == 1 || count == 10 || count == 30 || count % 100 == 0) {
      absl::PrintF(" %9.4g", loss());
      std::fflush(stdout);
    }
    return value;
  }

  const Objective& objective_;
  const MinimizeOptions& options_;
  std::vector<double> x_, origin_;
  double unit_ = 1;
  Minimum best_;
  std::exception_ptr error_;
};

}  // namespace

Minimum Minimize(const Objective& objective, std::span<const double> guess,
                 const MinimizeOptions& options) {
  const double start = CpuSeconds();
  absl::PrintF("  %-20s", options.label);
  Search search(objective, guess, options);
  // Each time an impact moves to another step the gradient jumps, which spoils
  // the estimate of curvature. So forget it and start again, with a shorter
  // first step if the last attempt was in vain.
  double unit = options.first_step;
  for (int failures = 0; failures < 3 && !search.spent();) {
    const double before = search.loss();
    search.Descend(unit);
    if (search.loss() < (1 - 1e-6) * before) continue;
    ++failures;
    unit /= 10;
  }
  absl::PrintF("\n");
  Minimum minimum = search.best();
  minimum.seconds = CpuSeconds() - start;
  return minimum;
}

}  // namespace mjgrad::tools
