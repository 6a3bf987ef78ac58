"""Correct and fast derivatives of MuJoCo's contact simulation.

Importing this package registers the plugins mjgrad.impact, mjgrad.jacobian_rate
and mjgrad.soft.

A state is (qpos, qvel, act), with nq + nv + na entries. Derivatives use its
tangent space, that of mj_integratePos, with nx = 2 nv + na entries. Rows are
outputs, and spatial vectors are angular first. No call needs a prior mj_forward.
"""

from mjgrad import _loader  # isort: skip

from mjgrad._core import Error, Frame
from mjgrad._custom import CustomParameter
from mjgrad._executor import map_rollout_gradient
from mjgrad._identify import ChannelScore, Fit, LogScore, Score, identify
from mjgrad._inverse import inverse
from mjgrad._least_squares import SensorFit
from mjgrad._linearized_step import LinearizedStep
from mjgrad._parameters import Parameter, Parameters
from mjgrad._plugins import attach_impact_plugin, has_impact_plugin
from mjgrad._point import Loss, PointGradient, Policy, RolloutPoint
from mjgrad._replay import Replay
from mjgrad._report import Event, EventKind, Note, NoteKind, Report, last_report
from mjgrad._rollout import (
    RolloutGradient,
    RolloutResult,
    rollout,
    rollout_gradient,
    rollout_jacobians,
    rollout_vjp,
)
from mjgrad._transition import (
    BlockCheck,
    TransitionCheck,
    acceleration,
    check_transition,
    step_toi,
    transition,
    transition_batch,
    transition_by_differences,
    transition_jvp,
    transition_vjp,
)
from mjgrad._whole_body import estimate_jacobian_rates, whole_body

__version__: str = _loader.VERSION

__all__ = [
    "BlockCheck",
    "ChannelScore",
    "CustomParameter",
    "Error",
    "Event",
    "EventKind",
    "Fit",
    "Frame",
    "LinearizedStep",
    "LogScore",
    "Loss",
    "Note",
    "NoteKind",
    "Parameter",
    "Parameters",
    "PointGradient",
    "Policy",
    "Replay",
    "Report",
    "RolloutGradient",
    "RolloutPoint",
    "RolloutResult",
    "Score",
    "SensorFit",
    "TransitionCheck",
    "acceleration",
    "attach_impact_plugin",
    "check_transition",
    "estimate_jacobian_rates",
    "has_impact_plugin",
    "identify",
    "inverse",
    "last_report",
    "map_rollout_gradient",
    "rollout",
    "rollout_gradient",
    "rollout_jacobians",
    "rollout_vjp",
    "step_toi",
    "transition",
    "transition_batch",
    "transition_by_differences",
    "transition_jvp",
    "transition_vjp",
    "whole_body",
]
