// Parses the command line and runs one of the registered commands.

#include <mujoco/mujoco.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>
#include <memory>
#include <new>
#include <string>
#include <type_traits>
#include <variant>

#include "tools/cli/command.h"
#include "tools/support/mujoco_runtime.h"

namespace mjgrad::tools {
namespace {

constexpr int kBadInput = 2;

template <typename T>
void AddArgument(const Argument& argument, T& value, CLI::App& parser) {
  if constexpr (std::is_same_v<T, bool>) {
    parser.add_flag(argument.name, value, argument.help);
  } else {
    CLI::Option* option =
        parser.add_option(argument.name, value, argument.help);
    if (!argument.name.starts_with('-')) {
      option->required();
    } else if constexpr (std::is_arithmetic_v<T> ||
                         std::is_same_v<T, std::string>) {
      option->capture_default_str();
    }
  }
}

int Main(int argc, char** argv) {
  CLI::App app("Correct and fast derivatives of MuJoCo's contact simulation",
               "mjgrad");
  app.set_version_flag(
      "--version",
      std::string("mjgrad " MJGRAD_VERSION ", MuJoCo ") + mj_versionString());
  app.require_subcommand(0, 1);

  int status = kBadInput;
  for (const auto& [name, entry] : Commands()) {
    const std::shared_ptr<Command> command = entry.make();
    CLI::App* parser = app.add_subcommand(name, entry.summary);
    for (const Argument& argument : command->Arguments()) {
      std::visit([&](auto* value) { AddArgument(argument, *value, *parser); },
                 argument.value);
    }
    parser->footer(command->Footer());
    parser->callback([command, &status] { status = command->Run(); });
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadInput;
  }
  if (app.get_subcommands().empty()) std::fputs(app.help().c_str(), stderr);
  return status;
}

}  // namespace
}  // namespace mjgrad::tools

int main(int argc, char** argv) {
  mjgrad::tools::LogToStandardError();
  try {
    const int status = mjgrad::tools::Main(argc, argv);
    if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return status;
    std::perror("mjgrad: cannot write to standard output");
  } catch (const std::bad_alloc&) {
    std::fputs(
        "mjgrad: there is not enough memory; use a smaller input, or "
        "allow more memory\n",
        stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "mjgrad: %s\n", error.what());
  }
  return mjgrad::tools::kBadInput;
}
