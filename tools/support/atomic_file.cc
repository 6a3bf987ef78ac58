#include "tools/support/atomic_file.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <string_view>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

namespace fs = std::filesystem;

std::error_code WriteAndSync(const fs::path& path, std::string_view contents) {
  std::FILE* file = std::fopen(path.c_str(), "wb");
  if (file == nullptr) return {errno, std::generic_category()};
  const bool written = std::fwrite(contents.data(), 1, contents.size(), file) ==
                           contents.size() &&
                       std::fflush(file) == 0 && fsync(fileno(file)) == 0;
  const int write_error = errno;
  const bool closed = std::fclose(file) == 0;
  if (written && closed) return {};
  return {written ? errno : write_error, std::generic_category()};
}

}  // namespace

void WriteFileAtomically(const fs::path& path, std::string_view contents) {
  const auto failure = [&](std::string_view reason) {
    return Error(absl::StrCat("cannot write ", path.string(), ": ", reason));
  };
  std::error_code error, ignored;
  const fs::path target = fs::weakly_canonical(path, error);
  if (!error && target.has_parent_path()) {
    fs::create_directories(target.parent_path(), error);
  }
  if (error) throw failure(error.message());
  const fs::file_status old = fs::status(target, ignored);
  if (fs::exists(old) && !fs::is_regular_file(old)) {
    throw failure("it is not a regular file");
  }

  const fs::path draft = absl::StrCat(target.string(), ".", getpid(), ".tmp");
  error = WriteAndSync(draft, contents);
  if (!error && fs::exists(old))
    fs::permissions(draft, old.permissions(), error);
  if (!error) fs::rename(draft, target, error);
  if (error) {
    fs::remove(draft, ignored);
    throw failure(error.message());
  }
}

}  // namespace mjgrad::tools
