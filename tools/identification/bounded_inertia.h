// Each coordinate of an inertia moves several of its six values, so bounds on
// those are no box in the coordinates. A bounded inertia's unknowns are
// therefore linear in its values, and Newton's method finds the coordinates.

#ifndef MJGRAD_TOOLS_IDENTIFICATION_BOUNDED_INERTIA_H_
#define MJGRAD_TOOLS_IDENTIFICATION_BOUNDED_INERTIA_H_

#include <array>
#include <span>

#include "mjgrad/parameters.h"
#include "tools/identification/models.h"

namespace mjgrad::tools {

class BoundedInertia {
 public:
  using Six = std::array<double, 6>;

  // `models` must be at its start.
  BoundedInertia(const Models& models, const Parameter& parameter);

  // Unknown k, where value k is this.
  double UnknownAt(int k, double value) const {
    return (value - start_[k]) / scales_[k];
  }

  // The models must be at coordinates(). True if these give the `unknowns`.
  // Otherwise they take one step towards that.
  bool Approach(std::span<const double, 6> unknowns);
  void Reset() { coordinates_ = {}; }
  const Six& coordinates() const { return coordinates_; }

  // Of one coordinate by the unknowns.
  const Six& Slopes(int coordinate) const { return slopes_[coordinate]; }

 private:
  const Models& models_;
  int first_value_, first_coordinate_;
  Six start_, scales_, coordinates_ = {};
  std::array<Six, 6> slopes_ = {};
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_IDENTIFICATION_BOUNDED_INERTIA_H_
