// Stands in for a program with MuJoCo 3.9, and loads a plugin as that would.

#include <dlfcn.h>
#include <stdio.h>

const char* mj_versionString(void) { return "3.9.0"; }  // NOLINT

int main(int argc, char** argv) {
  void* plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
  if (plugin == NULL) {
    puts(argc == 2 ? dlerror() : "usage: foreign_host PLUGIN");
    return 1;
  }
  if (dlsym(plugin, "mj_step") == NULL) return 0;
  puts("the plugin brought a second MuJoCo");
  return 1;
}
