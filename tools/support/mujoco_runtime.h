// Sets up the MuJoCo that this process has loaded.

#ifndef MJGRAD_TOOLS_SUPPORT_MUJOCO_RUNTIME_H_
#define MJGRAD_TOOLS_SUPPORT_MUJOCO_RUNTIME_H_

#include <mujoco/mujoco.h>

#include <filesystem>
#include <functional>
#include <string>

namespace mjgrad::tools {

// Sends MuJoCo's warnings to stderr, without repeats, and none to stdout or
// MUJOCO_LOG.TXT. A fatal error is printed and ends the process with status 2.
void LogToStandardError();

// Runs MuJoCo calls on `d`, and returns the message of a fatal error among them
// or else nothing. Their warnings are dropped. After an error the state in `d`
// is unspecified, and destructors inside `calls` have not run. MuJoCo's handler
// is global, so no other thread may be using MuJoCo.
std::string CatchFatalError(mjData* d, const std::function<void()>& calls);

// The file of the loaded shared library whose name starts with `prefix`, such
// as "libmujoco.". Throws Error if there is none.
std::filesystem::path LoadedLibrary(const char* prefix);

// The bin/ folder of the installation that holds the loaded libmujoco.
std::filesystem::path MujocoProgramFolder();

// Registers the plugins that ship with MuJoCo, from the mujoco_plugin folder
// inside `program_folder`, if there is one. Only the first call has an effect.
void LoadBundledPlugins(
    const std::filesystem::path& program_folder = MujocoProgramFolder());

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_SUPPORT_MUJOCO_RUNTIME_H_
