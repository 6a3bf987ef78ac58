#include "tools/cli/view/process.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <string>
#include <system_error>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

namespace fs = std::filesystem;

void Prepend(const char* variable, std::string entry) {
  const char* old = std::getenv(variable);
  if (old != nullptr && *old != '\0') absl::StrAppend(&entry, ":", old);
  setenv(variable, entry.c_str(), 1);
}

}  // namespace

TemporaryFolder::TemporaryFolder() {
  std::string name = fs::absolute(fs::temp_directory_path()) / "mjgrad-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw Error(absl::StrCat("cannot make ", name, ": ", std::strerror(errno)));
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void Preload(const fs::path& library, const fs::path& dependencies) {
  // The loader splits LD_PRELOAD at spaces and colons, and LD_LIBRARY_PATH at
  // colons and semicolons. Neither has an escape.
  Prepend("LD_LIBRARY_PATH", dependencies);
  const std::string path = library.string();
  if (path.find_first_of(" :") == std::string::npos) {
    Prepend("LD_PRELOAD", path);
  } else if (path.find_first_of(":;") == std::string::npos) {
    Prepend("LD_LIBRARY_PATH", library.parent_path());
    Prepend("LD_PRELOAD", library.filename());
  } else {
    throw Error(absl::StrCat("cannot preload ", path,
                             "; move it to a path without ':' or ';'"));
  }
}

int RunProgram(std::vector<std::string> arguments) {
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  // If a parent left SIGCHLD ignored, the child's end would go unreported.
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t awaited, original;
  sigemptyset(&awaited);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM}) {
    sigaddset(&awaited, signal);
  }
  pthread_sigmask(SIG_BLOCK, &awaited, &original);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &original);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int error =
      posix_spawn(&child, argv[0], nullptr, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);

  int status = 0;
  while (error == 0 && waitpid(child, &status, WNOHANG) == 0) {
    // The timeout covers a SIGCHLD that went to another thread.
    const timespec timeout = {.tv_sec = 1};
    const int signal = sigtimedwait(&awaited, nullptr, &timeout);
    if (signal > 0 && signal != SIGCHLD) kill(child, signal);
  }
  pthread_sigmask(SIG_SETMASK, &original, nullptr);
  if (error != 0) {
    throw Error(
        absl::StrCat("cannot run ", argv[0], ": ", std::strerror(error)));
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace mjgrad::tools
