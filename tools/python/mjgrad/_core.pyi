from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from mujoco import MjData, MjModel, MjSpec

from mjgrad._custom import SpecBuilder
from mjgrad._point import Loss, PointGradient, RolloutPoint
from mjgrad._types import Array, ArrayLike, Arrays, Out, StepOptions

_Input: TypeAlias = ArrayLike | None
# controls, qfrc_applied, xfrc_applied, mocap_pos and mocap_quat, for each step.
_Rows: TypeAlias = tuple[_Input, _Input, _Input, _Input, _Input]
_Names: TypeAlias = Sequence[str]

VERSION: str
MUJOCO_HEADER_VERSION: int
MJ_VERSION_ADDRESS: int
LOG_FIELDS: list[str]

class Error(RuntimeError):
    """The library refused a call. The message gives the cause and the remedy."""

class Frame:
    """A moving origin with axes. Elements are given by their ids."""

    @staticmethod
    def body(body: int) -> Frame:
        """At xpos, as in mj_jacBody."""
    @staticmethod
    def body_com(body: int) -> Frame:
        """The inertial frame, as in mj_jacBodyCom."""
    @staticmethod
    def site(site: int) -> Frame:
        """As in mj_jacSite."""
    @staticmethod
    def geom(geom: int) -> Frame:
        """As in mj_jacGeom."""
    @staticmethod
    def subtree_com(body: int) -> Frame:
        """At a subtree's centre of mass, with its top body's axes."""
    @staticmethod
    def point(body: int, in_world: Sequence[float] | Array) -> Frame:
        """Fixed to a body, and now at this point in the world."""
    @staticmethod
    def offset(body: int, in_body: Sequence[float] | Array) -> Frame:
        """Fixed to a body, at this point in its frame."""
    def local(self) -> Frame:
        """This frame with its terms in its own axes, not the world's."""

class Parameters:
    builder: SpecBuilder
    def __init__(
        self, spec: MjSpec, names: _Names, builder: SpecBuilder, /
    ) -> None: ...
    def set_coordinates(self, coordinates: ArrayLike, /) -> None: ...
    def entries(self) -> list[tuple[str, int, int, int, int]]: ...
    def labels(self) -> list[str]: ...
    def coordinates(self) -> Array: ...
    def values(self) -> Array: ...
    def values_by_coordinates(self) -> Array: ...
    def make_model(self) -> MjModel: ...
    def write_to(self, spec: MjSpec, /) -> None: ...

class LinearizedStep:
    def __init__(
        self,
        model: MjModel,
        data: MjData,
        sensors: bool,
        external: bool,
        options: StepOptions,
        /,
    ) -> None: ...
    def next_state(self) -> Array: ...
    def sensors(self) -> Array: ...
    def jacobians(self, outputs: _Names, out: Out, /) -> Arrays: ...
    def jvp(
        self, state: _Input, ctrl: _Input, outputs: _Names, out: Out, /
    ) -> Arrays: ...
    def vjp(
        self, next_state: _Input, sensors: _Input, outputs: _Names, out: Out, /
    ) -> Arrays: ...

class Batch:
    def __init__(
        self, model: MjModel | Parameters, fields: tuple[Any, ...], nthread: int, /
    ) -> None: ...
    def run(self, data: MjData, inputs: Array, /) -> Arrays: ...
    def jvp(self, directions: Array, /) -> Array: ...
    def vjp(self, weights: Array, /) -> Array: ...
    def hvp(self, weights: Array, directions: Array, /) -> Array: ...
    def release(self) -> None: ...

class Identification:
    def __init__(
        self,
        specs: list[MjSpec],
        builders: list[SpecBuilder],
        names: _Names,
        start: str,
        bounds: list[tuple[str, float, float]],
        ties: list[list[str]],
        weights: list[tuple[str, float]],
        scalars: dict[str, Any],
        /,
    ) -> None: ...
    def headings(self, model: int, field: int, /) -> list[str]: ...
    def add_log(
        self,
        name: str,
        held_out: bool,
        model: int,
        times: list[float],
        headings: list[tuple[int, str]],
        columns: Array,
        /,
    ) -> list[str]: ...
    def run(
        self, progress: Callable[[str, int, float], object] | None, /
    ) -> tuple[Any, ...]: ...
    def make_model(self, model: int, /) -> MjModel: ...
    def write_to(self, spec: MjSpec, model: int, /) -> None: ...

def row_sizes(data: MjData, /) -> tuple[tuple[int, ...], bool]: ...
def last_reports() -> list[tuple[bool, float, list[Any], list[Any]]]: ...
def has_impact_plugin(spec: MjSpec, /) -> bool: ...
def attach_impact_plugin(
    spec: MjSpec,
    restitution: float | None,
    min_speed: float | None,
    substeps: int | None,
    /,
) -> None: ...
def transition(
    model: MjModel,
    data: MjData,
    outputs: _Names,
    out: Out,
    options: StepOptions,
    /,
) -> Arrays: ...
def transition_by_differences(
    model: MjModel,
    data: MjData,
    outputs: _Names,
    out: Out,
    options: StepOptions,
    /,
) -> Arrays: ...
def transition_batch(
    model: MjModel,
    data: MjData,
    states: ArrayLike,
    rows: _Rows,
    outputs: _Names,
    out: Out,
    options: StepOptions,
    nthread: int,
    /,
) -> Arrays: ...
def step_toi(model: MjModel, data: MjData, /) -> None: ...
def transition_jvp(
    model: MjModel,
    data: MjData,
    state: _Input,
    ctrl: _Input,
    options: StepOptions,
    outputs: _Names,
    out: Out,
    /,
) -> Arrays: ...
def transition_vjp(
    model: MjModel,
    data: MjData,
    next_state: _Input,
    sensors: _Input,
    options: StepOptions,
    outputs: _Names,
    out: Out,
    /,
) -> Arrays: ...
def acceleration(
    model: MjModel,
    data: MjData,
    outputs: _Names,
    out: Out,
    options: StepOptions,
    /,
) -> Arrays: ...
def inverse(
    model: MjModel,
    data: MjData,
    outputs: _Names,
    out: Out,
    actuation: bool,
    eps: float,
    /,
) -> Arrays: ...
def check_transition(
    model: MjModel,
    data: MjData,
    A: _Input,
    B: _Input,
    C: _Input,
    D: _Input,
    options: StepOptions,
    /,
) -> tuple[bool, list[tuple[float, int, int]]]: ...
def whole_body(
    model: MjModel,
    data: MjData,
    frames: Sequence[Frame],
    outputs: _Names,
    out: Out,
    qacc: _Input,
    centroidal_body: int,
    /,
) -> Arrays: ...
def estimate_jacobian_rates(
    model: MjModel,
    data: MjData,
    frames: Sequence[Frame],
    outputs: _Names,
    out: Out,
    eps: float,
    centered: bool,
    /,
) -> Arrays: ...
def rollout(
    model: MjModel | Parameters,
    data: MjData,
    rows: _Rows,
    initial_state: _Input,
    steps: int | None,
    outputs: _Names,
    running_loss: Loss | None,
    final_loss: Loss | None,
    control: Callable[[RolloutPoint], ArrayLike] | None,
    backward: Callable[[RolloutPoint, Array, PointGradient], None] | None,
    by_states: _Input,
    by_sensors: _Input,
    uses_sensors: bool,
    options: StepOptions,
    memory_budget: int,
    nthread: int,
    first: int,
    /,
) -> Arrays: ...
