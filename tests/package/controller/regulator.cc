// Brings the mass of slider.xml to rest with a deadbeat controller.

#include <mjgrad/status.h>
#include <mjgrad/transition.h>
#include <mjgrad/workspace.h>
#include <mujoco/mujoco.h>

#include <array>
#include <cmath>
#include <cstdio>

namespace {

using Vector = std::array<double, 2>;

// Ackermann's formula with both poles at zero: u = −[0 1] [B AB]⁻¹ A² x.
double Control(const std::array<double, 4>& A, const Vector& B,
               const Vector& x) {
  const auto step = [&](const Vector& v) {
    return Vector{A[0] * v[0] + A[1] * v[1], A[2] * v[0] + A[3] * v[1]};
  };
  const auto cross = [&](const Vector& v) { return B[0] * v[1] - B[1] * v[0]; };
  return -cross(step(step(x))) / cross(step(B));
}

mjgrad::Status Regulate(const mjModel* m, mjData* d) {
  mjgrad::Workspace workspace;
  for (int step = 0; step < 2; ++step) {
    std::array<double, 4> A;
    Vector B;
    mjgrad::Status status =
        mjgrad::Transition(m, d, {}, {.A = A, .B = B}, workspace);
    if (!status.ok()) return status;
    d->ctrl[0] = Control(A, B, {d->qpos[0], d->qvel[0]});
    mj_step(m, d);
  }
  std::printf("position %g m, velocity %g m/s\n", d->qpos[0], d->qvel[0]);
  if (std::hypot(d->qpos[0], d->qvel[0]) < 1e-10) return {};
  return mjgrad::Status("the mass is not at rest");
}

}  // namespace

int main(int argc, char** argv) {
  std::array<char, 1000> error = {"usage: regulator MODEL"};
  mjModel* m = argc == 2
                   ? mj_loadXML(argv[1], nullptr, error.data(), error.size())
                   : nullptr;
  if (m == nullptr) {
    std::puts(error.data());
    return 1;
  }
  mjData* d = mj_makeData(m);
  d->qpos[0] = 0.1;
  const mjgrad::Status status = Regulate(m, d);
  if (!status.ok()) std::puts(status.message().c_str());
  mj_deleteData(d);
  mj_deleteModel(m);
  return status.ok() ? 0 : 1;
}
