#include "tools/cli/check/summary.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "mjgrad/report.h"
#include "tools/cli/check/rollout_check.h"

namespace mjgrad::tools {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t kMaxLines = 4;  // Of each list in the text.

constexpr struct {
  Note::Kind kind;
  const char* key;
  const char* heading;
} kNoteKinds[] = {
    {Note::Kind::kFallback, "fallback", "Fell back"},
    {Note::Kind::kSensorFallback, "sensor_fallback", "Sensors that fell back"},
    {Note::Kind::kTrueGeometry, "true_geometry", "True geometry"},
    {Note::Kind::kStockTiming, "stock_timing", "Left on the step boundary"},
    {Note::Kind::kKink, "kink", "Near a kink"},
    {Note::Kind::kInfo, "info", "Notes"},
};

const char* Key(Event::Kind kind) {
  if (kind == Event::Kind::kClosing) return "closing";
  return kind == Event::Kind::kOpening ? "opening" : "impact";
}

const char* Key(Verdict verdict) {
  if (verdict == Verdict::kPass) return "pass";
  return verdict == Verdict::kMismatch ? "mismatch" : "inconclusive";
}

// Counts of states and texts, the most frequent first.
std::vector<std::pair<int, std::string>> Notes(const CheckResult& result,
                                               Note::Kind kind) {
  std::vector<std::pair<int, std::string>> notes;
  for (const auto& [note, count] : result.notes) {
    if (note.first == kind) notes.emplace_back(count, note.second);
  }
  std::ranges::sort(notes, std::greater());
  return notes;
}

std::string List(const char* heading, const std::vector<std::string>& lines) {
  if (lines.empty()) return "";
  std::string text = absl::StrCat("\n", heading, ":\n");
  for (std::size_t i = 0; i < std::min(lines.size(), kMaxLines); ++i) {
    absl::StrAppend(&text, "  ", lines[i], "\n");
  }
  if (lines.size() > kMaxLines) {
    absl::StrAppend(&text, "  and ", lines.size() - kMaxLines,
                    " more, listed by --json\n");
  }
  return text;
}

std::string ErrorTable(const CheckResult& result, double tolerance) {
  constexpr const char* kMeanings[] = {
      "next state by state", "next state by control", "sensors by state",
      "sensors by control"};
  std::string text = "\nBlock                      Worst error\n";
  for (const WorstEntry& worst : result.worst) {
    absl::StrAppendFormat(&text, "  %c %-22s ", worst.block,
                          kMeanings[worst.block - 'A']);
    if (worst.step < 0) {
      text += "empty\n";
      continue;
    }
    absl::StrAppendFormat(&text, "%.1e  at step %d, row %d, column %d%s\n",
                          worst.check.error, worst.step, worst.check.row,
                          worst.check.column,
                          worst.check.error > tolerance ? "  MISMATCH" : "");
  }
  return text;
}

std::string TermTable(const CheckResult& result, double tolerance) {
  std::string text = "\nWhole-body term            Worst error\n";
  for (const auto& [term, error, step] : result.whole_body) {
    absl::StrAppendFormat(&text, "  %-24s %.1e  at step %d%s\n", term, error,
                          step, error > tolerance ? "  MISMATCH" : "");
  }
  return text;
}

// What all mismatched states have in common, if their reports warned of it.
const char* SharedCause(const CheckResult& result) {
  if (result.analytic_mismatched == 0)
    return " Each had a fallback, whose own differences may be that far off.";
  if (result.mismatched_at_kink < result.analytic_mismatched) return "";
  return " Each was reported as near a kink, or had a fallback. Where shapes "
         "touch along a line or a face, differences follow the point that "
         "MuJoCo's collider picks, and mjgrad holds it fixed.";
}

std::string Conclusion(const CheckResult& result, double tolerance) {
  const std::size_t judged = result.judged();
  if (result.verdict() == Verdict::kInconclusive) {
    return absl::StrFormat(
        "INCONCLUSIVE: finite differences could judge %s of %d states.%s Try "
        "another --seed or --keyframe.",
        judged == 0 ? "none" : absl::StrCat("only ", judged),
        result.states.size(),
        judged == 0 ? "" : " None mismatched, but a pass needs half.");
  }
  if (result.mismatched.empty() && !result.wrong_terms.empty()) {
    return absl::StrFormat(
        "FAIL: whole-body terms differ by more than %g (%s).", tolerance,
        absl::StrJoin(result.wrong_terms, ", "));
  }
  if (result.verdict() == Verdict::kMismatch) {
    return absl::StrFormat(
        "FAIL: %d of %d judged states differ by more than %g (steps %s).%s",
        result.mismatched.size(), judged, tolerance,
        absl::StrJoin(result.mismatched, ", "), SharedCause(result));
  }
  return absl::StrFormat(
      "PASS: %d of %d states were judged, and agree within %g.%s", judged,
      result.states.size(), tolerance,
      result.analytic_judged == 0 ? " None of them was fully analytic." : "");
}

}  // namespace

std::string SummaryText(const std::string& path, const mjModel* m,
                        const CheckOptions& options,
                        const CheckResult& result) {
  const int states = static_cast<int>(result.states.size());
  std::string text = absl::StrFormat(
      "%s\n%d dofs, %d controls, %d sensor values. %d states from %d steps of "
      "%s, seed %d.\n",
      path, m->nv, m->nu, m->nsensordata, states, options.rollout.steps,
      result.time_of_impact ? "mjgrad_stepTOI" : "mj_step",
      options.rollout.seed);
  if (result.judged() > 0) {
    text += ErrorTable(result, options.tolerance);
  }
  text += TermTable(result, options.tolerance);

  text += "\nStates\n";
  const auto count = [&](const char* label, int value,
                         const std::string& remark = "") {
    absl::StrAppendFormat(&text, "  %-24s %d%s\n", label, value, remark);
  };
  count("analytic", result.analytic);
  count("with a fallback", states - result.analytic);
  count("on true geometry", result.true_geometry,
        absl::StrCat(" (", result.judged_on_true_geometry.size(), " judged)"));
  if (result.time_of_impact) {
    count("with events", result.with_events,
          absl::StrCat(" (", result.with_events_judged, " judged)"));
  }
  count("skipped as non-smooth", result.non_smooth.size(),
        result.non_smooth.empty()
            ? ""
            : absl::StrCat(" (steps ", absl::StrJoin(result.non_smooth, ", "),
                           ")"));

  for (const auto& kind : kNoteKinds) {
    std::vector<std::string> lines;
    for (const auto& [times, note] : Notes(result, kind.kind)) {
      lines.push_back(absl::StrFormat("%s (%d of %d)", note, times, states));
    }
    text += List(kind.heading, lines);
  }
  std::vector<std::string> events;
  events.reserve(result.events.size());
  for (const auto& [step, event] : result.events) {
    events.push_back(
        absl::StrFormat("step %d, %.6f s: %s", step, event.time, event.text));
  }
  text += List("Events", events);

  absl::StrAppendFormat(
      &text, "\nSpeed-up: %.1fx over forward %s (%.1f us against %.1f us)\n",
      result.peer_seconds / result.seconds, result.peer(), 1e6 * result.seconds,
      1e6 * result.peer_seconds);
  if (!result.peer_reason.empty()) {
    absl::StrAppend(&text, "  ", result.peer_reason, ".\n");
  }
  absl::StrAppend(&text, "\n", Conclusion(result, options.tolerance), "\n");
  if (!result.judged_on_true_geometry.empty()) {
    absl::StrAppendFormat(
        &text,
        "Judged against the true geometry, not against mj_step's approximation "
        "of it: steps %s.\n",
        absl::StrJoin(result.judged_on_true_geometry, ", "));
  }
  return text;
}

std::string SummaryJson(const std::string& path, const mjModel* m,
                        const CheckOptions& options,
                        const CheckResult& result) {
  Json json;
  json["verdict"] = Key(result.verdict());
  json["model"] = {{"path", path},
                   {"nv", m->nv},
                   {"na", m->na},
                   {"nu", m->nu},
                   {"nsensordata", m->nsensordata}};
  json["options"] = {{"steps", options.rollout.steps},
                     {"states", options.states},
                     {"seed", options.rollout.seed},
                     {"keyframe", options.rollout.keyframe},
                     {"amplitude", options.rollout.amplitude},
                     {"tolerance", options.tolerance},
                     {"toi", result.time_of_impact}};
  for (const WorstEntry& worst : result.worst) {
    Json& block = json["blocks"][std::string(1, worst.block)];
    if (worst.step < 0) continue;
    block = {{"error", worst.check.error},
             {"step", worst.step},
             {"row", worst.check.row},
             {"column", worst.check.column}};
  }
  for (const auto& [term, error, step] : result.whole_body) {
    json["whole_body"][term] = {{"error", error}, {"step", step}};
  }
  json["steps"] = {{"matched", result.matched},
                   {"mismatched", result.mismatched},
                   {"non_smooth", result.non_smooth},
                   {"judged_on_true_geometry", result.judged_on_true_geometry}};
  json["states"] = {{"total", result.states.size()},
                    {"judged", result.judged()},
                    {"analytic", result.analytic},
                    {"analytic_judged", result.analytic_judged},
                    {"fallback", result.states.size() - result.analytic},
                    {"true_geometry", result.true_geometry},
                    {"with_events", result.with_events},
                    {"with_events_judged", result.with_events_judged}};
  json["notes"] = Json::array();
  for (const auto& kind : kNoteKinds) {
    for (const auto& [states, text] : Notes(result, kind.kind)) {
      json["notes"].push_back(
          {{"kind", kind.key}, {"text", text}, {"states", states}});
    }
  }
  json["events"] = Json::array();
  for (const auto& [step, event] : result.events) {
    json["events"].push_back({{"step", step},
                              {"time", event.time},
                              {"kind", Key(event.kind)},
                              {"text", event.text}});
  }
  json["solver_residual"] = result.solver_residual;
  json["speed"] = {{"speedup", result.peer_seconds / result.seconds},
                   {"seconds", result.seconds},
                   {"peer_seconds", result.peer_seconds},
                   {"peer", result.peer()},
                   {"peer_reason", result.peer_reason}};
  // Paths and element names need not be UTF-8.
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace mjgrad::tools
