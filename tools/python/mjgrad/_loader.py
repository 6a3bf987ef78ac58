"""Loads the extension, and checks that it shares the mujoco package's MuJoCo."""

import ctypes

import mujoco

_FOUND = f"the mujoco package is {mujoco.mj_versionString()}"
_REBUILD = "reinstall mjgrad from source in this environment"

try:
    from mjgrad._core import MJ_VERSION_ADDRESS, MUJOCO_HEADER_VERSION, VERSION
except ImportError as error:
    raise ImportError(
        f"mjgrad cannot load its extension ({error}), and {_FOUND}; {_REBUILD}"
    ) from error

_BUILT = ".".join(str(MUJOCO_HEADER_VERSION // 1000**k % 1000) for k in (2, 1, 0))
if (mujoco.mj_version(), mujoco.mj_versionString()) != (MUJOCO_HEADER_VERSION, _BUILT):
    raise ImportError(
        f"mjgrad was built for MuJoCo {_BUILT}, but {_FOUND}; "
        f"it needs MuJoCo {_BUILT}, or else {_REBUILD}"
    )

# A second copy of the library would have its own plugins and callbacks.
_theirs = ctypes.CDLL(mujoco._functions.__file__).mj_version
if ctypes.cast(_theirs, ctypes.c_void_p).value != MJ_VERSION_ADDRESS:
    raise ImportError(
        f"mjgrad and the mujoco package loaded different MuJoCo libraries; {_REBUILD}"
    )

__all__ = ["VERSION"]
