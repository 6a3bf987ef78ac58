#include "tools/identification/unknowns.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "mjgrad/parameters.h"
#include "mjgrad/status.h"
#include "tools/identification/log.h"
#include "tools/identification/options.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

// A value is on its bound within this much of its coordinate.
constexpr double kOnBound = 1e-9;

// A parameter has `sign` times the values of the one that leads its tie.
struct Member {
  int leader = 0;
  double sign = 1;
};

[[noreturn]] void FailToMatch(const char* use, const std::string& pattern,
                              const std::vector<std::string>& names) {
  throw Error(absl::StrCat("cannot ", use, " ", Quoted(pattern),
                           ": what is fitted is ", absl::StrJoin(names, ", ")));
}

// Returns one for each parameter.
std::vector<Member> FindTies(const Parameters& parameters,
                             const FitOptions& options) {
  const std::span<const Parameter> list = parameters.list();
  std::vector<Member> members;
  std::vector<std::string> names;
  for (int i = 0; i < std::ssize(list); ++i) {
    members.push_back({i});
    names.push_back(list[i].name);
  }
  std::vector<bool> tied(list.size());
  for (const std::vector<std::string>& tie : options.ties) {
    std::vector<Member> found;  // Each with its own number as `leader`.
    for (const std::string& text : tie) {
      const bool opposite = text.starts_with('-');
      const std::size_t before = found.size();
      for (int i = 0; i < std::ssize(list); ++i) {
        if (!Matches(text.substr(opposite), names[i])) continue;
        if (tied[i]) throw Error(absl::StrCat(names[i], " is tied twice"));
        tied[i] = true;
        found.push_back({i, opposite ? -1.0 : 1.0});
      }
      if (found.size() == before) FailToMatch("tie", text, names);
    }
    if (found.size() < 2) {
      throw Error(absl::StrCat("the tie ", Quoted(absl::StrJoin(tie, ",")),
                               " needs two parameters or more"));
    }
    const Parameter& first = list[found[0].leader];
    for (const auto [i, sign] : found) {
      if (list[i].num_values != first.num_values ||
          list[i].num_coordinates != first.num_coordinates) {
        throw Error(absl::StrCat("cannot tie ", names[i], " to ", first.name,
                                 ": they have different sizes"));
      }
      members[i] = {found[0].leader, sign * found[0].sign};
    }
  }
  return members;
}

// True if each value has a coordinate of its own, unlike a rotation's or an
// inertia's.
bool IsSeparable(const Parameters& parameters, const Parameter& parameter) {
  if (parameter.num_values != parameter.num_coordinates) return false;
  const int np = parameters.size();
  return std::ranges::count_if(
             parameters.values_by_coordinates().subspan(
                 parameter.first_value * np, parameter.num_values * np),
             [](double slope) { return slope != 0; }) == parameter.num_values;
}

}  // namespace

std::vector<std::string> TiedNames(const Parameters& parameters,
                                   const FitOptions& options) {
  std::vector<std::string> names;
  for (const auto [leader, sign] : FindTies(parameters, options)) {
    std::string name = parameters.list()[names.size()].name + "=";
    const Parameter& source = parameters.list()[leader];
    for (const double value :
         parameters.values().subspan(source.first_value, source.num_values)) {
      absl::StrAppendFormat(&name, "%.17g ", sign * value);
    }
    names.push_back(name);
  }
  return names;
}

Unknowns::Unknowns(Parameters& parameters, const FitOptions& options)
    : parameters_(parameters), links_(parameters.size()) {
  Tie(options);
  for (const Bound& bound : options.bounds) AddLimits(bound);
  for (const auto& [value, coordinate, range] : limits_) {
    const double start = parameters.values()[value];
    if (start >= range.low && start <= range.high) continue;
    throw Error(absl::StrFormat(
        "%1$s starts at %2$g, outside its bounds of %3$g to %4$g; give it "
        "another starting value, as in %1$s=VALUE",
        parameters.labels()[value], start, range.low, range.high));
  }
}

void Unknowns::Tie(const FitOptions& options) {
  const std::vector<Member> members = FindTies(parameters_, options);
  const std::span<const Parameter> list = parameters_.list();
  for (int i = 0; i < std::ssize(list); ++i) {
    for (int k = 0; members[i].leader == i && k < list[i].num_coordinates;
         ++k) {
      links_[list[i].first_coordinate + k].unknown = box_.size();
      box_.emplace_back();
    }
  }
  if (options.ties.empty()) return;
  for (int i = 0; i < std::ssize(list); ++i) {
    const Parameter& leader = list[members[i].leader];
    for (int k = 0; k < leader.num_coordinates; ++k) {
      Link& link = links_[list[i].first_coordinate + k];
      link.unknown = links_[leader.first_coordinate + k].unknown;
      if (!IsSeparable(parameters_, list[i])) continue;
      // Coordinates without bounds differ in their units.
      link.factor =
          members[i].sign *
          Slope(leader.first_value + k, leader.first_coordinate + k) /
          Slope(list[i].first_value + k, list[i].first_coordinate + k);
    }
  }
  // Values that move alike at first must also stay together further on.
  ThrowIfError(Set(std::vector<double>(size(), 0.1)));
  for (int i = 0; i < std::ssize(list); ++i) {
    const Parameter& leader = list[members[i].leader];
    for (int k = 0; k < leader.num_values; ++k) {
      const double wanted = parameters_.values()[leader.first_value + k];
      const double value = parameters_.values()[list[i].first_value + k];
      if (std::abs(members[i].sign * value - wanted) >
          1e-6 * std::abs(wanted) + 1e-12) {
        throw Error(absl::StrCat("cannot tie ", list[i].name, " to ",
                                 leader.name, ": their ranges differ"));
      }
    }
  }
  ThrowIfError(Set(std::vector<double>(size())));
}

void Unknowns::AddLimits(const Bound& bound) {
  if (!(bound.low < bound.high)) {
    throw Error(absl::StrFormat("the bounds of %s must rise, unlike %g to %g",
                                Quoted(bound.pattern), bound.low, bound.high));
  }
  const std::span<const std::string> labels = parameters_.labels();
  bool found = false;
  for (const Parameter& parameter : parameters_.list()) {
    for (int k = 0; k < parameter.num_values; ++k) {
      const int value = parameter.first_value + k;
      if (!Matches(bound.pattern, labels[value])) continue;
      if (!IsSeparable(parameters_, parameter)) {
        throw Error(absl::StrCat("cannot bound ", parameter.name,
                                 ", whose numbers move together"));
      }
      found = true;
      std::erase_if(limits_,
                    [&](const Limit& limit) { return limit.value == value; });
      limits_.push_back(
          {value, parameter.first_coordinate + k, {bound.low, bound.high}});
    }
  }
  if (!found)
    FailToMatch("bound", bound.pattern, {labels.begin(), labels.end()});
}

Status Unknowns::Set(std::span<const double> x) {
  std::vector<double> coordinates;
  coordinates.reserve(links_.size());
  for (const auto [unknown, factor] : links_) {
    coordinates.push_back(factor * x[unknown]);
  }
  return parameters_.SetCoordinates(coordinates);
}

double Unknowns::Slope(int value, int coordinate) const {
  return parameters_
      .values_by_coordinates()[value * parameters_.size() + coordinate];
}

// Newton's method, kept between the start and the last point outside.
Status Unknowns::Retreat(const Limit& limit, std::vector<double>& x) {
  const auto [unknown, factor] = links_[limit.coordinate];
  const auto value = [&] { return parameters_.values()[limit.value]; };
  const double bound = std::clamp(value(), limit.range.low, limit.range.high);
  const double outward = x[unknown] > 0 ? 1 : -1;
  double inside = 0, outside = std::abs(x[unknown]);
  while (outside - inside > kOnBound / 4) {
    const double slope =
        outward * factor * Slope(limit.value, limit.coordinate);
    const double excess = (value() - bound) / slope;
    (excess > 0 ? outside : inside) = std::abs(x[unknown]);
    if (excess <= 0 && excess > -kOnBound / 2) break;
    const double next = std::abs(x[unknown]) - excess - kOnBound / 8;
    x[unknown] =
        outward *
        (next > inside && next < outside ? next : (inside + outside) / 2);
    if (Status status = Set(x); !status.ok()) return status;
  }
  x[unknown] = outward * inside;
  (outward > 0 ? box_[unknown].high : box_[unknown].low) = x[unknown];
  return Set(x);
}

Status Unknowns::MoveTo(std::vector<double>& x) {
  for (int i = 0; i < size(); ++i) {
    x[i] = std::clamp(x[i], box_[i].low, box_[i].high);
  }
  Status status = Set(x);
  for (const Limit& limit : limits_) {
    const double value = parameters_.values()[limit.value];
    if (status.ok() && (value < limit.range.low || value > limit.range.high)) {
      status = Retreat(limit, x);
    }
  }
  return status;
}

std::vector<double> Unknowns::ValuesByUnknowns() const {
  const int count = parameters_.values().size();
  std::vector<double> matrix(count * size());
  for (int value = 0; value < count; ++value) {
    for (int c = 0; c < parameters_.size(); ++c) {
      matrix[value * size() + links_[c].unknown] +=
          links_[c].factor * Slope(value, c);
    }
  }
  return matrix;
}

bool Unknowns::AtBound(int value) const {
  const auto limit = std::ranges::find(limits_, value, &Limit::value);
  if (limit == limits_.end()) return false;
  const double here = parameters_.values()[value];
  return std::min(here - limit->range.low, limit->range.high - here) <=
         2 * kOnBound * std::abs(Slope(value, limit->coordinate));
}

}  // namespace mjgrad::tools
