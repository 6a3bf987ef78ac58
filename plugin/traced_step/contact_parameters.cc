#include "plugin/traced_step/contact_parameters.h"

#include <mujoco/mujoco.h>

#include <array>
#include <cstddef>
#include <optional>

#include "plugin/laws/soft_constraint.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/flags.h"
#include "plugin/reporting/element_name.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {
namespace {

// The share of the first geom in solref and solimp.
double FirstShare(const mjModel* m, int first, int second) {
  if (m->geom_priority[first] != m->geom_priority[second]) {
    return m->geom_priority[first] > m->geom_priority[second] ? 1 : 0;
  }
  const auto weight = [m](int geom) {
    return m->geom_solmix[geom] < mjMINVAL ? 0 : m->geom_solmix[geom];
  };
  const double total = weight(first) + weight(second);
  return total > 0 ? weight(first) / total : 0.5;
}

// The tangent of whichever geom's entry the contact took. On a tie that is a
// kink, and the slope is the one for the side on which the entry matters.
Var Chosen(Stage& stage, const mjContact& contact, const Var& value,
           ModelField field, int width, int k) {
  const mjModel* m = stage.m();
  const auto [first, second] = contact.geom;
  const auto candidate = [&](int geom, int other) {
    const Var entry = stage.model().Get(field, width * geom + k);
    const bool taken = entry.value == value.value &&
                       m->geom_priority[geom] >= m->geom_priority[other];
    return taken ? std::optional(entry) : std::nullopt;
  };
  const std::optional<Var> a = candidate(first, second);
  const std::optional<Var> b = candidate(second, first);
  if (a.has_value() && b.has_value() && (a->active() || b->active())) {
    stage.NoteKink(
        "%v and %v tie in a contact parameter that mixes by its extreme",
        ContactSide(m, contact, 0), ContactSide(m, contact, 1));
  }
  return a.has_value() && a->active() ? *a : b.value_or(value);
}

void AddGeomTangents(Stage& stage, const mjContact& contact,
                     ContactParameters& p) {
  const mjModel* m = stage.m();
  const auto [first, second] = contact.geom;
  const double share = FirstShare(m, first, second);
  const auto blend = [&](ModelField field, int width, int k) {
    return share * stage.model().Tangent(field, width * first + k) +
           (1 - share) * stage.model().Tangent(field, width * second + k);
  };
  constexpr std::array kSource = {0, 0, 1, 2, 2};  // Slide, spin, roll.
  for (int k = 0; k + 1 < contact.dim; ++k) {
    p.friction[k] = Chosen(stage, contact, p.friction[k],
                           ModelField::kGeomFriction, 3, kSource[k]);
  }
  const bool direct = m->geom_solref[mjNREF * first] <= 0 ||
                      m->geom_solref[mjNREF * second] <= 0;
  for (int k = 0; k < mjNREF; ++k) {
    p.solref[k] = direct
                      ? Chosen(stage, contact, p.solref[k],
                               ModelField::kGeomSolref, mjNREF, k)
                      : p.solref[k] + blend(ModelField::kGeomSolref, mjNREF, k);
  }
  for (int k = 0; k < mjNIMP; ++k)
    p.solimp[k] += blend(ModelField::kGeomSolimp, mjNIMP, k);
}

template <std::size_t N>
void AddPairTangents(const TracedModel& model, ModelField field, int pair,
                     std::array<Var, N>& values) {
  for (std::size_t k = 0; k < N; ++k) {
    values[k] += model.Tangent(field, static_cast<int>(N * pair + k));
  }
}

}  // namespace

ContactParameters ContactParameters::Of(Stage& stage,
                                        const mjContact& contact) {
  ContactParameters p = {LoadConstants<5>(contact.friction),
                         LoadConstants<mjNREF>(contact.solref),
                         LoadConstants<mjNIMP>(contact.solimp)};
  const TracedModel& model = stage.model();
  if (!model.has_inputs() || Enabled(stage.m(), mjENBL_OVERRIDE)) return p;
  const int pair = FindPair(stage.m(), contact.geom[0], contact.geom[1]);
  if (pair < 0) {
    AddGeomTangents(stage, contact, p);
  } else {
    AddPairTangents(model, ModelField::kPairFriction, pair, p.friction);
    AddPairTangents(model, ModelField::kPairSolref, pair, p.solref);
    AddPairTangents(model, ModelField::kPairSolimp, pair, p.solimp);
  }
  return p;
}

}  // namespace mjgrad
