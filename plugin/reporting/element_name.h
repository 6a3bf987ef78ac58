// Names MJCF elements in errors and reports.

#ifndef MJGRAD_PLUGIN_REPORTING_ELEMENT_NAME_H_
#define MJGRAD_PLUGIN_REPORTING_ELEMENT_NAME_H_

#include <mujoco/mujoco.h>

#include "absl/strings/str_format.h"

namespace mjgrad {

// Prints as `geom 'floor'`, or as `geom 3` if it has no name, in absl::StrCat
// and as %v.
struct Element {
  const mjModel* m;
  mjtObj type;
  int id;

  template <typename Sink>
  friend void AbslStringify(Sink& sink, const Element& element) {
    const char* kind = mju_type2Str(element.type);
    const char* name = mj_id2name(element.m, element.type, element.id);
    if (name != nullptr) {
      absl::Format(&sink, "%s '%s'", kind, name);
    } else {
      absl::Format(&sink, "%s %d", kind, element.id);
    }
  }
};

// The geom or flex on one side of a contact.
inline Element ContactSide(const mjModel* m, const mjContact& contact,
                           int side) {
  return contact.geom[side] >= 0 ? Element{m, mjOBJ_GEOM, contact.geom[side]}
                                 : Element{m, mjOBJ_FLEX, contact.flex[side]};
}

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_REPORTING_ELEMENT_NAME_H_
