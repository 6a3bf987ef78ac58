// Shows that a slow command is still at work.

#ifndef MJGRAD_TOOLS_CLI_CHECK_PROGRESS_H_
#define MJGRAD_TOOLS_CLI_CHECK_PROGRESS_H_

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <string>
#include <thread>

namespace mjgrad::tools {

// Prints the current task and the time so far, once in each period, so a quick
// run prints nothing. A thread does so, since one task can take minutes. On a
// terminal it is one line, which is rewritten and at last erased.
class Progress {
 public:
  // On stderr: five times a second on a terminal, and otherwise every 10 s.
  Progress();
  Progress(std::FILE* stream, std::chrono::milliseconds period);
  ~Progress();

  void Set(std::string task);

 private:
  void Print(std::FILE* stream, std::chrono::milliseconds period);

  std::mutex mutex_;
  std::condition_variable wake_;
  std::string task_;
  bool done_ = false;
  std::thread printer_;
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_CHECK_PROGRESS_H_
