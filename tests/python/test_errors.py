"""Mistakes raise exceptions, and the next call still works."""

import copy
import ctypes
from collections.abc import Callable, Iterator
from typing import Any

import mujoco
import numpy as np
import pytest
import scenes

import mjgrad

# Untyped, because these calls break the annotations on purpose.
api: Any = mjgrad


@pytest.fixture(autouse=True)
def next_call_works() -> Iterator[None]:
    (expected,) = mjgrad.transition(*scenes.walker(), ("A",))
    yield
    for name in "control", "passive", "sensor", "contactfilter":
        getattr(mujoco, f"set_mjcb_{name}")(None)
    np.testing.assert_array_equal(mjgrad.transition(*scenes.walker())[0], expected)


def read_only(*shape: int) -> Any:
    array = np.zeros(shape)
    array.flags.writeable = False
    return array


def share_memory(m: Any, d: Any) -> None:
    A = np.zeros((21, 21))
    api.transition(m, d, out=(A, A.ravel()[:42].reshape(21, 2)))


def short_gradient(point: Any, gradient: Any) -> float:
    gradient.qvel = [1]
    return 0


MISTAKES: list[tuple[Callable[[Any, Any], object], type[Exception], str]] = [
    (lambda m, d: api.transition(d, m), TypeError, "must be a mujoco.MjModel"),
    (lambda m, d: api.transition(m, None), TypeError, "must be a mujoco.MjData"),
    (
        lambda m, d: api.step_toi(m, scenes.about_to_bounce()[1]),
        ValueError,
        "another model",
    ),
    (lambda m, d: api.transition(m, d, "AB"), TypeError, "tuple or a list"),
    (lambda m, d: api.transition(m, d, ["E"]), ValueError, "choose from A B"),
    (lambda m, d: api.transition(m, d, ["A", "A"]), ValueError, "repeats A"),
    (lambda m, d: api.transition(m, d, out=[]), ValueError, "one array for each"),
    (
        lambda m, d: api.transition(m, d, ["B"], out=[np.zeros((2, 21))]),
        ValueError,
        r"\(21, 2\), not \(2, 21\)",
    ),
    (
        lambda m, d: api.transition(m, d, ["A"], out=[np.zeros((21, 21)).T]),
        TypeError,
        "C-contiguous",
    ),
    (
        lambda m, d: api.transition(m, d, ["A"], out=[np.zeros((21, 21), "f")]),
        TypeError,
        "float64",
    ),
    (
        lambda m, d: api.transition(m, d, ["A"], out=[read_only(21, 21)]),
        TypeError,
        "writable",
    ),
    (share_memory, ValueError, "share memory"),
    (lambda m, d: api.transition(m, d, eps=-1), mjgrad.Error, "eps"),
    (lambda m, d: api.transition(m, d, eps=None), TypeError, "eps must be a number"),
    (lambda m, d: api.transition(m, d, centered="no"), TypeError, "centered must be"),
    (lambda m, d: api.rollout(m, d, steps=2.5), TypeError, "steps must be an integer"),
    (lambda m, d: api.rollout(m, d, steps=2**31), ValueError, "steps is out of range"),
    (lambda m, d: api.rollout(m, d, steps=1, policy=abs), TypeError, "method control"),
    (lambda m, d: api.rollout_jacobians(m, d, None, ["loss"]), ValueError, "outputs"),
    (lambda m, d: copy.copy(scenes.walker_parameters()), TypeError, "cannot be copied"),
    (lambda m, d: api.transition_jvp(m, d, []), ValueError, r"\(21,\), not \(0,\)"),
    (
        lambda m, d: api.transition_jvp(m, d, np.zeros(21, complex)),
        TypeError,
        "real numbers",
    ),
    (
        lambda m, d: api.transition_batch(m, d, np.zeros(23)),
        ValueError,
        "states must have shape",
    ),
    (lambda m, d: api.rollout(m, d), ValueError, "controls or steps"),
    (lambda m, d: api.rollout(m, d, steps=-1), ValueError, "negative"),
    (lambda m, d: api.rollout(m, d, steps=1, nthread=0), ValueError, "nthread"),
    (
        lambda m, d: api.rollout(m, d, np.zeros((2, 5))),
        ValueError,
        "controls must have shape",
    ),
    (
        lambda m, d: api.rollout(m, d, np.zeros((5, 2)), steps=4),
        ValueError,
        "controls must have shape",
    ),
    (
        lambda m, d: api.rollout(
            m, d, np.zeros((3, 5, 2)), initial_state=np.zeros((2, 23))
        ),
        ValueError,
        "initial_state must have shape",
    ),
    (
        lambda m, d: api.rollout(m, d, [[[0, 0]], [[0, np.nan]]], nthread=2),
        mjgrad.Error,
        "rollout 1: ",
    ),
    (lambda m, d: api.rollout(m, d, steps=1, final_loss=3), TypeError, "callable"),
    (
        lambda m, d: api.rollout(m, d, steps=1, final_loss=lambda p, g: None),
        TypeError,
        "return a number",
    ),
    (
        lambda m, d: api.rollout(m, d, steps=1, final_loss=lambda p, g: np.nan),
        mjgrad.Error,
        "not finite",
    ),
    (
        lambda m, d: api.rollout(m, d, steps=1, final_loss=short_gradient),
        ValueError,
        "gradient.qvel must have shape",
    ),
    (lambda m, d: api.rollout_gradient(m, d, steps=1), ValueError, "give running_loss"),
    (
        lambda m, d: api.rollout_jacobians(
            m, d, None, ["states_by_parameters"], steps=1
        ),
        TypeError,
        "need a Parameters",
    ),
    (lambda m, d: api.whole_body(m, d, [0]), TypeError, "mjgrad.Frame"),
    (lambda m, d: api.whole_body(m, d, [None]), TypeError, "mjgrad.Frame"),
    (lambda m, d: api.whole_body(m, d, [api.Frame.site(99)]), mjgrad.Error, "99"),
    (lambda m, d: api.Parameters(m, scenes.NAMES), TypeError, "MjSpec"),
    (
        lambda m, d: api.Parameters(
            mujoco.MjSpec.from_string(scenes.WALKER), ["body/leg/mass"]
        ),
        mjgrad.Error,
        "leg",
    ),
    (
        lambda m, d: setattr(scenes.walker_parameters(), "coordinates", [1]),
        ValueError,
        "coordinates must have shape",
    ),
]


@pytest.mark.parametrize(("mistake", "kind", "message"), MISTAKES)
def test_mistake(
    mistake: Callable[[Any, Any], object], kind: type[Exception], message: str
) -> None:
    model, data = scenes.walker()
    before = scenes.state_of(data)
    with pytest.raises(kind, match=message):
        mistake(model, data)
    np.testing.assert_array_equal(scenes.state_of(data), before)


class Failing:
    def __init__(self, method: str, error: BaseException) -> None:
        self.method, self.error = method, error

    def called(self, method: str, point: mjgrad.RolloutPoint) -> None:
        if (method, point.rollout, point.step) == (self.method, 2, 1):
            raise self.error

    def loss(self, point: mjgrad.RolloutPoint, gradient: object) -> float:
        self.called("loss", point)
        return 0

    def control(self, point: mjgrad.RolloutPoint) -> list[float]:
        self.called("control", point)
        return [0, 0]

    def backward(
        self, point: mjgrad.RolloutPoint, by_ctrl: object, gradient: object
    ) -> None:
        self.called("backward", point)


@pytest.mark.parametrize("nthread", [1, 4])
@pytest.mark.parametrize("method", ["loss", "control", "backward"])
@pytest.mark.parametrize("kind", [KeyError, KeyboardInterrupt])
def test_callback_exception_reaches_the_caller(
    kind: type[BaseException], method: str, nthread: int
) -> None:
    failing = Failing(method, kind())
    with pytest.raises(kind) as raised:
        mjgrad.rollout_gradient(
            *scenes.walker(),
            scenes.random_controls(8, 3),
            running_loss=failing.loss,
            policy=failing,
            nthread=nthread,
        )
    assert raised.value is failing.error


def test_parameters_cannot_change_during_a_rollout() -> None:
    parameters = scenes.walker_parameters()

    def loss(point: object, gradient: object) -> float:
        parameters.coordinates = [1, 1]
        return 0

    with pytest.raises(mjgrad.Error, match="in use"):
        mjgrad.rollout(parameters, scenes.walker()[1], steps=1, final_loss=loss)
    parameters.coordinates = [1, 1]


def test_mujoco_error_is_an_exception() -> None:
    spec = mujoco.MjSpec.from_string(scenes.WALKER)
    model = spec.compile()
    model.opt.integrator = 99
    with pytest.raises(mjgrad.Error):
        mjgrad.step_toi(model, mujoco.MjData(model))


def test_python_control_callback_gets_the_callers_data() -> None:
    model, data = scenes.walker()
    seen = []

    def control(m: mujoco.MjModel, d: mujoco.MjData) -> None:
        seen.append(d)
        d.ctrl = mjgrad.whole_body(m, d, [mjgrad.Frame.site(0)], ["position"])[0][0, :2]

    mujoco.set_mjcb_control(control)
    mjgrad.transition(model, data)
    assert mjgrad.last_report().analytic
    mjgrad.step_toi(model, data)
    mjgrad.rollout(model, data, steps=2)
    assert seen == [data, data]
    with pytest.raises(mjgrad.Error, match="mjcb_control is a Python function"):
        mjgrad.transition_batch(model, data, [scenes.state_of(data)])


@pytest.mark.parametrize("call", [mjgrad.transition, mjgrad.step_toi])
def test_control_callback_exception_reaches_the_caller(call: Any) -> None:
    model, data = scenes.walker()
    before = scenes.state_of(data)
    mujoco.set_mjcb_control(lambda m, d: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        call(model, data)
    np.testing.assert_array_equal(scenes.state_of(data), before)


@pytest.mark.parametrize("name", ["passive", "sensor", "contactfilter"])
def test_python_callback_in_a_rollout_is_refused(name: str) -> None:
    xml = scenes.WALKER.replace("<sensor>", '<sensor><user dim="1"/>')
    model = mujoco.MjModel.from_xml_string(xml)
    data = mujoco.MjData(model)
    getattr(mujoco, f"set_mjcb_{name}")(lambda *arguments: 0)
    with pytest.raises(mjgrad.Error, match=f"mjcb_{name} is a Python function"):
        mjgrad.rollout(model, data, np.zeros((4, 1, 2)), nthread=2)


def test_callback_that_a_model_never_calls_is_allowed() -> None:
    model, data = scenes.walker()
    mujoco.set_mjcb_sensor(lambda *arguments: 1 / 0)
    assert mjgrad.transition(model, data, ("C",))[0].any()


def test_python_callback_in_whole_body_is_an_error() -> None:
    model, data = scenes.walker()
    mujoco.set_mjcb_passive(lambda m, d: None)
    mjgrad.whole_body(model, data, [mjgrad.Frame.site(0)])
    with pytest.raises(mjgrad.Error, match="is a Python function"):
        mjgrad.whole_body(model, data, [mjgrad.Frame.site(0)], ["acceleration"])


def test_c_callback_works_and_is_reported() -> None:
    model, data = scenes.walker()
    passive = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)(
        lambda m, d: None
    )
    mujoco.set_mjcb_passive(passive)
    mjgrad.transition(model, data)
    report = mjgrad.last_report()
    assert not report.analytic
    assert [n.kind for n in report.notes if "mjcb_passive" in n.text] == [
        mjgrad.NoteKind.FALLBACK
    ]
