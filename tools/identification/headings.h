// The headings that a model gives to the numbers of one field.

#ifndef MJGRAD_TOOLS_IDENTIFICATION_HEADINGS_H_
#define MJGRAD_TOOLS_IDENTIFICATION_HEADINGS_H_

#include <mujoco/mujoco.h>

#include <map>
#include <span>
#include <string>
#include <vector>

#include "tools/identification/log.h"

namespace mjgrad::tools {

// The array of `d` that a field names.
std::span<const double> FieldOf(const mjModel* m, const mjData* d, Field field);

// An element's name, or "#3" if it has none.
std::string NameOf(const mjModel* m, mjtObj type, int id);

class Headings {
 public:
  struct Target {
    int element;
    int address;  // In the field's array.
  };

  Headings(const mjModel* m, Field field);

  // Each number can be taken once. Case matters only where it must. Throws
  // Error, listing the valid headings.
  Target Take(const std::string& heading);

  // In the order of the field's array.
  std::vector<std::string> NotTaken() const;

 private:
  // `size` numbers from `first`, as STEM.K.
  void Add(const std::string& stem, int element, int first, int size);

  std::map<std::string, Target> targets_;
  std::map<int, std::string> by_address_;
  std::vector<std::string> valid_;
};

}  // namespace mjgrad::tools

#endif  // MJGRAD_TOOLS_IDENTIFICATION_HEADINGS_H_
