import copy

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
import scenes

import mjgrad.jax

jax.config.update("jax_enable_x64", True)


def stock(model, data, state, controls):
    """The last state's sum of squares and the last sensors' sum, by mj_step."""
    own = copy.copy(data)
    own.qpos, own.qvel, own.act = np.split(state, [model.nq, model.nq + model.nv])
    for ctrl in controls:
        own.ctrl = ctrl
        mujoco.mj_step(model, own)
    return np.sum(scenes.state_of(own) ** 2) + own.sensordata.sum()


@pytest.mark.parametrize("way", ["rollout", "scan"])
def test_jit_of_vmap_of_grad_matches_differences_of_mujoco(way):
    model, data = scenes.walker()
    start, controls = scenes.state_of(data), scenes.random_controls(2, 3)

    def loss(x, u):
        if way == "rollout":
            states, sensors = mjgrad.jax.rollout(model, data, x, u, uses_sensors=True)
            return jnp.sum(states[-1] ** 2) + sensors[-1].sum()
        last, sensors = jax.lax.scan(
            lambda s, c: tuple(mjgrad.jax.step(model, data, s, c, uses_sensors=True)),
            x,
            u,
        )
        return jnp.sum(last**2) + sensors[-1].sum()

    batched = jax.jit(jax.vmap(jax.value_and_grad(loss, (0, 1)), (None, 0)))
    values, (by_start, by_controls) = batched(start, controls)
    np.testing.assert_allclose(values[1], stock(model, data, start, controls[1]))
    expected = scenes.differences(lambda x: stock(model, data, x, controls[1]), start)
    scenes.assert_close(np.asarray(by_start[1]), expected)
    expected = scenes.differences(lambda u: stock(model, data, start, u), controls[1])
    scenes.assert_close(np.asarray(by_controls[1]), expected)


def test_jacobians_and_second_derivatives_by_each_environments_parameters():
    _, data = scenes.walker()
    parameters = scenes.walker_parameters()

    @jax.jit
    def speeds(coordinates):
        step = mjgrad.jax.env_step(
            parameters,
            data,
            scenes.state_of(data),
            data.ctrl,
            substeps=3,
            coordinates=coordinates,
        )
        return step.state[..., -3:-1]

    coordinates = np.array([[0.1, -0.2], [-0.3, 0.2]])
    jacobian = jax.jit(jax.jacrev(speeds))
    scenes.assert_close(
        np.asarray(jacobian(coordinates)), scenes.differences(speeds, coordinates)
    )
    each = jax.vmap(jax.jacrev(speeds))(coordinates)
    np.testing.assert_array_equal(each[1], jacobian(coordinates)[1, :, 1])
    second = jax.jacrev(jacobian)(coordinates[0])
    np.testing.assert_allclose(
        second, scenes.differences(jacobian, coordinates[0]), atol=1e-4
    )
    assert np.abs(second).max() > 1e-2
    assert not parameters.coordinates.any()


def test_divergence_is_masked_in_float32_and_data_is_copied():
    model, data = scenes.walker()
    states = np.tile(scenes.state_of(data), (2, 1)).astype(np.float32)
    states[1, 12:] = 1e9
    action = np.zeros(2, np.float32)
    step = jax.jit(lambda x: mjgrad.jax.env_step(model, data, x, action, substeps=2))
    first = step(states)
    assert first.state.dtype == np.float32
    assert first.diverged.tolist() == [False, True]
    data.qfrc_applied = 1
    np.testing.assert_array_equal(step(states).state, first.state)
    gradient = jax.grad(lambda x: step(x).state.sum())(states)
    assert gradient[0].any() and not gradient[1].any()


def test_the_gradient_by_a_probe_is_each_actions_growth():
    model = mujoco.MjModel.from_xml_string("""
        <mujoco><option timestep="0.01"/><worldbody><body><joint axis="0 1 0"/>
        <inertial pos="0 0 0.1" mass="1" diaginertia="1e-4 1e-4 1e-4"/>
        </body></worldbody></mujoco>""")
    data = mujoco.MjData(model)
    states = np.array([[0, 0], [np.pi, 0]])  # Upright, and hanging.

    def loss(x, probes):
        def act(state, probe):
            step = mjgrad.jax.env_step(
                model, data, state, np.zeros(0), substeps=65, growth_probe=probe
            )
            return step.state, None

        return 2 * jax.lax.scan(act, x, probes)[0][..., 0].sum()

    differentiate = jax.grad(loss, (0, 1))
    gradient, growth = jax.jit(differentiate)(states, np.zeros((2, 2)))
    np.testing.assert_allclose(growth[:, 0].prod(), abs(gradient[0]).max() / 2)
    assert growth[:, 0].prod() > 1e5 and growth[:, 1].max() < 2
    _, each = jax.vmap(differentiate)(states, np.zeros((2, 2)))
    np.testing.assert_array_equal(each.T, growth)
    with pytest.raises(ValueError, match=r"growth_probe must have shape \(2,\)"):
        loss(states, np.zeros(2))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_model_edited_between_the_passes_raises(dtype):
    model, data = scenes.walker()
    start = scenes.state_of(data).astype(dtype)
    controls = scenes.random_controls(2, 3).astype(dtype)
    states, backward = jax.vjp(
        lambda u: mjgrad.jax.rollout(model, data, start, u).states, controls
    )
    expected = np.asarray(backward(states))
    model.opt.gravity[2] *= 2
    with pytest.raises(jax.errors.JaxRuntimeError, match="not that of the forward"):
        jax.block_until_ready(backward(states))
    model.opt.gravity[2] /= 2
    np.testing.assert_array_equal(backward(states), expected)


def test_what_is_not_supported_raises():
    model, data = scenes.walker()
    state = scenes.state_of(data)
    with pytest.raises(TypeError, match="forward-mode"):
        jax.jacfwd(lambda x: mjgrad.jax.step(model, data, x, data.ctrl).states)(state)
    with pytest.raises(TypeError, match="ctrl must be a floating-point array"):
        mjgrad.jax.step(model, data, state, np.zeros(2, int))
    with pytest.raises(jax.errors.JaxRuntimeError, match="must be finite"):
        jax.block_until_ready(mjgrad.jax.step(model, data, state * np.nan, data.ctrl))
