"""Uses a pip-installed mjgrad on controller/slider.xml."""

import pathlib
import sys

import mujoco
import numpy as np

import mjgrad

package = pathlib.Path(mjgrad.__file__).resolve().parent
assert package.is_relative_to(pathlib.Path(sys.prefix).resolve()), package
assert (package / "py.typed").exists()
assert (package / "_core.pyi").exists()
assert not {"torch", "distributed"} & set(sys.modules)

maps = pathlib.Path("/proc/self/maps").read_text().splitlines()
loaded = {pathlib.Path(line[line.index("/") :]) for line in maps if "/" in line}
assert len([path for path in loaded if path.name.startswith("libmujoco.")]) == 1
for path in loaded:
    if path.name.startswith(("libmjgrad.", "libabsl_status.")):
        assert path.is_relative_to(package), path

model = mujoco.MjModel.from_xml_path(sys.argv[1])
A, B = mjgrad.transition(model, mujoco.MjData(model))
np.testing.assert_allclose(A, [[1.0, 0.01], [0.0, 1.0]], atol=1e-15)
np.testing.assert_allclose(B, [[5e-5], [5e-3]], atol=1e-15)
print(f"mjgrad {mjgrad.__version__} works in {package}")
