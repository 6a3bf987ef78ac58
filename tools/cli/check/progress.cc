#include "tools/cli/check/progress.h"

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <mutex>
#include <string>
#include <utility>

namespace mjgrad::tools {

Progress::Progress()
    : Progress(stderr, std::chrono::milliseconds(
                           isatty(STDERR_FILENO) != 0 ? 200 : 10'000)) {}

Progress::Progress(std::FILE* stream, std::chrono::milliseconds period)
    : printer_(&Progress::Print, this, stream, period) {}

Progress::~Progress() {
  {
    const std::lock_guard lock(mutex_);
    done_ = true;
  }
  wake_.notify_one();
  printer_.join();
}

void Progress::Set(std::string task) {
  const std::lock_guard lock(mutex_);
  task_ = std::move(task);
}

void Progress::Print(std::FILE* stream, std::chrono::milliseconds period) {
  const bool terminal = isatty(fileno(stream)) != 0;
  const char* erase = "";
  const auto start = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  while (!wake_.wait_for(lock, period, [this] { return done_; })) {
    if (task_.empty()) continue;
    const std::chrono::duration<double> elapsed =
        std::chrono::steady_clock::now() - start;
    if (terminal) erase = "\033[K";
    std::fprintf(stream, "%s%s (%.0f s)%c", erase, task_.c_str(),
                 elapsed.count(), terminal ? '\r' : '\n');
    std::fflush(stream);
  }
  std::fputs(erase, stream);
}

}  // namespace mjgrad::tools
