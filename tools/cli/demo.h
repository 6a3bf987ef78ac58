// Declares a demo. Each has a file of its own in demos/ that ends in
//
//   const bool kRegistered = RegisterDemo("bounce", "What it shows", Bounce);

#ifndef MJGRAD_TOOLS_CLI_DEMO_H_
#define MJGRAD_TOOLS_CLI_DEMO_H_

#include <filesystem>
#include <string>

namespace mjgrad::tools {

// Prints its results and writes its pictures into `out`. Throws Error.
using Demo = void (*)(const std::filesystem::path& out);

bool RegisterDemo(const std::string& name, const std::string& summary,
                  Demo demo);

// Writes the file atomically and prints where it is.
void SavePicture(const std::filesystem::path& path, const std::string& svg);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_CLI_DEMO_H_
