#include "plugin/traced_step/soft_forces.h"

#include <mujoco/mujoco.h>

#include <algorithm>
#include <cstddef>
#include <limits>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "plugin/converged_step/traced_inputs.h"
#include "plugin/math/rotation.h"
#include "plugin/math/tape.h"
#include "plugin/math/var.h"
#include "plugin/math/vec3.h"
#include "plugin/reporting/element_name.h"
#include "plugin/reporting/error_trap.h"
#include "plugin/soft/field.h"
#include "plugin/soft/linearization.h"
#include "plugin/soft/soft_body.h"
#include "plugin/traced_step/joint_properties.h"
#include "plugin/traced_step/joint_space_inertia.h"
#include "plugin/traced_step/passive_forces.h"
#include "plugin/traced_step/stage.h"
#include "plugin/tree/force_sum.h"
#include "plugin/tree/traced_model.h"

namespace mjgrad {
namespace {

class SoftBlock : public LinearBlock {
 public:
  absl::Status Reset(soft::SoftBody& body) {
    status_ = absl::OkStatus();
    return body.Linearize(linearization_);
  }

  const soft::Layout& layout() const { return linearization_.layout(); }

  void Apply(std::span<const double> inputs,
             std::span<double> outputs) override {
    Finish(linearization_.Apply(inputs, outputs), outputs);
  }
  void ApplyTranspose(std::span<const double> outputs,
                      std::span<double> inputs) override {
    Finish(linearization_.ApplyTranspose(outputs, inputs), inputs);
  }
  std::string_view failure() const override { return status_.message(); }

 private:
  void Finish(const absl::Status& status, std::span<double> result) {
    if (status.ok()) return;
    status_.Update(status);
    std::ranges::fill(result, std::numeric_limits<double>::quiet_NaN());
  }

  soft::Linearization linearization_;
  absl::Status status_;
};

// The block has no input for the rest shape, a muscle's fibres, an obstacle's
// size or friction, or a servo's share of the carrier's damping.
void CheckModelInputs(Stage& stage, const soft::Binding& binding) {
  using enum ModelField;
  const mjModel* m = stage.m();
  const auto check = [&](ModelField field, int first, int count, mjtObj type,
                         int id) {
    for (int i = first; i < first + count; ++i) {
      if (!stage.model().Tangent(field, i).active()) continue;
      stage.Unsupported(absl::StrFormat(
          "%v has no analytic derivative by this parameter of %v",
          Element{m, mjOBJ_FLEX, binding.flex}, Element{m, type, id}));
    }
  };
  for (int body = 1; body < m->nbody; ++body) {
    check(kBodyPos, 3 * body, 3, mjOBJ_BODY, body);
    check(kBodyRotation, 3 * body, 3, mjOBJ_BODY, body);
  }
  for (int id = 0; id < m->nactuator; ++id) {
    if (std::ranges::count(binding.muscle_acts, m->actuator_actadr[id]) == 0)
      continue;
    const int site = m->actuator_trnid[2 * id];
    check(kSiteRotation, 3 * site, 3, mjOBJ_SITE, site);
  }
  for (const int geom : binding.obstacle_geoms) {
    check(kGeomSize, 3 * geom, 3, mjOBJ_GEOM, geom);
    check(kGeomFriction, 3 * geom, 1, mjOBJ_GEOM, geom);
  }
  for (int id = 0; !binding.carrier_dofs.empty() && id < m->nactuator; ++id) {
    check(kActuatorGear, 6 * m->actuator_outadr[id], 1, mjOBJ_ACTUATOR, id);
    check(kActuatorBias, mjNBIAS * id + 2, 1, mjOBJ_ACTUATOR, id);
  }
}

absl::Status CheckFlexContacts(const mjModel* m, const mjData* d) {
  for (const mjContact& contact : std::span(d->contact, d->ncon)) {
    if (contact.flex[0] < 0 && contact.flex[1] < 0) continue;
    return absl::UnimplementedError(absl::StrFormat(
        "MuJoCo's contact of %v with %v has no analytic form; use the key "
        "contact of mjgrad.soft",
        ContactSide(m, contact, 0), ContactSide(m, contact, 1)));
  }
  return absl::OkStatus();
}

}  // namespace

bool IsSoftBody(const mjData* d, int instance) {
  return soft::SoftBody::Find(d, instance) != nullptr;
}

bool HasSoftBodies(const mjData* d) {
  for (int instance = 0; instance < d->nplugin; ++instance) {
    if (IsSoftBody(d, instance)) return true;
  }
  return false;
}

absl::Status CheckFlexesAreSoft(const mjModel* m, const mjData* d) {
  for (int flex = 0; flex < m->nflex; ++flex) {
    bool owned = false;
    for (int instance = 0; instance < d->nplugin; ++instance) {
      const soft::SoftBody* body = soft::SoftBody::Find(d, instance);
      if (body == nullptr) continue;
      // A soft body finds its flex when the passive forces first run.
      const int own = body->binding().flex;
      owned = owned || own == flex || (own < 0 && HasPassiveForces(m));
    }
    if (owned) continue;
    const bool solid = m->flex_dim[flex] == 3 && !m->flex_rigid[flex] &&
                       m->flex_interp[flex] == 0;
    return absl::UnimplementedError(absl::StrFormat(
        "%v has no analytic form%s", Element{m, mjOBJ_FLEX, flex},
        solid ? " unless mjgrad.soft replaces its elasticity" : ""));
  }
  return absl::OkStatus();
}

absl::Status SoftForces::Trace(Stage& stage, JointSpaceInertia& inertia,
                               ForceSum& forces) {
  const mjModel* m = stage.m();
  MJGRAD_RETURN_IF_ERROR(CheckFlexContacts(m, stage.d()));
  for (int id = 0; id < m->ntendon; ++id) {
    if (TendonArmature(stage.model(), id).value == 0) continue;
    return absl::UnimplementedError(absl::StrFormat(
        "the armature of %v has no analytic form beside a soft body",
        Element{m, mjOBJ_TENDON, id}));
  }
  others_.clear();
  for (Sum& sum : forces.Project()) others_.push_back(sum.Total());
  total_.assign(m->nv, Var());
  for (int instance = 0; instance < m->nplugin; ++instance) {
    if (!IsSoftBody(stage.d(), instance)) continue;
    MJGRAD_RETURN_IF_ERROR(TraceBody(stage, inertia, instance, forces));
  }
  return stage.status();
}

void SoftForces::AddTo(ForceSum& forces) const {
  for (std::size_t dof = 0; dof < total_.size(); ++dof) {
    forces.dofs()[dof].Add(total_[dof]);
  }
}

absl::Status SoftForces::TraceBody(Stage& stage, JointSpaceInertia& inertia,
                                   int instance, ForceSum& forces) {
  soft::SoftBody& body = *soft::SoftBody::Find(stage.d(), instance);
  const soft::Binding& binding = body.binding();
  if (stage.model().has_inputs()) CheckModelInputs(stage, binding);
  auto& block = Tape::Current().NextBlock<SoftBlock>();
  MJGRAD_RETURN_IF_ERROR(block.Reset(body));
  points_.clear();
  for (std::size_t v = 0; v < binding.vertex_bodies.size(); ++v) {
    points_.push_back(stage.kinematics().Point(
        binding.vertex_bodies[v], soft::At(body.problem().start, v)));
  }
  TraceRates(stage, inertia, body, forces);
  GatherInputs(stage, instance, body);
  const soft::Layout& layout = block.layout();
  const int first = Tape::Current().PushBlock(inputs_, layout.num_outputs());

  const auto output = [&](int index) {
    Vec3v result;
    for (int k = 0; k < 3; ++k) {
      result[k] = {body.solver().forces()[index + k], {1, first + index + k}};
    }
    return result;
  };
  forces.Reset(stage.kinematics());
  for (int v = 0; v < std::ssize(points_); ++v) {
    forces.AddAtPoint(binding.vertex_bodies[v], points_[v], output(3 * v), {});
  }
  for (int o = 0; o < std::ssize(binding.obstacle_geoms); ++o) {
    const int geom = binding.obstacle_geoms[o];
    forces.AddAtPoint(stage.m()->geom_bodyid[geom],
                      stage.kinematics().GeomPose(geom).position,
                      output(layout.wrench(o) + 3), output(layout.wrench(o)));
  }
  AddTo(forces);
  std::ranges::transform(forces.Project(), total_.begin(), &Sum::Total);
  return absl::OkStatus();
}

// rates = v + h a, where (M + h D) a = τ + Jᵀf with the vertex forces f fixed.
void SoftForces::TraceRates(Stage& stage, JointSpaceInertia& inertia,
                            const soft::SoftBody& body, ForceSum& forces) {
  const mjModel* m = stage.m();
  const double h = body.problem().timestep;
  const soft::Binding& binding = body.binding();
  CoupleTrees(m, solver_);
  solver_.Allocate();
  AddInertiaMatrix(m, stage.d(), solver_);
  damping_.clear();
  for (const int dof : binding.carrier_dofs) {
    damping_.emplace_back(h * soft::ImplicitDamping(m, stage.d(), dof));
    solver_.At(dof, dof) += damping_.back().value;
    if (!soft::DampsJointsImplicitly(m)) continue;
    damping_.back() += h * stage.model().Tangent(ModelField::kDofDamping, dof);
  }
  if (!solver_.Factor()) stage.Unsupported("the inertia matrix is singular");

  forces.Reset(stage.kinematics());
  AddTo(forces);
  for (std::size_t v = 0; v < points_.size(); ++v) {
    forces.AddAtPoint(binding.vertex_bodies[v], points_[v],
                      soft::At(body.solver().forces(), v), {});
  }
  const std::span<Sum> sums = forces.Project();
  rates_.resize(m->nv);
  acceleration_.resize(m->nv);
  for (int dof = 0; dof < m->nv; ++dof) {
    sums[dof].Add(others_[dof]);
    rates_[dof] = sums[dof].Total();  // τ + Jᵀf, until the last loop.
    sums[dof].Clear();
    sums[dof].Add(rates_[dof].value - stage.d()->qfrc_bias[dof]);
  }
  solver_.Solve(sums, acceleration_);

  // With its value known, a's tangent follows from the balance at fixed a.
  forces.Reset(stage.kinematics());
  inertia.AddInverseDynamics(-1, stage, acceleration_, forces);
  const std::span<Sum> balance = forces.Project();
  for (int dof = 0; dof < m->nv; ++dof) balance[dof].Add(rates_[dof]);
  for (std::size_t k = 0; k < damping_.size(); ++k) {
    const int dof = binding.carrier_dofs[k];
    balance[dof].AddProduct(-damping_[k], acceleration_[dof]);
  }
  solver_.Solve(balance, rates_);
  for (int dof = 0; dof < m->nv; ++dof) {
    rates_[dof] = stage.qvel()[dof] +
                  h * WithValue(acceleration_[dof].value, rates_[dof]);
  }
}

void SoftForces::Gather(const Vec3v& input) {
  for (const Var& entry : input.entries) inputs_.push_back(Partial(1, entry));
}

// In the order of soft::Layout.
void SoftForces::GatherInputs(Stage& stage, int instance,
                              const soft::SoftBody& body) {
  const soft::Binding& binding = body.binding();
  const Var h = body.problem().timestep;
  inputs_.clear();
  motion_.Reset(stage.kinematics(), rates_);
  for (std::size_t v = 0; v < points_.size(); ++v) {
    const Vec3v end = AddScaled(
        points_[v], h, motion_.AtPoint(binding.vertex_bodies[v], points_[v]));
    for (int k = 0; k < 3; ++k) {
      stage.Expect(end[k], soft::At(body.solver().positions(), v)[k],
                   body.solver().mesh().mean_edge_length, mjOBJ_FLEX,
                   binding.flex, "next vertex position");
    }
    Gather(end);
  }
  for (const Vec3v& point : points_) Gather(point);
  for (const ModelField field :
       {ModelField::kSoftYoung, ModelField::kSoftPoisson}) {
    inputs_.push_back(Partial(1, stage.model().Tangent(field, instance)));
  }
  for (const int act : binding.muscle_acts) {
    inputs_.push_back(Partial(1, stage.inputs()[InputGroup::kAct][act]));
  }
  for (const int geom : binding.obstacle_geoms) {
    const int owner = stage.m()->geom_bodyid[geom];
    const Pose<Var>& pose = stage.kinematics().GeomPose(geom);
    const Vec3v angular = stage.velocity().OfBody(owner).angular;
    Gather(pose.position);
    Gather(pose.rotation.spin);
    Gather(AddScaled(pose.position, h,
                     stage.velocity().AtPoint(owner, pose.position)));
    Gather((RotationExp(h * angular) * pose.rotation).spin);
  }
}

}  // namespace mjgrad
