#include "plugin/converged_step/nearby_contacts.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "plugin/collision/contact_geometry.h"
#include "plugin/collision/explicit_pair.h"
#include "plugin/converged_step/simulator.h"
#include "plugin/math/vec3.h"
#include "plugin/mujoco_data/callback_probe.h"
#include "plugin/mujoco_data/caller.h"
#include "plugin/mujoco_data/filter_bypass.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/mujoco_data/near_pairs.h"
#include "plugin/reporting/error_trap.h"

namespace mjgrad {

void NearbyContacts::WidenGaps(const mjModel* m) {
  geom_gap_.resize(m->ngeom);
  body_margin_.assign(m->body_margin, m->body_margin + m->nbody);
  for (int geom = 0; geom < m->ngeom; ++geom) {
    geom_gap_[geom] = m->geom_gap[geom] + travel_[geom];
    double& margin = body_margin_[m->geom_bodyid[geom]];
    margin = std::max(margin, m->geom_margin[geom] + geom_gap_[geom]);
  }
  pair_gap_.resize(m->npair);
  for (int pair = 0; pair < m->npair; ++pair) {
    pair_gap_[pair] = m->pair_gap[pair] + travel_[m->pair_geom1[pair]] +
                      travel_[m->pair_geom2[pair]];
  }
  wide_ = *m;
  wide_.nflex = 0;
  wide_.geom_gap = geom_gap_.data();
  wide_.pair_gap = pair_gap_.data();
  wide_.body_margin = body_margin_.data();
  // Under <flag override>, the broad and middle phases read this margin alone.
  if (Enabled(m, mjENBL_OVERRIDE)) {
    wide_.opt.o_margin += 2 * std::ranges::max(travel_);
  }
}

// The gap that the contact would have in the caller's model.
double NearbyContacts::StockGap(const mjModel* m,
                                const mjContact& contact) const {
  const auto [first, second] = contact.geom;
  const double added_margin = wide_.opt.o_margin - m->opt.o_margin;
  if (m->geom_type[first] != mjGEOM_HFIELD) {
    return contact.dist - contact.includemargin + added_margin;
  }
  // This collider raises the field by the widening and inflates the other geom
  // by half of it, and reports their overlap. Any overlap acts.
  const double widening = travel_[first] + travel_[second] + added_margin;
  const Vec3d up = GeomStateOf(m, probe_.get(), first).pose.Axis(2);
  return contact.dist + widening * (0.5 + Dot(up, LoadVec3(contact.frame)));
}

// Whether the filter discards, for the wide model, a pair that it keeps for the
// caller's.
absl::Status NearbyContacts::FindIfFilterHides(const mjModel* m, bool& hides) {
  const mjfConFilt filter = mjcb_contactfilter;
  if (!IsCompiled(reinterpret_cast<void*>(filter))) return absl::OkStatus();
  mjData* probe = probe_.get();
  discarded_.clear();
  MJGRAD_RETURN_IF_ERROR(TrapErrors(probe, [&] {
    ForEachNearPair(&wide_, probe, [&](int first, int second) {
      if (filter(&wide_, probe, first, second) != 0)
        discarded_.push_back({first, second});
    });
  }));
  return Caller::Run(m, probe, [&](const mjModel* known, mjData* d) {
    hides = std::ranges::any_of(discarded_, [&](const auto& pair) {
      return filter(known, d, pair[0], pair[1]) == 0;
    });
  });
}

// A filter may act only on the model that it knows, which the wide one is not.
absl::Status NearbyContacts::FilterAgain(const mjModel* m) {
  const mjContact* contacts = probe_.get()->contact;
  return Caller::Run(m, probe_.get(), [&](const mjModel* known, mjData* d) {
    std::erase_if(open_, [&](const OpenContact& open) {
      // The probe's contacts are in `d` while it is on loan.
      const auto [first, second] = d->contact[open.contact - contacts].geom;
      return FindPair(m, first, second) < 0 &&
             mjcb_contactfilter(known, d, first, second) != 0;
    });
  });
}

absl::Status NearbyContacts::Find(const mjModel* m, const mjData* d,
                                  const NearbyBoundaries& nearby,
                                  double reach) {
  open_.clear();
  if (m->ngeom < 2 || Disabled(m, mjDSBL_CONTACT) ||
      Disabled(m, mjDSBL_CONSTRAINT)) {
    return absl::OkStatus();
  }
  travel_.assign(nearby.geom_travel().begin(), nearby.geom_travel().end());
  for (double& travel : travel_) travel += reach / 2;
  WidenGaps(m);

  MJGRAD_RETURN_IF_ERROR(probe_.Fit(m));
  mjData* probe = probe_.get();
  std::copy_n(d->xipos, 3 * m->nbody, probe->xipos);
  std::copy_n(d->ximat, 9 * m->nbody, probe->ximat);
  std::copy_n(d->geom_xpos, 3 * m->ngeom, probe->geom_xpos);
  std::copy_n(d->geom_xmat, 9 * m->ngeom, probe->geom_xmat);
  bool hides = false;
  if (mjcb_contactfilter != nullptr) {
    mj_copyState(m, d, probe, mjSTATE_INTEGRATION);
    MJGRAD_RETURN_IF_ERROR(CallbackProbe::CheckFilter(m, &wide_, probe));
    MJGRAD_RETURN_IF_ERROR(FindIfFilterHides(m, hides));
  }
  {
    const FilterBypass bypass(hides);
    MJGRAD_RETURN_IF_ERROR(CollideGeoms(&wide_, probe));
  }
  for (const mjContact& contact : std::span(probe->contact, probe->ncon)) {
    const double gap = StockGap(m, contact);
    if (gap >= 0) open_.push_back({&contact, gap});
  }
  return mjcb_contactfilter != nullptr ? FilterAgain(m) : absl::OkStatus();
}

std::optional<ContactFeature> NearbyContacts::Identify(
    const mjContact& contact) const {
  return IdentifyContact(&wide_, probe_.get(),
                         static_cast<int>(&contact - probe_.get()->contact));
}

}  // namespace mjgrad
