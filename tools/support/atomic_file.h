// Writes files so that a failure leaves the old contents in place.

#ifndef MJGRAD_TOOLS_SUPPORT_ATOMIC_FILE_H_
#define MJGRAD_TOOLS_SUPPORT_ATOMIC_FILE_H_

#include <filesystem>
#include <string_view>

namespace mjgrad::tools {

// Creates missing folders, writes beside `path` and renames over it. A symbolic
// link is followed, and an existing file keeps its permissions. Throws Error.
void WriteFileAtomically(const std::filesystem::path& path,
                         std::string_view contents);

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_SUPPORT_ATOMIC_FILE_H_
