"""mjgrad.inverse against mjd_inverseFD."""

import mujoco
import numpy as np
import pytest

import mjgrad

NAMES = ("DfDq", "DfDv", "DfDa", "DsDq", "DsDv", "DsDa", "DmDq")
ARM = """<mujoco><option><flag invdiscrete="enable"/></option><worldbody>
  <body><joint name="a" axis="0 1 0" damping="2"/><geom size=".1" pos=".3 0 0"/>
    <body pos=".5 0 0"><joint type="ball" damping="1"/><geom size=".1" pos=".2 0 0"/>
      <site name="imu"/></body></body></worldbody>
  <actuator><position joint="a" kp="9"/></actuator>
  <sensor><accelerometer site="imu"/></sensor></mujoco>"""


@pytest.fixture
def arm():
    model = mujoco.MjModel.from_xml_string(ARM)
    data = mujoco.MjData(model)
    data.qvel, data.qacc = np.random.default_rng(0).normal(size=(2, model.nv))
    mujoco.mj_integratePos(model, data.qpos, data.qvel, 1)
    return model, data


@pytest.mark.parametrize("actuation", [False, True])
def test_matches_mujocos_differences(arm, actuation):
    ours = mjgrad.inverse(*arm, NAMES, actuation=actuation)
    assert mjgrad.last_report().analytic
    theirs = [np.zeros_like(array) for array in ours]
    mujoco.mjd_inverseFD(*arm, 1e-7, actuation, *theirs)
    for array, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(array, expected, atol=1e-5 * abs(expected).max())


def test_names_bad_input(arm):
    with pytest.raises(ValueError, match="DfDx"):
        mjgrad.inverse(*arm, ["DfDx"])
    with pytest.raises(mjgrad.Error, match="eps"):
        mjgrad.inverse(*arm, eps=0)
