"""Models for the tests, and the oracles that they share."""

import copy
import pathlib
from collections.abc import Callable

import mujoco
import numpy as np

import mjgrad
from mjgrad._types import Array

ROOT = pathlib.Path(__file__).parents[2]

# A ball that slides on the floor and carries an arm. It has both kinds of
# quaternion, an activation and sensors, so nq, nv, na and nu all differ.
WALKER = """
<mujoco>
  <option timestep="0.005" tolerance="1e-14"/>
  <worldbody>
    <geom type="plane" size="2 2 .1" friction="0.4"/>
    <body name="base" pos="0 0 0.0997">
      <freejoint/>
      <geom size="0.1" mass="1" friction="0.4"/>
      <body name="arm" pos="0 0 0.15">
        <joint type="ball" damping="0.02"/>
        <geom size="0.03" pos="0.1 0 0" mass="0.2" contype="0" conaffinity="0"/>
        <body name="hand" pos="0.1 0 0">
          <joint name="wrist" axis="0 1 0" damping="0.01" armature="0.001"/>
          <geom size="0.02" pos="0.05 0.02 0" mass="0.1" contype="0" conaffinity="0"/>
          <site name="tip" pos="0.07 0 0"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="wrist" gear="0.05"/>
    <general joint="wrist" dyntype="filter" dynprm="0.05" gear="0.05"/>
  </actuator>
  <sensor>
    <framepos objtype="site" objname="tip"/>
    <jointvel joint="wrist"/>
  </sensor>
</mujoco>
"""
NAMES = ["body/hand/mass", "joint/wrist/damping"]


def walker() -> tuple[mujoco.MjModel, mujoco.MjData]:
    model = mujoco.MjModel.from_xml_string(WALKER)
    data = mujoco.MjData(model)
    data.qvel = [0.5, 0.2, 0, 0.3, -0.2, 0.1, 0.4, 0.3, -0.5, 1]
    data.qpos[7:11] = np.array([4, 1, 2, 2]) / 5
    data.act = 0.2
    data.ctrl = [0.3, -0.4]
    probe = copy.copy(data)
    mujoco.mj_forward(model, probe)
    assert probe.efc_force.max() > 0
    return model, data


def walker_parameters() -> mjgrad.Parameters:
    return mjgrad.Parameters(mujoco.MjSpec.from_string(WALKER), NAMES)


def about_to_bounce() -> tuple[mujoco.MjModel, mujoco.MjData]:
    """The ball meets the floor 1 ms into the next step."""
    model = mujoco.MjModel.from_xml_path(str(ROOT / "models/bounce.xml"))
    data = mujoco.MjData(model)
    data.qpos[2], data.qvel[2] = 0.102, -2
    return model, data


def state_of(data: mujoco.MjData) -> Array:
    return np.concatenate([data.qpos, data.qvel, data.act])


def moved(model: mujoco.MjModel, data: mujoco.MjData, tangent: Array) -> mujoco.MjData:
    data = copy.copy(data)
    mujoco.mj_integratePos(model, data.qpos, tangent[: model.nv], 1)
    data.qvel += tangent[model.nv : 2 * model.nv]
    data.act += tangent[2 * model.nv :]
    return data


def differences(function: Callable[[Array], Array | float], x: Array) -> Array:
    """Central differences, with the axes of `x` last."""
    eps = 1e-6
    columns = [
        (np.asarray(function(x + step)) - function(x - step)) / (2 * eps)
        for step in eps * np.eye(x.size).reshape(-1, *x.shape)
    ]
    return np.stack(columns, axis=-1).reshape(columns[0].shape + x.shape)


def assert_close(actual: Array, expected: Array) -> None:
    """To the accuracy of `differences`, relative to the largest entry."""
    scale = np.abs(expected).max()
    assert scale > 0
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-6 * scale, strict=True)


def random_controls(*shape: int) -> Array:
    return np.random.default_rng(1).uniform(-1, 1, (*shape, 2))


def loss(point: mjgrad.RolloutPoint, gradient: mjgrad.PointGradient) -> float:
    """Uses every field of the point, and each way to write a gradient."""
    weights = np.arange(point.qpos.size)
    gradient.qpos[:] = weights
    gradient.qvel += 0.2 * point.qvel
    gradient.act = 2 * point.act
    gradient.ctrl = 2 * point.ctrl
    gradient.sensordata = 2 * point.sensordata
    squares = [np.sum(x**2) for x in (point.act, point.ctrl, point.sensordata)]
    return float(weights @ point.qpos + 0.1 * point.qvel @ point.qvel + sum(squares))
