"""`smooth` and `reach` arrive in the library from every function that takes them."""

import concurrent.futures
import copy

import jax
import mujoco
import numpy as np
import pytest
import torch

import mjgrad.jax
import mjgrad.torch

MODEL = mujoco.MjModel.from_xml_string("""
<mujoco>
  <option timestep="0.001" gravity="0 0 0"/>
  <default><geom solref="0.02 0.2" condim="1"/></default>
  <worldbody>
    <geom type="plane" size="1 1 1"/>
    <body pos="0 0 0.1"><joint type="slide"/><geom size="0.1"/></body>
  </worldbody>
</mujoco>
""")
DATA = mujoco.MjData(MODEL)
STEPS = 40
LAST_HEIGHT = np.zeros((STEPS + 1, 2))
LAST_HEIGHT[-1, 0] = 1


def at(start):
    data = copy.copy(DATA)
    data.qpos, data.qvel = start
    return data


def height(point, gradient):
    gradient.qpos[0] = 1
    return point.qpos[0]


def chained(matrix):
    def slope(start, **options):
        states = mjgrad.rollout(MODEL, at(start), steps=STEPS, **options).states[:-1]
        matrices = [matrix(state, **options) for state in states]
        return np.linalg.multi_dot(matrices[::-1])[0, 0]

    return slope


def by_executor(start, **options):
    with concurrent.futures.ThreadPoolExecutor(1) as executor:
        result, _ = mjgrad.map_rollout_gradient(
            executor,
            MODEL,
            DATA,
            initial_state=[start],
            steps=STEPS,
            final_loss=height,
            **options,
        )
    return result.by_start[0, 0]


def by_rollout(package):
    return lambda x, zeros, **o: package.rollout(
        MODEL, DATA, x, zeros((STEPS, 0)), **o
    ).states[-1]


def by_steps(package):
    def simulate(x, zeros, **options):
        x = package.env_step(
            MODEL, DATA, x, zeros(0), substeps=STEPS - 1, **options
        ).state
        return package.step(MODEL, DATA, x, zeros(0), **options).states

    return simulate


def in_torch(way):
    simulate = way(mjgrad.torch)
    return lambda start, **o: torch.func.grad(
        lambda x: simulate(x, torch.zeros, **o)[0]
    )(torch.tensor(start))[0].item()


def in_jax(way):
    simulate = way(mjgrad.jax)
    return lambda start, **o: float(
        jax.grad(lambda x: simulate(x, np.zeros, **o)[0])(start)[0]
    )


# Each gives the last height's slope by the first.
SLOPES = {
    "transition": chained(lambda x, **o: mjgrad.transition(MODEL, at(x), **o)[0]),
    "transition_batch": chained(
        lambda x, **o: mjgrad.transition_batch(MODEL, DATA, [x], **o)[0][0]
    ),
    "transition_jvp": chained(
        lambda x, **o: np.transpose(
            [mjgrad.transition_jvp(MODEL, at(x), v, **o)[0] for v in np.eye(2)]
        )
    ),
    "transition_vjp": chained(
        lambda x, **o: np.array(
            [mjgrad.transition_vjp(MODEL, at(x), w, **o)[0] for w in np.eye(2)]
        )
    ),
    "rollout_gradient": lambda x, **o: mjgrad.rollout_gradient(
        MODEL, at(x), steps=STEPS, final_loss=height, **o
    ).by_start[0],
    "rollout_vjp": lambda x, **o: mjgrad.rollout_vjp(
        MODEL, at(x), steps=STEPS, by_states=LAST_HEIGHT, **o
    ).by_start[0],
    "rollout_jacobians": lambda x, **o: mjgrad.rollout_jacobians(
        MODEL, at(x), steps=STEPS, **o
    )[1][-1, 0, 0],
    "map_rollout_gradient": by_executor,
    "torch.rollout": in_torch(by_rollout),
    "torch steps": in_torch(by_steps),
    "jax.rollout": in_jax(by_rollout),
    "jax steps": in_jax(by_steps),
}


def stock(first_height):
    data = at([first_height, -1])
    mujoco.mj_step(MODEL, data, STEPS)
    return data.qpos[0]


@pytest.mark.parametrize("name", SLOPES)
def test_the_slope_across_a_landing_is_the_mean_slope_of_mj_step(name):
    # A step travels 1 mm, so this secant spans one whole phase.
    start = np.array([0.0103, -1])
    mean = (stock(start[0] + 5e-4) - stock(start[0] - 5e-4)) / 1e-3
    assert abs(SLOPES[name](start, smooth=True) - mean) < 0.1 * abs(mean)
    assert abs(SLOPES[name](start) - mean) > abs(mean)


@pytest.mark.parametrize("name", SLOPES)
def test_reach_feels_a_floor_that_the_motion_misses(name):
    start = np.array([0.05, -1])
    assert SLOPES[name](start, smooth=True) == pytest.approx(1)
    assert SLOPES[name](start, smooth=True, reach=0.03) < 0.99
