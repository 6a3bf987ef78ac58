// Calls the C API from C, on slider.xml.

#include <math.h>
#include <mjgrad/mjgrad.h>
#include <mujoco/mujoco.h>
#include <stdio.h>

int main(int argc, char** argv) {
  char error[1000] = "usage: drop_in MODEL";
  mjModel* m = argc == 2 ? mj_loadXML(argv[1], NULL, error, 1000) : NULL;
  if (m == NULL) {
    puts(error);
    return 1;
  }
  mjData* d = mj_makeData(m);
  mjtNum B[2];
  const int status = mjgrad_transition(m, d, 1e-6, 1, NULL, B, NULL, NULL);
  printf("B = (%g, %g), %s\n", B[0], B[1], mjgrad_lastReport());
  mj_deleteData(d);
  mj_deleteModel(m);

  // Semi-implicit Euler gives B = (h², h) / mass.
  const int right = fabs(B[0] - 5e-5) < 1e-15 && fabs(B[1] - 5e-3) < 1e-15;
  return status == 0 && right ? 0 : 1;
}
