// Passes on a report that was kept from an earlier call.

#ifndef MJGRAD_PLUGIN_REPORTING_APPEND_REPORT_H_
#define MJGRAD_PLUGIN_REPORTING_APPEND_REPORT_H_

#include "mjgrad/report.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {

// Adds the notes, the residual and the events.
inline void AppendReport(const Report& report, ReportWriter& reporter) {
  reporter.AddNotesOf(report);
  for (const Event& event : report.events()) reporter.AddEvent() = event;
}

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_REPORTING_APPEND_REPORT_H_
