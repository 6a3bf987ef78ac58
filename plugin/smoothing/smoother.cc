#include "plugin/smoothing/smoother.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <utility>

#include "absl/status/status.h"
#include "mjgrad/report.h"
#include "plugin/converged_step/boundary.h"
#include "plugin/math/var.h"
#include "plugin/mujoco_data/state.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/smoothing/boundary_law.h"
#include "plugin/smoothing/boundary_set.h"
#include "plugin/smoothing/dof_rows.h"
#include "plugin/smoothing/gap_response.h"
#include "plugin/smoothing/taut_springs.h"
#include "plugin/traced_step/dynamics.h"
#include "plugin/traced_step/stage.h"

namespace mjgrad {
namespace {

// The least window, in units of what the jump in force moves the gap in a step.
// Without it, a contact that rattles multiplies tangents without bound.
constexpr double kJumpsInWindow = 2;

// A window inside the ramp, and narrower than this share of it, resolves the
// ramp: the exact slope is then as good as the mean.
constexpr double kResolvedShare = 0.25;

// A crossing within this share of a part's travel from its end is at that end.
// The travel is a linear estimate, so it misses the root by a percent or so.
constexpr double kEndOfPart = 0.1;

// In m or rad, for a boundary that neither moves nor jumps.
constexpr double kMinWidth = 1e-9;

double EndGap(const NearBoundary& boundary) {
  return boundary.gap + boundary.travel;
}

double MiddleGap(const NearBoundary& boundary) {
  return boundary.gap + boundary.travel / 2;
}

bool Crosses(const NearBoundary& boundary) {
  return boundary.closed() != (EndGap(boundary) < 0);
}

// In a part of a split step, events are the crossings at its two ends whose
// travel is at least `event_travel`. What is only near its surface may yet
// become an event, and must not count twice.
bool IsLeftByEvents(const NearBoundary& boundary, double event_travel) {
  const double travel = std::abs(boundary.travel);
  if (!Crosses(boundary)) return boundary.closed() && travel < event_travel;
  return travel < event_travel ||
         std::min(std::abs(boundary.gap), std::abs(EndGap(boundary))) >
             kEndOfPart * travel;
}

// Whether a window meets the gaps at which the force switches or stiffens, and
// does not resolve them.
bool NeedsMean(const NearBoundary& boundary, double width) {
  const double highest = MiddleGap(boundary) + width / 2;
  const double ramp = boundary.law.ramp();
  if (highest >= 0) return highest - width < 0;
  return highest > -ramp && width > kResolvedShare * ramp;
}

// For a point of the boundary's window; nothing where it is open. The window
// lies half a travel ahead of the gap, which is right for a jump, but would
// count the spring for half a step too long. So the spring is moved back.
std::optional<BoundaryLaw::Depth> DepthAt(const NearBoundary& boundary,
                                          double gap) {
  if (gap >= 0) return std::nullopt;
  BoundaryLaw::Depth depth = boundary.law.At(gap);
  depth.spring -= depth.stiffness * boundary.travel / 2;
  return depth;
}

// ∂f/∂gap at a fixed acceleration, as the exact derivative has it: the spring
// shifts the normal residual, and every force is proportional to 1 / R.
FrameVector ExactSlope(const NearBoundary& boundary) {
  FrameVector slope = {};
  if (!boundary.closed()) return slope;
  const BoundaryLaw::Depth& depth = *boundary.start_depth;
  const BoundaryForce& start = boundary.start_force;
  for (int k = 0; k < boundary.law.size(); ++k) {
    slope[k] = -start.curvature[k][0] * depth.spring_slope -
               start.force[k] * depth.regularizer_slope / depth.regularizer;
  }
  return slope;
}

void NoteSmoothed(const Stage& stage, const NearBoundary& boundary,
                  const char* how) {
  const mjModel* m = stage.m();
  ReportWriter& reporter = stage.simulator().reporter();
  if (boundary.contact != nullptr) {
    reporter.Add(Note::Kind::kSmoothed, "the contact of %v and %v %s",
                 ContactSide(m, *boundary.contact, 0),
                 ContactSide(m, *boundary.contact, 1), how);
  } else {
    const bool joint = boundary.kind == Boundary::Kind::kJointLimit;
    reporter.Add(Note::Kind::kSmoothed, "the limit of %v %s",
                 Element{m, joint ? mjOBJ_JOINT : mjOBJ_TENDON, boundary.id},
                 how);
  }
}

}  // namespace

void Smoother::FindMotion(Stage& stage, Dynamics& dynamics,
                          std::span<const double> durations, const State& end) {
  const mjModel* m = stage.m();
  const mjData* d = stage.d();
  motion_.displacement.resize(m->nv);
  motion_.velocity_change.resize(m->nv);
  // Each stage of RK4 has its own path, to the same stage of the next step.
  const bool runge_kutta = m->opt.integrator == mjINT_RK4;
  for (int dof = 0; dof < m->nv; ++dof) {
    const double duration = durations[m->dof_treeid[dof]];
    const double change =
        runge_kutta ? duration * d->qacc[dof] : end.qvel[dof] - d->qvel[dof];
    motion_.velocity_change[dof] = change;
    motion_.displacement[dof] =
        duration * (d->qvel[dof] + (runge_kutta ? change / 2 : change));
  }
  motion_.acceleration_change.resize(m->nv);
  dynamics.hessian().DampingResponse(d, motion_.velocity_change,
                                     motion_.acceleration_change);
}

// Zero if the exact slope will do. Otherwise this starts the boundary's solve,
// and may leave guesses for it.
double Smoother::WindowWidth(const NearBoundary& boundary,
                             GapResponse::Vector& open,
                             GapResponse::Vector& closed) {
  const double h = settings_.timestep;
  const bool has_floor =
      !settings_.event_speed.has_value() || Crosses(boundary);
  const auto width_for = [&](double jump) {
    const double width = std::max(
        {std::abs(boundary.travel),
         has_floor ? kJumpsInWindow * h * h * std::abs(jump) : 0, kMinWidth});
    return NeedsMean(boundary, width) ? width : 0;
  };
  // A high estimate of the jump in acceleration, which saves most solves: all
  // that the residual asks for, plus what the present force gives.
  const BoundaryLaw& law = boundary.law;
  const double widest =
      width_for(law.Violation(boundary.end_residual) +
                law.inverse_weight() * boundary.start_force.force[0]);
  if (widest == 0) return 0;
  response_.Begin(boundary);
  if (widest == std::abs(boundary.travel)) return widest;

  response_.Solve(std::nullopt, open);
  response_.Solve(law.At(0), closed);
  return width_for(response_.NormalAcceleration(closed) -
                   response_.NormalAcceleration(open));
}

bool Smoother::AddMeanSlope(Stage& stage, const NearBoundary& boundary) {
  GapResponse::Vector high = {};
  GapResponse::Vector low = {};
  const double width = WindowWidth(boundary, high, low);
  if (width == 0) return false;
  const double highest = MiddleGap(boundary) + width / 2;

  // What crosses earlier in the step has crossed by then. Otherwise each corner
  // of a box that lands flat would count the jump of all four.
  const auto own = std::ranges::find(crossings_, &boundary);
  if (own != crossings_.end()) {
    for (auto earlier = own; earlier != crossings_.begin();) {
      const NearBoundary& other = **--earlier;  // The latest matter most.
      response_.Join(other, DepthAt(other, EndGap(other)));
    }
  }
  const auto high_depth = DepthAt(boundary, highest);
  const auto low_depth = DepthAt(boundary, highest - width);
  if (high_depth.has_value()) high = low;
  do {
    response_.Solve(high_depth, high);
    response_.Solve(low_depth, low);
  } while (response_.JoinThoseThatSwitch(high, low));

  const FrameVector exact = ExactSlope(boundary);
  const Var gap = set_.TraceGap(stage, boundary);
  int first = static_cast<int>(force_.size());
  int end = 0;
  for (const GapResponse::Member& member : response_.members()) {
    for (int k = 0; k < member.boundary->law.size(); ++k) {
      const int i = member.first_row + k;
      const DofRow row = set_.jacobian()[member.boundary->first_row + k];
      row.AddTo((high[i] - low[i]) / width -
                    (member.boundary == &boundary ? exact[k] : 0),
                force_.data());
      first = std::min(first, row.first);
      end = std::max(end, row.end());
    }
  }
  for (int dof = first; dof < end; ++dof) {
    forces_[dof].AddTangent(std::exchange(force_[dof], 0), gap);
  }
  NoteSmoothed(stage, boundary,
               response_.overflowed()
                   ? "switches with more neighbours than one solve holds, so "
                     "its mean slope is rough"
               : stage.simulator().removed_slip()
                   ? "switches or stiffens within the step; its mean slope "
                     "leaves out noslip"
                   : "switches or stiffens within the step");
  return true;
}

// The mean Jacobian of a frictionless contact over the window of ± reach about
// its gap. Its damping is included, or the tangents would ring as on a spring.
void Smoother::AddReach(Stage& stage, const NearBoundary& boundary,
                        double share) {
  const mjContact& contact = *boundary.contact;
  const BoundaryLaw law(stage.m(), contact.solref, contact.solimp,
                        boundary.law.inverse_weight());
  const double deepest = MiddleGap(boundary) - settings_.reach;
  const BoundaryLaw::Depth depth = law.At(deepest);
  const double residual = boundary.end_residual[0] + depth.spring;
  if (residual >= 0) return;
  response_.Begin(boundary);
  const double scale = share / (2 * settings_.reach) /
                       (response_.NormalCompliance() + depth.regularizer);

  const DofRow normal = set_.jacobian()[boundary.first_row];
  Sum force;
  force.AddTangent(scale * residual, set_.TraceGap(stage, boundary));
  for (int dof = normal.first; dof < normal.end(); ++dof) {
    force.AddTangent(
        scale * deepest * law.damping(0) * normal.values[dof - normal.first],
        stage.qvel()[dof]);
  }
  const Var total = force.Total();
  for (int dof = normal.first; dof < normal.end(); ++dof) {
    forces_[dof].AddTangent(normal.values[dof - normal.first], total);
  }
  NoteSmoothed(stage, boundary, "is within reach");
}

absl::Status Smoother::SmoothBoundaries(Stage& stage, Dynamics& dynamics,
                                        std::span<const double> durations,
                                        const State& end) {
  const int nv = static_cast<int>(stage.m()->nv);
  FindMotion(stage, dynamics, durations, end);
  MJGRAD_RETURN_IF_ERROR(
      set_.Find(stage, motion_, settings_.timestep, settings_.reach));
  dynamics.forces().Reset(stage.kinematics());
  forces_ = dynamics.forces().dofs();
  if (!SmoothTautSprings(stage, settings_.timestep, forces_) &&
      set_.all().empty())
    return absl::OkStatus();

  const auto is_ours = [&](const NearBoundary& boundary) {
    const int dof = set_.jacobian()[boundary.first_row].first;
    const double duration =
        dof < nv ? durations[stage.m()->dof_treeid[dof]] : 0;
    return duration > 0 &&
           (!settings_.event_speed.has_value() ||
            IsLeftByEvents(boundary, duration * *settings_.event_speed));
  };
  crossings_.clear();
  for (const NearBoundary& boundary : set_.all()) {
    if (is_ours(boundary) && Crosses(boundary)) {
      crossings_.push_back(&boundary);
    }
  }
  std::ranges::sort(crossings_, {}, [](const NearBoundary* boundary) {
    return std::pair(
        boundary->travel == 0 ? 0 : -boundary->gap / boundary->travel,
        boundary->first_row);
  });

  response_.Reset(set_, dynamics.hessian().solver(), nv);
  force_.assign(nv, 0);
  missed_.clear();
  for (const NearBoundary& boundary : set_.all()) {
    if (is_ours(boundary) && AddMeanSlope(stage, boundary)) continue;
    if (boundary.contact != nullptr && !boundary.closed() &&
        EndGap(boundary) >= 0 && MiddleGap(boundary) < settings_.reach) {
      missed_.push_back(&boundary);
    }
  }
  // A pair's points share one contact's pull.
  for (auto first = missed_.begin(); first != missed_.end();) {
    const auto last =
        std::find_if(first, missed_.end(), [&](const auto* other) {
          return !std::ranges::equal(other->contact->geom,
                                     (*first)->contact->geom);
        });
    const double share = 1 / static_cast<double>(last - first);
    for (; first != last; ++first) AddReach(stage, **first, share);
  }
  dynamics.AddForceTangents(dynamics.hessian(), forces_);
  return stage.status();
}

absl::Status Smoother::Apply(Stage& stage, Dynamics& dynamics,
                             std::span<const double> durations,
                             const State& end) {
  MJGRAD_RETURN_IF_ERROR(SmoothBoundaries(stage, dynamics, durations, end));
  faces_.Apply(stage, dynamics);
  return stage.status();
}

}  // namespace mjgrad
