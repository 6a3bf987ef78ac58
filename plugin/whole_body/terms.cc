#include "plugin/whole_body/terms.h"

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "mjgrad/whole_body.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/report_writer.h"
#include "plugin/whole_body/centroidal.h"
#include "plugin/whole_body/frame_terms.h"
#include "plugin/whole_body/frames.h"
#include "plugin/whole_body/moving_tree.h"
#include "plugin/whole_body/posture.h"
#include "plugin/whole_body/regressor.h"

namespace mjgrad {

absl::Status TermWriter::WriteCentroidal(int top_body,
                                         const WholeBodyTerms& terms) {
  const bool matrices =
      !terms.centroidal_matrix.empty() || !terms.centroidal_rate.empty();
  if (!matrices && terms.centroidal_drift.empty()) return absl::OkStatus();
  if (const auto status = CheckSubtree(moving_.m, top_body); !status.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat("centroidal_body: ", status.message()));
  }
  if (matrices) {
    WriteCentroidalMatrices(moving_, top_body, composites_,
                            terms.centroidal_matrix, terms.centroidal_rate);
  }
  if (!terms.centroidal_drift.empty()) {
    StoreColumn(CentroidalDrift(moving_, top_body), 0, 1,
                terms.centroidal_drift);
  }
  return absl::OkStatus();
}

absl::Status TermWriter::Write(Posture& posture, const WholeBodyQuery& query,
                               const WholeBodyTerms& terms,
                               ReportWriter& report) {
  const bool needs_qacc =
      !terms.acceleration.empty() || !terms.regressor.empty();
  const double* qacc = nullptr;
  if (needs_qacc && query.qacc.empty()) {
    MJGRAD_RETURN_IF_ERROR(posture.PlaceAndAccelerate());
    qacc = posture.d()->qacc;
  } else {
    posture.PlaceFrames(query.frames);
    if (needs_qacc) qacc = query.qacc.data();
  }
  moving_.Update(posture.m(), posture.d(), qacc);

  WriteFrameTerms(moving_, query.frames, composites_, terms);
  MJGRAD_RETURN_IF_ERROR(WriteCentroidal(query.centroidal_body, terms));
  if (!terms.regressor.empty()) WriteRegressor(moving_, terms.regressor);
  if (!terms.inertial_parameters.empty()) {
    WriteInertialParameters(moving_, terms.inertial_parameters);
  }
  if (terms.coriolis.empty() && terms.mass_matrix_rate.empty()) {
    return absl::OkStatus();
  }
  return coriolis_.Write(moving_, terms.coriolis, terms.mass_matrix_rate,
                         report);
}

}  // namespace mjgrad
