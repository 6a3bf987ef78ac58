"""Fits a model to logs, with the engine of `mjgrad identify`."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from mujoco import MjSpec

from mjgrad import _core
from mjgrad._custom import CustomParameter, SpecBuilder
from mjgrad._replay import Replay, logged_poses, make_replay
from mjgrad._types import Array, ArrayLike

Log: TypeAlias = Mapping[str, ArrayLike]

_STATE = ("qpos", "qvel", "act")
_LARGEST = 1e100  # Sums of squares must stay finite.


@dataclasses.dataclass(frozen=True)
class ChannelScore:
    """One number of a sensor over all logs, in the sensor's unit.

    Attributes:
      spread: The RMS of the sensor's readings about their means.
      before, after: The RMS errors of the starting and the fitted model.
      unexplained: The errors after the fit are large, and are not noise.
    """

    readings: int
    spread: float
    before: float
    after: float
    unexplained: bool


@dataclasses.dataclass(frozen=True)
class LogScore:
    """One log.

    Attributes:
      before, after: The RMS errors, as shares of their sensors' spreads.
      start: (qpos, qvel, act) at the first row.
      simulated: The fitted model's value for each reading, by its heading.
      contradiction: Names a first reading that contradicts the start, or is "".
      replay: The motions, which `replay.write_video` draws.
    """

    before: float
    after: float
    start: Array
    simulated: dict[str, Array]
    contradiction: str
    replay: Replay = dataclasses.field(repr=False)


@dataclasses.dataclass(frozen=True)
class Score:
    """How well the model follows some logs. `worse`: less well than at first."""

    channels: dict[str, ChannelScore]
    logs: list[LogScore]
    worse: bool


@dataclasses.dataclass(frozen=True)
class Fit:
    """The result of `identify`. Printing it gives the command's tables.

    Attributes:
      values: The physical values by their labels, in MJCF's units.
      covariance: Of the values, in their order. A value that the logs cannot
        show has an infinite variance.
      doubts: For each value that the logs do not determine, the reason.
      specs: Copies with the fitted values: of the spec, and then of each other one
        in the order of the logs.
      ok: It converged, is no worse than it began, and no log contradicts its start.
      notes: What was assumed about the logs.
      report: An HTML page with the tables, the correlations and plots.
    """

    values: dict[str, float]
    covariance: Array
    doubts: dict[str, str]
    specs: list[MjSpec]
    fitted: Score
    held_out: Score
    ok: bool
    converged: bool
    interrupted: bool
    iterations: int
    notes: list[str]
    report: str = dataclasses.field(repr=False)
    _summary: str = dataclasses.field(repr=False)

    @property
    def spec(self) -> MjSpec:
        """A copy of the spec, with the fitted values."""
        return self.specs[0]

    @property
    def uncertainties(self) -> dict[str, float]:
        """One standard deviation of each value."""
        sigmas = np.sqrt(np.diag(self.covariance)).tolist()
        return dict(zip(self.values, sigmas, strict=True))

    def __str__(self) -> str:
        return self._summary


def identify(
    spec: MjSpec,
    logs: Sequence[Log | tuple[MjSpec, Log]],
    names: Sequence[str | CustomParameter],
    *,
    holdout: Sequence[Log | tuple[MjSpec, Log]] = (),
    start: Literal["keyframe", "log", "estimate"] = "keyframe",
    keyframe: int | str | None = None,
    window: float | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    ties: Sequence[Sequence[str]] = (),
    weights: Mapping[str, float] | None = None,
    robust: bool = False,
    guesses: int = 1,
    iterations: int = 500,
    time_of_impact: bool = False,
    nthread: int = 1,
    progress: Callable[[str, int, float], object] | None = None,
) -> Fit:
    """Fits the parameters `names`, as for `Parameters`, to logs.

    The keywords are the options of `mjgrad identify`, and `spec` stays as it is.
    Ctrl-C returns the best fit so far, with `interrupted` set.

    Args:
      logs: Each maps headings to arrays with a row for each of its own "time"s,
        and may be a pandas DataFrame. A key is one column ("ctrl.push"), an
        element's columns ("sensor.imu"), or all columns of an array of MjData
        ("ctrl", "sensor", "qpos", "mocap_pos"). NaN is a gap. "qpos", "qvel" and
        "act" may also be one vector, for the first row. A pair (spec, log) is a log
        of another model, which shares the parameters that it has.
      progress: Called with the stage, the iteration and the RMS of the errors
        over their sensors' spreads.
    """
    for tie in ties:
        if isinstance(tie, str) or not all(isinstance(name, str) for name in tie):
            raise TypeError("each tie must be a list of strings")
    specs = [spec]
    entries: list[tuple[str, bool, int, Log]] = []
    for kind, group in (("logs", logs), ("holdout", holdout)):
        if hasattr(group, "keys"):
            raise TypeError(f"{kind} must be a list of logs")
        for i, entry in enumerate(group):
            own, log = entry if isinstance(entry, tuple) else (spec, entry)
            if own not in specs:
                specs.append(own)
            entries.append((f"{kind}[{i}]", kind == "holdout", specs.index(own), log))
    builders = [SpecBuilder(own, names) for own in specs]
    engine = _core.Identification(
        specs,
        builders,
        builders[0].names,
        start,
        [
            (
                name,
                -math.inf if low is None else float(low),
                math.inf if high is None else float(high),
            )
            for name, (low, high) in (bounds or {}).items()
        ],
        [list(tie) for tie in ties],
        [(name, float(weight)) for name, weight in (weights or {}).items()],
        {
            "keyframe": keyframe,
            "window": window,
            "robust": robust,
            "guesses": guesses,
            "iterations": iterations,
            "time_of_impact": time_of_impact,
            "nthread": nthread,
        },
    )
    before = [engine.make_model(model) for model in range(len(specs))]
    notes: list[str] = []
    poses = []
    for name, is_held_out, model, log in entries:
        times, headings, columns = _tabulate(engine, model, name, log)
        added = engine.add_log(name, is_held_out, model, times, headings, columns)
        qpos, sensors = (
            _in_order(engine, model, field, headings, columns)
            for field in ("qpos", "sensor")
        )
        poses.append((model, logged_poses(before[model], times, qpos, sensors)))
        notes += [f"{name}: {note}" for note in added]

    estimates, covariance, fitted, held_out, motions, *outcome = engine.run(progress)
    after = [engine.make_model(model) for model in range(len(specs))]
    replays = (
        make_replay(before[model], after[model], motion, *logged)
        for (model, logged), motion in zip(poses, motions, strict=True)
    )
    ok, converged, interrupted, steps, summary, report = outcome
    specs = [own.copy() for own in specs]
    values = {label: value for label, value, _ in estimates}
    for model, own in enumerate(specs):
        engine.write_to(builders[model].edit(own, values), model)
    return Fit(
        values=values,
        covariance=covariance.reshape(len(estimates), -1),
        doubts={label: doubt for label, _, doubt in estimates if doubt},
        specs=specs,
        fitted=_score(replays, *fitted),
        held_out=_score(replays, *held_out),
        ok=ok,
        converged=converged,
        interrupted=interrupted,
        iterations=steps,
        notes=notes,
        report=report,
        _summary=summary,
    )


def _score(
    replays: Iterator[Replay], channels: dict[str, Any], logs: list[Any], worse: bool
) -> Score:
    return Score(
        {name: ChannelScore(*fields) for name, fields in channels.items()},
        [
            LogScore(before, after, start, simulated, contradiction, next(replays))
            for before, after, start, simulated, contradiction in logs
        ],
        worse,
    )


def _in_order(
    engine: _core.Identification,
    model: int,
    field: str,
    headings: list[tuple[int, str]],
    columns: Array,
) -> Array:
    """The log's rows of one array of MjData, with NaN for a column that it lacks."""
    places = {heading: place for place, (_, heading) in enumerate(headings)}
    wanted = engine.headings(model, _core.LOG_FIELDS.index(field))
    rows = np.full((columns.shape[1], len(wanted)), np.nan)
    for k, heading in enumerate(wanted):
        if heading in places:
            rows[:, k] = columns[places[heading]]
    return rows


def _tabulate(
    engine: _core.Identification, model: int, name: str, log: Log
) -> tuple[list[float], list[tuple[int, str]], Array]:
    """The times, each column's field and heading, and the columns as rows."""
    if not hasattr(log, "keys") or "time" not in log:
        raise TypeError(f'{name} must map headings to arrays, one of them "time"')
    times = np.asarray(log["time"], dtype=np.float64)
    if times.ndim != 1 or times.size == 0:
        raise ValueError(f'{name}["time"] must be a vector, and not empty')
    if not (np.all(np.isfinite(times)) and np.all(np.diff(times) > 0)):
        raise ValueError(f'{name}["time"] must be finite and increasing')
    headings: list[tuple[int, str]] = []
    columns = [np.empty((0, times.size))]
    for key in log:
        if key == "time":
            continue
        prefix, dot, _ = str(key).partition(".")
        if prefix not in _core.LOG_FIELDS:
            valid = ", ".join(_core.LOG_FIELDS)
            raise ValueError(f"{name} has {key!r}, but a key starts with: {valid}")
        field = _core.LOG_FIELDS.index(prefix)
        values = np.asarray(log[key], dtype=np.float64)
        if np.any(np.abs(values) > _LARGEST):
            raise ValueError(f"{name}[{key!r}] is too large; mark a gap with NaN")
        if not dot:
            names = engine.headings(model, field)
        elif values.ndim > 1:
            names = [f"{key}.{k}" for k in range(values.shape[-1])]
        else:
            names = [key]
        if key in _STATE and values.shape == (len(names),):
            values = np.vstack([values, np.full((times.size - 1, len(names)), np.nan)])
        if values.shape[:1] != times.shape or values.size != times.size * len(names):
            shape = (times.size, len(names))
            raise ValueError(
                f"{name}[{key!r}] must have shape {shape}, not {values.shape}"
            )
        headings += [(field, heading) for heading in names]
        columns.append(values.reshape(times.size, len(names)).T)
    return times.tolist(), headings, np.concatenate(columns)
