// A clock that other processes do not advance.

#ifndef MJGRAD_TOOLS_SUPPORT_CPU_TIME_H_
#define MJGRAD_TOOLS_SUPPORT_CPU_TIME_H_

#include <ctime>

namespace mjgrad::tools {

// CPU time used by all threads of this process, in s.
inline double CpuSeconds() {
  std::timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) +
         1e-9 * static_cast<double>(now.tv_nsec);
}

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_SUPPORT_CPU_TIME_H_
