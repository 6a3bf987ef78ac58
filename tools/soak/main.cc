// Steps models under random controls and pushes with mjgrad.impact, and takes
// exact and smoothed derivatives on the way. Fails on a crash, a hang, a leak,
// a step that costs too much, or a non-finite result that passes as a success.

#include <malloc.h>
#include <mujoco/mujoco.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <map>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mjgrad/plugins.h"
#include "mjgrad/report.h"
#include "mjgrad/status.h"
#include "mjgrad/transition.h"
#include "mjgrad/workspace.h"
#include "tools/support/cpu_time.h"
#include "tools/support/error.h"
#include "tools/support/model.h"
#include "tools/support/mujoco_runtime.h"

namespace mjgrad::tools {
namespace {

constexpr int kEpisodeSteps = 1000;
constexpr int kStepsPerControl = 20;
constexpr int kStepsPerPush = 100;
constexpr int kStepsPerDerivative = 50;
constexpr unsigned kHangSeconds = 60;  // For one step and its derivative.
constexpr std::int64_t kLeakBytes = 64 << 10;  // Allocators cache some blocks.
constexpr double kMaxCost = 50;  // Of a step, in plain ones from its state.
// Of a step that may be the costliest; and of one that seems to cost too much.
constexpr int kTimings = 5;
constexpr int kTimingsToFail = 200;

// One model under one contact law.
struct Subject {
  std::string name;
  ModelPtr model;
  DataPtr data;
  ModelPtr plain;  // Without the plugin, unless its file has it.
  DataPtr plain_data;
  std::mt19937 random{0};  // Its own, so that its motion repeats in any run.
  int steps = 0;
  int derivatives = 0;
  int with_events = 0;  // Of the derivatives, as is the next.
  int smoothed = 0;
  double seconds = 0;
  double costliest = 0;  // Of the steps, in plain steps from the same state.
  std::map<std::string, int> refusals;  // Warnings and errors, counted.
};

Subject* current = nullptr;

// Without its numbers, so that like messages count together.
void CountRefusal(const char* message) {
  if (current == nullptr) return;
  std::string kind = message;
  std::erase_if(kind, absl::ascii_isdigit);
  ++current->refusals[kind];
}

Subject Load(const std::filesystem::path& folder, std::string_view file,
             bool rigid) {
  const SpecPtr spec = ParseModel(folder / file);
  ModelPtr plain = Compile(spec.get());
  ImpactOptions options;
  if (rigid) options.restitution = 0.5;
  if (!HasImpactPlugin(spec.get()))
    ThrowIfError(AttachImpactPlugin(spec.get(), options));
  Subject subject = {absl::StrCat(file, rigid ? " (rigid)" : " (soft)"),
                     Compile(spec.get())};
  subject.data = MakeData(subject.model.get());
  subject.plain_data = MakeData(plain.get());
  subject.plain = std::move(plain);
  return subject;
}

std::vector<Subject> LoadAll(const std::filesystem::path& index) {
  std::vector<Subject> subjects;
  std::ifstream lines(index);
  for (std::string line; std::getline(lines, line);) {
    const std::string_view file = absl::StripAsciiWhitespace(line);
    if (file.empty()) continue;
    for (const bool rigid : {false, true})
      subjects.push_back(Load(index.parent_path(), file, rigid));
  }
  if (subjects.empty())
    throw Error(absl::StrCat("cannot read any model from ", index.string()));
  return subjects;
}

void RequireFinite(const char* what, std::span<const double> values) {
  if (std::ranges::all_of(values, [](double x) { return std::isfinite(x); }))
    return;
  throw Error(absl::StrFormat("%s, step %d: %s is not finite", current->name,
                              current->steps, what));
}

class Soak {
 public:
  void RunEpisode(Subject& subject, int steps) {
    current = &subject;
    const mjModel* m = subject.model.get();
    mjData* d = subject.data.get();
    const double start = CpuSeconds();
    // A key that does not exist gives the default state.
    mj_resetDataKeyframe(m, d,
                         static_cast<int>(subject.random() % (m->nkey + 1)));
    for (int step = 0; step < steps; ++step, ++subject.steps) {
      alarm(kHangSeconds);
      if (step % kStepsPerControl == 0) Control(m, d);
      if (step % kStepsPerPush == 0) Push(m, d);
      if (subject.random() % kStepsPerDerivative == 0) Differentiate(subject);
      Step(subject);
      RequireFinite("qpos", {d->qpos, d->qpos + m->nq});
      RequireFinite("qvel", {d->qvel, d->qvel + m->nv});
      RequireFinite("act", {d->act, d->act + m->na});
    }
    alarm(0);
    subject.seconds += CpuSeconds() - start;
    current = nullptr;
  }

 private:
  static double Uniform(double low, double high) {
    return std::uniform_real_distribution(low, high)(current->random);
  }

  static void Control(const mjModel* m, mjData* d) {
    for (int i = 0; i < m->nu; ++i) {
      const double* range = m->actuator_ctrlrange + 2 * i;
      d->ctrl[i] = m->actuator_ctrllimited[i] ? Uniform(range[0], range[1])
                                              : Uniform(-1, 1);
    }
  }

  // On one body, up to 20 m/s² times the mass of its subtree along each axis.
  static void Push(const mjModel* m, mjData* d) {
    std::fill_n(d->xfrc_applied, 6 * m->nbody, 0);
    const auto body = current->random() % m->nbody;
    for (int axis = 0; body > 0 && axis < 3; ++axis) {
      d->xfrc_applied[6 * body + axis] =
          m->body_subtreemass[body] * Uniform(-20, 20);
    }
  }

  // Other processes slow a run down even in CPU time, and a first run may
  // allocate. So a step near the record is repeated, and its least time counts.
  void Step(Subject& subject) {
    const mjModel* m = subject.model.get();
    state_.resize(mj_stateSize(m, mjSTATE_INTEGRATION));
    mj_getState(m, subject.data.get(), state_.data(), mjSTATE_INTEGRATION);
    const auto time = [&](const ModelPtr& model, const DataPtr& data) {
      mj_setState(model.get(), data.get(), state_.data(), mjSTATE_INTEGRATION);
      const double start = CpuSeconds();
      mj_step(model.get(), data.get());
      return CpuSeconds() - start - clock_seconds_;
    };
    double ours = time(subject.model, subject.data);
    current = nullptr;  // Its warnings would count twice.
    double plain = time(subject.plain, subject.plain_data);
    const auto is_in_doubt = [&](int timings) {
      return timings < kTimings
                 ? 2 * ours > subject.costliest * plain
                 : timings < kTimingsToFail && ours > kMaxCost * plain;
    };
    for (int timings = 1; is_in_doubt(timings); ++timings) {
      for (int run = 0; run < 2; ++run)  // The first warms the caches.
        plain = std::min(plain, time(subject.plain, subject.plain_data));
      ours = std::min(ours, time(subject.model, subject.data));
    }
    current = &subject;
    subject.costliest = std::max(subject.costliest, ours / plain);
  }

  // What reading the clock adds to a time. It rivals a small model's step.
  static double ClockSeconds() {
    double least = INFINITY;
    for (int k = 0; k < 100; ++k) {
      const double start = CpuSeconds();
      least = std::min(least, CpuSeconds() - start);
    }
    return least;
  }

  // In turn: the split step's derivative, that smoothed, and mj_step's
  // smoothed.
  void Differentiate(Subject& subject) {
    const int turn = subject.derivatives++ % 3;
    const mjModel* m = (turn == 2 ? subject.plain : subject.model).get();
    mjData* data = (turn == 2 ? subject.plain_data : subject.data).get();
    if (turn == 2)
      mj_copyState(m, subject.data.get(), data, mjSTATE_INTEGRATION);
    const mjtSize nx = 2 * m->nv + m->na;
    // NaN also shows up an entry that was never written.
    const auto blank = [](mjtSize size) {
      return std::vector<double>(size, NAN);
    };
    std::vector a = blank(nx * nx);
    std::vector b = blank(nx * m->nu);
    std::vector c = blank(m->nsensordata * nx);
    std::vector d = blank(m->nsensordata * m->nu);
    const Status status =
        Transition(m, data, {.smooth = turn > 0}, {a, b, c, d}, workspace_);
    if (!status.ok()) {
      CountRefusal(absl::StrCat("Transition: ", status.message()).c_str());
      return;
    }
    subject.with_events += workspace_.report().events().empty() ? 0 : 1;
    subject.smoothed += workspace_.report().Has(Note::Kind::kSmoothed) ? 1 : 0;
    for (const std::vector<double>* matrix : {&a, &b, &c, &d})
      RequireFinite("a derivative", *matrix);
  }

  double clock_seconds_ = ClockSeconds();
  std::vector<double> state_;
  Workspace workspace_;  // One for all models, so that it changes shape often.
};

void Print(std::span<const Subject> subjects) {
  absl::PrintF("%8s %11s %11s %8s %6s %9s  model\n", "steps", "derivatives",
               "with events", "smoothed", "CPU s", "costliest");
  for (const Subject& subject : subjects) {
    absl::PrintF("%8d %11d %11d %8d %6.1f %9.1f  %s\n", subject.steps,
                 subject.derivatives, subject.with_events, subject.smoothed,
                 subject.seconds, subject.costliest, subject.name);
    for (const auto& [message, count] : subject.refusals)
      absl::PrintF("    %d x %s\n", count, message);
  }
}

// The next episode goes to whichever subject has had the least CPU time.
void Run(const std::filesystem::path& index, int steps) {
  std::vector<Subject> subjects = LoadAll(index);
  Soak soak;
  for (; steps > 0; steps -= kEpisodeSteps) {
    soak.RunEpisode(*std::ranges::min_element(subjects, {}, &Subject::seconds),
                    std::min(steps, kEpisodeSteps));
  }
  Print(subjects);
  const Subject& worst =
      *std::ranges::max_element(subjects, {}, &Subject::costliest);
  if (worst.costliest > kMaxCost) {
    throw Error(absl::StrFormat("%s: a step cost %.0f plain ones, over %.0f",
                                worst.name, worst.costliest, kMaxCost));
  }
}

// Allocates whatever lasts as long as the process.
void WarmUp(const std::filesystem::path& index) {
  Soak soak;
  for (Subject& subject : LoadAll(index)) soak.RunEpisode(subject, 10);
}

std::int64_t HeapBytes() {
  mj_clearCache(mj_getCache());
  const auto heap = mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

}  // namespace
}  // namespace mjgrad::tools

int main(int argc, char** argv) {
  namespace tools = mjgrad::tools;
  int steps = 1000000;
  if (argc < 2 || argc > 3 ||
      (argc == 3 && (!absl::SimpleAtoi(argv[2], &steps) || steps < 1))) {
    absl::FPrintF(stderr,
                  "usage: mjgrad_soak INDEX [STEPS]\n"
                  "INDEX lists model files, one a line, relative to itself.\n");
    return 2;
  }
  try {
    tools::LoadBundledPlugins();
    mju_user_warning = tools::CountRefusal;
    tools::WarmUp(argv[1]);
    const std::int64_t before = tools::HeapBytes();
    tools::Run(argv[1], steps);
    const std::int64_t growth = tools::HeapBytes() - before;
    absl::PrintF("%d steps; the heap grew by %d bytes\n", steps, growth);
    if (growth > tools::kLeakBytes) throw tools::Error("memory leaked");
  } catch (const tools::Error& error) {
    absl::FPrintF(stderr, "mjgrad_soak: %s\n", error.what());
    return 1;
  }
  return 0;
}
