#include "plugin/reporting/report_writer.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "mjgrad/report.h"

namespace mjgrad {
namespace {

// A pile of boxes can sit on thousands of kinks; a few of each kind tell the
// story.
constexpr int kMaxNotesOfOneKind = 32;

// Room for a typical line, so that texts rarely grow after their first use.
constexpr std::size_t kTextCapacity = 256;

const char* Label(Note::Kind kind) {
  switch (kind) {
    case Note::Kind::kFallback:
      return "fallback";
    case Note::Kind::kSensorFallback:
      return "sensor fallback";
    case Note::Kind::kKink:
      return "kink";
    case Note::Kind::kTrueGeometry:
      return "true geometry";
    case Note::Kind::kStockTiming:
      return "stock timing";
    case Note::Kind::kSmoothed:
      return "smoothed";
    case Note::Kind::kInfo:
      break;
  }
  return "note";
}

const char* Method(const Report& report) {
  if (report.Has(Note::Kind::kFallback)) return "finite differences were used";
  if (report.analytic()) return "analytic";
  return "analytic, with some sensors by finite differences";
}

}  // namespace

bool Report::analytic() const {
  return !Has(Note::Kind::kFallback) && !Has(Note::Kind::kSensorFallback);
}

bool Report::Has(Note::Kind kind) const {
  return std::ranges::find(notes(), kind, &Note::kind) != notes().end();
}

std::string Report::ToString() const {
  std::string text;
  ReportWriter::Print(*this, text);
  return text;
}

void ReportWriter::Clear() {
  report_.num_notes_ = 0;
  report_.num_events_ = 0;
  report_.solver_residual_ = 0;
}

Event& ReportWriter::AddEvent() {
  if (report_.num_events_ == report_.events_.size()) {
    report_.events_.emplace_back().text.reserve(kTextCapacity);
  }
  Event& event = report_.events_[report_.num_events_++];
  event = {.text = std::move(event.text)};
  event.text.clear();
  return event;
}

void ReportWriter::AddSolverResidual(double residual) {
  report_.solver_residual_ = std::max(report_.solver_residual_, residual);
}

void ReportWriter::AddNotesOf(const Report& other) {
  for (const Note& note : other.notes()) Add(note.kind, "%s", note.text);
  AddSolverResidual(other.solver_residual());
}

void ReportWriter::Print(const Report& report, std::string& text) {
  text.clear();
  absl::StrAppendFormat(&text, "%s; solver residual %.1e\n", Method(report),
                        report.solver_residual());
  for (const Note& note : report.notes()) {
    absl::StrAppend(&text, Label(note.kind), ": ", note.text, "\n");
  }
  for (const Event& event : report.events()) {
    absl::StrAppendFormat(&text, "event at %.9g s: %s\n", event.time,
                          event.text);
  }
}

std::string& ReportWriter::Draft(Note::Kind kind) {
  if (report_.num_notes_ == report_.notes_.size()) {
    report_.notes_.emplace_back().text.reserve(kTextCapacity);
  }
  Note& note = report_.notes_[report_.num_notes_];
  note.kind = kind;
  note.text.clear();
  return note.text;
}

void ReportWriter::Commit() {
  const Note& draft = report_.notes_[report_.num_notes_];
  int of_this_kind = 0;
  for (const Note& note : report_.notes()) {
    if (note.kind != draft.kind) continue;
    if (note.text == draft.text) return;
    ++of_this_kind;
  }
  if (of_this_kind < kMaxNotesOfOneKind) ++report_.num_notes_;
}

}  // namespace mjgrad
