// The elastic energy E(x) of a mesh: corotated, volume and muscle terms.
//
// Threads fill one record for each element, and the caller's thread sums the
// records in order, so results do not depend on the number of threads.

#ifndef MJGRAD_PLUGIN_SOFT_ELASTICITY_H_
#define MJGRAD_PLUGIN_SOFT_ELASTICITY_H_

#include <array>
#include <span>
#include <vector>

#include "plugin/math/vec3.h"
#include "plugin/soft/field.h"
#include "plugin/soft/mesh.h"
#include "plugin/soft/projection.h"
#include "plugin/soft/thread_pool.h"

namespace mjgrad::soft {

// K = ∇²E, as 3×3 blocks.
struct Stiffness {
  // product = K displacement.
  void Multiply(const Mesh& mesh, std::span<const double> displacement,
                std::span<double> product) const;

  std::vector<Mat3> by_vertex;
  std::vector<Mat3> by_edge;  // Row: the lower vertex. Column: the higher.
};

class Elasticity {
 public:
  // `mesh` must outlive this object.
  Elasticity(const Mesh& mesh, int num_threads);

  // Returns E (J) and sets force = −∇E (N). A muscle's fibres aim for the
  // stretch 1 − activation.
  double Evaluate(const Material& material, std::span<const double> positions,
                  std::span<const double> activation, std::span<double> force);

  // The rest describe the last evaluation.
  void FindStiffness(Stiffness& stiffness);

  // ∂force/∂θ, a field for each θ: Young's modulus, Poisson's ratio, and then
  // each activation.
  void FindSensitivities(std::vector<double>& rows) const;

 private:
  struct ElementState {
    SignedSvd svd;
    VolumeProjection volume;
    std::array<Vec3d, 4> force;
    double energy;
  };
  struct FibreState {
    std::array<double, 4> weight;  // F m = Σ weightₐ xₐ.
    Vec3d direction;               // Of F m.
    double stretch;                // ‖F m‖
    double target;
  };
  using EdgeBlocks = std::array<Mat3, 6>;

  void EvaluateElement(int index, std::span<const double> positions);
  double EvaluateFibres(std::span<const double> positions,
                        std::span<const double> activation,
                        std::span<double> force);
  void FindEdgeBlocks(int index, EdgeBlocks& blocks) const;
  void AddFibreStiffness(Stiffness& stiffness) const;

  const Mesh& mesh_;
  ThreadPool pool_;
  Material material_;
  std::vector<ElementState> elements_;
  std::vector<FibreState> fibres_;
  std::vector<EdgeBlocks> batch_;
};

}  // namespace mjgrad::soft

#endif  // MJGRAD_PLUGIN_SOFT_ELASTICITY_H_
