"""MuJoCo's global callbacks, written in Python."""

from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np
import pytest

import mjgrad

ARM = """<mujoco><option timestep="0.01"/><worldbody>
  <geom type="plane" size="1 1 1"/><geom name="wall" pos="0 0 0.1" size="0.1"/>
  <body pos="0 0 0.39"><joint name="hinge" axis="0 1 0"/><joint type="slide"/>
    <geom type="capsule" fromto="0 0 0 0.05 0 -0.35" size="0.05"/></body></worldbody>
  <actuator>
    <general joint="hinge" dyntype="user" gaintype="user" biastype="user" actdim="1"/>
  </actuator>
  <sensor><user dim="2" needstage="acc"/></sensor></mujoco>"""

DROP = """<mujoco><worldbody><geom name="floor" type="plane" size="1 1 1"/>
  <geom name="wall" type="box" pos="0.2025 0 1" size="0.1 1 0.95"/>
  <body pos="0 0 0.1015"><freejoint/><geom size="0.1"/></body></worldbody></mujoco>"""


def passive(m: Any, d: Any) -> None:
    d.qfrc_passive[0] -= 0.3 * d.qvel[0] * abs(d.qvel[0])


def sensor(m: Any, d: Any, stage: int) -> None:
    d.sensordata[:] = d.qpos[0] * d.qacc[1], d.contact.dist.sum() + d.efc_force.sum()


CALLBACKS = {
    "passive": passive,
    "sensor": sensor,
    "contactfilter": lambda m, d, a, b: int(m.geom("wall").id in (a, b)),
    "act_dyn": lambda m, d, i: np.sin(d.ctrl[i]) - d.act[i],
    "act_gain": lambda m, d, i: 2 + d.qpos[0],
    "act_bias": lambda m, d, i: -(d.actuator_velocity[i] ** 3),
}


@pytest.fixture(autouse=True)
def remove_callbacks() -> Iterator[None]:
    yield
    for name in CALLBACKS:
        getattr(mujoco, f"set_mjcb_{name}")(None)


def arm(**impact: Any) -> tuple[mujoco.MjModel, mujoco.MjData]:
    spec = mujoco.MjSpec.from_string(ARM)
    spec.option.tolerance = 0
    if impact:
        mjgrad.attach_impact_plugin(spec, **impact)
    model = spec.compile()
    data = mujoco.MjData(model)
    data.qvel, data.act, data.ctrl = (2, -0.1), 0.5, 0.3
    return model, data


@pytest.mark.parametrize("names", [*CALLBACKS, " ".join(CALLBACKS)])
def test_transition_matches_stock_differences(names: str) -> None:
    model, data = arm()
    plain = mjgrad.transition(model, data, ("A", "B", "C", "D"))
    for name in names.split():
        getattr(mujoco, f"set_mjcb_{name}")(CALLBACKS[name])
    ours = mjgrad.transition(model, data, ("A", "B", "C", "D"))
    stock = [np.zeros_like(matrix) for matrix in ours]
    mujoco.mjd_transitionFD(model, data, 1e-6, True, *stock)
    assert not all(map(np.allclose, ours, plain))
    # The sign of mjd_transitionFD's centred D is wrong.
    for found, wanted in zip(ours[:3], stock[:3], strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-5 * (1 + abs(wanted).max()))


@pytest.mark.parametrize("option", ["smooth", "time_of_impact"])
@pytest.mark.parametrize("dropped", ["wall", "floor"])
def test_contact_filter_acts_like_contype(option: str, dropped: str) -> None:
    def drop(contype: int) -> tuple[mujoco.MjModel, mujoco.MjData]:
        spec = mujoco.MjSpec.from_string(DROP)
        spec.geom(dropped).contype = spec.geom(dropped).conaffinity = contype
        model = spec.compile()
        data = mujoco.MjData(model)
        data.qvel[:3] = 2, 0, -2
        return model, data

    options: dict[str, Any] = {option: True}
    expected = mjgrad.transition(*drop(0), **options)[0]
    assert not np.allclose(mjgrad.transition(*drop(0))[0], expected)
    assert not np.allclose(mjgrad.transition(*drop(1), **options)[0], expected)
    mujoco.set_mjcb_contactfilter(lambda m, d, a, b: int(m.geom(dropped).id in (a, b)))
    found = mjgrad.transition(*drop(1), **options)[0]
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_callback_may_use_the_data_that_it_closes_over() -> None:
    model, data = arm(substeps=2)
    expected = mujoco.MjData(model)
    mujoco.mj_copyData(expected, model, data)
    mujoco.set_mjcb_passive(passive)
    mujoco.mj_step(model, expected)
    mujoco.set_mjcb_passive(lambda m, d: passive(model, data))
    mjgrad.step_toi(model, data)
    np.testing.assert_array_equal(data.qvel, expected.qvel)


def test_exception_reaches_the_caller_and_leaves_the_data() -> None:
    model, data = arm()
    mujoco.set_mjcb_passive(lambda m, d: 1 / (d.qvel[0].item() == 2))
    with pytest.raises(ZeroDivisionError):
        mjgrad.transition(model, data)
    assert data.qvel.tolist() == [2, -0.1]
    assert data.ncon == 0
