#include "tests/parameters/fixtures.h"

#include <gtest/gtest.h>
#include <mujoco/mjxmacro.h>
#include <mujoco/mujoco.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include "mjgrad/parameters.h"
#include "mjgrad/report.h"
#include "mjgrad/rollout.h"
#include "mjgrad/status.h"
#include "mjgrad/workspace.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/parameters/spec_index.h"
#include "tests/support/derivatives.h"
#include "tests/support/models.h"

namespace mjgrad::testing {
namespace {

// Every sensor reading, then the final state less `origin`.
Vector Observe(const mjModel* m, const Scene& start, int steps,
               const State& origin) {
  const Scene scene = StartOf(m);
  Converge(scene.m());
  mj_copyState(m, start.d(), scene.d(), mjSTATE_INTEGRATION);
  Vector result;
  State end;
  for (int point = 0; point <= steps; ++point) {
    end.ReadFrom(m, scene.d());
    scene.Step();
    result.insert(result.end(), scene.d()->sensordata,
                  scene.d()->sensordata + m->nsensordata);
  }
  result.resize(result.size() + TangentSize(m));
  StateDifference(m, origin, end, std::span(result).last(TangentSize(m)));
  return result;
}

std::string CoordinateName(const Parameters& parameters, int coordinate) {
  std::string name;
  for (const Parameter& parameter : parameters.list()) {
    if (coordinate < parameter.first_coordinate) break;
    name = parameter.name + ", coordinate " +
           std::to_string(coordinate - parameter.first_coordinate);
  }
  return name;
}

double Weight(std::size_t row) { return std::cos(1.0 + row * row); }

struct Derivatives {
  Vector matrix;    // Of Observe's result.
  Vector gradient;  // Of its sum with Weight.
  State end;
  Report report;
};

Derivatives Differentiate(const Parameters& parameters, const Scene& start,
                          int steps) {
  const mjModel* m = parameters.model();
  const int np = parameters.size();
  const int nx = TangentSize(m);
  const std::size_t readings = (steps + 1) * m->nsensordata;
  const auto loss = [&](const RolloutPoint& point, const PointGradient& by) {
    for (std::size_t i = 0; i < by.sensordata.size(); ++i)
      by.sensordata[i] = Weight(point.step * m->nsensordata + i);
    for (int i = 0; point.step == steps && i < nx; ++i)
      by.state[i] = Weight(readings + i);
    return 0.0;
  };
  Derivatives out = {Vector(readings * np), Vector(np)};
  Vector states((steps + 1) * (m->nq + m->nv + m->na));
  Vector states_by(static_cast<std::size_t>(steps + 1) * nx * np);
  RolloutResult result = {.states = states,
                          .by_parameters = out.gradient,
                          .jacobians = {.sensors_by_parameters = out.matrix,
                                        .states_by_parameters = states_by}};
  Workspace workspace;
  Require(Rollout(m, start.d(),
                  {.steps = steps,
                   .running_loss = loss,
                   .final_loss = loss,
                   .uses_sensors = true,
                   .parameters = &parameters},
                  result, workspace));
  out.matrix.insert(out.matrix.end(), states_by.end() - nx * np,
                    states_by.end());
  const Scene end = start.Copy();
  mj_setState(m, end.d(), &states[steps * (m->nq + m->nv + m->na)],
              mjSTATE_QPOS | mjSTATE_QVEL | mjSTATE_ACT);
  out.end.ReadFrom(m, end.d());
  out.report = workspace.report();
  return out;
}

template <typename T>
void ExpectSameArray(const char* name, const T* a, const T* b, mjtSize count,
                     double tolerance) {
  if constexpr (std::is_same_v<T, mjtNum>) {
    for (mjtSize i = 0; i < count; ++i) {
      ASSERT_NEAR(a[i], b[i], tolerance * (1 + std::abs(b[i])))
          << name << "[" << i << "]";
    }
  }
}

// A slope is Σ weight × f(shift).
struct Tap {
  double shift;
  double weight;
};

std::vector<Tap> FourPoints(double eps) {
  const double unit = 1 / (12 * eps);
  return {
      {eps, 8 * unit}, {-eps, -8 * unit}, {2 * eps, -unit}, {-2 * eps, unit}};
}

// A least-squares quartic. Chebyshev's polynomials are orthogonal at these
// points, and the slopes of T₁ and T₃ at zero are 1 and −3.
std::vector<Tap> ManyPoints(double width) {
  constexpr int kCount = 400;
  std::vector<Tap> taps;
  for (int i = 0; i < kCount; ++i) {
    const double angle = mjPI * (i + 0.5) / kCount;
    const double sum = std::cos(angle) - 3 * std::cos(3 * angle);
    taps.push_back({width * std::cos(angle), 2 * sum / (kCount * width)});
  }
  return taps;
}

Report CompareWithRecompiling(Parameters parameters, int steps, double offset,
                              const std::vector<Tap>& taps) {
  constexpr double kTolerance = 1e-5;
  const int np = parameters.size();
  Vector at(np);
  for (int k = 0; k < np; ++k) at[k] = offset * Weight(k);
  Require(parameters.SetCoordinates(at));
  const Scene start = StartOf(parameters.model());
  const Derivatives found = Differentiate(parameters, start, steps);

  for (int k = 0; k < np; ++k) {
    Vector expected(found.matrix.size() / np);
    for (const auto [shift, weight] : taps) {
      Vector moved = at;
      moved[k] += shift;
      Require(parameters.SetCoordinates(moved));
      const Vector seen = Observe(parameters.model(), start, steps, found.end);
      for (std::size_t i = 0; i < seen.size(); ++i)
        expected[i] += weight * seen[i];
    }
    double size = 0;
    double error = 0;
    double gradient = 0;
    for (std::size_t i = 0; i < expected.size(); ++i) {
      size = std::max(size, std::abs(expected[i]));
      error = std::max(error, std::abs(found.matrix[i * np + k] - expected[i]));
      gradient += Weight(i) * expected[i];
    }
    SCOPED_TRACE(CoordinateName(parameters, k));
    EXPECT_GT(size, 1e-6);
    EXPECT_LT(error / size, kTolerance) << "of " << size;
    EXPECT_NEAR(found.gradient[k], gradient,
                kTolerance * std::max(size, std::abs(gradient)));
  }
  return found.report;
}

}  // namespace

void Require(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

parameters::SpecPtr Parse(const std::string& xml) {
  std::array<char, 1000> error{};
  parameters::SpecPtr spec(
      mj_parseXMLString(xml.c_str(), nullptr, error.data(), error.size()));
  if (spec == nullptr) throw std::runtime_error(error.data());
  return spec;
}

Parameters Select(const std::string& xml, const Names& names) {
  Parameters parameters;
  Require(parameters.Select(Parse(xml).get(), names));
  return parameters;
}

std::string SelectError(const std::string& xml, const Names& names) {
  return Parameters().Select(Parse(xml).get(), names).message();
}

Scene StartOf(const mjModel* m) {
  Scene scene(mj_copyModel(nullptr, m));
  if (m->nkey > 0) mj_resetDataKeyframe(scene.m(), scene.d(), 0);
  return scene;
}

Vector MotionJacobian(const std::string& xml, const Names& names, int steps) {
  const Parameters parameters = Select(xml, names);
  return Differentiate(parameters, StartOf(parameters.model()), steps).matrix;
}

Report ExpectExact(const std::string& xml, const Names& names, int steps,
                   double offset, double eps) {
  Report report = CompareWithRecompiling(Select(xml, names), steps, offset,
                                         FourPoints(eps));
  EXPECT_TRUE(report.analytic()) << report.ToString();
  return report;
}

Report ExpectRight(Parameters parameters, int steps, double offset) {
  return CompareWithRecompiling(std::move(parameters), steps, offset,
                                FourPoints(2e-4));
}

void ExpectExactOnAverage(const std::string& xml, const Names& names, int steps,
                          double width) {
  EXPECT_TRUE(
      CompareWithRecompiling(Select(xml, names), steps, 0, ManyPoints(width))
          .analytic());
}

void ExpectDifferenced(const std::string& xml, const Names& names, int steps) {
  EXPECT_FALSE(
      CompareWithRecompiling(Select(xml, names), steps, 0.2, FourPoints(2e-4))
          .analytic());
}

void ExpectSameModel(const mjModel* a, const mjModel* b, double tolerance) {
  MJMODEL_POINTERS_PREAMBLE(a)
#define X(type, name, rows, columns) ASSERT_EQ(a->rows, b->rows) << #rows;
  MJMODEL_POINTERS_BODY
  MJMODEL_POINTERS_DOF
  MJMODEL_POINTERS_GEOM
#undef X
#define X(type, name, rows, columns)       \
  ExpectSameArray(#name, a->name, b->name, \
                  std::min(a->rows, b->rows) * (columns), tolerance);
  MJMODEL_POINTERS
#undef X
  ExpectSameArray("gravity", a->opt.gravity, b->opt.gravity, 3, tolerance);
}

}  // namespace mjgrad::testing
