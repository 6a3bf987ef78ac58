// The derivative of a solved step's forces, as an operator. Each product costs
// one solve with the step's Hessian, and no Jacobian is formed. The contact set
// is held fixed.

#ifndef MJGRAD_PLUGIN_SOFT_LINEARIZATION_H_
#define MJGRAD_PLUGIN_SOFT_LINEARIZATION_H_

#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/math/vec3.h"
#include "plugin/soft/contact.h"
#include "plugin/soft/elasticity.h"
#include "plugin/soft/field.h"
#include "plugin/soft/hessian.h"
#include "plugin/soft/mesh.h"
#include "plugin/soft/problem.h"
#include "plugin/soft/unknowns.h"

namespace mjgrad::soft {

// Where each part starts in the flat vectors. All is in the world frame.
class Layout {
 public:
  Layout() = default;
  Layout(const Mesh& mesh, const Problem& problem)
      : field_size_(3 * mesh.num_vertices()),
        num_muscles_(mesh.spec.num_muscles),
        num_obstacles_(static_cast<int>(problem.obstacles.size())) {}

  int field_size() const { return field_size_; }
  int num_parameters() const { return 2 + num_muscles_; }

  // Inputs. The target's tangent is that of y + h² C f with the force f held
  // fixed, so it carries velocities, other forces, masses and the carrier.
  static int target() { return 0; }
  int start() const { return field_size_; }
  int young() const { return 2 * field_size_; }
  int poisson() const { return young() + 1; }
  int activation(int muscle) const { return young() + 2 + muscle; }
  // Start position, start spin, end position and end spin: δR = [spin]× R.
  int obstacle(int index) const {
    return activation(num_muscles_) + 12 * index;
  }
  int num_inputs() const { return obstacle(num_obstacles_); }

  // Outputs. The force on each vertex comes first, pins included. A wrench is
  // a torque about the obstacle's start position, then a force.
  int wrench(int index) const { return field_size_ + 6 * index; }
  int num_outputs() const { return wrench(num_obstacles_); }

 private:
  int field_size_ = 0;
  int num_muscles_ = 0;
  int num_obstacles_ = 0;
};

// It shares only constant data with its solver, and may outlive it.
class Linearization {
 public:
  // `elasticity` was last evaluated at `positions`, the solution of `problem`.
  void Reset(const Problem& problem, std::span<const double> positions,
             std::span<const Touch> touches, const Unknowns& unknowns,
             Elasticity& elasticity, const LinearSolver& linear_solver);

  const Layout& layout() const { return layout_; }

  // The relative residual at which the products' solves stop.
  void set_tolerance(double tolerance) { tolerance_ = tolerance; }

  // outputs = J inputs. Fails if the Hessian is too near singular to solve.
  absl::Status Apply(std::span<const double> inputs, std::span<double> outputs);

  // inputs = Jᵀ outputs, likewise.
  absl::Status ApplyTranspose(std::span<const double> outputs,
                              std::span<double> inputs);

 private:
  struct Contact {
    Touch touch;
    Vec3d arm;  // From the obstacle to the vertex, at the step's start.
    ContactSlopes slopes;
  };

  Vec3d Drive(const Contact& contact, std::span<const double> inputs) const;
  void DriveTranspose(const Contact& contact, const Vec3d& weight,
                      std::span<double> inputs) const;
  void FindElasticForce(std::span<const double> inputs);
  absl::Status SolveForLoad();

  Layout layout_;
  Hessian hessian_;
  LinearSolver linear_solver_;
  double tolerance_ = 1e-12;
  std::vector<double> sensitivities_;
  std::vector<Contact> contacts_;
  bool frozen_ = false;  // The contacts hold their vertices.

  Field motion_;
  Field elastic_;
  Field load_;
  Field response_;
  std::vector<Vec3d> contact_weights_;
  std::vector<double> right_;
  std::vector<double> solution_;
};

}  // namespace mjgrad::soft

#endif  // MJGRAD_PLUGIN_SOFT_LINEARIZATION_H_
