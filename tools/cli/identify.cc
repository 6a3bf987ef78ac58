// mjgrad identify MODEL LOG... --param NAME... --out FITTED.xml

#include <mujoco/mujoco.h>

#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_format.h"
#include "mjgrad/parameters.h"
#include "tools/cli/command.h"
#include "tools/cli/identify/estimates.h"
#include "tools/cli/identify/fit.h"
#include "tools/cli/identify/fitted_model.h"
#include "tools/cli/identify/outputs.h"
#include "tools/cli/identify/recording.h"
#include "tools/cli/identify/summary.h"
#include "tools/cli/log_table.h"
#include "tools/support/atomic_file.h"
#include "tools/support/error.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

namespace fs = std::filesystem;

class IdentifyCommand : public Command {
 public:
  std::vector<Argument> Arguments() override {
    return {
        {"MODEL", &model_, "An MJCF or URDF file"},
        {"LOG", &logs_, "CSV files of up to 64 MiB each"},
        {"--param", &names_,
         "What to fit, such as body/crate/mass or 'joint/*/damping=0.1'"},
        {"--out", &out_, "Where to write the fitted model"},
        {"--plot", &plot_, "Where to write the SVG; by default beside --out"},
        {"--window", &options_.window,
         "Fit stretches of this many seconds, each from its own estimated "
         "state"},
        {"--keyframe", &keyframe_,
         "Name or number of the starting keyframe; by default the first"},
        {"--iterations", &options_.max_iterations, "The most steps to take"},
        {"--toi", &options_.step.time_of_impact,
         "Simulate with the time-of-impact step"},
        {"--quiet", &quiet_, "Show no progress"},
    };
  }

  std::string Footer() const override {
    return "A log's columns are time (s), ctrl.NAME, and sensor.NAME or "
           "sensor.NAME.K.\n"
           "Exit status: 0 converged, 1 not converged, 2 error.";
  }

  int Run() override {
    if (names_.empty()) {
      throw Error("name what to fit, as in --param body/NAME/mass");
    }
    if (plot_.empty() && !out_.empty()) {
      plot_ = fs::path(out_).replace_extension(".svg");
    }
    const SpecPtr spec = ParseModel(model_);
    Parameters complete;
    ThrowIfError(complete.Select(spec.get(), names_));
    std::vector<Recording> recordings = ReadRecordings(complete.model());
    CheckBeforeFitting(complete);

    KeepLoggedSensors(complete.model(), spec.get(), recordings);
    Parameters parameters;
    ThrowIfError(parameters.Select(spec.get(), names_));
    const std::vector<double> start_values(parameters.values().begin(),
                                           parameters.values().end());
    if (!quiet_) {
      options_.progress = [](std::string_view stage, int iteration,
                             double misfit) {
        absl::FPrintF(stderr, "iteration %3d  misfit %-10.4g %s\n", iteration,
                      misfit, stage);
      };
    }
    const Fit fit = FitParameters(
        parameters, MakeStart(parameters.model()).get(), recordings, options_);
    if (!fit.fallback.empty()) {
      absl::FPrintF(stderr, "note: finite differences were used: %s\n",
                    fit.fallback);
    }
    absl::PrintF("%s",
                 DescribeFit(fit, MakeEstimates(parameters, fit.information),
                             start_values));
    ThrowIfError(complete.SetCoordinates(parameters.coordinates()));
    Write(complete, fit);
    return fit.converged ? 0 : 1;
  }

 private:
  DataPtr MakeStart(const mjModel* m) const {
    DataPtr start = MakeData(m);
    // Without keyframes, this gives the default pose.
    mj_resetDataKeyframe(m, start.get(),
                         keyframe_.empty() ? 0 : FindKeyframe(m, keyframe_));
    return start;
  }

  std::vector<Recording> ReadRecordings(const mjModel* m) const {
    const DataPtr start = MakeStart(m);
    std::vector<Recording> recordings;
    for (const std::string& log : logs_) {
      recordings.push_back(BindLog(m, start.get(), ReadLog(log), log));
      for (const std::string& note : recordings.back().notes) {
        absl::FPrintF(stderr, "note: %s: %s\n", log, note);
      }
    }
    return recordings;
  }

  // Finds out now what would make writing fail after a long fit.
  void CheckBeforeFitting(const Parameters& parameters) const {
    if (plot_.empty()) return;
    std::vector<fs::path> outputs = {plot_};
    if (!out_.empty()) outputs.emplace(outputs.begin(), out_);
    std::vector<fs::path> inputs = ModelFiles(model_);
    inputs.insert(inputs.end(), logs_.begin(), logs_.end());
    CheckOutputs(outputs, inputs);
    if (!out_.empty()) SaveFittedModel(model_, parameters, out_);
  }

  void Write(const Parameters& parameters, const Fit& fit) const {
    if (plot_.empty()) return;
    absl::PrintF("\n");
    if (!out_.empty()) {
      const FittedModel fitted = SaveFittedModel(model_, parameters, out_);
      WriteFileAtomically(out_, fitted.xml);
      absl::PrintF("Wrote %s\n", out_);
      if (!fitted.difference.empty()) {
        absl::PrintF(
            "MuJoCo's writer changed its %s. Check that, or copy the estimates "
            "into %s.\n",
            fitted.difference, model_);
      }
    }
    WriteFileAtomically(plot_, PlotFit(fit));
    absl::PrintF("Wrote %s\n", plot_);
  }

  std::string model_, out_, plot_, keyframe_;
  std::vector<std::string> logs_, names_;
  FitOptions options_;
  bool quiet_ = false;
};

const bool kIdentifyRegistered = RegisterCommand<IdentifyCommand>(
    "identify", "Fit a model's parameters to logs of controls and sensors");

}  // namespace
}  // namespace mjgrad::tools
