#include "plugin/reporting/error_trap.h"

#include <mujoco/mujoco.h>

#include <csetjmp>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

// MuJoCo exports these for its own compiler and bindings. The public handler is
// global, so swapping it would race with other threads.
// NOLINTBEGIN
extern "C" {
mjfLogHandler _mjPRIVATE_setTlsLogHandler(mjfLogHandler handler);
mjfLogHandler _mjPRIVATE_getGlobalLogHandler();
}
// NOLINTEND

namespace mjgrad {
namespace {

struct Trap {
  std::jmp_buf exit;
  mjfLogHandler
      outer_handler;  // The thread's handler before any trap, or null.
};

thread_local Trap* innermost = nullptr;
thread_local std::string error_text;

void Handle(const mjLogMessage* message) {
  if (message->level == mjLOG_ERROR) {
    error_text = message->subject;
    std::longjmp(innermost->exit, 1);  // NOLINT
  }
  const mjfLogHandler outer = innermost->outer_handler;
  (outer != nullptr ? outer : _mjPRIVATE_getGlobalLogHandler())(message);
}

bool Completes(Trap& trap, absl::FunctionRef<void()> calls) {
  if (setjmp(trap.exit) != 0) return false;  // NOLINT
  calls();
  return true;
}

}  // namespace

absl::Status TrapErrors(mjData* d, absl::FunctionRef<void()> calls) {
  // Also unwinds MuJoCo's stack and handler if a user's callback throws.
  struct Scope {
    mjData* d;
    std::size_t pstack = d != nullptr ? d->pstack : 0;
    std::size_t pbase = d != nullptr ? d->pbase : 0;
    std::uintptr_t pool = d != nullptr ? std::exchange(d->threadpool, 0) : 0;
    Trap* enclosing = innermost;
    mjfLogHandler previous = _mjPRIVATE_setTlsLogHandler(Handle);
    ~Scope() {
      _mjPRIVATE_setTlsLogHandler(previous);
      innermost = enclosing;
      if (d == nullptr) return;
      d->pstack = pstack;
      d->pbase = pbase;
      d->threadpool = pool;
    }
  } scope{d};
  Trap trap;
  trap.outer_handler = scope.previous == Handle ? scope.enclosing->outer_handler
                                                : scope.previous;
  innermost = &trap;
  if (Completes(trap, calls)) return absl::OkStatus();

  if (absl::StrContains(error_text, "stack overflow") ||
      absl::StrContains(error_text, "arena too small") ||
      absl::StrContains(error_text, "arena overflow")) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the mjData arena is too small; raise <size memory>. MuJoCo error: ",
        error_text));
  }
  return absl::InternalError(absl::StrCat("MuJoCo error: ", error_text));
}

}  // namespace mjgrad
