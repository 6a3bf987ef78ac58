// The end of a switch on one of MuJoCo's enums, where no status can be
// returned.

#ifndef MJGRAD_PLUGIN_REPORTING_UNKNOWN_VALUE_H_
#define MJGRAD_PLUGIN_REPORTING_UNKNOWN_VALUE_H_

namespace mjgrad {

// Leaves for the nearest TrapExceptions, whose error then names `what`, such as
// "geom type", and its value.
[[noreturn]] void RefuseUnknown(const char* what, int value);

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_REPORTING_UNKNOWN_VALUE_H_
