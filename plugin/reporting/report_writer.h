// Fills a Report, reusing its storage.

#ifndef MJGRAD_PLUGIN_REPORTING_REPORT_WRITER_H_
#define MJGRAD_PLUGIN_REPORTING_REPORT_WRITER_H_

#include <cstddef>
#include <string>

#include "absl/strings/str_format.h"
#include "mjgrad/report.h"

namespace mjgrad {

class ReportWriter {
 public:
  const Report& report() const { return report_; }

  void Clear();

  // Adds a note, unless the report has it already.
  template <typename... Args>
  void Add(Note::Kind kind, const absl::FormatSpec<Args...>& format,
           const Args&... args) {
    absl::StrAppendFormat(&Draft(kind), format, args...);
    Commit();
  }

  // The same for the pieces joined, which is several times quicker.
  template <typename... Pieces>
  void AddJoined(Note::Kind kind, const Pieces&... pieces) {
    std::string& text = Draft(kind);
    (text.append(pieces), ...);
    Commit();
  }

  // A new event with default fields, for the caller to fill in.
  Event& AddEvent();

  // Forgets all events but the first `count`.
  void KeepEvents(std::size_t count) { report_.num_events_ = count; }

  void AddSolverResidual(double residual);

  // Adds another report's notes and residual.
  void AddNotesOf(const Report& other);

  // Report::ToString, into storage that the caller keeps.
  static void Print(const Report& report, std::string& text);

 private:
  std::string& Draft(Note::Kind kind);
  void Commit();

  Report report_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_REPORTING_REPORT_WRITER_H_
