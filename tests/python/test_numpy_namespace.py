"""`treadle.numpy` as a whole: its coverage, signatures and docstrings, NumPy's examples, and five programs."""

import importlib
import inspect
import re
import runpy
import types
from typing import Any

import numpy as np
import pytest

import numpy_coverage
import numpy_examples
import test_distributions
import test_numpy_calls
import treadle as td
import treadle.numpy as tnp
from numpy_support import host_fallback
from support import ROOT

pytestmark = pytest.mark.runs_on("cpu")

# Examples whose results NumPy's documentation calls unspecified, or which show an effect of its own rounding or
# of the host's memory.
KNOWN_DIFFERENCES = {
    "the order within a partition or a set": ("partition", "unique_values"),
    "how overwrite_input disorders its input": ("median", "percentile", "quantile"),
    "the phase of an eigenvector": ("linalg.eigh",),
    "rounding in a long sum or a singular matrix": ("cumsum", "cumulative_sum", "linalg.inv"),
    "byte order, alignment and reference counts": ("ndarray.byteswap", "ndarray.setflags", "ndarray.resize"),
}


def test_the_manuals_example_runs() -> None:
    names: dict[str, Any] = {}
    with host_fallback("error"):
        exec(
            "".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/numpy.md").read_text(), re.DOTALL)),
            names,
        )
    assert names["counts"].sum() == 10_000


def test_the_coverage_page_is_current() -> None:
    assert numpy_coverage.PAGE.read_text() == numpy_coverage.page(), "run scripts/numpy_coverage.py"
    assert float(re.findall(r"\| all .* ([\d.]+)%", numpy_coverage.page())[0]) >= 90


def test_each_function_on_the_device_is_compared_with_numpys() -> None:
    calls = " ".join(test_numpy_calls.CALLS)
    draws = {*test_distributions.PARAMETERS, *re.findall(r"[gr]\.(\w+)", test_distributions.CALLS)}
    for space, functions in numpy_coverage.places().items():
        for name in (name for name, place in functions.items() if place == numpy_coverage.DEVICE):
            if space in ("random", "Generator"):
                assert name in draws
            elif space != "numpy" or getattr(np, name).__name__ not in test_numpy_calls.UFUNCS:
                assert f"np.{space}.{name}(".replace(".numpy.", ".") in calls


def test_functions_have_numpys_parameters() -> None:
    for original, implementation in tnp._registry.IMPLEMENTATIONS.items():
        ours, theirs = (list(inspect.signature(f).parameters) for f in (implementation, original))
        if original.__name__ not in ("arange", "einsum"):  # NumPy's signatures of these are only a sketch.
            assert ours == theirs, original.__name__
        assert list(inspect.signature(tnp._registry.PUBLIC[original]).parameters) == theirs


def test_an_array_has_numpys_attributes() -> None:
    missing = {name for name in dir(np.ndarray) if name[0] != "_" and not hasattr(tnp.ndarray, name)}
    assert missing == {"ctypes", "data"}


@pytest.mark.parametrize(
    "name", ["exceptions", "fft", "lib.stride_tricks", "linalg", "random", "testing", "typing"]
)
def test_a_subpackage_can_be_imported_by_name(name: str) -> None:
    ours, theirs = (importlib.import_module(f"{root}.{name}") for root in ("treadle.numpy", "numpy"))
    assert all(hasattr(ours, member) for member in getattr(theirs, "__all__", ["as_strided"]))


def test_every_public_function_has_a_docstring() -> None:
    modules = [
        td,
        td.debug,
        td.fft,
        td.interop,
        td.linalg,
        td.nn,
        td.random,
        tnp,
        tnp.fft,
        tnp.linalg,
        tnp.random,
    ]
    classes = [
        td.Array,
        td.Device,
        td.File,
        td.Program,
        td.random.Generator,
        tnp.ndarray,
        tnp.random.Generator,
    ]
    members = [(owner, name) for owner in modules + classes for name in getattr(owner, "__all__", dir(owner))]
    values = {f"{owner.__name__}.{name}": getattr(owner, name) for owner, name in members if name[0] != "_"}
    assert len(values) > 600
    assert [
        name for name, f in values.items() if isinstance(f, property | types.FunctionType) and not f.__doc__
    ] == []


@pytest.mark.slow
def test_the_examples_in_numpys_docstrings_give_its_results() -> None:
    with host_fallback("allow"):
        outcomes = numpy_examples.run()
    known = {name for names in KNOWN_DIFFERENCES.values() for name in names}
    different = [outcome for outcome in outcomes if outcome.verdict == "differs"]
    assert [outcome for outcome in different if outcome.name not in known] == []
    agreeing = sum(outcome.verdict == "agrees" for outcome in outcomes)
    (stated,) = re.findall(r"([\d,]+) of the [\d,]+ that apply", (ROOT / "docs/numpy.md").read_text())
    assert agreeing >= int(stated.replace(",", ""))


@pytest.mark.parametrize(
    ("name", "size", "tolerance"),
    [
        ("kmeans", 4096, 0.05),
        ("heat", 24, 1e-12),
        ("reaction", 16, 1e-12),
        ("denoise", 2**14, 0.1),
        ("option", 4096, 0.1),
    ],
)
def test_a_whole_program_runs_with_only_its_import_changed(name: str, size: int, tolerance: float) -> None:
    """Those that draw random numbers agree only as samples do."""
    programs: Any = runpy.run_path(str(ROOT / "bench/numpy_speed.py"))["programs"]
    with host_fallback("error"):
        assert programs("treadle.numpy")[name](size) == pytest.approx(
            programs("numpy")[name](size), rel=tolerance
        )
