#include "plugin/mujoco_data/caller.h"

#include <dlfcn.h>
#include <mujoco/mjxmacro.h>
#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "plugin/math/lanes.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/mujoco_data/scratch_data.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad {
namespace {

thread_local Caller* current_caller = nullptr;

bool HasType(const int* types, mjtSize count, int type) {
  return std::find(types, types + count, type) != types + count;
}

void SwapBytes(void* first, void* second, std::size_t size) {
  char* a = static_cast<char*>(first);
  char* b = static_cast<char*>(second);
  // MuJoCo aligns both alike, so after these bytes no Lanes spans cache lines.
  const std::size_t head =
      std::min(size, -reinterpret_cast<std::uintptr_t>(a) % sizeof(Lanes));
  const std::size_t count = (size - head) / sizeof(Lanes);
  RunWide([=] {
    Lanes* const x = AsLanes(reinterpret_cast<double*>(a + head));
    Lanes* const y = AsLanes(reinterpret_cast<double*>(b + head));
#pragma GCC unroll 4
    for (std::size_t i = 0; i < count; ++i) {
      const Lanes spare = x[i];
      x[i] = y[i];
      y[i] = spare;
    }
    const std::size_t done = head + count * sizeof(Lanes);
    std::swap_ranges(a, a + head, b);
    std::swap_ranges(a + done, a + size, b + done);
  });
}

// Each structure comes to describe the other's arrays. The solver's statistics,
// which are nearly all of its size, stay.
void TradePointers(mjData* a, mjData* b) {
  constexpr std::size_t kHead = offsetof(mjData, solver);
  constexpr std::size_t kTail = kHead + sizeof(mjData::solver);
  SwapBytes(a, b, kHead);
  SwapBytes(reinterpret_cast<char*>(a) + kTail,
            reinterpret_cast<char*>(b) + kTail, sizeof(mjData) - kTail);
  ScratchData::TradeMarks(a, b);
}

template <typename T>
void Rebase(T*& pointer, const void* from, void* to) {
  if (pointer == nullptr) return;
  pointer = reinterpret_cast<T*>(static_cast<char*>(to) +
                                 (reinterpret_cast<const char*>(pointer) -
                                  static_cast<const char*>(from)));
}

// Each keeps its arrays and its stack, and gets the other's values.
void TradeContents(mjData* a, mjData* b) {
  TradePointers(a, b);
  std::swap(a->buffer, b->buffer);
  std::swap(a->arena, b->arena);
  std::swap(a->pstack, b->pstack);
  std::swap(a->pbase, b->pbase);
  SwapBytes(a->buffer, b->buffer, a->nbuffer);
  SwapBytes(a->arena, b->arena, std::max(a->parena, b->parena));
#define X(type, name, rows, columns) std::swap(a->name, b->name);
  MJDATA_POINTERS
#undef X
#define X(type, name, rows, columns)   \
  Rebase(a->name, b->arena, a->arena); \
  Rebase(b->name, a->arena, b->arena);
  MJDATA_ARENA_POINTERS
#undef X
}

}  // namespace

bool IsCompiled(void* callback) {
  thread_local const void* known = nullptr;
  thread_local bool compiled = false;
  if (std::exchange(known, callback) != callback) {
    Dl_info origin;
    compiled = dladdr(callback, &origin) != 0 &&
               !absl::StrContains(origin.dli_fname, "/_callbacks.");
  }
  return compiled;
}

bool UsesSensorCallback(const mjModel* m) {
  return mjcb_sensor != nullptr &&
         HasType(m->sensor_type, m->nsensor, mjSENS_USER);
}

bool UsesForceCallback(const mjModel* m) {
  const auto uses = [m](mjfAct callback, const int* types, int user) {
    return callback != nullptr && HasType(types, m->nactuator, user);
  };
  return mjcb_passive != nullptr || mjcb_contactfilter != nullptr ||
         uses(mjcb_act_dyn, m->actuator_dyntype, mjDYN_USER) ||
         uses(mjcb_act_gain, m->actuator_gaintype, mjGAIN_USER) ||
         uses(mjcb_act_bias, m->actuator_biastype, mjBIAS_USER);
}

void CopySensorsForCallbacks(const mjModel* m, const double* from, mjData* to) {
  if (UsesForceCallback(m) && from != to->sensordata)
    std::copy_n(from, m->nsensordata, to->sensordata);
}

// While it lives, the caller's mjData holds what `own` held.
class Caller::Loan {
 public:
  Loan(Caller& caller, mjData* own) : caller_(caller), own_(own) { Turn(); }
  ~Loan() { Turn(); }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

 private:
  void Turn() {
    caller_.on_loan_ = !caller_.on_loan_;
    (caller_.trade_ == Trade::kPointers ? TradePointers : TradeContents)(
        caller_.d_, own_);
  }

  Caller& caller_;
  mjData* own_;
};

Caller::Caller(const mjModel* m, mjData* d, Control control)
    : m_(m),
      d_(d != nullptr && !ScratchData::Owns(d) ? d : nullptr),
      control_(mjcb_control == nullptr || Disabled(m, mjDSBL_ACTUATION)
                   ? Control::kHeld
                   : control),
      enclosing_(std::exchange(current_caller, this)) {
  // Python keeps views of the arrays, so the values themselves must move.
  // Compiled sensors, as in MuJoCo MPC, are called too often to afford that.
  if (UsesForceCallback(m) || control_ != Control::kHeld) {
    trade_ = Trade::kContents;
  } else if (UsesSensorCallback(m)) {
    trade_ = IsCompiled(reinterpret_cast<void*>(mjcb_sensor))
                 ? Trade::kPointers
                 : Trade::kContents;
  }
}

Caller::~Caller() { current_caller = enclosing_; }

bool Caller::StandsFor(const mjModel* view, const mjModel* m) {
  if (view == m) return true;
  mjModel restored;
  std::memcpy(&restored, view, sizeof(mjModel));
  restored.opt.integrator = m->opt.integrator;
  restored.opt.enableflags |= m->opt.enableflags & mjENBL_SLEEP;
  // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a copy, if equal.
  return std::memcmp(&restored, m, sizeof(mjModel)) == 0;
}

bool Caller::WorksOnCopiesFor(const mjModel* m) {
  const Caller* caller = current_caller;
  return caller != nullptr && caller->m_ == m && caller->d_ == nullptr;
}

absl::Status Caller::Run(const mjModel* m, mjData* d, Stages stages) {
  Caller* caller = current_caller;
  // A callback may itself call mjgrad, which then works for no one.
  if (caller == nullptr || caller->trade_ == Trade::kNothing ||
      caller->on_loan_) {
    return TrapErrors(d, [&] { stages(m, d); });
  }
  if (StandsFor(m, caller->m_)) m = caller->m_;
  mjData* lent = caller->d_;
  if (lent == nullptr || lent == d) return TrapErrors(d, [&] { stages(m, d); });

  if (lent->nbuffer != d->nbuffer || lent->narena != d->narena) {
    return absl::InvalidArgumentError(
        "the mjData was made for another model; make it with mj_makeData");
  }
  if (std::max(lent->parena, d->parena) + std::max(lent->pstack, d->pstack) >
      static_cast<std::size_t>(d->narena)) {
    return absl::ResourceExhaustedError(
        "the mjData arena is too small; raise <size memory>");
  }
  // Within an RK4 step, a controller reads the sensors of its start.
  if (caller->control_ != Control::kHeld)
    std::copy_n(lent->sensordata, m->nsensordata, d->sensordata);
  const Loan loan(*caller, d);
  return TrapErrors(lent, [&] { stages(m, lent); });
}

void Caller::CallControl(const mjModel* m, mjData* d) {
  const Caller* caller = current_caller;
  if (caller != nullptr && caller->control_ != Control::kHeld &&
      d == caller->d_) {
    mjcb_control(m, d);
  }
}

}  // namespace mjgrad
