// The numbers that a fit moves: the coordinates of a Parameters, with ties and
// with bounds on their physical values.

#ifndef MJGRAD_TOOLS_IDENTIFICATION_UNKNOWNS_H_
#define MJGRAD_TOOLS_IDENTIFICATION_UNKNOWNS_H_

#include <span>
#include <string>
#include <vector>

#include "mjgrad/parameters.h"
#include "mjgrad/status.h"
#include "tools/identification/least_squares.h"
#include "tools/identification/options.h"

namespace mjgrad::tools {

// The names of `parameters`, with starting values that satisfy the ties. Throws
// Error.
std::vector<std::string> TiedNames(const Parameters& parameters,
                                   const FitOptions& options);

// Like coordinates, the unknowns are zero at the starting values.
class Unknowns {
 public:
  // A coordinate is `factor` times its unknown.
  struct Link {
    int unknown = 0;
    double factor = 1;
  };

  // `parameters` must be at its start, and have the TiedNames. Throws Error.
  Unknowns(Parameters& parameters, const FitOptions& options);

  int size() const { return box_.size(); }
  const Parameters& parameters() const { return parameters_; }
  std::span<const Link> links() const { return links_; }

  // Sets the parameters, after moving `x` back within the bounds.
  Status MoveTo(std::vector<double>& x);

  // The bounds in terms of the unknowns. To find one takes several
  // compilations, so it is infinite until MoveTo has met it.
  std::span<const Interval> box() const { return box_; }

  // Both are about parameters().values(): the matrix values × unknowns, and
  // whether one value is on a bound.
  std::vector<double> ValuesByUnknowns() const;
  bool AtBound(int value) const;

 private:
  struct Limit {
    int value;
    int coordinate;
    Interval range;
  };

  void Tie(const FitOptions& options);
  void AddLimits(const Bound& bound);
  Status Set(std::span<const double> x);
  double Slope(int value, int coordinate) const;

  // Moves one unknown to where its value, now outside, meets the bound.
  Status Retreat(const Limit& limit, std::vector<double>& x);

  Parameters& parameters_;
  std::vector<Link> links_;  // For each coordinate.
  std::vector<Limit> limits_;
  std::vector<Interval> box_;
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_IDENTIFICATION_UNKNOWNS_H_
