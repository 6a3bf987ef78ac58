// MuJoCo finds a curved contact by iteration, so its numbers are the true
// geometry's plus an error that jumps from pose to pose. The motion uses those
// numbers. The derivative holds the error fixed and moves the true geometry.

#ifndef MJGRAD_PLUGIN_CONVERGED_STEP_CARRIED_CONTACTS_H_
#define MJGRAD_PLUGIN_CONVERGED_STEP_CARRIED_CONTACTS_H_

#include <mujoco/mujoco.h>

#include <cstddef>
#include <span>
#include <vector>

#include "plugin/collision/contact_geometry.h"
#include "plugin/math/rotation.h"
#include "plugin/math/vec3.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {

// MuJoCo's contact minus the true one. It turns with the flatter geom, so that
// turning both geoms together changes nothing between them.
class ColliderError {
 public:
  ColliderError() = default;
  ColliderError(const mjModel* m, const mjData* d, const mjContact& found,
                const ContactGeometry<double>& exact);

  int geom() const { return geom_; }

  // `rotation` is that of geom(), at the poses of `exact`.
  template <typename T>
  ContactGeometry<T> AddTo(const ContactGeometry<T>& exact,
                           const Rotation<T>& rotation) const {
    return {exact.distance + distance_, exact.position + rotation * position_,
            Normalized(AddScaled(rotation * normal_, T(sense_), exact.normal)),
            exact.tangent_seed};
  }

 private:
  int geom_ = -1;
  double distance_ = 0;
  Vec3d position_;  // In the geom's frame, as is the normal.
  Vec3d normal_;
  double sense_ = 1;  // −1 where EPA reversed the normal.
};

// Switches a contact that was moved on or off by its new distance.
inline void ExcludeInGap(mjContact& contact) {
  if (contact.exclude <= 1 && contact.adhesion == 0) {
    contact.exclude = contact.dist >= contact.includemargin ? 1 : 0;
  }
}

void NoteTrueGeometry(const mjModel* m, const mjContact& contact,
                      ReportWriter& reporter);

// Lets finite differences see the same function as the derivative: a nudged run
// gets the nominal run's approximate contacts, each with its error unchanged.
class CarriedContacts {
 public:
  // Call these before the nominal run, before each nudged one, and after all.
  void Record();
  void Replay();
  void Stop() { mode_ = Mode::kOff; }

  bool replaying() const { return mode_ == Mode::kReplaying; }

  // Call this after each mj_collision. The runs' collisions pair up in order.
  void Visit(const mjModel* m, mjData* d, ReportWriter& reporter);

 private:
  enum class Mode { kOff, kRecording, kReplaying };

  struct Entry {
    mjContact contact;
    ContactFeature feature;  // Unused unless it is approximate.
    ColliderError error;
  };

  void RecordPair(const mjModel* m, const mjData* d,
                  std::span<const mjContact> pair, ReportWriter& reporter);
  void ReplayCollision(const mjModel* m, mjData* d,
                       std::span<const Entry> entries);

  Mode mode_ = Mode::kOff;
  std::vector<Entry> entries_;     // Of the pairs with an approximate contact.
  std::vector<std::size_t> ends_;  // Of each collision's entries.
  std::size_t next_collision_ = 0;
  std::vector<mjContact> found_;
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_CONVERGED_STEP_CARRIED_CONTACTS_H_
