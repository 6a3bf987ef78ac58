// Random trees, and oracles that use MuJoCo alone.

#ifndef MJGRAD_TESTS_WHOLE_BODY_FIXTURES_H_
#define MJGRAD_TESTS_WHOLE_BODY_FIXTURES_H_

#include <mujoco/mujoco.h>

#include <functional>
#include <span>
#include <vector>

#include "mjgrad/whole_body.h"
#include "tests/support/models.h"

namespace mjgrad::testing {

using Vector = std::vector<double>;

// A forest with free, fixed and mocap roots, in a random pose, with random qvel
// and qacc. Its bodies take turns at every legal order of up to three joints.
// No derived field is computed.
Scene RandomForest(int seed);

// Draws qpos, qvel, qacc and the mocap poses.
void Randomize(const Scene& scene, int seed);

// Every kind of frame on every body, in world and in local axes.
std::vector<Frame> AllFrames(const mjModel* m);

// The frames' 6 × nv Jacobians, by mj_jacSite and its kin, and their rates.
Vector EngineJacobians(const Scene& scene, std::span<const Frame> frames);
Vector EngineJacobianRates(const Scene& scene, std::span<const Frame> frames);

// A function of data that has been through mj_fwdPosition.
using Quantity = std::function<Vector(const mjModel*, mjData*)>;

Vector ValueOf(const Scene& scene, const Quantity& quantity);

// Its rate along qvel, by central differences of order eight: good to 1e-12.
Vector RateOf(const Scene& scene, const Quantity& quantity);

// A row-major matrix times a vector.
Vector Times(std::span<const double> matrix, std::span<const double> vector);

Vector Plus(Vector a, std::span<const double> b);

// The largest absolute difference. Infinite if sizes differ or NaN occurs.
double Distance(std::span<const double> a, std::span<const double> b);
double Largest(std::span<const double> a);

inline std::span<const double> Qvel(const Scene& scene) {
  return {scene.d()->qvel, scene.d()->qvel + scene.m()->nv};
}
inline std::span<const double> Qacc(const Scene& scene) {
  return {scene.d()->qacc, scene.d()->qacc + scene.m()->nv};
}

}  // namespace mjgrad::testing

#endif  // MJGRAD_TESTS_WHOLE_BODY_FIXTURES_H_
