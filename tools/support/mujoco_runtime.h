// Sets up the MuJoCo that this process has loaded.

#ifndef MJGRAD_TOOLS_SUPPORT_MUJOCO_RUNTIME_H_
#define MJGRAD_TOOLS_SUPPORT_MUJOCO_RUNTIME_H_

#include <filesystem>

namespace mjgrad::tools {

// Sends MuJoCo's warnings to stderr, and none to stdout or MUJOCO_LOG.TXT. A
// fatal error is printed and ends the process with status 2.
void LogToStandardError();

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
