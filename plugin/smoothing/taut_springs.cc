#include "plugin/smoothing/taut_springs.h"

#include <mujoco/mujoco.h>

#include <cmath>
#include <span>

#include "mjgrad/report.h"
#include "plugin/laws/polynomial.h"
#include "plugin/reporting/element_name.h"
#include "plugin/traced_step/joint_properties.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {
namespace {

// Calls visit(tendon, end, width) for each end of a dead band, as an index into
// tendon_lengthspring, that lies in the window of a spring's travel.
template <typename Visit>
void ForEachTautSpring(const TracedModel& model, const mjData* d,
                       double timestep, const Visit& visit) {
  const mjModel* m = model.m();
  for (int id = 0; id < m->ntendon; ++id) {
    const double* band = m->tendon_lengthspring + 2 * id;
    const double width = std::abs(timestep * d->ten_velocity[id]);
    for (int side = 0; side < 2 && band[0] < band[1]; ++side) {
      if (std::abs(d->ten_length[id] - band[side]) < width / 2 &&
          !TendonSpring(model, id).IsZero())
        visit(id, 2 * id + side, width);
    }
  }
}

}  // namespace

bool SmoothTautSprings(Stage& stage, double timestep, std::span<Sum> forces) {
  bool any = false;
  const TracedModel& model = stage.model();
  ForEachTautSpring(
      model, stage.d(), timestep, [&](int id, int end, double width) {
        const TracedTendon& tendon = stage.Tendon(id);
        const Var stretch =
            tendon.length - model.Get(ModelField::kTendonSpringLength, end);
        // The window's other end is in the dead band, where there is no force.
        const double outward = end % 2 == 1 ? 1 : -1;
        const double farthest = stretch.value + outward * width / 2;
        const Polynomial law = TendonSpring(model, id);
        const double secant =
            std::abs(farthest) * law.Secant(farthest).value / width;
        const double exact =
            outward * stretch.value >= 0 ? law.Slope(stretch.value).value : 0;
        tendon.jacobian.Apply(Chain(0, exact - secant, stretch), forces);
        stage.simulator().reporter().Add(Note::Kind::kSmoothed,
                                         "the spring of %v goes taut or slack",
                                         Element{stage.m(), mjOBJ_TENDON, id});
        any = true;
      });
  return any;
}

void NoteTautSprings(const Simulator& simulator, double timestep) {
  if (simulator.m()->ntendon == 0) return;
  TracedModel model;
  model.Reset(simulator.m());
  ForEachTautSpring(model, simulator.d(), timestep, [&](int id, int, double) {
    simulator.reporter().Add(
        Note::Kind::kStockTiming,
        "the spring of %v goes taut or slack, so chained slopes ripple with "
        "the phase of the step; set smooth",
        Element{simulator.m(), mjOBJ_TENDON, id});
  });
}

}  // namespace mjgrad
