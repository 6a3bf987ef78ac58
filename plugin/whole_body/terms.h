// Finds the whole-body terms that a caller asks for, from one kinematic pass.

#ifndef MJGRAD_PLUGIN_WHOLE_BODY_TERMS_H_
#define MJGRAD_PLUGIN_WHOLE_BODY_TERMS_H_

#include "absl/status/status.h"
#include "mjgrad/whole_body.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/whole_body/coriolis.h"
#include "plugin/whole_body/moving_tree.h"
#include "plugin/whole_body/posture.h"

namespace mjgrad {

class TermWriter {
 public:
  // `posture` must be bound, and the frames and sizes checked.
  absl::Status Write(Posture& posture, const WholeBodyQuery& query,
                     const WholeBodyTerms& terms, ReportWriter& report);

 private:
  absl::Status WriteCentroidal(int top_body, const WholeBodyTerms& terms);

  MovingTree moving_;
  CompositeBodies composites_;
  CoriolisMatrix coriolis_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_WHOLE_BODY_TERMS_H_
