// Lets a long job end tidily at Ctrl-C.

#ifndef MJGRAD_TOOLS_CLI_IDENTIFY_INTERRUPTION_H_
#define MJGRAD_TOOLS_CLI_IDENTIFY_INTERRUPTION_H_

#include <atomic>
#include <csignal>

namespace mjgrad::tools {

// While one exists, SIGINT and SIGTERM are only noted.
class Interruption {
 public:
  Interruption()
      : on_interrupt_(std::signal(SIGINT, Note)),
        on_terminate_(std::signal(SIGTERM, Note)) {}
  ~Interruption() {
    std::signal(SIGINT, on_interrupt_);
    std::signal(SIGTERM, on_terminate_);
  }
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

  static bool Happened() { return happened; }

 private:
  using Handler = void (*)(int);

  static void Note(int /*signal*/) { happened = true; }

  static inline std::atomic<bool> happened = false;
  Handler on_interrupt_, on_terminate_;
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_IDENTIFY_INTERRUPTION_H_
