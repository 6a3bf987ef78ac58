"""Every way that PyTorch differentiates gives the right value, or raises."""

import mujoco
import numpy as np
import pytest
import scenes
import torch
from torch import func
from torch.autograd import forward_ad, functional
from torch.utils.checkpoint import checkpoint

import mjgrad.torch

PENDULUM = """
<mujoco>
  <option timestep="0.01"/>
  <worldbody><body>
    <joint name="pivot" axis="0 1 0" damping="0.1"/>
    <inertial pos="0 0 -0.5" mass="1" diaginertia="0.01 0.01 0.01"/>
  </body></worldbody>
  <actuator><motor joint="pivot"/></actuator>
</mujoco>
"""
MODEL = mujoco.MjModel.from_xml_string(PENDULUM)
DATA = mujoco.MjData(MODEL)
STEPS = 20
X = torch.tensor([1.0, 0.3, 0.5], dtype=torch.float64)  # Angle, speed and torque.
V = torch.tensor([0.3, -1.0, 2.0], dtype=torch.float64)
MANY = X + 0.2 * torch.arange(12, dtype=torch.float64).reshape(4, 3).sin()


def by_formula(x):
    """The oracle: MuJoCo's Euler step, with its implicit damping, in PyTorch."""
    angle, speed, torque = x.unbind(-1)
    for _ in range(STEPS):
        force = torque - 9.81 * 0.5 * angle.sin() - 0.1 * speed
        speed = speed + 0.01 * force / (0.26 + 0.01 * 0.1)
        angle = angle + 0.01 * speed
    return torch.stack([angle, speed], -1)


def by_rollout(x, **options):
    controls = x[..., None, 2:].expand(*x.shape[:-1], STEPS, 1)
    motion = mjgrad.torch.rollout(MODEL, DATA, x[..., :2], controls, **options)
    return motion.states[..., -1, :]


def by_actions(x):
    state = x[..., :2]
    for _ in range(2):
        state = mjgrad.torch.env_step(
            MODEL, DATA, state, x[..., 2:], substeps=STEPS // 2
        ).state
    return state


def scalar(f):
    return lambda x: f(x).prod(-1).sum()


def backward(f, x=X, create_graph=False):
    x = x.clone().requires_grad_()
    return x, torch.autograd.grad(scalar(f)(x), x, create_graph=create_graph)[0]


def penalty(f):
    x, gradient = backward(f, create_graph=True)
    gradient.square().sum().backward()
    return x.grad


def checkpointed(f, reentrant):
    x = X.clone().requires_grad_()
    checkpoint(scalar(f), x, use_reentrant=reentrant).backward()
    return x.grad


def dual(f):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(f(forward_ad.make_dual(X, V))).tangent


def through_vectorized_jacobian(f):
    x = X.clone().requires_grad_()
    functional.jacobian(
        f, x, create_graph=True, vectorize=True
    ).square().sum().backward()
    return x.grad


FIRST = {
    "backward": lambda f: backward(f, MANY)[1],
    "dual": dual,
    "checkpoint": lambda f: checkpointed(f, False),
    "reentrant checkpoint": lambda f: checkpointed(f, True),
    "grad": lambda f: func.grad(scalar(f))(X),
    "jvp": lambda f: func.jvp(f, (X,), (V,))[1],
    "jacrev": lambda f: func.jacrev(f)(MANY),
    "jacfwd": lambda f: func.jacfwd(f)(MANY),
    "vmap": lambda f: func.vmap(f, in_dims=1)(MANY.T),
    "vmap of grad": lambda f: func.vmap(func.grad(scalar(f)))(MANY),
    "grad of vmap": lambda f: func.grad(scalar(func.vmap(f)))(MANY),
    "vmap of jacrev": lambda f: func.vmap(func.jacrev(f))(MANY.reshape(2, 2, 3)),
    "jacrev of vmap": lambda f: func.jacrev(func.vmap(f))(MANY),
    "vmap of jacfwd": lambda f: func.vmap(func.jacfwd(f))(MANY),
    "functional jvp": lambda f: functional.jvp(f, X, V)[1],
    "functional vjp": lambda f: functional.vjp(f, X, V[:2])[1],
    "jacobian": lambda f: functional.jacobian(f, MANY),
    "vectorized": lambda f: functional.jacobian(f, MANY, vectorize=True),
    "vectorized forward": lambda f: functional.jacobian(
        f, MANY, vectorize=True, strategy="forward-mode"
    ),
}
SECOND = {
    "penalty": penalty,
    "functional hessian": lambda f: functional.hessian(scalar(f), X),
    "vectorized hessian": lambda f: functional.hessian(scalar(f), X, vectorize=True),
    "forward hessian": lambda f: functional.hessian(
        scalar(f), X, vectorize=True, outer_jacobian_strategy="forward-mode"
    ),
    "of a vectorized jacobian": through_vectorized_jacobian,
    "hvp": lambda f: functional.hvp(scalar(f), X, V)[1],
    "vhp": lambda f: functional.vhp(scalar(f), X, V)[1],
    "hessian": lambda f: func.hessian(f)(MANY),
    "vmap of hessian": lambda f: func.vmap(func.hessian(scalar(f)))(MANY),
    "jacrev of jacrev": lambda f: func.jacrev(func.jacrev(f))(X),
    "jacrev of jacfwd": lambda f: func.jacrev(func.jacfwd(f))(X),
}
UNSUPPORTED = {
    "jacfwd of jacfwd": lambda f: func.jacfwd(func.jacfwd(f))(X),
    "jacrev of hessian": lambda f: func.jacrev(func.hessian(f))(X),
    "jacfwd of hessian": lambda f: func.jacfwd(func.hessian(f))(X),
    "three backward": lambda f: func.jacrev(func.jacrev(func.jacrev(f)))(X),
    "jacfwd of two backward": lambda f: func.jacfwd(func.jacrev(func.jacrev(f)))(X),
}
ways = pytest.mark.parametrize("simulate", [by_rollout, by_actions])


@ways
@pytest.mark.parametrize("name", FIRST)
def test_first_derivatives(simulate, name):
    expected = FIRST[name](by_formula)
    torch.testing.assert_close(FIRST[name](simulate), expected, rtol=0, atol=1e-11)
    assert mjgrad.last_report().analytic


@ways
@pytest.mark.parametrize("name", SECOND)
def test_second_derivatives_are_right_and_reported(simulate, name):
    expected = SECOND[name](by_formula)
    torch.testing.assert_close(SECOND[name](simulate), expected, rtol=1e-7, atol=1e-7)
    assert "second derivatives are central differences" in str(mjgrad.last_report())


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_what_is_not_supported_raises(name):
    with pytest.raises(NotImplementedError, match="no third derivatives"):
        UNSUPPORTED[name](by_rollout)


@pytest.mark.filterwarnings(
    "ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning"
)
def test_a_trace_raises_where_it_would_record_constants():
    for trace in (
        lambda: func.linearize(by_actions, X),
        lambda: func.linearize(func.vjp(by_actions, X)[1], V[:2]),
        lambda: torch.jit.trace(by_actions, X, check_trace=False),
    ):
        with pytest.raises(NotImplementedError, match="for constants"):
            trace()


@ways
def test_a_compiled_function_simulates_at_each_call(simulate):
    compiled = torch.compile(simulate, backend="aot_eager")
    for x in MANY:
        torch.testing.assert_close(backward(compiled, x)[1], backward(by_formula, x)[1])


def test_a_smoothed_derivative_has_products_but_no_hessian():
    def smoothed(x):
        return by_rollout(x, smooth=True)

    jvp = FIRST["functional jvp"]
    torch.testing.assert_close(jvp(smoothed), jvp(by_formula))
    with pytest.raises(mjgrad.Error, match="turn smooth off"):
        penalty(smoothed)


def test_gradgradcheck_in_contact_with_quaternions_sensors_and_parameters():
    _, data = scenes.walker()
    parameters = scenes.walker_parameters()
    arrays = scenes.state_of(data), scenes.random_controls(2), np.array([0.1, -0.2])
    torch.manual_seed(0)
    assert torch.autograd.gradgradcheck(
        lambda x, u, p: mjgrad.torch.rollout(
            parameters, data, x, u, coordinates=p, uses_sensors=True
        ),
        [torch.tensor(array, requires_grad=True) for array in arrays],
        check_fwd_over_rev=True,
    )
    np.testing.assert_allclose(parameters.coordinates, [0.1, -0.2], atol=2e-6)


@pytest.mark.parametrize("bad", [np.inf, np.nan])
def test_a_non_finite_upstream_gradient_reaches_only_what_came_before_it(bad):
    controls = torch.zeros(2, 4, 1, dtype=torch.float64, requires_grad=True)
    states = mjgrad.torch.rollout(MODEL, DATA, X[:2], controls).states
    weights = torch.ones_like(states)
    weights[0, 1, 0] = bad
    states.backward(weights)
    assert not controls.grad[0, :2].isfinite().any()
    assert controls.grad[1].isfinite().all()
    assert torch.equal(controls.grad[0, 2:], controls.grad[1, 2:])
