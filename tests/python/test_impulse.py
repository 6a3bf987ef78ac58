"""The impulse of rigid impacts in a rollout's loss."""

import mujoco
import numpy as np
import pytest
import scenes

import mjgrad
from mjgrad._types import Array

BALL = """
<mujoco>
  <worldbody>
    <geom type="plane" size="1 1 1"/>
    <body name="ball" pos="0 0 .4">
      <freejoint/><geom name="ball" size=".05" mass="1"/><site name="skin" size=".06"/>
    </body>
  </worldbody>
  <sensor><touch name="touch" site="skin"/></sensor>
  <custom>
    <tuple name="mjgrad.restitution">
      <element objtype="geom" objname="ball" prm="0.7"/>
    </tuple>
  </custom>
</mujoco>
"""


def upward_impulse(point: mjgrad.RolloutPoint, by: mjgrad.PointGradient) -> float:
    by.impulse[1, 2] = 1
    return float(point.impulse[1, 2])


def test_a_loss_on_the_impulse_has_the_closed_form_and_its_gradient() -> None:
    model = mujoco.MjModel.from_xml_string(BALL)
    data = mujoco.MjData(model)
    data.qvel[0] = 1
    controls = np.zeros((200, 0))
    result = mjgrad.rollout_gradient(
        model,
        data,
        controls,
        running_loss=upward_impulse,
        time_of_impact=True,
        uses_sensors=True,
    )
    assert mjgrad.last_report().analytic
    assert "sensor 'touch' does not feel" in str(mjgrad.last_report())
    assert result.loss == pytest.approx(1.7 * np.sqrt(2 * 9.81 * 0.35), rel=5e-3)

    def loss(change: Array) -> Array:
        start = scenes.moved(model, data, change)
        return mjgrad.rollout(
            model, start, controls, running_loss=upward_impulse, time_of_impact=True
        ).loss

    scenes.assert_close(result.by_start, scenes.differences(loss, np.zeros(12)))
