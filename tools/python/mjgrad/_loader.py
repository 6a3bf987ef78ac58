"""Loads the extension, and checks that it shares the mujoco package's MuJoCo."""

import ctypes

import mujoco

_FOUND = f"the mujoco package is {mujoco.mj_versionString()}"
_REBUILD = "reinstall mjgrad from source in this environment"

# Loading registers the plugins, so another MuJoCo must be refused before that.
if mujoco.mj_versionString().split(".")[:2] != ["3", "12"]:
    raise ImportError(f"mjgrad needs MuJoCo 3.12, but {_FOUND}")

try:
    from mjgrad._core import MJ_VERSION_ADDRESS, MUJOCO_HEADER_VERSION, VERSION
except ImportError as error:
    raise ImportError(
        f"mjgrad cannot load its extension ({error}), and {_FOUND}; {_REBUILD}"
    ) from error

if mujoco.mj_version() != MUJOCO_HEADER_VERSION:
    raise ImportError(
        f"mjgrad was built for MuJoCo {MUJOCO_HEADER_VERSION}, but {_FOUND}; {_REBUILD}"
    )

# A second copy of the library would have its own plugins and callbacks.
_theirs = ctypes.CDLL(mujoco._functions.__file__).mj_version
if ctypes.cast(_theirs, ctypes.c_void_p).value != MJ_VERSION_ADDRESS:
    raise ImportError(
        f"mjgrad and the mujoco package loaded different MuJoCo libraries; {_REBUILD}"
    )

__all__ = ["VERSION"]
