// The callbacks of the MuJoCo plugin mjgrad.soft.

#include <mujoco/mujoco.h>

#include <array>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "plugin/mujoco_plugins/registration.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/reporting/exception_trap.h"
#include "plugin/soft/config.h"
#include "plugin/soft/soft_body.h"
#include "plugin/soft/solver.h"

namespace mjgrad::soft {
namespace {

using Message = std::array<char, 500>;

// Turns a failure into a MuJoCo error, which is a compile error during loading.
// That leaves by longjmp, so the status is gone by then.
void RunOrRaise(const mjModel* m, int instance,
                absl::FunctionRef<absl::Status()> work) {
  Message message{};
  if (const absl::Status status = TrapExceptions(work); !status.ok()) {
    absl::SNPrintF(message.data(), message.size(), "%s, %v: %s", kPluginName,
                   Element{m, mjOBJ_PLUGIN, instance}, status.message());
  }
  if (message[0] != '\0') mju_error("%s", message.data());
}

// The compiler asks before it has copied the flexes. They are checked in the
// trial step that it takes last.
int CountStates(const mjModel* m, int instance) {
  RunOrRaise(m, instance, [=] {
    Config config;
    MJGRAD_RETURN_IF_ERROR(ReadConfig(m, instance, config));
    return CheckOptions(m->opt);
  });
  return 0;
}

// On -1 MuJoCo frees the data, which an error raised here would leak.
int InitSoft(const mjModel* m, mjData* d, int instance) {
  RequireOwnSlot(m, instance);
  const absl::Status status = TrapExceptions([=] {
    d->plugin_data[instance] = reinterpret_cast<std::uintptr_t>(new SoftBody);
    return absl::OkStatus();
  });
  return status.ok() ? 0 : -1;
}

void Destroy(mjData* d, int instance) {
  delete SoftBody::Find(d, instance);
  d->plugin_data[instance] = 0;
}

void Copy(mjData* to, const mjModel* /*m*/, const mjData* from, int instance) {
  SoftBody::CopyOverride(from, to, instance);
}

void Reset(const mjModel* /*m*/, mjtNum* /*state*/, void* body,
           int /*instance*/) {
  if (body != nullptr) static_cast<SoftBody*>(body)->ResetWarning();
}

void ComputeSoft(const mjModel* m, mjData* d, int instance,
                 int /*capability*/) {
  SoftBody* body = SoftBody::Find(d, instance);
  if (body == nullptr) return;  // The compiler's data, before plugins exist.
  RunOrRaise(m, instance, [=] { return body->AddForces(m, d, instance); });
  if (!body->TakeWarning()) return;
  const SolverSummary& summary = body->solver().summary();
  Message message{};
  absl::SNPrintF(message.data(), message.size(),
                 "%s: the solve for %v did not converge at time %g (residual "
                 "%.2g after %d iterations); raise iterations or lower the "
                 "timestep",
                 kPluginName, Element{m, mjOBJ_FLEX, body->binding().flex},
                 d->time, summary.residual, summary.iterations);
  mju_warning("%s", message.data());
}

// Catches flags, set after loading, that keep ComputeSoft from running at all.
void Advance(const mjModel* m, mjData* /*d*/, int instance) {
  RunOrRaise(m, instance, [m] { return CheckOptions(m->opt); });
}

}  // namespace
}  // namespace mjgrad::soft

mjpPlugin mjgrad::DescribeSoftPlugin() {
  mjpPlugin plugin;
  mjp_defaultPlugin(&plugin);
  plugin.name = soft::kPluginName.data();  // NOLINT: it ends in a null.
  plugin.nattribute = soft::kAttributes.size();
  plugin.attributes = soft::kAttributes.data();
  plugin.capabilityflags = mjPLUGIN_PASSIVE;
  plugin.nstate = soft::CountStates;
  plugin.init = soft::InitSoft;
  plugin.destroy = soft::Destroy;
  plugin.copy = soft::Copy;
  plugin.reset = soft::Reset;
  plugin.compute = soft::ComputeSoft;
  plugin.advance = soft::Advance;
  return plugin;
}
