// The front of the file that `mjgrad plugin install` puts in a plugin folder.
// The library and its size in bytes follow it.
//
// MuJoCo ends the process if a plugin does not load, and libmjgrad cannot load
// without the MuJoCo that it was built for. This needs no MuJoCo. It loads the
// library only if the process has the right one, and otherwise warns.

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

static const char kAnchor = 0;  // Any address in this file.

static bool IsLoaded(const char* soname) {
  return dlopen(soname, RTLD_LAZY | RTLD_NOLOAD) != NULL;
}

static const char* LoadedMujocoVersion(void) {
  const char* (*version)(void) =
      (const char* (*)(void))dlsym(RTLD_DEFAULT, "mj_versionString");
  return version != NULL ? version() : "of another version";
}

// Copies the library from the end of `path` to the file `to`.
static bool Unpack(const char* path, int to) {
  const int from = open(path, O_RDONLY | O_CLOEXEC);
  if (from < 0) return false;
  uint64_t left = 0;
  const off_t end = lseek(from, -(off_t)sizeof(left), SEEK_END);
  bool whole = read(from, &left, sizeof(left)) == sizeof(left);
  off_t offset = end - (off_t)left;
  while (whole && left > 0) {
    const ssize_t count = sendfile(to, from, &offset, left);
    whole = count > 0;
    left -= count;
  }
  close(from);
  return whole;
}

// A library in memory has no folder in which to find its copies of abseil.
static void LoadBundledAbseil(const char* plugin) {
  const char* slash = strrchr(plugin, '/');
  const int length = slash != NULL ? (int)(slash + 1 - plugin) : 0;
  char path[PATH_MAX];
  snprintf(path, sizeof(path), "%.*smjgrad", length, plugin);  // NOLINT
  DIR* folder = opendir(path);
  if (folder == NULL) return;
  for (const struct dirent* file = readdir(folder); file != NULL;
       file = readdir(folder)) {
    // By name alone, so that one which the process has already is kept.
    if (strncmp(file->d_name, "libabsl_", 8) == 0)
      dlopen(file->d_name, RTLD_LAZY);
  }
  closedir(folder);
}

__attribute__((constructor)) static void LoadMjgrad(void) {
  Dl_info self;
  if (IsLoaded(MJGRAD_SONAME) || dladdr(&kAnchor, &self) == 0) return;
  if (!IsLoaded("libmujoco.so." MUJOCO_VERSION)) {
    fprintf(stderr,
            "mjgrad was built for MuJoCo %s, but MuJoCo %s is loaded, so its "
            "plugins are left out; replace or remove %s\n",
            MUJOCO_VERSION, LoadedMujocoVersion(), self.dli_fname);
    return;
  }
  LoadBundledAbseil(self.dli_fname);
  // It stays open: the dynamic loader knows a library by its path.
  const int library = memfd_create(MJGRAD_SONAME, MFD_CLOEXEC);
  char path[64];
  snprintf(path, sizeof(path), "/proc/self/fd/%d", library);  // NOLINT
  if (library < 0 || !Unpack(self.dli_fname, library)) {
    fprintf(stderr, "cannot unpack %s: %s\n", self.dli_fname, strerror(errno));
  } else if (dlopen(path, RTLD_NOW) == NULL) {
    fprintf(stderr, "cannot load %s: %s\n", self.dli_fname, dlerror());
  }
}
