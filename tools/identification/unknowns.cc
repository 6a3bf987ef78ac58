#include "tools/identification/unknowns.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/match.h"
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
std::vector<Member> FindTies(const Models& models, const FitOptions& options) {
  const std::span<const Parameter> list = models.list();
  std::vector<Member> members;
  std::vector<std::string> names;
  for (int i = 0; i < std::ssize(list); ++i) {
    names.push_back(list[i].name);
    members.push_back(
        {static_cast<int>(std::ranges::find(names, names[i]) - names.begin())});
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

// Throws, with the reason, unless tied parameters now have the same values.
void RequireTied(const Models& models, std::span<const Member> members,
                 const char* reason) {
  const std::span<const Parameter> list = models.list();
  for (int i = 0; i < std::ssize(list); ++i) {
    const Parameter& leader = list[members[i].leader];
    for (int k = 0; k < leader.num_values; ++k) {
      const double wanted = models.values()[leader.first_value + k];
      const double value = models.values()[list[i].first_value + k];
      if (std::abs(members[i].sign * value - wanted) >
          1e-6 * std::abs(wanted) + 1e-12) {
        throw Error(absl::StrCat("cannot tie ", list[i].name, " to ",
                                 leader.name, ": ", reason));
      }
    }
  }
}

// True if each value has a coordinate of its own, unlike a rotation's or an
// inertia's.
bool IsSeparable(const Models& models, const Parameter& parameter) {
  if (parameter.num_values != parameter.num_coordinates) return false;
  int moved = 0;
  for (int k = 0; k < parameter.num_values; ++k) {
    for (int c = 0; c < models.size(); ++c) {
      moved += models.Slope(parameter.first_value + k, c) != 0;
    }
  }
  return moved == parameter.num_values;
}

// It has no kind, and its name takes no starting value.
bool IsCustom(const std::string& name) { return !absl::StrContains(name, '/'); }

bool IsInertia(const Parameter& parameter) {
  return parameter.name.ends_with("/inertia");
}

}  // namespace

NamesByModel TiedNames(const Models& models, const FitOptions& options) {
  const std::vector<Member> members = FindTies(models, options);
  auto member = members.begin();
  NamesByModel names(models.count());
  for (int k = 0; k < models.count(); ++k) {
    for (const Parameter& parameter : models[k].list()) {
      const auto [leader, sign] = *member++;
      std::string& name = names[k].emplace_back(parameter.name);
      if (IsCustom(name)) continue;
      name += '=';
      const Parameter& source = models.list()[leader];
      for (const double value :
           models.values().subspan(source.first_value, source.num_values)) {
        absl::StrAppendFormat(&name, "%.17g ", sign * value);
      }
    }
  }
  return names;
}

Unknowns::Unknowns(Models& models, const FitOptions& options)
    : models_(models), links_(models.size()) {
  for (int c = 0; c < models.size(); ++c) links_[c].coordinate = c;
  Tie(options);
  for (const Bound& bound : options.bounds) AddLimits(bound);
  for (const auto& [value, coordinate, range, boxed] : limits_) {
    const double start = models.values()[value];
    if (start >= range.low && start <= range.high) continue;
    const std::string& label = models.labels()[value];
    throw Error(absl::StrFormat(
        "%s starts at %g, outside its bounds of %g to %g; give it "
        "another starting value%s",
        label, start, range.low, range.high,
        IsCustom(label) ? "" : absl::StrCat(", as in ", label, "=VALUE")));
  }
  for (const Parameter& parameter : models.list()) {
    if (IsInertia(parameter)) BoundInertia(parameter);
  }
}

void Unknowns::Tie(const FitOptions& options) {
  const std::vector<Member> members = FindTies(models_, options);
  const std::span<const Parameter> list = models_.list();
  for (int i = 0; i < std::ssize(list); ++i) {
    for (int k = 0; members[i].leader == i && k < list[i].num_coordinates;
         ++k) {
      links_[list[i].first_coordinate + k].unknown = box_.size();
      box_.emplace_back();
    }
  }
  if (size() == models_.size()) return;
  for (int i = 0; i < std::ssize(list); ++i) {
    const Parameter& leader = list[members[i].leader];
    for (int k = 0; k < leader.num_coordinates; ++k) {
      Link& link = links_[list[i].first_coordinate + k];
      link.unknown = links_[leader.first_coordinate + k].unknown;
      if (!IsSeparable(models_, list[i])) continue;
      // Coordinates without bounds differ in their units.
      link.factor =
          members[i].sign *
          models_.Slope(leader.first_value + k, leader.first_coordinate + k) /
          models_.Slope(list[i].first_value + k, list[i].first_coordinate + k);
    }
  }
  RequireTied(models_, members, "give a custom parameter the same start");
  // Values that move alike at first must also stay together further on.
  ThrowIfError(Set(std::vector<double>(size(), 0.1)));
  RequireTied(models_, members, "their ranges differ");
  ThrowIfError(Set(std::vector<double>(size())));
}

void Unknowns::AddLimits(const Bound& bound) {
  if (!(bound.low < bound.high)) {
    throw Error(absl::StrFormat("the bounds of %s must rise, unlike %g to %g",
                                Quoted(bound.pattern), bound.low, bound.high));
  }
  const std::span<const std::string> labels = models_.labels();
  bool found = false;
  for (const Parameter& parameter : models_.list()) {
    for (int k = 0; k < parameter.num_values; ++k) {
      const int value = parameter.first_value + k;
      if (!Matches(bound.pattern, labels[value])) continue;
      if (!IsSeparable(models_, parameter) && !IsInertia(parameter)) {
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

void Unknowns::BoundInertia(const Parameter& parameter) {
  const int first = links_[parameter.first_coordinate].unknown;
  for (Limit& limit : limits_) {
    const int k = limit.value - parameter.first_value;
    if (k < 0 || k >= parameter.num_values) continue;
    const BoundedInertia& inertia =
        inertias_.try_emplace(first, models_, parameter).first->second;
    // Just inside, so that rounding does not take the value out.
    auto& [low, high] = box_[first + k];
    low = std::clamp(inertia.UnknownAt(k, limit.range.low) + kOnBound / 2, low,
                     0.0);
    high = std::clamp(inertia.UnknownAt(k, limit.range.high) - kOnBound / 2,
                      0.0, high);
    limit.boxed = true;
  }
}

Status Unknowns::SetCoordinates(std::span<const double> x) {
  std::vector<double> coordinates;
  coordinates.reserve(links_.size());
  for (const Link& link : links_) {
    coordinates.push_back(link.factor * x[link.unknown]);
  }
  return models_.SetCoordinates(coordinates);
}

Status Unknowns::Set(std::span<const double> x) {
  constexpr int kMaxSteps = 30;
  std::vector<double> plain(x.begin(), x.end());
  for (int step = 0; step < kMaxSteps; ++step) {
    for (const auto& [first, inertia] : inertias_) {
      std::ranges::copy(inertia.coordinates(), plain.begin() + first);
    }
    if (Status status = SetCoordinates(plain); !status.ok()) {
      for (auto& [first, inertia] : inertias_) inertia.Reset();
      return status;
    }
    bool arrived = true;
    for (auto& [first, inertia] : inertias_) {
      arrived &= inertia.Approach(x.subspan(first).first<6>());
    }
    if (arrived) return {};
  }
  for (auto& [first, inertia] : inertias_) inertia.Reset();
  return Status("no body can have the inertia that was tried");
}

std::vector<Unknowns::Link> Unknowns::LinksOf(int model) const {
  const int offset = models_.first_coordinate(model);
  std::vector<Link> links;
  for (Link link : std::span(links_).subspan(offset, models_[model].size())) {
    link.coordinate -= offset;
    const auto inertia = inertias_.lower_bound(link.unknown - 5);
    if (inertia == inertias_.end() || inertia->first > link.unknown) {
      links.push_back(link);
      continue;
    }
    int unknown = inertia->first;
    for (const double slope : inertia->second.Slopes(link.unknown - unknown)) {
      links.push_back({link.coordinate, unknown++, slope});
    }
  }
  return links;
}

// Newton's method, kept between the start and the last point outside.
Status Unknowns::Retreat(const Limit& limit, std::vector<double>& x) {
  const auto [coordinate, unknown, factor] = links_[limit.coordinate];
  const auto value = [&] { return models_.values()[limit.value]; };
  const double bound = std::clamp(value(), limit.range.low, limit.range.high);
  const double outward = x[unknown] > 0 ? 1 : -1;
  double inside = 0, outside = std::abs(x[unknown]);
  while (outside - inside > kOnBound / 4) {
    const double slope =
        outward * factor * models_.Slope(limit.value, coordinate);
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
    const double value = models_.values()[limit.value];
    if (status.ok() && !limit.boxed &&
        (value < limit.range.low || value > limit.range.high)) {
      status = Retreat(limit, x);
    }
  }
  return status;
}

std::vector<double> Unknowns::ValueByUnknowns(int value) const {
  std::vector<double> slopes(size());
  for (int k = 0; k < models_.count(); ++k) {
    for (const auto [coordinate, unknown, factor] : LinksOf(k)) {
      slopes[unknown] +=
          factor *
          models_.Slope(value, models_.first_coordinate(k) + coordinate);
    }
  }
  return slopes;
}

bool Unknowns::AtBound(int value) const {
  const auto limit = std::ranges::find(limits_, value, &Limit::value);
  if (limit == limits_.end()) return false;
  const double here = models_.values()[value];
  return std::min(here - limit->range.low, limit->range.high - here) <=
         2 * kOnBound * mju_norm(ValueByUnknowns(value).data(), size());
}

}  // namespace mjgrad::tools
