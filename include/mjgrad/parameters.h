// Numbers of a model as unknowns, for system identification and design. Pass a
// Parameters to Rollout (rollout.h) for gradients and Jacobians by them.
//
// A name is KIND/ELEMENT/PROPERTY; docs/parameters.md says what each holds
// fixed.
//
//   body/NAME/      mass com inertia pos quat; inertial is the first three
//   geom/NAME/      pos quat size friction solref solimp restitution
//   site/NAME/      pos quat
//   mesh/NAME/      scale
//   pair/NAME/      friction solref solimp restitution
//   joint/NAME/     armature damping stiffness frictionloss restitution ref
//                   springref actuatorfrcrange
//   tendon/NAME/    stiffness damping springlength actuatorfrcrange restitution
//   actuator/NAME/  gear gain bias kp kv timeconst forcerange delay; of a
//                   dcmotor, resistance motorconst inductance cogging lugre
//                   thermal
//   sensor/NAME/    gain bias delay
//   soft/INSTANCE/  young poisson
//   option/gravity
//   impact/restitution
//
// NAME may contain slashes. `#3` is the element with that id, and `*` is every
// element that has the property. A name may end with a starting value that
// replaces the model's, as in `joint/elbow/damping=0.1` or
// `body/arm/com=0 0 0.1`; a positive quantity needs one if the model has zero.
//
// MJCF has no gain or bias for a sensor, so no model or spec holds them. A
// Rollout that is given the Parameters reads gain × value + bias.
//
// An optimiser works on coordinates. They are zero at the starting values, have
// no bounds and no units, and every choice of them is a physical model.

#ifndef MJGRAD_PARAMETERS_H_
#define MJGRAD_PARAMETERS_H_

#include <mujoco/mujoco.h>

#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "mjgrad/export.h"
#include "mjgrad/status.h"

namespace mjgrad {

// One name, and where its numbers are.
struct Parameter {
  std::string name;  // Without `*`, `inertial` or a starting value.
  int first_coordinate = 0;
  int num_coordinates = 0;
  int first_value = 0;
  int num_values = 0;
};

// Numbers of your own, for what the names above cannot say: a length that sets
// several geoms and bodies, or an attribute that has no name.
struct CustomParameters {
  struct Number {
    std::string name;  // Without `/`, `*` or `=`.
    double start = 0;
    // It stays strictly between these.
    double low = -std::numeric_limits<double>::infinity();
    double high = std::numeric_limits<double>::infinity();
  };

  std::vector<Number> numbers;

  // Points `spec` at the model that has these `values`, one for each number. It
  // is copied at once. The values may change any real numbers of the model but
  // its timestep, and not its elements. Calls may come from any thread that
  // uses the Parameters, but one at a time.
  std::function<Status(std::span<const double> values, const mjSpec*& spec)>
      build;
};

// Threads may share one through its const methods and through Rollout.
class MJGRAD_API Parameters {
 public:
  // Empty, with no model, until Select succeeds.
  Parameters();
  ~Parameters();
  Parameters(Parameters&&) noexcept;
  Parameters& operator=(Parameters&&) noexcept;

  // Copies `spec`, which need not be compiled and may then be deleted, and
  // chooses the unknowns. A name that is unknown, repeated or unsupported is an
  // error that lists the valid ones. A spec that has been compiled with
  // fusestatic or discardvisual is refused. On failure nothing changes.
  Status Select(const mjSpec* spec, std::span<const std::string> names);

  // The same, where the spec is the one that `custom` builds and `names` may
  // also choose its numbers. The other names' values are written over it.
  Status SelectCustom(const CustomParameters& custom,
                      std::span<const std::string> names);

  // In the order of the names.
  std::span<const Parameter> list() const;

  // np, the number of coordinates.
  int size() const;
  std::span<const double> coordinates() const;

  // Moves to `coordinates` (np entries), and updates model() and values(). On
  // failure, as when a value overflows, nothing changes.
  Status SetCoordinates(std::span<const double> coordinates);

  // The model that editing the values and compiling gives. Its address and its
  // sizes last until the next Select, so an mjData made for it stays valid.
  const mjModel* model() const;

  // The physical values, in MJCF's units, and a label for each: the name, with
  // a suffix if it has several, as in `body/arm/inertia.xy`. There may be more
  // values than coordinates: a quaternion has four, and three coordinates.
  std::span<const double> values() const;
  std::span<const std::string> labels() const;

  // J = ∂values/∂coordinates, row-major. A covariance Σ of the coordinates is
  // J Σ Jᵀ of the values.
  std::span<const double> values_by_coordinates() const;

  // Writes the values into `spec`: the one given to Select, or a copy of it;
  // after SelectCustom, one built with the present values. It is left compiled,
  // ready for mj_saveXML, and gives model(). On failure it is unchanged.
  Status WriteTo(mjSpec* spec) const;

 private:
  friend class ParametersAccess;
  class Impl;

  std::unique_ptr<Impl> impl_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PARAMETERS_H_
