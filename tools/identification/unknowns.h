// The numbers that a fit moves: the coordinates of the models' parameters, with
// ties and with bounds on their physical values. A name that several models
// have is tied.

#ifndef MJGRAD_TOOLS_IDENTIFICATION_UNKNOWNS_H_
#define MJGRAD_TOOLS_IDENTIFICATION_UNKNOWNS_H_

#include <map>
#include <span>
#include <vector>

#include "mjgrad/status.h"
#include "tools/identification/bounded_inertia.h"
#include "tools/identification/least_squares.h"
#include "tools/identification/models.h"
#include "tools/identification/options.h"

namespace mjgrad::tools {

// The names of the parameters, with starting values that satisfy the ties.
// Throws Error.
NamesByModel TiedNames(const Models& models, const FitOptions& options);

// Like coordinates, the unknowns are zero at the starting values.
class Unknowns {
 public:
  // A coordinate changes by `factor` times this unknown's change.
  struct Link {
    int coordinate = 0;
    int unknown = 0;
    double factor = 1;
  };

  // `models` must be at its start, and have the TiedNames. Throws Error.
  Unknowns(Models& models, const FitOptions& options);

  int size() const { return box_.size(); }
  const Models& models() const { return models_; }

  // At the present point, for the coordinates of one model as it counts them.
  std::vector<Link> LinksOf(int model) const;

  // Sets the parameters, after moving `x` back within the bounds.
  Status MoveTo(std::vector<double>& x);

  // The bounds in terms of the unknowns. To find one takes several
  // compilations, so it is infinite until MoveTo has met it.
  std::span<const Interval> box() const { return box_; }

  // Both are about one of models().values().
  std::vector<double> ValueByUnknowns(int value) const;
  bool AtBound(int value) const;

 private:
  struct Limit {
    int value;
    int coordinate;
    Interval range;
    bool boxed = false;  // The box holds it from the start.
  };

  void Tie(const FitOptions& options);
  void AddLimits(const Bound& bound);
  void BoundInertia(const Parameter& parameter);
  Status Set(std::span<const double> x);
  Status SetCoordinates(std::span<const double> x);

  // Moves one unknown to where its value, now outside, meets the bound.
  Status Retreat(const Limit& limit, std::vector<double>& x);

  Models& models_;
  std::vector<Link> links_;  // For each coordinate.
  std::vector<Limit> limits_;
  std::vector<Interval> box_;
  std::map<int, BoundedInertia> inertias_;  // By their first unknowns.
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_IDENTIFICATION_UNKNOWNS_H_
