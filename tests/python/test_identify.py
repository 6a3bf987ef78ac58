"""mjgrad.identify, and SensorFit."""

import functools
import signal

import mujoco
import numpy as np
import pytest
from mujoco import minimize

import mjgrad

ARM = """<mujoco>
  <option timestep="0.002"/>
  <worldbody><body name="arm">
    <joint name="hinge" axis="0 1 0" damping="0.1" stiffness="1"/>
    <geom size="0.05" pos="0 0 -0.3" mass="1"/><site name="tip" pos="0 0 -0.3"/>
  </body></worldbody>
  <actuator><motor name="motor" joint="hinge"/></actuator>
  <sensor>
    <jointpos name="angle" joint="hinge"/>
    <framepos name="tip" objtype="site" objname="tip"/>
  </sensor>
</mujoco>"""

NAMES = ["body/arm/mass=1.5", "joint/hinge/damping=0.05"]


def record(angle, steps, seed=0):
    """Stock steps, with rows at irregular times and 0.1 mrad of noise."""
    model = mujoco.MjModel.from_xml_string(ARM)
    data = mujoco.MjData(model)
    data.qpos[0] = angle
    random = np.random.default_rng(seed)
    rows = []
    for step in range(steps):
        logged, time = step == 0 or random.random() < 0.3, data.time
        if logged:
            data.ctrl[0] = np.sin(9 * time)
        mujoco.mj_step(model, data)
        if logged:
            noise = 1e-4 * random.normal(size=4)
            rows.append([time, data.ctrl[0], *(data.sensordata + noise)])
    table = np.array(rows)
    return {"time": table[:, 0], "ctrl": table[:, 1], "sensor": table[:, 2:]}


def fit(logs, **options):
    return mjgrad.identify(mujoco.MjSpec.from_string(ARM), logs, NAMES, **options)


def test_fits_logs_of_unequal_lengths_from_their_own_starts():
    first, second, third = record(1, 300), record(-0.5, 450, 1), record(2, 200, 2)
    first |= {"qpos": [1], "qvel": [0]}
    second = {
        "time": second["time"] + 50,
        "ctrl.motor": second["ctrl"],
        "sensor.tip": second["sensor"][:, 1:],
        "qpos": [-0.5],
        "qvel": [0],
    }
    third |= {"qpos": [2], "qvel": [0]}
    spec = mujoco.MjSpec.from_string(ARM.replace('"0.1"', '"0.3"'))
    result = mjgrad.identify(spec, [first, second], NAMES, holdout=[third], start="log")
    assert result.ok and not result.doubts
    errors = np.array(list(result.values.values())) - [1, 0.1]
    assert errors @ np.linalg.solve(result.covariance, errors) < 12
    assert max(result.uncertainties.values()) < 1e-3
    angle = result.held_out.channels["sensor.angle"]
    assert angle.after < 2e-4 < 0.01 < angle.before
    np.testing.assert_allclose(
        result.fitted.logs[0].simulated["sensor.angle"],
        first["sensor"][:, 0],
        atol=1e-3,
    )
    assert result.spec.compile().dof_damping[0] == result.values["joint/hinge/damping"]
    assert spec.compile().dof_damping[0] == 0.3
    assert "RMS before" in str(result)


def test_options_reach_the_engine():
    log = record(1, 300)
    assert "sensor." in fit([log]).fitted.logs[0].contradiction
    result = fit([log], start="estimate", window=0.3, robust=True, nthread=2)
    assert result.fitted.logs[0].start == pytest.approx([1, 0], abs=0.01)
    result = fit([log], start="estimate", bounds={"body/*/mass": (1.2, None)})
    assert result.values["body/arm/mass"] == pytest.approx(1.2)
    assert "bound" in result.doubts["body/arm/mass"]


def test_a_log_may_come_with_its_own_model():
    other = mujoco.MjSpec.from_string(ARM.replace('"0.1"', '"0.3"'))
    result = fit([record(0, 300), (other, record(0, 200, 1))])
    assert result.ok and result.spec is result.specs[0]
    assert result.specs[1].compile().dof_damping[0] == pytest.approx(0.1, rel=0.01)
    assert "joint/hinge/damping" in result.report and "<svg" in result.report


def test_ctrl_c_returns_the_best_so_far_and_other_exceptions_pass():
    # Python's own handler for Ctrl-C, which a background job does not install.
    press = functools.partial(signal.default_int_handler, signal.SIGINT, None)
    result = fit([record(0, 300)], progress=lambda *_: press())
    assert result.interrupted and result.iterations == 1 and not result.ok
    assert result.fitted.logs[0].after < result.fitted.logs[0].before
    with pytest.raises(ZeroDivisionError):
        fit([record(0, 300)], progress=lambda *_: 1 / 0)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"time": [0, 0, 1]}, ValueError, "increasing"),
        ({"sensor": np.zeros((3, 2))}, ValueError, r"shape \(3, 4\)"),
        ({"ctrl": [0, np.inf, 0]}, ValueError, "too large"),
        ({"torque": [0, 0, 0]}, ValueError, "a key starts with"),
        ({"ctrl.knee": [0, 0, 0]}, mjgrad.Error, r"logs\[0\]: the model has no"),
    ],
)
def test_bad_logs_are_named(change, error, message):
    with pytest.raises(error, match=message):
        fit([{"time": [0, 0.1, 0.2], "sensor": np.zeros((3, 4))} | change])


def test_sensor_fit_rejects_a_step_that_diverges_or_overflows():
    spec = mujoco.MjSpec.from_string(ARM)
    model = spec.compile()
    data = mujoco.MjData(model)
    controls = np.ones((100, 1))
    measured = mjgrad.rollout(model, data, controls, uses_sensors=True).sensors
    parameters = mjgrad.Parameters(spec, ["joint/hinge/stiffness=2"])
    problem = mjgrad.SensorFit(parameters, data, controls, measured)
    residuals = problem.residual(np.array([[0.1, 20, 1000]]))
    assert np.all(np.abs(residuals[:, 0]) < 1) and np.all(residuals[:, 1:] == 1e100)
    assert parameters.coordinates == [0.1]
    with pytest.raises(mjgrad.Error):  # No step is to blame for this.
        mjgrad.SensorFit(parameters, data, controls * np.nan, measured).residual([0])


def test_sensor_fit_takes_a_relation_between_values_by_the_chain_rule():
    """The manual's substitute for a callback: damping ∝ √stiffness."""
    spec = mujoco.MjSpec.from_string(ARM)
    model = spec.compile()
    data = mujoco.MjData(model)
    controls = np.ones((100, 1))
    measured = mjgrad.rollout(model, data, controls, uses_sensors=True).sensors
    names = ["joint/hinge/stiffness=4", "joint/hinge/damping=0.2"]
    parameters = mjgrad.Parameters(spec, names)
    problem = mjgrad.SensorFit(parameters, data, controls, measured)
    slopes = np.array([[1], [0.5]])  # The coordinates are logarithms.
    x, _ = minimize.least_squares(
        np.zeros(1),
        lambda x: problem.residual(slopes @ x),
        jacobian=lambda x, _: problem.jacobian(slopes @ x) @ slopes,
        verbose=0,
    )
    parameters.coordinates = slopes @ x
    assert parameters.values == pytest.approx([1, 0.1], rel=1e-5)
