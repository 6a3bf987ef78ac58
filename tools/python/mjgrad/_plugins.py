"""Adds mjgrad's plugins to a model without editing its XML."""

from mujoco import MjSpec

from mjgrad import _core


def has_impact_plugin(spec: MjSpec) -> bool:
    """Whether `spec` has an instance of mjgrad.impact."""
    return _core.has_impact_plugin(spec)


def attach_impact_plugin(
    spec: MjSpec,
    *,
    restitution: float | None = None,
    min_speed: float | None = None,
    substeps: int | None = None,
) -> None:
    """Makes mj_step the time-of-impact step in models compiled from `spec`.

    The keywords are the plugin's attributes. Without `restitution`, contact
    stays soft. It fails if `spec` has this plugin already.
    """
    _core.attach_impact_plugin(spec, restitution, min_speed, substeps)
