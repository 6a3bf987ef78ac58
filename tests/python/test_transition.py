import concurrent.futures
import copy
import subprocess
import sys
import threading
import weakref
from typing import Any

import mujoco
import mujoco.rollout
import numpy as np
import pytest
import scenes

import mjgrad
from mjgrad._types import Array


def test_transition_matches_differences_of_mj_step() -> None:
    model, data = scenes.walker()
    nominal = copy.copy(data)
    mujoco.mj_step(model, nominal)

    def step(inputs: Array) -> Array:
        end = scenes.moved(model, data, inputs[:21])
        end.ctrl += inputs[21:]
        mujoco.mj_step(model, end)
        position = np.empty(model.nv)
        mujoco.mj_differentiatePos(model, position, 1, nominal.qpos, end.qpos)
        return np.concatenate([position, end.qvel, end.act, end.sensordata])

    before = scenes.state_of(data)
    D, A, C, B = mjgrad.transition(model, data, ("D", "A", "C", "B"))
    assert mjgrad.last_report().analytic
    np.testing.assert_array_equal(scenes.state_of(data), before)
    expected = scenes.differences(step, np.zeros(23))
    scenes.assert_close(np.block([[A, B], [C, D]]), expected)

    scenes.assert_close(mjgrad.transition_by_differences(model, data)[0], A)
    check = mjgrad.check_transition(model, data, A, B + np.eye(21, 2, -20))
    assert check.smooth
    assert check.A.error < 1e-6
    assert (check.B.row, check.B.column) == (20, 0)


def test_products_match_the_matrices() -> None:
    model, data = scenes.walker()
    A, B, C, D = mjgrad.transition(model, data, ("A", "B", "C", "D"))
    x, u, s = np.arange(21), [1, -2], np.arange(8.0, dtype=np.float32)[::2]
    next_state, sensors = mjgrad.transition_jvp(model, data, x, u)
    scenes.assert_close(next_state, A @ x + B @ u)
    scenes.assert_close(sensors, C @ x + D @ u)
    by_state, by_ctrl = mjgrad.transition_vjp(model, data, x, s)
    scenes.assert_close(by_state, A.T @ x + C.T @ s)
    scenes.assert_close(by_ctrl, B.T @ x + D.T @ s)


def test_acceleration_matches_differences_of_mj_forward() -> None:
    model, data = scenes.walker()

    def qacc(inputs: Array) -> Array:
        near = scenes.moved(model, data, inputs[:21])
        near.qfrc_applied = inputs[21:]
        mujoco.mj_forward(model, near)
        return np.array(near.qacc)

    blocks = mjgrad.acceleration(model, data, ("qacc_by_state", "qacc_by_qfrc_applied"))
    scenes.assert_close(np.hstack(blocks), scenes.differences(qacc, np.zeros(31)))


def test_out_is_written_in_place() -> None:
    model, data = scenes.walker()
    out = np.zeros((21, 21)), np.zeros((21, 2))
    assert mjgrad.transition(model, data, out=out)[1] is out[1]
    np.testing.assert_array_equal(out[0], mjgrad.transition(model, data)[0])


def test_inputs_of_any_layout_are_converted() -> None:
    model, data = scenes.walker()
    x = np.arange(21.0)
    expected, _ = mjgrad.transition_jvp(model, data, x)
    unaligned = np.frombuffer(b"0" + x.tobytes(), offset=1)
    for other in x.astype(">f8"), x.repeat(2)[::2], unaligned, x.data, x.tolist():
        actual, _ = mjgrad.transition_jvp(model, data, other)
        np.testing.assert_array_equal(actual, expected)


def test_new_objects_are_not_taken_for_freed_ones() -> None:
    for _ in range(3):
        assert mjgrad.transition(*scenes.walker())[0].shape == (21, 21)
        assert mjgrad.transition(*scenes.about_to_bounce())[0].shape == (12, 12)
    spec = mujoco.MjSpec.from_string(scenes.WALKER)
    model = spec.compile()
    data = mujoco.MjData(model)
    mjgrad.transition(model, data)
    spec.body("hand").add_joint(axis=[1, 0, 0])
    assert mjgrad.transition(*spec.recompile(model, data))[0].shape == (23, 23)
    assert mjgrad.transition(model, data)[0].shape == (21, 21)
    freed = weakref.ref(data)
    del data
    assert freed() is None
    with pytest.raises(TypeError, match="not NoneType"):
        mjgrad.transition(model, None)


def test_batch_matches_single_calls() -> None:
    model, data = scenes.walker()
    controls = scenes.random_controls(5)
    states = mjgrad.rollout(model, data, controls).states[:-1]
    A, B = mjgrad.transition_batch(model, data, states, controls, nthread=2)
    data.qpos, data.qvel, data.act = np.split(states[3], [12, 22])
    data.ctrl = controls[3]
    for actual, expected in zip((A, B), mjgrad.transition(model, data), strict=True):
        scenes.assert_close(actual[3], expected)


def test_impact_is_reflected_at_its_time() -> None:
    model, data = scenes.about_to_bounce()
    (A,) = mjgrad.transition(model, data, ("A",), time_of_impact=True)
    assert A[2, 2] == pytest.approx(-1)
    mjgrad.step_toi(model, data)
    assert data.qpos[2] == pytest.approx(0.1 + 2 * (model.opt.timestep - 1e-3))
    (event,) = mjgrad.last_report().events
    assert event.kind == mjgrad.EventKind.IMPACT
    assert event.time == pytest.approx(1e-3)
    assert event.geom == (0, 1)
    assert event.impulse == pytest.approx((0, 0, 4))
    assert "ball" in str(mjgrad.last_report())


@pytest.mark.parametrize("flag", [np.True_, np.False_, 1])
def test_flags_may_be_numpy_booleans_or_integers(flag: Any) -> None:
    model = mujoco.MjModel.from_xml_path(str(scenes.ROOT / "models/throw.xml"))
    data = mujoco.MjData(model)
    data.qpos[2], data.qvel[2] = 0.1005, -2
    mjgrad.transition(model, data, time_of_impact=flag)
    assert bool(mjgrad.last_report().events) == flag


def test_attached_plugin_changes_mj_step() -> None:
    spec = mujoco.MjSpec.from_file(str(scenes.ROOT / "models/throw.xml"))
    assert not mjgrad.has_impact_plugin(spec)
    mjgrad.attach_impact_plugin(spec, restitution=0.5)
    assert mjgrad.has_impact_plugin(spec)
    with pytest.raises(mjgrad.Error):
        mjgrad.attach_impact_plugin(spec)
    model = spec.compile()
    data = mujoco.MjData(model)
    data.qpos[2], data.qvel[2] = 0.1005, -2
    mujoco.mj_step(model, data)
    assert data.qvel[2] == pytest.approx(1, abs=0.01)


def test_a_second_mujoco_rollout_starts_without_the_last_impact() -> None:
    model = mujoco.MjModel.from_xml_string("""<mujoco>
      <extension><plugin plugin="mjgrad.impact">
        <instance name="impacts"><config key="restitution" value="0.5"/></instance>
      </plugin></extension>
      <worldbody><geom type="plane" size="1 1 1"/>
        <body pos="0 0 0.15"><plugin instance="impacts"/>
          <joint type="slide"/><geom size="0.1"/></body></worldbody>
      <sensor><plugin instance="impacts"/></sensor></mujoco>""")
    data = mujoco.MjData(model)
    start = np.zeros(mujoco.mj_stateSize(model, mujoco.mjtState.mjSTATE_FULLPHYSICS))
    for _ in range(2):
        times = mujoco.rollout.rollout(model, data, start, nstep=80)[1][0, :, 0]
        np.testing.assert_array_equal(times[:45], -1)
        assert times[-1] == pytest.approx(np.sqrt(2 * 0.05 / 9.81), abs=0.002)


def test_whole_body_matches_mujoco() -> None:
    model, data = scenes.walker()
    tip = model.site("tip").id
    frames = [mjgrad.Frame.site(tip), mjgrad.Frame.offset(3, np.array([0.07, 0, 0]))]
    jacobian, rate, coriolis, regressor, inertial = mjgrad.whole_body(
        model,
        data,
        frames,
        ("jacobian", "jacobian_rate", "coriolis", "regressor", "inertial_parameters"),
        qacc=np.zeros(10),
    )

    def site_jacobian(time: Array) -> Array:
        later = scenes.moved(model, data, np.r_[time * data.qvel, np.zeros(11)])
        mujoco.mj_forward(model, later)
        result = np.empty((6, model.nv))
        mujoco.mj_jacSite(model, later, result[3:], result[:3], tip)
        return result

    for i in range(2):
        scenes.assert_close(jacobian[i], site_jacobian(np.zeros(1)))
        scenes.assert_close(
            rate[i], scenes.differences(site_jacobian, np.zeros(1))[..., 0]
        )
    scenes.assert_close(mjgrad.estimate_jacobian_rates(model, data, frames)[0], rate)
    mujoco.mj_forward(model, data)
    scenes.assert_close(regressor @ inertial, data.qfrc_bias)
    model.opt.gravity = 0
    mujoco.mj_forward(model, data)
    scenes.assert_close(coriolis @ data.qvel, data.qfrc_bias)


def test_calls_release_the_gil() -> None:
    model, data = scenes.walker()
    calling = threading.Event()
    finished = []

    def work() -> None:
        calling.set()
        mjgrad.rollout(model, data, steps=20000)
        finished.append(True)

    # With this interval, a thread loses the GIL only by releasing it.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread = threading.Thread(target=work)
        thread.start()
        calling.wait()
        overlapped = not finished
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert overlapped
    assert finished


def test_threads_have_their_own_reports() -> None:
    mjgrad.step_toi(*scenes.about_to_bounce())
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        pool.submit(mjgrad.transition, *scenes.walker()).result()
        assert not pool.submit(mjgrad.last_report).result().events
    assert mjgrad.last_report().events


@pytest.mark.parametrize(
    ("patch", "message"),
    [
        ("mj_versionString = lambda: '3.11.0'", "needs MuJoCo 3.12"),
        ("mj_version = lambda: 3012099", "was built for MuJoCo"),
    ],
)
def test_import_refuses_another_mujoco(patch: str, message: str) -> None:
    program = f"import mujoco; mujoco.{patch}; import mjgrad"
    result = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True
    )
    assert result.returncode == 1
    assert message in result.stderr.splitlines()[-1]


def test_version_is_that_of_pyproject() -> None:
    text = (scenes.ROOT / "pyproject.toml").read_text()
    assert f'\nversion = "{mjgrad.__version__}"\n' in text
