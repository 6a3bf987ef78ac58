"""What a call did: what fell back, and which events it resolved."""

import dataclasses
import enum
from collections.abc import Sequence

from mjgrad import _core


class NoteKind(enum.Enum):
    FALLBACK = 0  # Finite differences gave part or all of every output.
    SENSOR_FALLBACK = 1  # They gave some sensors' rows, and nothing else.
    KINK = 2  # The state is on or near a point with no derivative.
    TRUE_GEOMETRY = 3  # A curved contact has the exact shapes' slope.
    STOCK_TIMING = 4  # An event was left on the step boundary.
    INFO = 5
    SMOOTHED = 6  # The slope is a mean across a contact or a limit.


@dataclasses.dataclass(frozen=True)
class Note:
    kind: NoteKind
    text: str


class EventKind(enum.Enum):
    CLOSING = 0  # MuJoCo's soft law starts to act.
    OPENING = 1  # It stops.
    IMPACT = 2  # A rigid impulse is applied.


@dataclasses.dataclass(frozen=True)
class Event:
    """A contact point or a limit that switched inside a step.

    Ids that do not apply are -1. Vectors are in the world frame: the normal
    points from geom[0] to geom[1], and the impulse (N s) acts on geom[1].
    """

    kind: EventKind
    time: float
    geom: tuple[int, int]
    joint: int
    tendon: int
    point: tuple[float, float, float]
    normal: tuple[float, float, float]
    impulse: tuple[float, float, float]
    text: str


@dataclasses.dataclass(frozen=True)
class Report:
    """For a batch, this has each note once and the events of each rollout in turn."""

    analytic: bool  # No finite differences entered any output.
    solver_residual: float  # The largest relative force imbalance of a solve.
    notes: tuple[Note, ...]
    events: tuple[Event, ...]

    def __str__(self) -> str:
        method = "analytic" if self.analytic else "uses finite differences"
        lines = [f"{method}; solver residual {self.solver_residual:.1e}"]
        lines += [f"{note.kind.name.lower()}: {note.text}" for note in self.notes]
        lines += [
            f"{event.kind.name.lower()} at {event.time:.6g} s: {event.text}"
            for event in self.events
        ]
        return "\n".join(lines)


def merge_reports(reports: Sequence[Report]) -> Report:
    return Report(
        all(report.analytic for report in reports),
        max((report.solver_residual for report in reports), default=0.0),
        tuple(dict.fromkeys(note for report in reports for note in report.notes)),
        tuple(event for report in reports for event in report.events),
    )


def last_report() -> Report:
    """Describes this thread's last call."""
    return merge_reports(
        [
            Report(
                analytic,
                residual,
                tuple(Note(NoteKind(kind), text) for kind, text in notes),
                tuple(Event(EventKind(kind), *rest) for kind, *rest in events),
            )
            for analytic, residual, notes, events in _core.last_reports()
        ]
    )
