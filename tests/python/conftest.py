"""Runs every test under each configuration: gpu (the adapter's full limits), baseline and cpu.

`pytest --on gpu,cpu` picks configurations, and `@pytest.mark.runs_on("cpu")` limits a test to some.
The environment is set too, for the programs that a test starts.
"""

import functools
from collections.abc import Iterator

import hypothesis
import numpy as np
import pytest

import treadle as td

CONFIGURATIONS: dict[str, dict[str, str | None]] = {
    "gpu": {"TREADLE_BACKEND": "webgpu", "TREADLE_LIMITS": None},
    "baseline": {"TREADLE_BACKEND": "webgpu", "TREADLE_LIMITS": "baseline"},
    "cpu": {"TREADLE_BACKEND": "cpu", "TREADLE_LIMITS": None},
}

pytest.register_assert_rewrite("matrix_checks", "support")
hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--on", default=",".join(CONFIGURATIONS), help="the configurations to run, with commas")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    chosen = set(config.getoption("--on").split(","))
    if unknown := chosen - set(CONFIGURATIONS):
        raise pytest.UsageError(f"--on takes {', '.join(CONFIGURATIONS)}, not {', '.join(unknown)}")

    def is_wanted(item: pytest.Item) -> bool:
        marker = item.get_closest_marker("runs_on")
        name = item.callspec.params["configuration"]  # type: ignore[attr-defined]
        return name in chosen and (marker is None or name in marker.args)

    items[:] = filter(is_wanted, items)


@functools.cache
def _open_device(configuration: str) -> td.Device:
    """Opened once for each configuration, whose environment chooses it, to keep its compiled kernels."""
    return td.Device()


@pytest.fixture(scope="session", autouse=True, params=list(CONFIGURATIONS))
def configuration(request: pytest.FixtureRequest) -> Iterator[str]:
    with pytest.MonkeyPatch.context() as patch:
        for name, value in CONFIGURATIONS[request.param].items():
            if value is None:
                patch.delenv(name, raising=False)
            else:
                patch.setenv(name, value)
        td.set_default_device(_open_device(request.param))
        yield request.param


@pytest.fixture
def random() -> np.random.Generator:
    return np.random.default_rng(0)
