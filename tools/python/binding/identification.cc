// Binds tools/identification.

#include "tools/identification/identification.h"

#include <mujoco/mujoco.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <exception>
#include <functional>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "mjgrad/parameters.h"
#include "tools/identification/headings.h"
#include "tools/identification/log.h"
#include "tools/identification/options.h"
#include "tools/identification/report.h"
#include "tools/python/binding/arrays.h"
#include "tools/python/binding/call.h"
#include "tools/python/binding/module.h"
#include "tools/python/binding/parameters.h"
#include "tools/python/binding/scalars.h"
#include "tools/python/binding/structs.h"
#include "tools/support/error.h"

namespace mjgrad::python {
namespace {

struct PythonIdentification {
  // Calls Python from the fit. Ctrl-C ends the fit, and is not raised.
  bool Poll(const std::function<void()>& call) {
    const nb::gil_scoped_acquire gil;
    try {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      if (call) call();
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_KeyboardInterrupt)) throw;
      interrupted = true;
    }
    return interrupted;
  }

  std::unique_ptr<tools::Identification> engine;
  nb::handle progress;  // During Run.
  bool interrupted = false;
};

void MakeIdentification(
    PythonIdentification* self, const nb::list& specs, const nb::list& builders,
    const std::vector<std::string>& names, const std::string& start,
    const std::vector<std::tuple<std::string, double, double>>& bounds,
    const std::vector<std::vector<std::string>>& ties,
    const std::vector<std::pair<std::string, double>>& weights,
    const nb::dict& scalars) {
  tools::FitOptions options = {
      .start = tools::ParseStart(start),
      .window = OptionalOf<double>("window", scalars["window"]),
      .ties = ties,
      .robust = FlagOf("robust", scalars["robust"]),
      .guesses = NumberOf<int>("guesses", scalars["guesses"]),
      .max_iterations = NumberOf<int>("iterations", scalars["iterations"]),
      .time_of_impact = FlagOf("time_of_impact", scalars["time_of_impact"]),
      .replays = true,
      .threads = NumberOf<int>("nthread", scalars["nthread"])};
  for (const auto& [name, low, high] : bounds) {
    options.bounds.push_back({name, low, high});
  }
  for (const auto& [name, weight] : weights) {
    options.weights.push_back({name, weight});
  }
  options.interrupted = [self] { return self->Poll(nullptr); };
  options.progress = [self](std::string_view stage, int step, double misfit) {
    self->Poll([&] {
      if (!self->progress.is_none()) {
        self->progress(std::string(stage), step, misfit);
      }
    });
  };
  std::vector<const mjSpec*> pointers;
  for (const nb::handle spec : specs) pointers.push_back(SpecOf(spec));
  std::vector<CustomParameters> customs;
  for (const nb::handle builder : builders)
    customs.push_back(CustomOf(builder));
  auto engine = std::make_unique<tools::Identification>(pointers, names,
                                                        options, customs);
  const nb::object keyframe = scalars["keyframe"];
  for (int k = 0; k < std::ssize(pointers); ++k) {
    const mjModel* m = engine->model(k);
    RefusePythonCallbacks(m);
    if (nb::isinstance<nb::str>(keyframe)) {
      const auto name = nb::cast<std::string>(keyframe);
      const int id = mj_name2id(m, mjOBJ_KEY, name.c_str());
      if (id < 0)
        throw Error("the model has no keyframe " + tools::Quoted(name));
      engine->SetKeyframe(id, k);
    } else if (!keyframe.is_none()) {
      engine->SetKeyframe(NumberOf<int>("keyframe", keyframe), k);
    }
  }
  new (self) PythonIdentification{std::move(engine)};
}

std::vector<std::string> HeadingsOf(const PythonIdentification& self, int model,
                                    int field) {
  return tools::Headings(self.engine->model(model),
                         static_cast<tools::Field>(field))
      .NotTaken();
}

// `columns` has a row for each heading.
std::vector<std::string> AddLog(
    PythonIdentification& self, const std::string& name, bool held_out,
    int model, const std::vector<double>& times,
    const std::vector<std::pair<int, std::string>>& headings,
    nb::handle columns) {
  const Array values = Array::Input("columns", columns,
                                    {std::ssize(headings), std::ssize(times)});
  tools::LogTable table = {.times = times};
  for (const auto& [field, heading] : headings) {
    const std::span column = values.values().subspan(
        table.columns.size() * times.size(), times.size());
    table.columns.push_back({static_cast<tools::Field>(field),
                             heading,
                             {column.begin(), column.end()}});
  }
  return self.engine->AddLog(std::move(table), name, held_out, model);
}

// These lists are in the order of the fields in _identify.py.
nb::tuple ScoreFields(const tools::Score& score) {
  nb::dict channels;
  for (const tools::ChannelScore& channel : score.channels) {
    channels[channel.name.c_str()] =
        nb::make_tuple(channel.count, channel.spread, channel.before,
                       channel.after, channel.unexplained);
  }
  nb::list logs;
  for (const tools::LogScore& log : score.logs) {
    nb::dict simulated;
    for (const tools::Trace& trace : log.traces) {
      simulated[trace.name.c_str()] = Array::CopyOf(trace.fitted).object();
    }
    logs.append(nb::make_tuple(log.before, log.after,
                               Array::CopyOf(log.start).object(), simulated,
                               log.contradiction));
  }
  return nb::make_tuple(channels, logs, score.worse);
}

nb::tuple RunFit(PythonIdentification& self, nb::handle progress) {
  self.progress = progress;
  tools::Fit fit;
  {
    const nb::gil_scoped_release release;
    fit = self.engine->Run();
  }
  nb::list estimates;
  for (const tools::Estimate& estimate : fit.estimates) {
    estimates.append(nb::make_tuple(estimate.label, estimate.value,
                                    tools::DescribeDoubt(estimate)));
  }
  nb::list replays;
  for (const tools::Replay& replay : fit.replays) {
    replays.append(nb::make_tuple(Array::CopyOf(replay.times).object(),
                                  Array::CopyOf(replay.before).object(),
                                  Array::CopyOf(replay.after).object(),
                                  Array::CopyOf(replay.mocap).object()));
  }
  return nb::make_tuple(estimates, Array::CopyOf(fit.covariance).object(),
                        ScoreFields(fit.fitted), ScoreFields(fit.held_out),
                        replays, fit.ok(), fit.converged, fit.interrupted,
                        fit.iterations, tools::DescribeFit(fit),
                        tools::ReportFit(fit));
}

nb::object CopyFitModel(const PythonIdentification& self, int model) {
  return CopyModel(self.engine->model(model));
}

void WriteFit(const PythonIdentification& self, nb::handle spec, int model) {
  self.engine->WriteTo(SpecOf(spec), model);
}

}  // namespace

void BindIdentification(nb::module_& module) {
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void*) {
        try {
          std::rethrow_exception(thrown);
        } catch (const tools::Error& error) {
          throw Error(error.what());
        }
      });
  module.attr("LOG_FIELDS") = std::vector<std::string>(
      tools::kFieldNames.begin(), tools::kFieldNames.end());
  nb::class_<PythonIdentification>(module, "Identification")
      .def("__init__", MakeIdentification)
      .def("headings", HeadingsOf)
      .def("add_log", AddLog)
      .def("run", RunFit, nb::arg().none())
      .def("make_model", CopyFitModel)
      .def("write_to", WriteFit);
}

}  // namespace mjgrad::python
