"""Measures what the Python binding adds to a call of the library.

The baseline is the C function of the same call, through ctypes, less the cost of
a ctypes call with as many arguments that does nothing.
"""

import ctypes
import statistics
import time
import timeit
from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np

import mjgrad

MODEL = """
<mujoco>
  <worldbody><body><joint name="j"/><geom size=".1" pos=".3 0 0"/></body></worldbody>
  <actuator><motor joint="j"/></actuator>
</mujoco>
"""
CALLS = 2000
ROUNDS = 41


def added_microseconds(
    call: Callable[[], object], function: Any, idle: Any, *arguments: object
) -> float:
    def cpu_time(body: Callable[[], object]) -> float:
        return timeit.timeit(body, timer=time.thread_time, number=CALLS) / CALLS

    return 1e6 * statistics.median(
        cpu_time(call)
        - (cpu_time(lambda: function(*arguments)) - cpu_time(lambda: idle(*arguments)))
        for _ in range(ROUNDS)
    )


def main() -> None:
    model = mujoco.MjModel.from_xml_string(MODEL)
    data = mujoco.MjData(model)
    A, B = np.empty((2, 2)), np.empty((2, 1))
    library = ctypes.CDLL(mjgrad._core.__file__)
    m, d, a, b = map(
        ctypes.c_void_p, (model._address, data._address, A.ctypes.data, B.ctypes.data)
    )
    idle = library.mj_version
    step = library.mjgrad_stepTOI, idle, m, d
    derivative = (
        library.mjgrad_transition,
        idle,
        m,
        d,
        ctypes.c_double(1e-6),
        1,
        a,
        b,
        None,
        None,
    )
    for name, call, baseline in [
        ("step_toi", lambda: mjgrad.step_toi(model, data), step),
        ("transition", lambda: mjgrad.transition(model, data), derivative),
        (
            "transition, out=",
            lambda: mjgrad.transition(model, data, out=(A, B)),
            derivative,
        ),
    ]:
        print(f"{name:18} adds {added_microseconds(call, *baseline):.1f} µs")


if __name__ == "__main__":
    main()
