// mjgrad identify MODEL LOG... --param NAME... --out FITTED.xml

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "tools/cli/command.h"
#include "tools/cli/identify/fit_json.h"
#include "tools/cli/identify/fitted_model.h"
#include "tools/cli/identify/interruption.h"
#include "tools/cli/identify/outputs.h"
#include "tools/cli/log_table.h"
#include "tools/identification/identification.h"
#include "tools/identification/log.h"
#include "tools/identification/options.h"
#include "tools/identification/report.h"
#include "tools/support/atomic_file.h"
#include "tools/support/error.h"
#include "tools/support/model.h"

namespace mjgrad::tools {
namespace {

namespace fs = std::filesystem;

// NAME=LOW:HIGH, where either number may be left out.
Bound ParseBound(const std::string& text) {
  const auto equals = text.rfind('=');
  Bound bound = {text.substr(0, equals)};
  const std::vector<std::string> ends =
      absl::StrSplit(text.substr(equals + 1), ':');
  if (equals == std::string::npos || ends.size() != 2 ||
      !(ends[0].empty() || absl::SimpleAtod(ends[0], &bound.low)) ||
      !(ends[1].empty() || absl::SimpleAtod(ends[1], &bound.high))) {
    throw Error(
        absl::StrCat("--bound takes NAME=LOW:HIGH, not ", Quoted(text)));
  }
  return bound;
}

ChannelWeight ParseWeight(const std::string& text) {
  const auto equals = text.rfind('=');
  ChannelWeight weight = {text.substr(0, equals)};
  if (equals == std::string::npos ||
      !absl::SimpleAtod(text.substr(equals + 1), &weight.weight)) {
    throw Error(
        absl::StrCat("--weight takes sensor.NAME=WEIGHT, not ", Quoted(text)));
  }
  return weight;
}

// Refuses a name that promises another format than the one written.
void CheckFormat(const fs::path& path, std::string_view format) {
  constexpr std::string_view kFormats[] = {
      ".mjb",  ".mjz",  ".zip",  ".urdf", ".sdf",  ".usd", ".usda",
      ".usdc", ".usdz", ".json", ".yaml", ".csv",  ".svg", ".svgz",
      ".png",  ".jpg",  ".jpeg", ".gif",  ".bmp",  ".tif", ".tiff",
      ".webp", ".pdf",  ".ps",   ".eps",  ".html", ".xml"};
  const std::string extension =
      absl::AsciiStrToLower(path.extension().string());
  if (extension != format && std::ranges::count(kFormats, extension) > 0) {
    throw Error(absl::StrCat("cannot write ", path.string(),
                             ": its format would be another; name it *",
                             format));
  }
}

class IdentifyCommand : public Command {
 public:
  std::vector<Argument> Arguments() override {
    options_.threads = std::max(1U, std::thread::hardware_concurrency());
    return {
        {"MODEL", &model_, "An MJCF or URDF file"},
        {"LOG", &logs_, "CSV files of up to 64 MiB each"},
        {"--param", &names_,
         "What to fit, such as body/crate/mass or 'joint/*/damping=0.1'"},
        {"--out", &out_, "Where to write the fitted model, as MJCF"},
        {"--plot", &plot_, "Where to write the SVG; by default beside --out"},
        {"--report", &report_, "Where to write the tables and plots, as HTML"},
        {"--model-for", &models_for_,
         "Logs of another model, such as 'loaded*.csv=loaded.xml'"},
        {"--holdout", &held_out_, "Logs to score but not to fit"},
        {"--start", &start_,
         "Where each log starts: keyframe, log or estimate"},
        {"--keyframe", &keyframe_,
         "Name or number of the starting keyframe; by default the first"},
        {"--window", &options_.window,
         "Fit stretches of this many seconds, each from its own estimated "
         "state"},
        {"--bound", &bounds_, "In physical units, such as 'body/*/mass=0.1:5'"},
        {"--tie", &ties_,
         "Parameters that share a value, such as "
         "body/left/mass,body/right/mass"},
        {"--weight", &weights_,
         "Such as sensor.imu=0.1; qpos=1 also fits the logged state"},
        {"--robust", &options_.robust, "Let wild readings count for little"},
        {"--guesses", &options_.guesses,
         "Fit from this many first guesses, and keep the best"},
        {"--iterations", &options_.max_iterations,
         "The most steps to take from each guess"},
        {"--toi", &options_.time_of_impact,
         "Simulate with the time-of-impact step"},
        {"--threads", &options_.threads,
         "For the logs and windows; the result is the same"},
        {"--json", &json_, "Print JSON instead of text"},
        {"--quiet", &quiet_, "Show no progress"},
    };
  }

  std::string Footer() const override {
    return "A log's columns are time (s), ctrl.NAME, and sensor.NAME or "
           "sensor.NAME.K.\n--start log reads qpos.K, qvel.K and act.K from "
           "its first row.\nExit status: 0 converged; 1 not converged, "
           "interrupted, worse than it began, or\na log contradicts its start; "
           "2 error.";
  }

  int Run() override {
    if (names_.empty()) {
      throw Error("name what to fit, as in --param body/NAME/mass");
    }
    if (plot_.empty() && !out_.empty()) {
      plot_ = fs::path(out_).replace_extension(".svg");
    }
    ReadOptions();
    ChooseModels();
    std::vector<SpecPtr> owners;
    std::vector<const mjSpec*> specs;
    specs.reserve(models_.size());
    for (const std::string& path : models_) {
      specs.push_back(owners.emplace_back(ParseModel(path)).get());
    }
    Identification identification(specs, names_, options_);
    for (int k = 0; k < std::ssize(specs) && !keyframe_.empty(); ++k) {
      identification.SetKeyframe(
          FindKeyframe(identification.model(k), keyframe_), k);
    }
    AddLogs(logs_, /*held_out=*/false, identification);
    AddLogs(held_out_, /*held_out=*/true, identification);
    CheckBeforeFitting(identification);

    const Interruption interruption;
    const Fit fit = identification.Run();
    absl::PrintF("%s", json_ ? FitJson(fit) : DescribeFit(fit));
    Write(identification, fit);
    return fit.ok() ? 0 : 1;
  }

 private:
  void ReadOptions() {
    options_.start = ParseStart(start_);
    for (const std::string& text : bounds_) {
      options_.bounds.push_back(ParseBound(text));
    }
    for (const std::string& text : weights_) {
      options_.weights.push_back(ParseWeight(text));
    }
    for (const std::string& text : ties_) {
      options_.ties.push_back(absl::StrSplit(text, ','));
    }
    options_.interrupted = Interruption::Happened;
    if (quiet_) return;
    options_.progress = [](std::string_view stage, int iteration,
                           double misfit) {
      absl::FPrintF(stderr, "iteration %3d  misfit %-10.4g %s\n", iteration,
                    misfit, stage);
    };
  }

  void ChooseModels() {
    models_ = {model_};
    for (const std::string& text : models_for_) {
      const auto equals = text.rfind('=');
      if (equals == std::string::npos) {
        throw Error(
            absl::StrCat("--model-for takes LOG=MODEL, not ", Quoted(text)));
      }
      const std::string pattern = text.substr(0, equals);
      const std::string model = text.substr(equals + 1);
      const int place = std::ranges::find(models_, model) - models_.begin();
      if (place == std::ssize(models_)) models_.push_back(model);
      bool found = false;
      for (const auto* paths : {&logs_, &held_out_}) {
        for (const std::string& path : *paths) {
          if (!Matches(pattern, path)) continue;
          model_of_[path] = place;
          found = true;
        }
      }
      if (!found) {
        throw Error(absl::StrCat("--model-for: no log is ", Quoted(pattern)));
      }
    }
  }

  // --out for MODEL, and fitted-loaded.xml beside it for loaded.xml.
  fs::path OutOf(int model) const {
    fs::path out = out_;
    if (model == 0) return out;
    return out.replace_filename(absl::StrCat(
        out.stem().string(), "-", fs::path(models_[model]).stem().string(),
        out.extension().string()));
  }

  void AddLogs(const std::vector<std::string>& paths, bool held_out,
               Identification& identification) {
    const bool with_state =
        options_.start != Start::kKeyframe ||
        std::ranges::any_of(options_.weights, &ChannelWeight::OfState);
    for (const std::string& path : paths) {
      for (const std::string& note : identification.AddLog(
               ReadLog(path, with_state), path, held_out, model_of_[path])) {
        absl::FPrintF(stderr, "note: %s: %s\n", path, note);
      }
    }
  }

  // Finds out now what would make writing fail after a long fit.
  void CheckBeforeFitting(const Identification& identification) const {
    if (plot_.empty() && report_.empty()) return;
    std::vector<fs::path> outputs, inputs(logs_.begin(), logs_.end());
    inputs.insert(inputs.end(), held_out_.begin(), held_out_.end());
    for (int k = 0; k < std::ssize(models_); ++k) {
      const std::vector<fs::path> files = ModelFiles(models_[k]);
      inputs.insert(inputs.end(), files.begin(), files.end());
      if (!out_.empty()) outputs.push_back(OutOf(k));
    }
    if (!plot_.empty()) outputs.emplace_back(plot_);
    if (!report_.empty()) outputs.emplace_back(report_);
    CheckOutputs(outputs, inputs);
    CheckFormat(out_, ".xml");
    CheckFormat(plot_, ".svg");
    CheckFormat(report_, ".html");
    for (int k = 0; k < std::ssize(models_) && !out_.empty(); ++k) {
      SaveFittedModel(models_[k], identification, k, OutOf(k));
    }
  }

  void Write(const Identification& identification, const Fit& fit) const {
    if (plot_.empty() && report_.empty()) return;
    std::FILE* const notes = json_ ? stderr : stdout;
    absl::FPrintF(notes, "\n");
    const auto write = [&](const fs::path& path, const std::string& text) {
      WriteFileAtomically(path, text);
      absl::FPrintF(notes, "Wrote %s\n", path.string());
    };
    for (int k = 0; k < std::ssize(models_) && !out_.empty(); ++k) {
      const FittedModel fitted =
          SaveFittedModel(models_[k], identification, k, OutOf(k));
      write(OutOf(k), fitted.xml);
      if (!fitted.difference.empty()) {
        absl::FPrintF(
            notes,
            "MuJoCo's writer changed its %s. Check that, or copy the estimates "
            "into %s.\n",
            fitted.difference, models_[k]);
      }
    }
    if (!out_.empty() &&
        std::ranges::any_of(fit.estimates, [](const Estimate& estimate) {
          return Matches("sensor/*/bias", estimate.label) ||
                 Matches("sensor/*/gain", estimate.label);
        })) {
      absl::FPrintF(notes,
                    "MJCF has no place for a sensor's bias or gain, so it "
                    "lacks those.\n");
    }
    if (!plot_.empty()) write(plot_, PlotFit(fit));
    if (!report_.empty()) write(report_, ReportFit(fit));
  }

  std::string model_, out_, plot_, report_, keyframe_, start_ = "keyframe";
  std::vector<std::string> logs_, held_out_, names_, bounds_, ties_, weights_,
      models_for_;
  std::vector<std::string> models_;      // MODEL, and those of --model-for.
  std::map<std::string, int> model_of_;  // By log, a place in those.
  FitOptions options_;
  bool json_ = false, quiet_ = false;
};

const bool kIdentifyRegistered = RegisterCommand<IdentifyCommand>(
    "identify", "Fit a model's parameters to logs of controls and sensors");

}  // namespace
}  // namespace mjgrad::tools
