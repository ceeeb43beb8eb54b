"""The manual's examples run. Those fenced as `py`, not `python`, need more than the package."""

import re

import numpy as np
import pytest

from support import ROOT, assert_same


@pytest.mark.runs_on("gpu")
def test_the_python_manual_runs() -> None:
    text = (ROOT / "docs/python.md").read_text()
    names: dict[str, object] = {}
    for block in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(block, names)
    position = 0.01 + 0.02 * np.cos(0.01)
    assert_same(names["reversed_"], np.full(1000, position**2 * (3 - 2 * position), "float32"), ulps=16)
