// Runs another program, with no shell in between.

#ifndef MJGRAD_TOOLS_CLI_VIEW_PROCESS_H_
#define MJGRAD_TOOLS_CLI_VIEW_PROCESS_H_

#include <filesystem>
#include <string>
#include <vector>

namespace mjgrad::tools {

// A private folder that is removed with its contents. Throws Error.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// Makes programs started from now on load `library` first, and find what it
// needs in the folder `dependencies`. Throws Error.
void Preload(const std::filesystem::path& library,
             const std::filesystem::path& dependencies);

// Waits for the program and returns its status as a shell would. Signals that
// would end this process go to the program instead, so that the caller can
// clean up. Throws Error if it cannot start.
int RunProgram(std::vector<std::string> arguments);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_VIEW_PROCESS_H_
