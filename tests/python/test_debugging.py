"""Printing against NumPy's, the graph, the profile, and the examples that go with the manual."""

import json
import os
import re
import subprocess
import textwrap
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from PIL import Image

import treadle as td
from support import BUILD, DTYPES, ROOT, counting, sample
from treadle.debug import _text


def assert_prints_alike(values: Any, **options: int) -> None:
    names = {"precision": "precision", "line_width": "max_line_width", "edge_items": "edgeitems"}
    expected = np.array2string(values, **{names.get(name, name): value for name, value in options.items()})
    assert _text("td_to_string", td.asarray(values), options) == expected


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if dtype != td.bfloat16], ids=str)
def test_every_dtype_and_shape_prints_as_in_numpy(dtype: Any) -> None:
    for shape in [(), (0,), (2, 0), (1,), (40,), (3, 17), (2, 2, 3, 2), (2000,), (7, 40, 6)]:
        assert_prints_alike(sample(shape, dtype))


@pytest.mark.runs_on("cpu")
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64"])
def test_floats_of_every_size_print_as_in_numpy(dtype: str) -> None:
    random = np.random.default_rng(0)
    plain = [0.0, -0.0, 1, 0.5, -12.25, 0.1, 1e-4, 999, 1e3, 1e6, 1e8, 1e-300, np.nan, np.inf, -np.inf]
    with np.errstate(over="ignore"):
        for _ in range(150):
            assert_prints_alike(random.choice(plain, random.integers(1, 5)).astype(dtype))
            assert_prints_alike((random.standard_normal(4) * 10.0 ** random.integers(-9, 9)).astype(dtype))


def test_printing_follows_its_options_and_reads_only_the_edges() -> None:
    values = sample((50, 60))
    assert_prints_alike(values[:3], precision=3, line_width=40)
    with counting() as growth:
        assert_prints_alike(values, edge_items=2, threshold=10)
    assert growth["bytes_downloaded"] == 16 * 4


def test_dot_groups_fused_work_and_runs_nothing() -> None:
    x = td.asarray(sample((8, 8)))
    with counting() as growth:
        dot = td.debug.dot(td.exp(x @ x), td.sum(x * x))
    assert growth["dispatches"] == growth["kernels_compiled"] == 0
    names = dict(re.findall(r'(n\d+) \[label="([a-z ]+)\\n', dot))
    kernel_of = {names[node]: kernel for kernel, node in re.findall(r"cluster_(\d+) .* (n\d+);", dot)}
    assert kernel_of["multiply"] == kernel_of["reduce add"] != kernel_of["matmul"] == kernel_of["exp"]
    assert re.search(r"stored\\nfloat32\[64\]\\nbuffer \d, 256 bytes", dot)


def test_description_tells_pending_from_stored() -> None:
    x = (td.asarray(sample((2, 3))) + 1).T
    assert td.debug.describe(x) == "float32 (3, 2), strides (1, 3), offset 0; pending storage of 24 bytes"
    td.eval(x)
    assert "; storage of 24 bytes in " in td.debug.describe(x)


def test_profile_has_every_dispatch_in_its_table_and_trace() -> None:
    x = td.asarray(sample((64, 64)))
    with counting() as growth, td.debug.profile() as profile:
        for _ in range(3):
            td.eval(x @ x)
        td.eval(x + 1)
    events = json.loads(profile.trace)["traceEvents"]
    assert [event["name"] for event in events] == ["matmul"] * 3 + ["map add"]
    assert growth["dispatches"] == len(events)
    assert [event["ts"] for event in events] == sorted(event["ts"] for event in events)
    total = re.search(r"([\d.]+) +3 +[\d.]+  matmul", profile.table)
    assert total
    assert float(total[1]) == pytest.approx(sum(event["dur"] for event in events[:3]), abs=0.01)


def run_example(name: str, *arguments: str, limits: str = "full") -> str:
    environment = {**os.environ, "TREADLE_BACKEND": "webgpu", "TREADLE_LIMITS": limits}
    command = [BUILD / "bin/examples" / name, *arguments]
    return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout


@pytest.mark.runs_on("gpu")
@pytest.mark.parametrize("page", ["sharing-a-device", "custom-kernels", "debugging"])
def test_the_code_of_a_page_comes_from_an_example_that_passes(page: str) -> None:
    name = page.replace("-", "_")
    source = re.sub(r"\s+", " ", (ROOT / f"examples/{name}.c").read_text())
    blocks = re.findall(r"```c\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)
    assert blocks
    for block in blocks:
        assert re.sub(r"\s+", " ", textwrap.dedent(block)).strip() in source
    run_example(name, limits="baseline")


@pytest.mark.runs_on("gpu")
def test_the_particles_are_drawn_where_numpy_moves_them(tmp_path: Path) -> None:
    frames, side = 12, 512
    report = run_example("particles", "--png", str(tmp_path / "frame"), "--frames", str(frames))
    assert "compiled 0 kernels, created 0 buffers and read back 0 bytes" in report
    lit = np.asarray(Image.open(tmp_path / f"frame-{frames:04}.png")).any(axis=2)

    start = td.random.default_rng(1).standard_normal((100_000, 4), td.float32)
    position = 2 * np.asarray(start, "float64")[:, :3]
    for _ in range(frames):
        position += 0.1 * (np.sin(np.roll(position, -1, axis=1)) - 0.19 * position)
    right, up = position @ [1, -1, 0] / np.sqrt(2), position @ [1, 1, -2] / np.sqrt(6)
    expected = np.histogram2d(-up, right, side, [[-4.4, 4.4]] * 2)[0] > 0
    # The rasteriser snaps a point to a fraction of a pixel, which moves a few to a neighbour.
    assert (lit != expected).sum() < 0.02 * expected.sum()


@pytest.mark.slow
@pytest.mark.runs_on("gpu")
def test_the_particles_open_a_window(tmp_path: Path) -> None:
    command = ["xvfb-run", "-a", BUILD / "bin/examples/particles", "--frames", "3"]
    environment = {**os.environ, "TREADLE_BACKEND": "webgpu"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, check=True, capture_output=True, text=True)
    assert "created 0 buffers" in done.stdout
    assert not list(tmp_path.iterdir())
