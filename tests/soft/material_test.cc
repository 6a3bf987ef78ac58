#include <gtest/gtest.h>
#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "plugin/math/vec3.h"
#include "plugin/soft/elasticity.h"
#include "plugin/soft/field.h"
#include "plugin/soft/mesh.h"
#include "plugin/soft/projection.h"
#include "tests/soft/fixtures.h"

namespace mjgrad::soft {
namespace {

Mat3 Diagonal(double x, double y, double z) {
  return {{Vec3d(x, 0, 0), Vec3d(0, y, 0), Vec3d(0, 0, z)}};
}

std::vector<Mat3> Deformations() {
  std::vector<Mat3> all = {Mat3::Identity(), Diagonal(1.2, 1.2, 1.2),
                           Diagonal(0.7, 0.7, 1.1), Diagonal(1.3, 1, -0.4),
                           Diagonal(3, 2, 1)};
  for (int seed = 0; seed < 50; ++seed) {
    all.push_back(Mat3::Identity() + Mat3::Load(Noise(9, 0.8, seed).data()));
  }
  return all;
}

Mesh UnitTetrahedron(int num_muscles) {
  MeshSpec spec{.rest = {0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1},
                .mass = {1, 1, 1, 1},
                .elements = {{2, 0, 1, 3}},
                .num_muscles = num_muscles};
  if (num_muscles > 0) spec.fibres = {{0, 0, {0.6, 0, 0.8}}};
  return *Mesh::Create(spec);
}

Field Deformed(const Mesh& mesh, const Mat3& deformation) {
  Field x = mesh.spec.rest;
  for (int v = 0; v < 4; ++v) Set(x, v, deformation * At(x, v));
  return x;
}

TEST(Projection, SignedSvdRebuildsEvenCollapsedMatrices) {
  std::vector<Mat3> all = Deformations();
  all.insert(all.end(), {Mat3(), Diagonal(0, 2, 0), Diagonal(1, 0, 2)});
  for (const Mat3& f : all) {
    const auto [left, right, sigma] = Decompose(f);
    const Mat3 error =
        left.Transposed() * Diagonal(sigma[0], sigma[1], sigma[2]) * right - f;
    for (const Vec3d& row : error.rows) EXPECT_LT(Norm(row), 1e-13);
    for (const Mat3& r : {left, right}) {
      EXPECT_NEAR(Dot(r.rows[0], Cross(r.rows[1], r.rows[2])), 1, 1e-14);
    }
    EXPECT_GE(sigma[1], std::abs(sigma[2]) - 1e-14);
    const Vec3d d = ProjectVolume(sigma).stretch;
    EXPECT_NEAR(d[0] * d[1] * d[2], 1, 1e-13);
  }
}

TEST(Projection, NoUnitVolumeIsNearer) {
  for (const Mat3& f : Deformations()) {
    const Vec3d sigma = Decompose(f).sigma;
    double nearest = 1e9;
    for (int i = 1; i < 70; ++i) {
      for (int j = 1; j < 70; ++j) {
        const Vec3d d(0.05 * i, 0.05 * j, 400.0 / (i * j));
        nearest = std::min(nearest, Norm(d - sigma));
      }
    }
    EXPECT_LE(Norm(ProjectVolume(sigma).stretch - sigma), nearest + 1e-12);
  }
}

TEST(Elasticity, ForceAndStiffnessMatchCentralDifferences) {
  const Mesh mesh = UnitTetrahedron(1);
  Elasticity elasticity(mesh, 1);
  const Material material{1, 0.3, 2};
  const std::vector<double> activation = {0.2};
  const Field direction = Noise(12, 1, 7);
  constexpr double kEps = 1e-6;
  for (const Mat3& f : Deformations()) {
    Field x = Deformed(mesh, f);
    Field force(12);
    Field ahead(12);
    Field behind(12);
    Field product(12);
    elasticity.Evaluate(material, x, activation, force);
    Stiffness stiffness;
    elasticity.FindStiffness(stiffness);
    stiffness.Multiply(mesh, direction, product);
    Accumulate(kEps, direction, x);
    double rise = elasticity.Evaluate(material, x, activation, ahead);
    Accumulate(-2 * kEps, direction, x);
    rise -= elasticity.Evaluate(material, x, activation, behind);
    EXPECT_NEAR(rise / (2 * kEps), -Inner(force, direction), 1e-8);
    for (int i = 0; i < 12; ++i) {
      EXPECT_NEAR(product[i], (behind[i] - ahead[i]) / (2 * kEps),
                  1e-7 * Length(product));
    }
  }
}

TEST(Elasticity, SmallStrainModuliAreThoseAskedFor) {
  const Mesh mesh = UnitTetrahedron(0);
  Elasticity elasticity(mesh, 1);
  constexpr double kStrain = 1e-7;
  for (const double poisson : {0.0, 0.3, 0.49}) {
    Field force(12);
    elasticity.Evaluate({1e5, poisson},
                        Deformed(mesh, Diagonal(1 + kStrain, 1, 1)), {}, force);
    // Corner k + 1 feels −V × the stress along axis k.
    const double lambda = -6 * At(force, 2)[1] / kStrain;
    const double mu = (-6 * At(force, 1)[0] / kStrain - lambda) / 2;
    EXPECT_NEAR(mu * (3 * lambda + 2 * mu) / (lambda + mu), 1e5, 1e5 * 1e-4);
    EXPECT_NEAR(lambda / (2 * (lambda + mu)), poisson, 1e-5);
  }
}

TEST(Elasticity, PulledBarStretchesByFlOverEa) {
  Block bar;
  bar.option = "<option timestep='0.05' gravity='0 0 0'/>";
  bar.shape = "type='grid' dim='3' count='21 3 3' spacing='.02 .02 .02'";
  bar.placement = "mass='0.01' radius='0.001'";
  bar.inside += kPinnedEnd;
  const auto scene = bar.Load();
  // A uniform traction, shared by the trapezoid rule.
  constexpr double kForce = 0.5;
  const auto share = [](int k) {
    return (k / 3 == 1 ? 2 : 1) * (k % 3 == 1 ? 2 : 1) / 16.0;
  };
  for (int k = 0; k < 9; ++k) {
    scene.d()->xfrc_applied[6 * scene.m()->flex_vertbodyid[180 + k]] =
        kForce * share(k);
  }
  StepConverged(scene, 30);
  double stretch = -0.2;
  for (int k = 0; k < 9; ++k) stretch += share(k) * VertexOf(scene, 180 + k)[0];
  const double expected = kForce * 0.4 / (1e5 * 0.04 * 0.04);
  EXPECT_NEAR(stretch / expected, 1, 0.02);
  RecordProperty("ratio", std::to_string(stretch / expected));
}

TEST(Elasticity, MuscleShortensAFreeBlockAsSpringsInParallel) {
  Block block;
  block.option = "<option timestep='0.05' gravity='0 0 0'/>";
  block.config["poisson"] = "0";
  block.config["muscles"] = "fibres";
  block.config["muscle_stiffness"] = "3e5";
  block.mount = "<site name='all' type='box' size='1 1 1' zaxis='1 0 0'/>";
  block.sections =
      "<actuator><general name='fibres' site='all' gear='0' "
      "dyntype='filterexact' dynprm='0.01'/></actuator>";
  const auto scene = block.Load();
  scene.d()->ctrl[0] = 0.2;
  StepConverged(scene, 20);
  EXPECT_NEAR(Norm(VertexOf(scene, 18) - VertexOf(scene, 0)) / 0.1,
              1 - 0.2 * 3e5 / (3e5 + 1e5), 1e-8);
}

}  // namespace
}  // namespace mjgrad::soft
