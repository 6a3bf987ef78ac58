import copy
from typing import Any

import mujoco
import mujoco.minimize
import numpy as np
import pytest
import scenes

import mjgrad
from mjgrad._types import Array

LOSSES: dict[str, Any] = {
    "running_loss": scenes.loss,
    "final_loss": scenes.loss,
    "uses_sensors": True,
}


def test_rollout_matches_mj_step() -> None:
    model, data = scenes.walker()
    controls = scenes.random_controls(8)
    result = mjgrad.rollout(model, data, controls, uses_sensors=True)
    for step, ctrl in enumerate(controls):
        data.ctrl = ctrl
        mujoco.mj_step(model, data)
        scenes.assert_close(result.states[step + 1], scenes.state_of(data))
        scenes.assert_close(result.sensors[step], data.sensordata)


def test_gradient_matches_differences() -> None:
    model, data = scenes.walker()
    controls = scenes.random_controls(6)
    result = mjgrad.rollout_gradient(model, data, controls, **LOSSES)
    assert mjgrad.last_report().analytic

    def loss(start: mujoco.MjData, controls: Array) -> Array:
        return mjgrad.rollout(model, start, controls, **LOSSES).loss

    assert result.loss == pytest.approx(loss(data, controls))
    by_controls = scenes.differences(lambda u: loss(data, u), controls)
    scenes.assert_close(result.by_controls, by_controls)
    by_start = scenes.differences(
        lambda x: loss(scenes.moved(model, data, x), controls), np.zeros(21)
    )
    scenes.assert_close(result.by_start, by_start)


@pytest.mark.parametrize("name", ["qfrc_applied", "xfrc_applied"])
def test_gradient_by_applied_forces_matches_differences(name: str) -> None:
    model, data = scenes.walker()
    controls = scenes.random_controls(2, 4)
    plain = mjgrad.rollout_gradient(model, data, controls, **LOSSES)
    assert getattr(plain, f"by_{name}").shape == (2, 0)
    result = mjgrad.rollout_gradient(
        model, data, controls, applied_forces=True, **LOSSES
    )

    def loss(forces: Array) -> Array:
        setattr(data, name, forces)
        return mjgrad.rollout(model, data, controls, **LOSSES).loss

    expected = scenes.differences(loss, getattr(data, name).copy())
    scenes.assert_close(getattr(result, f"by_{name}"), expected)


class Damper:
    """Feeds the wrist's position and speed back, and learns its own gain."""

    def __init__(self, gain: float) -> None:
        self.gain = gain
        self.by_gain = 0.0

    def control(self, point: mjgrad.RolloutPoint) -> list[float]:
        return [-self.gain * (point.qvel[-1] + point.qpos[-1]), 0]

    def backward(
        self, point: mjgrad.RolloutPoint, by_ctrl: Array, gradient: mjgrad.PointGradient
    ) -> None:
        gradient.qvel[-1] = gradient.state[9] = -self.gain * by_ctrl[0]
        self.by_gain -= by_ctrl[0] * (point.qvel[-1] + point.qpos[-1])


def test_policy_gradient_matches_differences() -> None:
    model, data = scenes.walker()
    policy = Damper(2)
    mjgrad.rollout_gradient(model, data, steps=8, policy=policy, **LOSSES)
    expected = scenes.differences(
        lambda gain: (
            mjgrad.rollout(model, data, steps=8, policy=Damper(gain[0]), **LOSSES).loss
        ),
        np.array([2.0]),
    )
    scenes.assert_close(np.array([policy.by_gain]), expected)


@pytest.mark.parametrize("nthread", [1, 3])
def test_batch_equals_single_rollouts(nthread: int) -> None:
    model, data = scenes.walker()
    starts = mjgrad.rollout(model, data, steps=4).states
    controls = scenes.random_controls(5, 4)
    batch = mjgrad.rollout_gradient(
        model, data, controls, initial_state=starts, nthread=nthread, **LOSSES
    )
    for i, start in enumerate(starts):
        own = copy.copy(data)
        own.qpos, own.qvel, own.act = np.split(start, [12, 22])
        single = mjgrad.rollout_gradient(model, own, controls[i], **LOSSES)
        for name, expected in vars(single).items():
            np.testing.assert_array_equal(
                getattr(batch, name)[i], expected, strict=True
            )


def test_empty_batches_and_motions() -> None:
    model, data = scenes.walker()
    assert mjgrad.rollout(model, data, np.zeros((0, 4, 2))).states.shape == (0, 5, 23)
    states = mjgrad.rollout(model, data, steps=0).states
    np.testing.assert_array_equal(states, [scenes.state_of(data)])


def test_batch_reports_every_rollout() -> None:
    model, data = scenes.about_to_bounce()
    starts = np.tile(scenes.state_of(data), (3, 1))
    mjgrad.rollout(model, data, steps=2, initial_state=starts, nthread=2)
    assert len(mjgrad.last_report().events) == 3


def test_a_loss_may_keep_its_arrays_and_call_mjgrad() -> None:
    model, data = scenes.walker()
    points = {}
    start = scenes.state_of(data)

    def loss(point: mjgrad.RolloutPoint, gradient: mjgrad.PointGradient) -> float:
        points[point.step] = point
        inner = mjgrad.rollout(model, data, steps=1, initial_state=start * 2)
        return float(inner.states[0, 2])

    result = mjgrad.rollout_gradient(
        model, data, steps=3, initial_state=start, running_loss=loss
    )
    assert result.loss == pytest.approx(6 * data.qpos[2])
    np.testing.assert_array_equal(
        [points[k].qpos for k in range(3)], result.states[:3, :12]
    )


def test_parameter_derivatives_match_recompiling() -> None:
    _, data = scenes.walker()
    parameters = scenes.walker_parameters()
    controls = scenes.random_controls(6)
    assert (
        parameters.labels
        == [entry.name for entry in parameters.entries]
        == scenes.NAMES
    )
    parameters.coordinates = [0.1, -0.2]

    def simulate(values: Array) -> mjgrad.RolloutResult:
        moved = scenes.walker_parameters()
        moved.coordinates = values
        spec = mujoco.MjSpec.from_string(scenes.WALKER)
        moved.write_to(spec)
        return mjgrad.rollout(spec.compile(), data, controls, **LOSSES)

    x = parameters.coordinates
    gradient = mjgrad.rollout_gradient(parameters, data, controls, **LOSSES)
    scenes.assert_close(
        gradient.by_parameters, scenes.differences(lambda x: simulate(x).loss, x)
    )
    (jacobian,) = mjgrad.rollout_jacobians(
        parameters, data, controls, ("sensors_by_parameters",)
    )
    scenes.assert_close(jacobian, scenes.differences(lambda x: simulate(x).sensors, x))
    assert parameters.make_model().body("hand").mass[0] == parameters.values[0] != 0.1
    assert parameters.values_by_coordinates.shape == (2, 2)


def test_least_squares_recovers_parameters() -> None:
    _, data = scenes.walker()
    spec = mujoco.MjSpec.from_string(scenes.WALKER)
    spec.body("hand").geoms[0].mass = 0.15
    controls = scenes.random_controls(2, 20)
    truth = mjgrad.rollout(spec.compile(), data, controls, uses_sensors=True)
    measured = truth.sensors[:, :-1].copy()
    measured[0, 3] = np.nan

    parameters = scenes.walker_parameters()
    fit = mjgrad.SensorFit(parameters, data, controls, measured, weights=[9, 9, 9, 1])
    start = np.array([0.0, 0.5])
    scenes.assert_close(
        fit.jacobian(start), scenes.differences(fit.residual, start)[:, 0]
    )
    x, _ = mujoco.minimize.least_squares(
        start, fit.residual, jacobian=fit.jacobian, check_derivatives=True, verbose=0
    )
    parameters.coordinates = x
    np.testing.assert_allclose(parameters.values, [0.15, 0.01], rtol=1e-6)
    with pytest.raises(ValueError, match="measured must have shape"):
        mjgrad.SensorFit(parameters, data, controls, measured[:, :5]).residual(x)


def test_forces_and_mocap_poses_for_each_step() -> None:
    model = mujoco.MjModel.from_xml_string("""<mujoco><worldbody>
      <body name="target" mocap="true"/>
      <body name="hand"><freejoint/><geom type="box" size=".03 .05 .08"/></body>
      </worldbody><equality><weld body1="target" body2="hand"/></equality></mujoco>""")
    data = mujoco.MjData(model)
    rng = np.random.default_rng(0)
    rows: dict[str, Any] = {
        "qfrc_applied": rng.normal(size=(5, 6)),
        "xfrc_applied": rng.normal(size=(5, 3, 6)),
        "mocap_pos": 0.1 * rng.normal(size=(2, 5, 1, 3)),
        "mocap_quat": 0.1 * rng.normal(size=(5, 1, 4)) + np.array([2, 0, 0, 0]),
    }
    weights = rng.normal(size=(2, 6, 13))
    result = mjgrad.rollout_vjp(model, data, by_states=weights, **rows)
    for name, array in rows.items():
        direction = rng.normal(size=array.shape)
        above, below = (
            mjgrad.rollout(model, data, **rows | {name: array + step * direction})
            for step in (1e-6, -1e-6)
        )
        slope = np.sum(weights * (above.states - below.states)) / 2e-6
        gradient = getattr(result, f"by_{name}")
        assert np.sum(gradient * direction) == pytest.approx(slope, rel=1e-5)

    rows["mocap_pos"] = rows["mocap_pos"][1]
    a, _ = mjgrad.transition_batch(model, data, result.states[1, :-1], **rows)
    for step in range(5):
        for name, array in rows.items():
            getattr(data, name)[:] = array[step]
        scenes.assert_close(a[step], mjgrad.transition(model, data)[0])
        mujoco.mj_step(model, data)
    with pytest.raises(ValueError, match=r"mocap_pos must have shape \(4, 1, 3\)"):
        mjgrad.rollout(model, data, steps=4, mocap_pos=rows["mocap_pos"])
