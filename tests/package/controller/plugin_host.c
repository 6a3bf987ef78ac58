// Loads a plugin folder as MuJoCo's viewer does, and then steps a model. It
// does not link mjgrad.

#include <mujoco/mujoco.h>
#include <stdio.h>

int main(int argc, char** argv) {
  if (argc != 3) {
    puts("usage: plugin_host FOLDER MODEL");
    return 2;
  }
  mj_loadAllPluginLibraries(argv[1], NULL);
  char error[1000] = "";
  mjModel* m = mj_loadXML(argv[2], NULL, error, 1000);
  if (m == NULL) {
    puts(error);
    return 1;
  }
  mjData* d = mj_makeData(m);
  mj_step(m, d);
  mj_deleteData(d);
  mj_deleteModel(m);
  return 0;
}
