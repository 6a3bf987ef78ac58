"""Parameters that a Python function writes into the spec."""

import gc
import signal
import weakref

import jax
import mujoco
import numpy as np
import pytest
import torch

import mjgrad
import mjgrad.jax
import mjgrad.torch

SWING = """<mujoco><option timestep="0.005"/><worldbody>
  <body name="arm" pos="0 0 1"><joint name="pivot" axis="0 1 0.2" damping="0.05"/>
    <geom name="rod" type="capsule" size="0.02 0.2" pos="0 0 -0.2"/>
    <body name="bob" pos="0 0 -0.4"><geom size="0.05"/><site name="tip"/></body>
  </body></worldbody>
  <actuator><motor joint="pivot"/></actuator>
  <sensor><framepos name="tip" objtype="site" objname="tip"/></sensor></mujoco>"""
CONTROLS = np.sin(np.arange(200) / 15)[:, np.newaxis]


def set_length(spec, length):
    spec.geom("rod").size[1] = length / 2
    spec.geom("rod").pos[2] = -length / 2
    spec.body("bob").pos[2] = -length


def set_tilt(spec, tilt):
    spec.joint("pivot").axis = [tilt[0], 1, tilt[1]]


LENGTH = mjgrad.CustomParameter("length", 0.4, set_length, low=0)
TILT = mjgrad.CustomParameter("tilt", [0, 0.2], set_tilt, low=-1, high=[1, 2])


def simulate(length=0.4, tilt=(0, 0.2), damping=0.05):
    """The sensors at each step of stock MuJoCo."""
    spec = mujoco.MjSpec.from_string(SWING)
    set_length(spec, length)
    set_tilt(spec, tilt)
    spec.joint("pivot").damping[0] = damping
    model = spec.compile()
    data = mujoco.MjData(model)
    readings = []
    for data.ctrl in CONTROLS:
        mujoco.mj_step(model, data)
        readings.append(data.sensordata.copy())
    return np.array(readings)


def select(*names):
    return mjgrad.Parameters(mujoco.MjSpec.from_string(SWING), names)


def by_values(parameters, **options):
    data = mujoco.MjData(parameters.make_model())
    (slopes,) = mjgrad.rollout_jacobians(
        parameters, data, CONTROLS, ["sensors_by_parameters"], **options
    )
    return slopes[:-1] / np.diag(parameters.values_by_coordinates)


def test_slopes_are_analytic_and_match_editing_by_hand():
    parameters = select("joint/pivot/damping", LENGTH)
    parameters.coordinates = [0, np.log(1.25)]
    assert parameters.labels == ["joint/pivot/damping", "length"]
    slopes = by_values(parameters)
    assert mjgrad.last_report().analytic
    expected = (simulate(0.5 + 1e-6) - simulate(0.5 - 1e-6)) / 2e-6
    np.testing.assert_allclose(slopes[..., 1], expected, atol=1e-5)
    assert np.abs(expected).max() > 0.5


def test_a_number_without_a_formula_is_differenced_and_reported():
    parameters = select(TILT)
    assert parameters.labels == ["tilt.0", "tilt.1"]
    slopes = by_values(parameters)
    assert "'tilt.0' changes jnt_axis" in str(mjgrad.last_report())
    expected = (simulate(tilt=(1e-6, 0.2)) - simulate(tilt=(-1e-6, 0.2))) / 2e-6
    np.testing.assert_allclose(slopes[..., 0], expected, atol=1e-6)
    assert np.abs(expected).max() > 0.05


def test_a_sharp_inflection_is_differenced_more_finely():
    def saturate(spec, x):  # The analytic route's step would be 24% off.
        spec.joint("pivot").damping[0] = 0.05 + 1e-3 * np.tanh(x / 1e-3)

    slopes = by_values(select(mjgrad.CustomParameter("x", 0, saturate)))
    assert "unevenly" in str(mjgrad.last_report())
    expected = (simulate(damping=0.05 + 1e-6) - simulate(damping=0.05 - 1e-6)) / 2e-6
    np.testing.assert_allclose(slopes[..., 0], expected, rtol=5e-3, atol=1e-8)


def test_a_batch_on_two_threads_calls_the_edit_from_a_worker():
    parameters = select(LENGTH, TILT)
    data = mujoco.MjData(parameters.make_model())
    (batch,) = mjgrad.rollout_jacobians(
        parameters, data, [CONTROLS[:9]] * 4, ["states_by_parameters"], nthread=2
    )
    (alone,) = mjgrad.rollout_jacobians(
        select(LENGTH, TILT), data, CONTROLS[:9], ["states_by_parameters"]
    )
    np.testing.assert_array_equal(batch[3], alone)


def test_torch_and_jax_give_each_row_of_coordinates_its_own_slopes():
    def total(length, tilt):
        return simulate(0.4 * np.exp(length), (0, 0.2 + 0.2 * tilt))[:40].sum()

    lean = mjgrad.CustomParameter("lean", 0.2, lambda s, z: set_tilt(s, (0, z)))
    parameters = select(LENGTH, lean)
    data = mujoco.MjData(parameters.make_model())
    rows = np.array([[0.2, -0.5], [-0.1, 1.0]])
    expected = [
        [(total(*row + step) - total(*row - step)) / 2e-6 for step in 1e-6 * np.eye(2)]
        for row in rows
    ]

    def loss(framework, array, coordinates):
        inputs = parameters, data, array(np.zeros(2)), array(CONTROLS[:40])
        options = {"coordinates": coordinates, "uses_sensors": True, "nthread": 2}
        return framework.rollout(*inputs, **options).sensors[:, :40].sum()

    by_torch = torch.func.grad(loss, 2)(mjgrad.torch, torch.tensor, torch.tensor(rows))
    np.testing.assert_allclose(by_torch, expected, rtol=1e-5)
    with jax.enable_x64():
        by_jax = jax.grad(loss, 2)(mjgrad.jax, np.asarray, rows)
    np.testing.assert_allclose(by_jax, expected, rtol=1e-5)


def test_write_to_makes_every_edit_or_none():
    parameters = select(LENGTH, "joint/pivot/damping")
    parameters.coordinates = np.log([1.5, 2])
    spec = mujoco.MjSpec.from_string(SWING)
    parameters.write_to(spec)
    assert spec.body("bob").pos[2] == pytest.approx(-0.6)
    assert spec.joint("pivot").damping[0] == pytest.approx(0.1)

    other = mujoco.MjSpec.from_string(SWING.replace('size="0.05"', 'size="0.07"'))
    with pytest.raises(mjgrad.Error, match="not the one"):
        parameters.write_to(other)
    assert other.body("bob").pos[2] == -0.4


def test_an_exception_in_the_edit_is_named_and_changes_nothing():
    def fussy(spec, length):
        if length > 1:
            raise ValueError("no rod is that long")
        set_length(spec, length)

    parameters = select(mjgrad.CustomParameter("length", 0.4, fussy))
    with pytest.raises(mjgrad.Error, match="no rod is that long"):
        parameters.coordinates = [5]
    assert parameters.values == [0.4]


def test_ctrl_c_in_the_edit_reaches_the_caller():
    signals = []

    def interrupted(spec, length):
        if signals:
            signal.raise_signal(signals.pop())
        set_length(spec, length)

    parameters = select(mjgrad.CustomParameter("length", 0.4, interrupted))
    signals.append(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        parameters.coordinates = [0.1]
        assert parameters.labels  # The signal arrives with the next line.


def test_an_edit_that_refers_to_its_parameters_is_collected():
    class Fitter:
        def edit(self, spec, length):
            set_length(spec, length)

    fitter = Fitter()
    fitter.parameters = select(mjgrad.CustomParameter("length", 0.4, fitter.edit))
    alive = weakref.ref(fitter)
    del fitter
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize(
    ("custom", "error", "message"),
    [
        (mjgrad.CustomParameter("x", [[1]], set_tilt), ValueError, "or a vector"),
        (mjgrad.CustomParameter("x", 0, set_length, low=0), mjgrad.Error, "above 0"),
        (mjgrad.CustomParameter("a/b", 1, set_length), mjgrad.Error, "without /"),
        (
            mjgrad.CustomParameter("x", 1, lambda s, _: s.copy()),
            mjgrad.Error,
            "MjSpec,",
        ),
        (
            mjgrad.CustomParameter("x", 1, lambda s, _: s.compile()),
            mjgrad.Error,
            "MjModel,",
        ),
        (set_length, TypeError, "list of strings"),
    ],
)
def test_bad_input_is_named(custom, error, message):
    with pytest.raises(error, match=message):
        select(custom)


def log_of(readings):
    return {"time": 0.005 * np.arange(200), "ctrl": CONTROLS, "sensor": readings}


@pytest.mark.parametrize("nthread", [1, 2])
def test_identify_fits_custom_and_named_parameters_together(nthread):
    truth = {"length": 0.53, "tilt.0": 0.15, "tilt.1": 0.1, "joint/pivot/damping": 0.08}
    log = log_of(simulate(0.53, (0.15, 0.1), 0.08))
    spec = mujoco.MjSpec.from_string(SWING)
    fit = mjgrad.identify(
        spec, [log, log], [LENGTH, TILT, "joint/pivot/damping"], nthread=nthread
    )
    assert fit.ok
    assert fit.values == pytest.approx(truth, rel=1e-6)
    assert list(fit.values) == list(truth)
    assert "jnt_axis" in str(fit)
    assert fit.spec.body("bob").pos[2] == pytest.approx(-0.53)
    assert fit.spec.joint("pivot").damping[0] == pytest.approx(0.08)
    assert spec.body("bob").pos[2] == -0.4


def test_identify_shares_and_bounds_one_between_models():
    # The second model has a sensor that is not logged, which the fit leaves out.
    other = SWING.replace("<sensor>", '<sensor><jointvel joint="pivot"/>')
    log = log_of(simulate(0.53))
    log["sensor.tip"] = log.pop("sensor")
    logs = [log, (mujoco.MjSpec.from_string(other), log)]
    fit = mjgrad.identify(
        mujoco.MjSpec.from_string(SWING), logs, [LENGTH], bounds={"length": (0.1, 0.5)}
    )
    assert fit.values == pytest.approx({"length": 0.5})
    assert [s.body("bob").pos[2] for s in fit.specs] == pytest.approx([-0.5, -0.5])
    assert fit.specs[1].compile().nsensor == 2


def test_identify_ties_one_to_a_name():
    spec, log = mujoco.MjSpec.from_string(SWING), log_of(simulate(0.5, damping=0.5))
    names, tie = [LENGTH, "joint/pivot/damping"], ["length", "joint/pivot/damping"]
    fit = mjgrad.identify(spec, [log], names, ties=[tie])
    assert fit.values == pytest.approx(dict.fromkeys(tie, 0.5))
    with pytest.raises(mjgrad.Error, match="the same start"):
        mjgrad.identify(spec, [log], names, ties=[tie[::-1]])


def test_identify_rejects_a_step_at_which_the_edit_fails():
    refused = []

    def fussy(spec, length):
        if length > 0.47:
            refused.append(length)
            raise ValueError("no rod is that long")
        set_length(spec, length)

    custom = mjgrad.CustomParameter("length", 0.4, fussy, low=0)
    fit = mjgrad.identify(
        mujoco.MjSpec.from_string(SWING), [log_of(simulate(0.53))], [custom]
    )
    assert refused
    assert 0.46 < fit.values["length"] <= 0.47
