// One implicit Euler step of a soft body, in the world frame.
//
// The soft force f is the only one treated implicitly. Without it the vertices
// would reach the target y, and with it they reach x = y + h² C f(x), where the
// compliance C is 1/m for a free vertex and P Pᵀ/m_c for the pins. That is the
// minimum of
//
//   ‖x − y‖²_M / 2h² + m_c ‖z‖² / 2h² + E(x) + contact,   pins at y + P z.

#ifndef MJGRAD_PLUGIN_SOFT_PROBLEM_H_
#define MJGRAD_PLUGIN_SOFT_PROBLEM_H_

#include <vector>

#include "plugin/math/vec3.h"
#include "plugin/soft/contact.h"
#include "plugin/soft/field.h"
#include "plugin/soft/mesh.h"

namespace mjgrad::soft {

// The rigid bodies that hold the pins, as modes z of equal mass. With no modes
// the pins go to their targets.
struct Carrier {
  int num_modes() const { return static_cast<int>(guess.size()); }

  std::vector<double> modes;  // Pᵀ: for each mode, a field over Mesh::pins.
  double mass = 1;            // m_c, in kg.
  std::vector<double> guess;  // Where the search for z starts.
};

struct Problem {
  double timestep = 0;
  Material material;
  Field start;                     // x₀. It matters only to contact.
  Field target;                    // y = x₀ + h v₀ + h² (other forces)/m.
  Field guess;                     // Where the search starts: x₀ + h v₀.
  std::vector<double> activation;  // By muscle.
  Carrier carrier;
  ContactSettings contact;
  std::vector<Obstacle> obstacles;
};

// A vertex that touches an obstacle at the solution.
struct Touch {
  int vertex;
  int obstacle;
  Vec3d force;  // On the vertex.
};

}  // namespace mjgrad::soft

#endif  // MJGRAD_PLUGIN_SOFT_PROBLEM_H_
