import concurrent.futures
import copy
import gc

import mujoco
import numpy as np
import pytest
import scenes

import mjgrad

MATRICES = "A", "B", "C", "D", "next_state_by_xfrc_applied"


def test_one_step_gives_its_result_its_matrices_and_products():
    model, data = scenes.walker()
    stock = copy.copy(data)
    mujoco.mj_step(model, stock)
    expected = mjgrad.transition(model, data, MATRICES)
    before = scenes.state_of(data)

    step = mjgrad.LinearizedStep(model, data, external=True)
    np.testing.assert_array_equal(scenes.state_of(data), before)
    scenes.assert_close(step.next_state, scenes.state_of(stock))
    scenes.assert_close(step.sensors, stock.sensordata)

    model.opt.gravity[:] = data.qvel[:] = 0
    del model, data, stock
    gc.collect()
    for actual, matrix in zip(step.jacobians(MATRICES), expected, strict=True):
        np.testing.assert_allclose(actual, matrix, rtol=0, atol=1e-12)
    A, B, C, D, _ = expected
    whole, v, w = np.block([[A, B], [C, D]]), np.arange(23.0), np.arange(25.0)
    scenes.assert_close(np.concatenate(step.jvp(v[:21], v[21:])), whole @ v)
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        for product in pool.map(lambda _: step.vjp(w[:21], w[21:]), range(8)):
            scenes.assert_close(np.concatenate(product), w @ whole)


def test_a_step_keeps_its_report():
    model, data = scenes.about_to_bounce()
    step = mjgrad.LinearizedStep(model, data)
    mjgrad.transition(*scenes.walker())
    assert not mjgrad.last_report().events
    step.jacobians()
    assert mjgrad.last_report().events
    mujoco.mj_step(model, data)
    scenes.assert_close(step.next_state, scenes.state_of(data))


def test_what_was_not_linearised_and_bad_arguments_are_named():
    model, data = scenes.walker()
    step = mjgrad.LinearizedStep(model, data, sensors=False)
    assert step.sensors.size == step.jvp(np.ones(21))[1].size == 0
    with pytest.raises(mjgrad.Error, match=r"C is outside.*sensors"):
        step.jacobians(["C"])
    with pytest.raises(mjgrad.Error, match=r"outside.*external"):
        step.jacobians(["next_state_by_qfrc_applied"])
    with pytest.raises(mjgrad.Error, match="sensors is outside"):
        step.vjp(sensors=np.ones(4))
    with pytest.raises(ValueError, match="state must have shape"):
        step.jvp(np.ones(23))
    with pytest.raises(TypeError, match="data must be"):
        mjgrad.LinearizedStep(model, None)
    data.qvel[0] = np.nan
    with pytest.raises(mjgrad.Error, match="must be finite"):
        mjgrad.LinearizedStep(model, data)
