#include "plugin/reporting/exception_trap.h"

#include <exception>
#include <new>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "plugin/reporting/unknown_value.h"

namespace mjgrad {
namespace {

struct UnknownValue : std::exception {
  UnknownValue(const char* name, int value) : name(name), value(value) {}

  const char* name;
  int value;
};

}  // namespace

void RefuseUnknown(const char* what, int value) {
  throw UnknownValue(what, value);
}

absl::Status TrapExceptions(absl::FunctionRef<absl::Status()> body) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory");
  } catch (const UnknownValue& unknown) {
    return absl::FailedPreconditionError(absl::StrCat(
        "mjgrad does not know ", unknown.name, " number ", unknown.value));
  } catch (const std::exception& error) {
    return absl::InternalError(absl::StrCat("exception: ", error.what()));
  } catch (...) {
    return absl::InternalError("a callback threw an exception");
  }
}

}  // namespace mjgrad
