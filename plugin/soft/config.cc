#include "plugin/soft/config.h"

#include <mujoco/mujoco.h>

#include <cmath>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/soft/contact.h"
#include "plugin/soft/mesh.h"
#include "plugin/soft/solver.h"

namespace mjgrad::soft {
namespace {

constexpr int kMaxThreads = 256;
constexpr int kIterationLimit = 1000000;

// Each reader leaves its value alone if the attribute is unset.
class Attributes {
 public:
  Attributes(const mjModel* m, int instance) : m_(m), instance_(instance) {}

  std::string_view Text(const char* key) const {
    const char* text = mj_getPluginConfig(m_, instance_, key);
    return absl::StripAsciiWhitespace(text != nullptr ? text : "");
  }

  absl::Status Refuse(const char* key, std::string_view wanted) const {
    return absl::InvalidArgumentError(
        absl::StrFormat("%s is '%s'; it must be %s", key, Text(key), wanted));
  }

  absl::Status Require(const char* key, const char* meaning) const {
    if (!Text(key).empty()) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrFormat(
        "%s is missing; add <config key=\"%s\" value=\"...\"/> with %s", key,
        key, meaning));
  }

  absl::Status Number(const char* key, double& value) const {
    if (Text(key).empty() ||
        (absl::SimpleAtod(Text(key), &value) && std::isfinite(value))) {
      return absl::OkStatus();
    }
    return Refuse(key, "one finite number, written as in 1.5e3");
  }

  absl::Status Positive(const char* key, double& value) const {
    MJGRAD_RETURN_IF_ERROR(Number(key, value));
    if (Text(key).empty() || value > 0) return absl::OkStatus();
    return Refuse(key, "positive");
  }

  absl::Status Count(const char* key, int most, int& value) const {
    if (Text(key).empty() ||
        (absl::SimpleAtoi(Text(key), &value) && value >= 1 && value <= most)) {
      return absl::OkStatus();
    }
    return Refuse(key, absl::StrFormat("a whole number from 1 to %d", most));
  }

 private:
  const mjModel* m_;
  int instance_;
};

absl::Status ReadMaterial(const Attributes& attributes, Config& config) {
  Material& material = config.material;
  MJGRAD_RETURN_IF_ERROR(attributes.Require("young", "Young's modulus in Pa"));
  MJGRAD_RETURN_IF_ERROR(attributes.Number("young", material.young));
  MJGRAD_RETURN_IF_ERROR(attributes.Number("poisson", material.poisson));
  config.muscles = attributes.Text("muscles");
  if (!config.muscles.empty()) {
    MJGRAD_RETURN_IF_ERROR(
        attributes.Require("muscle_stiffness", "the fibres' modulus in Pa"));
  }
  MJGRAD_RETURN_IF_ERROR(
      attributes.Positive("muscle_stiffness", material.muscle_stiffness));
  return CheckMaterial(material);
}

absl::Status ReadContact(const Attributes& attributes, Config& config) {
  const std::string_view model = attributes.Text("contact");
  config.obstacles = attributes.Text("obstacles");
  if (model == "penalty") {
    config.contact.model = ContactModel::kPenalty;
  } else if (model == "complementarity") {
    config.contact.model = ContactModel::kComplementarity;
  } else if (!model.empty() && model != "none") {
    return attributes.Refuse("contact", "none, penalty or complementarity");
  } else if (model.empty() && !config.obstacles.empty()) {
    return attributes.Require("contact", "penalty or complementarity");
  }
  return attributes.Positive("contact_stiffness", config.contact.stiffness);
}

absl::Status ReadSolver(const Attributes& attributes, Config& config) {
  const std::string_view method = attributes.Text("solver");
  if (method == "local_global") {
    config.solver.method = Method::kLocalGlobal;
  } else if (!method.empty() && method != "newton") {
    return attributes.Refuse("solver", "newton or local_global");
  }
  MJGRAD_RETURN_IF_ERROR(
      attributes.Positive("tolerance", config.solver.tolerance));
  MJGRAD_RETURN_IF_ERROR(attributes.Count("iterations", kIterationLimit,
                                          config.solver.max_iterations));
  return attributes.Count("threads", kMaxThreads, config.threads);
}

}  // namespace

absl::Status ReadConfig(const mjModel* m, int instance, Config& config) {
  const Attributes attributes(m, instance);
  config = {};
  MJGRAD_RETURN_IF_ERROR(attributes.Require("flex", "the name of a flexcomp"));
  config.flex = attributes.Text("flex");
  MJGRAD_RETURN_IF_ERROR(ReadMaterial(attributes, config));
  MJGRAD_RETURN_IF_ERROR(ReadContact(attributes, config));
  return ReadSolver(attributes, config);
}

absl::Status CheckOptions(const mjOption& options) {
  if (options.integrator == mjINT_RK4) {
    return absl::InvalidArgumentError(
        "the RK4 integrator cannot follow an implicit solve; set the option "
        "integrator to Euler or implicitfast");
  }
  if ((options.disableflags & mjDSBL_SPRING) != 0 &&
      (options.disableflags & mjDSBL_DAMPER) != 0) {
    return absl::InvalidArgumentError(
        "MuJoCo runs no passive plugin when the flags spring and damper are "
        "both disabled; enable one of them");
  }
  if ((options.enableflags & mjENBL_SLEEP) != 0) {
    return absl::InvalidArgumentError(
        "vertices cannot sleep one by one; disable the flag sleep");
  }
  return absl::OkStatus();
}

}  // namespace mjgrad::soft
