// Declares a subcommand of mjgrad. Each has a file of its own that ends in
//
//   const bool kRegistered = RegisterCommand<Check>("check", "What it does");
//
// Only main.cc includes CLI11, which is slow to compile.

#ifndef MJGRAD_TOOLS_CLI_COMMAND_H_
#define MJGRAD_TOOLS_CLI_COMMAND_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace mjgrad::tools {

struct Argument {
  // "--steps" is an option, and a flag if its value is a bool. A name without
  // dashes, such as "MODEL", is positional and required.
  std::string name;
  // Receives the value. What it holds beforehand is the default.
  std::variant<bool*, int*, double*, std::string*, std::optional<int>*,
               std::optional<double>*, std::vector<std::string>*>
      value;
  std::string help;
};

class Command {
 public:
  virtual ~Command() = default;

  virtual std::vector<Argument> Arguments() = 0;

  // Printed after the options by --help.
  virtual std::string Footer() const { return ""; }

  // Returns the exit status. Throws Error on bad input.
  virtual int Run() = 0;
};

struct CommandEntry {
  std::string summary;
  std::function<std::unique_ptr<Command>()> make;
};

// By name.
inline std::map<std::string, CommandEntry>& Commands() {
  static auto* const kCommands = new std::map<std::string, CommandEntry>();
  return *kCommands;
}

template <typename T>
bool RegisterCommand(const std::string& name, const std::string& summary) {
  return Commands()
      .emplace(name,
               CommandEntry{summary, [] { return std::make_unique<T>(); }})
      .second;
}

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_COMMAND_H_
