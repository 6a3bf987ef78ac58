// Puts a step's events into words.

#ifndef MJGRAD_PLUGIN_REPORTING_EVENT_NOTES_H_
#define MJGRAD_PLUGIN_REPORTING_EVENT_NOTES_H_

#include <mujoco/mujoco.h>

#include <cstddef>
#include <span>

#include "mjgrad/report.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {

// Sorts `events` by time, and adds them to the report with their texts.
void ReportEvents(const mjModel* m, std::span<Event> events,
                  ReportWriter& reporter);

// Names the sensors of force or acceleration that miss a rigid impact, among
// the report's events from `first_event` on.
void NoteBlindSensors(const mjModel* m, std::size_t first_event,
                      ReportWriter& reporter);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_REPORTING_EVENT_NOTES_H_
