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

// Where the installation of the loaded libmujoco keeps its other parts.
struct MujocoLayout {
  // The release archive and conda-forge have bin/ beside lib/. The wheel keeps
  // the library in its Python package, and its viewer is a module of that.
  static MujocoLayout Of(const std::filesystem::path& library);

  bool wheel = false;
  std::filesystem::path programs;  // The viewer, or else the wheel's Python.
  std::filesystem::path plugins;
};

MujocoLayout LoadedMujocoLayout();

// Registers the plugins in `folder`, if it exists. Only the first call has an
// effect.
void LoadBundledPlugins(
    const std::filesystem::path& folder = LoadedMujocoLayout().plugins);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_SUPPORT_MUJOCO_RUNTIME_H_
