import re
from typing import Any

import numpy as np
import pytest
import scenes


def test_the_code_of_the_manual_runs(
    client: Any, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.chdir(scenes.ROOT)
    page = (scenes.ROOT / "docs/python.md").read_text()
    names = {"__name__": "__main__", "scheduler_address": client.scheduler.address}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)
    np.testing.assert_allclose(names["parameters"].values, [4], rtol=1e-6)
    assert names["pushes"].grad[:, 0].min() > 0
    assert names["batch"].by_controls.shape == (32, 50, 1)
