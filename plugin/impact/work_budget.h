// Bounds the work of a step or sub-step, to a multiple of MuJoCo's own step
// from the same state. Both are estimated, in the ticks of Effort, from sizes
// that do not depend on a warm start: a step and its derivative stop together.

#ifndef MJGRAD_PLUGIN_IMPACT_WORK_BUDGET_H_
#define MJGRAD_PLUGIN_IMPACT_WORK_BUDGET_H_

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstdint>
#include <span>

#include "plugin/laws/effort.h"
#include "plugin/laws/impact_tolerances.h"

namespace mjgrad {

class WorkBudget {
 public:
  void Begin(const mjModel* m, const mjData* start) {
    *this = {};
    m_ = m;
    first_tick_ = Effort::Now();
    loose_ = std::ranges::all_of(std::span(m->tree_dofnum, m->ntree),
                                 [](int dofs) { return dofs <= 6; });
    step_ = Stages() * (Forward(start) + Contacts(start));
  }

  // `d` is evaluated at the part's start, or for a probe where that looks.
  void AddMove(const mjData* d) {
    if (Stages() == 1) work_ += toi::kPass + toi::kPassShare * Bare();
    for (int k = 0; Stages() > 1 && k < Stages(); ++k) AddForward(d);
  }
  void AddProbe(const mjData* d) {
    work_ += toi::kPass + toi::kPassShare * Bare();
    Effort::Add(Contacts(d));
  }
  void AddForward(const mjData* d) {
    work_ += toi::kPass + Forward(d);
    Effort::Add(Contacts(d));
  }
  void AddImpacts() { work_ += toi::kImpacts + toi::kPassShare * Bare(); }

  // `trees` is how many a blow may yet pass through.
  void NoteEvents(int trees) { trees_ = std::max(trees, 1); }
  void ForgetEvents() { trees_ = 0; }

  // A convex contact's parts can cost more than a loose body's whole bound. So
  // where no tree is larger, Effort counts only after the first event.
  bool exhausted() const {
    const auto ticks = static_cast<double>(Effort::Now() - first_tick_);
    const double effort = ticks / std::max(step_, toi::kLeastStep);
    const double weight = loose_ ? std::min(trees_, 1) : toi::kEffortWeight;
    return work_ / step_ + weight * effort >
           std::max(toi::kWork, toi::kWorkPerTree * trees_);
  }

  // The tick at which an impact that begins now must hurry to its end.
  std::int64_t ImpactDeadline() const {
    const double share = toi::kImpactWork * std::max(step_, toi::kLeastStep);
    const double least = loose_ ? toi::kLeastImpactWork : 0;
    return Effort::Now() + static_cast<std::int64_t>(std::max(share, least));
  }

 private:
  int Stages() const { return m_->opt.integrator == mjINT_RK4 ? 4 : 1; }
  double Bare() const {
    return toi::kEmptyStep + toi::kDof * static_cast<double>(m_->nv);
  }
  std::int64_t Contacts(const mjData* d) const {
    const auto iterates = [this](const mjContact& contact) {
      return std::ranges::min(contact.geom) >= 0 &&
             m_->geom_type[contact.geom[0]] != mjGEOM_PLANE &&
             (m_->geom_type[contact.geom[0]] == mjGEOM_HFIELD ||
              m_->geom_type[contact.geom[1]] > mjGEOM_CAPSULE);
    };
    return toi::kConvexContact *
           std::ranges::count_if(std::span(d->contact, d->ncon), iterates);
  }
  double Forward(const mjData* d) const {
    const bool costly =
        m_->opt.cone == mjCONE_ELLIPTIC || m_->opt.noslip_iterations > 0;
    const int contact_rows = d->nefc - d->ne - d->nf - d->nl;
    return Bare() + toi::kRow * d->nefc +
           (costly ? toi::kConeRow * contact_rows : 0);
  }

  const mjModel* m_ = nullptr;
  std::int64_t first_tick_ = 0;
  double step_ = 0;
  double work_ = 0;
  bool loose_ = false;
  int trees_ = 0;  // Zero until the first event.
};

}  // namespace mjgrad

#endif  // MJGRAD_PLUGIN_IMPACT_WORK_BUDGET_H_
