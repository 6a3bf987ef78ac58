"""mjgrad.torch.env_step, and what a batch keeps between its two passes."""

import copy
import ctypes
import os
import threading

import mujoco
import numpy as np
import pytest
import scenes
import torch

import mjgrad.torch

# A box that hangs by a soft weld from a mocap body.
CARRIED = """
<mujoco>
  <option timestep="0.005" tolerance="1e-14"/>
  <worldbody>
    <body name="hand" mocap="true"/>
    <body name="box"><freejoint/>
      <geom type="box" size=".1 .2 .3"/><site name="s" pos=".1 0 0"/>
    </body>
  </worldbody>
  <equality><weld body1="hand" body2="box" solref="0.1 1" solimp=".9 .9 .1"/></equality>
  <actuator><motor site="s" gear="0 20 0 0 0 0"/></actuator>
  <sensor><framepos objtype="site" objname="s"/><accelerometer site="s"/></sensor>
</mujoco>
"""
EXTERNAL = "qfrc_applied", "xfrc_applied", "mocap_pos", "mocap_quat"


def leaf(array):
    return torch.tensor(array, requires_grad=True)


def test_time_of_impact_steps_pass_gradcheck_by_an_action_that_is_held():
    model = mujoco.MjModel.from_xml_path(str(scenes.ROOT / "models/driven_hopper.xml"))
    data = mujoco.MjData(model)
    data.qpos[2], data.qvel[1] = 0.03, -0.5

    def step(state, action):
        return mjgrad.torch.env_step(
            model, data, state, action, substeps=4, time_of_impact=True
        ).state

    inputs = leaf(scenes.state_of(data)), leaf(np.array([0.1, -0.1, 0.05]))
    assert torch.autograd.gradcheck(step, inputs, rtol=1e-5, check_forward_ad=True)
    assert mjgrad.last_report().events and mjgrad.last_report().analytic


def test_each_environment_is_mujocos_own_with_its_forces_targets_and_parameters():
    spec = mujoco.MjSpec.from_string(CARRIED)
    parameters = mjgrad.Parameters(spec, ["body/box/mass"])
    data = mujoco.MjData(parameters.make_model())
    random = np.random.default_rng(0)

    def vary(array):
        return leaf(array + random.uniform(-0.1, 0.1, (2, *array.shape)))

    names = (*EXTERNAL, "coordinates")
    others = [vary(getattr(data, name)) for name in EXTERNAL] + [vary(np.zeros(1))]
    inputs = vary(scenes.state_of(data)), vary(data.ctrl), *others

    def step(state, action, *rest):
        keywords = dict(zip(names, rest, strict=True))
        return mjgrad.torch.env_step(
            parameters,
            data,
            state,
            action,
            substeps=3,
            uses_sensors=True,
            nthread=2,
            **keywords,
        )[:2]

    states, sensors = step(*inputs)
    assert parameters.coordinates == 0
    assert torch.autograd.gradcheck(
        step, inputs, atol=1e-6, rtol=1e-5, check_forward_ad=True
    )
    assert mjgrad.last_report().analytic
    for i in range(2):
        state, action, *rest, coordinates = (x[i].detach().numpy() for x in inputs)
        parameters.coordinates = coordinates
        model = parameters.make_model()
        own = mujoco.MjData(model)
        own.qpos, own.qvel, own.ctrl = state[:7], state[7:], action
        for name, value in zip(EXTERNAL, rest, strict=True):
            setattr(own, name, value)
        mujoco.mj_step(model, own, 3)
        mujoco.mj_forward(model, own)
        scenes.assert_close(states[i].detach().numpy(), scenes.state_of(own))
        scenes.assert_close(sensors[i].detach().numpy(), own.sensordata)


@pytest.mark.parametrize("budget", [0, 1 << 30])
def test_steps_that_fall_back_and_sensor_gains_follow_each_environment(budget):
    _, data = scenes.walker()
    spec = mujoco.MjSpec.from_string(
        scenes.WALKER.replace("<jointvel", '<jointvel name="w"')
    )
    spec.option.enableflags |= mujoco.mjtEnableBit.mjENBL_DIAGEXACT
    parameters = mjgrad.Parameters(spec, ["body/hand/mass", "sensor/w/gain"])
    state, action = torch.tensor(scenes.state_of(data)), torch.tensor(data.ctrl)

    def step(coordinates):
        return mjgrad.torch.env_step(
            parameters,
            data,
            state,
            action,
            substeps=2,
            coordinates=coordinates,
            uses_sensors=True,
            memory_budget=budget,
            nthread=2,
        )[:2]

    coordinates = leaf(np.array([[0.5, 0.3], [-0.5, -0.2]]))
    assert torch.autograd.gradcheck(step, coordinates, atol=1e-6, rtol=1e-4)
    assert not mjgrad.last_report().analytic
    assert not parameters.coordinates.any()
    states, sensors = step(coordinates)
    assert sensors[0, 3] / states[0, -2] > 1 > sensors[1, 3] / states[1, -2]


def test_a_reward_on_a_pose_has_a_gradient_by_the_action():
    model, data = scenes.walker()

    def height(ctrl):
        own = copy.copy(data)
        own.ctrl = ctrl
        mujoco.mj_step(model, own, 4)
        mujoco.mj_forward(model, own)
        return own.sensordata[2]

    action = leaf(data.ctrl)
    state = torch.tensor(scenes.state_of(data))
    step = mjgrad.torch.env_step(
        model, data, state, action, substeps=4, uses_sensors=True
    )
    step.sensors[2].backward()
    expected = scenes.differences(height, data.ctrl)
    assert abs(expected[0]) > 1e-4
    np.testing.assert_allclose(action.grad, expected, atol=1e-9)


def test_environments_that_diverge_are_masked_and_spare_the_others():
    model, data = scenes.walker()
    rows = np.tile(scenes.state_of(data), (4, 1))
    rows[1, 12:] = 1e9
    rows[2, 0] = np.nan
    states, action = leaf(rows), leaf(data.ctrl)
    step = mjgrad.torch.env_step(
        model, data, states, action, substeps=3, uses_sensors=True
    )
    assert step.diverged.tolist() == [False, True, True, False]
    assert "environment 1 was masked at step 0" in str(mjgrad.last_report())
    np.testing.assert_array_equal(step.state[1].detach(), scenes.state_of(data))
    (step.state.sum() + step.sensors.sum()).backward()
    assert not states.grad[1:3].any()

    alone = leaf(data.ctrl)
    one = mjgrad.torch.env_step(
        model, data, states[0], alone, substeps=3, uses_sensors=True
    )
    (one.state.sum() + one.sensors.sum()).backward()
    torch.testing.assert_close(action.grad, 2 * alone.grad)
    with pytest.raises(mjgrad.Error, match="rollout 1: at step 0"):
        mjgrad.torch.step(model, data, states, action)


def test_growth_is_each_environments_own_and_is_noted():
    model = mujoco.MjModel.from_xml_string("""
        <mujoco><option timestep="0.01"/><worldbody><body><joint axis="0 1 0"/>
        <inertial pos="0 0 0.1" mass="1" diaginertia="1e-4 1e-4 1e-4"/>
        </body></worldbody></mujoco>""")
    states = leaf([[0.0, 0], [np.pi, 0]]).double()  # Upright, and hanging.
    step = mjgrad.torch.env_step(
        model, mujoco.MjData(model), states, torch.zeros(0), substeps=130
    )
    assert step.growth.isnan().all()
    (gradient,) = torch.autograd.grad(2 * step.state[:, 0].sum(), states)
    torch.testing.assert_close(step.growth[0], gradient[0].abs().max() / 2)
    assert step.growth[0] > 1e5 and step.growth[1] < 1.1
    assert "grew by" in str(mjgrad.last_report())


@pytest.fixture
def evaluations():
    """Counts MuJoCo's evaluations of the dynamics, by their collision checks."""
    count = ctypes.c_int()

    @ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 2, ctypes.c_int, ctypes.c_int)
    def contact_filter(*_):
        count.value += 1
        return 0

    mujoco.set_mjcb_contactfilter(contact_filter)
    yield count
    mujoco.set_mjcb_contactfilter(None)


def test_sensors_of_motion_alone_are_right_without_the_dynamics(evaluations):
    frames = "pos", "quat", "xaxis", "yaxis", "zaxis", "linvel", "angvel"
    seen = 'objtype="site" objname="tip" reftype="camera" refname="eye"'
    sensors = [
        *(f"<frame{kind} {seen}/>" for kind in frames),
        *(f'<subtree{kind} body="base"/>' for kind in ("com", "linvel", "angmom")),
        '<gyro site="tip"/><velocimeter site="tip"/><jointpos joint="wrist"/>',
        '<ballquat joint="ball"/><ballangvel joint="ball"/>',
    ]
    spec = mujoco.MjSpec.from_string(
        scenes.WALKER.replace("<sensor>", "<sensor>" + "".join(sensors))
        .replace('type="ball"', 'name="ball" type="ball"')
        .replace("<freejoint/>", '<freejoint/><camera name="eye" pos="1 0 0"/>')
    )
    model, parameters = spec.compile(), mjgrad.Parameters(spec, scenes.NAMES)
    data, start = mujoco.MjData(model), scenes.state_of(scenes.walker()[1])
    inputs = leaf(start), leaf(np.array([0.3, -0.4])), leaf(np.zeros(2))

    def step(state, action, coordinates):
        return mjgrad.torch.env_step(
            parameters,
            data,
            state,
            action,
            coordinates=coordinates,
            uses_sensors=True,
        ).sensors

    assert torch.autograd.gradcheck(step, inputs, atol=1e-6, rtol=1e-5)
    assert mjgrad.last_report().analytic
    readings = step(*inputs).detach().numpy()
    data.qpos, data.qvel, data.act = np.split(start, [model.nq, model.nq + model.nv])
    data.ctrl = 0.3, -0.4
    mujoco.mj_step(model, data)
    mujoco.mj_forward(model, data)
    scenes.assert_close(readings, data.sensordata)

    def count_evaluations(m):
        own, evaluations.value = mujoco.MjData(m), 0
        mjgrad.torch.env_step(m, own, *inputs[:2], uses_sensors=True)
        return evaluations.value

    spec.add_sensor(
        type=mujoco.mjtSensor.mjSENS_ACCELEROMETER,
        objtype=mujoco.mjtObj.mjOBJ_SITE,
        objname="tip",
    )
    assert count_evaluations(model) < count_evaluations(spec.compile())


def test_backward_reuses_the_steps_that_fit_the_budget_of_all_calls(evaluations):
    model, data = scenes.walker()

    def differentiate(budget):
        state = start = leaf(scenes.state_of(data))
        for ctrl in torch.tensor(scenes.random_controls(10)):
            state = mjgrad.torch.env_step(
                model, data, state, ctrl, substeps=2, memory_budget=budget
            ).state
        evaluations.value = 0
        return torch.autograd.grad(state.sum(), start)[0], evaluations.value

    (kept, none), (mixed, some), (redone, all_) = map(
        differentiate, (1 << 30, 150_000, 0)
    )
    assert 0 == none < some < all_
    assert torch.equal(kept, mixed) and torch.equal(kept, redone)


@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_threads_last_from_call_to_call_and_a_forked_child_makes_its_own():
    model, data = scenes.walker()
    state, actions = (
        torch.tensor(scenes.state_of(data)),
        torch.tensor(scenes.random_controls(5)),
    )
    results = []

    def step(nthread):
        return mjgrad.torch.env_step(model, data, state, actions, nthread=nthread).state

    def work():  # On a new thread, which has no workspaces yet.
        before = set(os.listdir("/proc/self/task"))
        for _ in range(2):
            results.append((step(3), set(os.listdir("/proc/self/task")) - before))
        if (child := os.fork()) == 0:
            os._exit(0 if torch.equal(step(3), results[0][0]) else 1)
        results.append(os.waitpid(child, 0)[1])

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    (first, started), (_, later), status = results
    assert len(started) == 2 and later == started
    assert torch.equal(first, step(1))
    assert status == 0


def test_a_rollout_follows_delays_and_a_step_refuses_them():
    model = mujoco.MjModel.from_xml_string("""
        <mujoco><option timestep="0.01"/><worldbody><body><joint name="j" axis="0 1 0"/>
        <geom size="0.1" pos="0.2 0 0"/></body></worldbody>
        <actuator><motor joint="j" delay="0.025" nsample="5" interp="linear"/>
        </actuator>
        <sensor><jointvel joint="j" delay="0.02" nsample="4"/></sensor></mujoco>""")
    data = mujoco.MjData(model)
    inputs = leaf(np.array([0.1, 0.2])), leaf(np.sin(np.arange(8.0))[:, None])

    def roll(x, u):
        return mjgrad.torch.rollout(model, data, x, u, uses_sensors=True)

    assert torch.autograd.gradcheck(roll, inputs, check_forward_ad=True)
    motion, own = roll(*inputs), copy.copy(data)
    own.qpos, own.qvel = 0.1, 0.2
    for ctrl in inputs[1].detach().numpy():
        own.ctrl = ctrl
        mujoco.mj_step(model, own)
    scenes.assert_close(motion.states[-1].detach().numpy(), scenes.state_of(own))
    scenes.assert_close(motion.sensors[-1].detach().numpy(), own.sensordata)
    with pytest.raises(mjgrad.Error, match="in one rollout"):
        mjgrad.torch.env_step(model, data, inputs[0], inputs[1][0])


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"substeps": 0}, mjgrad.Error, "substeps must be at least 1"),
        ({"substeps": 1.5}, TypeError, "substeps must be an integer"),
        ({"action": None}, TypeError, "action must be a floating-point tensor"),
        (
            {"action": torch.zeros(3)},
            ValueError,
            r"action must have shape \(\[batch,\] 2\)",
        ),
        ({"action": torch.zeros(3, 2)}, ValueError, "batch axes disagree"),
        ({"xfrc_applied": torch.zeros(24)}, ValueError, "xfrc_applied must have shape"),
        ({"coordinates": torch.zeros(2)}, TypeError, "need a Parameters"),
        ({"data": None}, TypeError, "data must be"),
        ({"model": None}, TypeError, "model must be"),
        ({"nthread": 0}, ValueError, "nthread"),
    ],
)
def test_bad_arguments_are_named(change, error, message):
    model, data = scenes.walker()
    state = torch.tensor(scenes.state_of(data)).expand(2, -1)
    arguments = {"model": model, "data": data, "state": state, "action": torch.zeros(2)}
    with pytest.raises(error, match=message):
        mjgrad.torch.env_step(**arguments | change)


@pytest.mark.parametrize("shape", [(0, 3, 2), (2, 0, 2)])
def test_no_environments_or_no_steps(shape):
    model, data = scenes.walker()
    state = leaf(scenes.state_of(data))
    states = mjgrad.torch.rollout(model, data, state, torch.zeros(shape)).states
    assert states.shape == (*shape[:2], 23)
    states.sum().backward()
    assert not state.grad.any()
