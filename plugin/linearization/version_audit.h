// Decides whether mjgrad's own step and formulas can be trusted for a model.
//
// They follow one release of MuJoCo. Another may add a stage or change a force
// without any new name to go by. So there, on the first call for a model and
// now and again, our step is compared with mj_step, and our derivative with its
// differences along one random direction.

#ifndef MJGRAD_PLUGIN_LINEARIZATION_VERSION_AUDIT_H_
#define MJGRAD_PLUGIN_LINEARIZATION_VERSION_AUDIT_H_

#include <mujoco/mujoco.h>

#include <cstdint>
#include <memory>
#include <tuple>

#include "absl/status/status.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {

class VersionAudit {
 public:
  VersionAudit();
  ~VersionAudit();
  VersionAudit(const VersionAudit&) = delete;
  VersionAudit& operator=(const VersionAudit&) = delete;

  // Fails with the reason for distrust: an unknown feature, or a mismatch at
  // this state of `d` or at an earlier one of the same model.
  absl::Status Check(const mjModel* m, const mjData* d, ReportWriter& reporter);

 private:
  class Trial;

  // The model's arrays and signature; its step, integrator, cone and flags.
  using Identity =
      std::tuple<const void*, std::uint64_t, double, int, int, int, int>;

  bool enabled_;
  Identity model_;
  int calls_until_trial_ = 0;
  absl::Status verdict_;
  std::unique_ptr<Trial> trial_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_LINEARIZATION_VERSION_AUDIT_H_
