#include "tools/identification/models.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "mjgrad/parameters.h"
#include "mjgrad/status.h"
#include "tools/identification/own_spec.h"
#include "tools/support/error.h"

namespace mjgrad::tools {
namespace {

// True if `name` is KIND/ELEMENT/PROPERTY, and the spec has this very element.
bool HasElement(const mjSpec* spec, const std::string& name) {
  const std::size_t first = name.find('/'), last = name.rfind('/');
  if (first == last) return false;
  const std::string kind = name.substr(0, first);
  const int type = kind == "soft" ? mjOBJ_PLUGIN : mju_str2Type(kind.c_str());
  return type != mjOBJ_UNKNOWN &&
         mjs_findElement(spec, static_cast<mjtObj>(type),
                         name.substr(first + 1, last - first - 1).c_str()) !=
             nullptr;
}

}  // namespace

NamesByModel ShareNames(std::span<const OwnSpec> specs,
                        std::span<const std::string> names) {
  NamesByModel shared(specs.size());
  for (const std::string& name : names) {
    const auto has = [&](const OwnSpec& spec) {
      return HasElement(spec.get(), name);
    };
    const bool to_all = specs.size() == 1 || std::ranges::none_of(specs, has);
    for (std::size_t k = 0; k < specs.size(); ++k) {
      if (to_all || has(specs[k])) shared[k].push_back(name);
    }
  }
  return shared;
}

Models::Models(std::span<const OwnSpec> specs, const NamesByModel& names)
    : parts_(specs.size()) {
  for (int k = 0; k < count(); ++k) {
    const std::string which =
        count() > 1 ? absl::StrCat("model ", k + 1, " of ", count(), ": ") : "";
    if (names[k].empty()) throw Error(which + "it has none of the parameters");
    Parameters& part = parts_[k];
    if (const Status status = specs[k].Select(names[k], part); !status.ok()) {
      throw Error(absl::StrCat(which, status.message()));
    }
    first_values_.push_back(values_.size());
    first_coordinates_.push_back(size());
    for (Parameter parameter : part.list()) {
      parameter.first_value += first_values_[k];
      parameter.first_coordinate += size();
      list_.push_back(parameter);
    }
    for (const std::string& label : part.labels()) {
      if (std::ranges::count(labels_, label) == 0) {
        distinct_.push_back(labels_.size());
      }
      labels_.push_back(label);
    }
    values_.insert(values_.end(), part.values().begin(), part.values().end());
    owners_.resize(values_.size(), k);
    coordinates_.resize(size() + part.size());
  }
}

double Models::Slope(int value, int coordinate) const {
  const int k = owners_[value];
  const int column = coordinate - first_coordinates_[k];
  const int width = parts_[k].size();
  if (column < 0 || column >= width) return 0;
  return parts_[k]
      .values_by_coordinates()[(value - first_values_[k]) * width + column];
}

Status Models::SetCoordinates(std::span<const double> coordinates) {
  for (int k = 0; k < count(); ++k) {
    Parameters& part = parts_[k];
    const std::span own =
        coordinates.subspan(first_coordinates_[k], part.size());
    if (Status status = part.SetCoordinates(own); !status.ok()) return status;
    std::ranges::copy(own, coordinates_.begin() + first_coordinates_[k]);
    std::ranges::copy(part.values(), values_.begin() + first_values_[k]);
  }
  return {};
}

}  // namespace mjgrad::tools
