#include "plugin/converged_step/carried_contacts.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>

#include "mjgrad/report.h"
#include "plugin/collision/contact_geometry.h"
#include "plugin/collision/flush_contact.h"
#include "plugin/converged_step/boundary.h"
#include "plugin/math/rotation.h"
#include "plugin/math/vec3.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/report_writer.h"

namespace mjgrad {
namespace {

bool JoinSameGeoms(const mjContact& a, const mjContact& b) {
  return std::ranges::equal(a.geom, b.geom);
}

// Removes the first pair's contacts from `contacts`, and returns them.
std::span<const mjContact> TakePair(std::span<const mjContact>& contacts) {
  std::size_t count = 1;
  while (count < contacts.size() && JoinSameGeoms(contacts[0], contacts[count]))
    ++count;
  const std::span<const mjContact> pair = contacts.first(count);
  contacts = contacts.subspan(count);
  return pair;
}

}  // namespace

// MuJoCo orders a pair from round to flat, except that the ground comes first.
ColliderError::ColliderError(const mjModel* m, const mjData* d,
                             const mjContact& found,
                             const ContactGeometry<double>& exact)
    : geom_(found.geom[m->geom_type[found.geom[0]] <= mjGEOM_HFIELD ? 0 : 1]),
      distance_(found.dist - exact.distance),
      sense_(Dot(LoadVec3(found.frame), exact.normal) < 0 ? -1 : 1) {
  const Rotation<double> rotation = GeomStateOf(m, d, geom_).pose.rotation;
  position_ = Unrotate(rotation, LoadVec3(found.pos) - exact.position);
  normal_ = Unrotate(rotation, LoadVec3(found.frame) - sense_ * exact.normal);
}

void NoteTrueGeometry(const mjModel* m, const mjContact& contact,
                      ReportWriter& reporter) {
  reporter.Add(Note::Kind::kTrueGeometry,
               "the slope between %v and %v is that of their exact shapes, not "
               "of the facet that MuJoCo's collider stops at",
               ContactSide(m, contact, 0), ContactSide(m, contact, 1));
}

void CarriedContacts::Record() {
  mode_ = Mode::kRecording;
  entries_.clear();
  ends_.clear();
}

void CarriedContacts::Replay() {
  mode_ = Mode::kReplaying;
  next_collision_ = 0;
}

void CarriedContacts::Visit(const mjModel* m, mjData* d,
                            ReportWriter& reporter) {
  if (mode_ == Mode::kRecording) {
    for (std::span<const mjContact> rest(d->contact, d->ncon); !rest.empty();)
      RecordPair(m, d, TakePair(rest), reporter);
    ends_.push_back(entries_.size());
  } else if (mode_ == Mode::kReplaying && next_collision_ < ends_.size()) {
    const std::size_t begin =
        next_collision_ == 0 ? 0 : ends_[next_collision_ - 1];
    const std::size_t end = ends_[next_collision_++];
    if (begin < end)
      ReplayCollision(m, d, std::span(entries_).subspan(begin, end - begin));
  }
}

void CarriedContacts::RecordPair(const mjModel* m, const mjData* d,
                                 std::span<const mjContact> pair,
                                 ReportWriter& reporter) {
  const std::size_t begin = entries_.size();
  bool approximate = false;
  for (const mjContact& contact : pair) {
    const int index = static_cast<int>(&contact - d->contact);
    std::optional<ContactFeature> feature = IdentifyFlushContact(m, d, index);
    if (!feature.has_value()) feature = IdentifyContact(m, d, index);
    Entry& entry =
        entries_.emplace_back(contact, feature.value_or(ContactFeature()));
    if (!entry.feature.approximate) continue;
    entry.error = ColliderError(m, d, contact, GeometryAt(m, d, entry.feature));
    approximate = true;
  }
  if (approximate) {
    NoteTrueGeometry(m, pair[0], reporter);
  } else {
    entries_.resize(begin);
  }
}

void CarriedContacts::ReplayCollision(const mjModel* m, mjData* d,
                                      std::span<const Entry> entries) {
  found_.assign(d->contact, d->contact + d->ncon);
  d->ncon = 0;
  for (std::span<const mjContact> rest = found_; !rest.empty();) {
    const std::span<const mjContact> pair = TakePair(rest);
    const int begin = d->ncon;
    for (const Entry& entry : entries) {
      if (!JoinSameGeoms(entry.contact, pair[0])) continue;
      mjContact contact =
          *std::ranges::min_element(pair, {}, [&](const mjContact& candidate) {
            return mju_dist3(candidate.pos, entry.contact.pos);
          });
      if (entry.feature.approximate) {
        SetGeometry(entry.error.AddTo(
                        GeometryAt(m, d, entry.feature),
                        GeomStateOf(m, d, entry.error.geom()).pose.rotation),
                    contact);
        ExcludeInGap(contact);
      }
      mj_addContact(m, d, &contact);
    }
    if (d->ncon > begin) continue;
    for (const mjContact& contact : pair) mj_addContact(m, d, &contact);
  }
}

}  // namespace mjgrad
