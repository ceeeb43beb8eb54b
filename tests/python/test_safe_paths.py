"""What keeps results right on other GPUs: the probes' safe paths, forced, and submits of a bounded size."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
import wgpu

import treadle as td
from file_support import treadle
from support import BUILD, check, counting, sample
from tuned import tuned

pytestmark = pytest.mark.runs_on("gpu")


@pytest.fixture
def safe(monkeypatch):
    monkeypatch.setenv("TREADLE_SAFE_PATHS", "all")
    with tuned("software"):
        yield


def test_the_environment_chooses_safe_paths_and_refuses_unknown_ones(monkeypatch):
    usual = td.default_device().safe_paths()
    monkeypatch.setenv("TREADLE_SAFE_PATHS", "fma, sum_order")
    with td.Device() as device:
        assert device.safe_paths() == usual | {"fma", "sum_order"}
    monkeypatch.setenv("TREADLE_SAFE_PATHS", "fma,sums")
    with pytest.raises(td.errors.ArgumentError, match=r'"sums".*sum_order'):
        td.Device()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_safe_quotients_and_roots_are_correctly_rounded(safe, dtype):
    whole = np.arange(1, 4001, dtype=dtype)
    a = np.concatenate([whole * 49, np.abs(sample(4000, dtype)), np.array([0, np.inf, np.nan, 1e30], dtype)])
    b = np.concatenate([whole, sample(4000, dtype, 1), np.array([3, 2, 1, 1e-30], dtype)])
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(td.asarray(a) / td.asarray(b), a / b)
    np.testing.assert_array_equal(td.sqrt(td.asarray(a)), np.sqrt(a))


def test_safe_sums_keep_their_order_and_comparisons_their_nan(safe):
    x, y = sample(100) * 1e6, sample(100, seed=1)
    y[::7] = np.nan
    for function in [
        lambda xp, x, y: ((x + y) - x) - y,
        lambda xp, x, y: xp.stack([x < y, x <= y, x == y, y != y]),
    ]:
        np.testing.assert_array_equal(function(td, td.asarray(x), td.asarray(y)), function(np, x, y))


def test_safe_reductions_use_no_subgroups(safe):
    assert "subgroupShuffle" not in td.debug.wgsl(td.sum(td.asarray(sample((3, 1000))), axis=1))
    check(lambda xp, x: xp.sum(x, axis=1), sample((3, 1000), "int32"))


def test_work_is_cut_into_launches_and_submits_of_a_bounded_size():
    def cost(dtype, recorded):
        x = td.variable(td.asarray(sample(1 << 18, dtype)))
        expected = np.asarray(x) * 2
        program = td.record(lambda: x.__imul__(2))
        with counting() as counts:
            program.run() if recorded else x.__imul__(2)
            x.device.flush()
        np.testing.assert_array_equal(x, expected)
        return counts["dispatches"], counts["submits"]

    assert cost("float32", False) == (1, 1)
    with tuned("submit_megaoperations=1", baseline=True):
        for recorded in (False, True):
            launches, submits = cost("float64", recorded)
            assert launches >= 32
            assert submits == launches


def test_another_version_of_wgpu_native_is_refused_at_creation(tmp_path, monkeypatch):
    # The Python package has version 29, and the build is for conda-forge's 27, unless it fell back to that package.
    other = next(Path(wgpu.__file__).parent.glob("resources/libwgpu_native*"))
    monkeypatch.setenv("LD_PRELOAD", str(other))
    monkeypatch.delenv("TREADLE_DRIVER", raising=False)
    linked = subprocess.run(
        ["readelf", "-d", BUILD / "libtreadle.so"], capture_output=True, text=True, check=True
    )
    done = subprocess.run(
        [BUILD / "bin/examples/custom_kernels"], capture_output=True, text=True, check=False
    )
    if other.name in linked.stdout:
        assert done.returncode == 0
    else:
        assert done.returncode == 1
        assert "is for wgpu-native 27, and the program has loaded 29." in done.stderr


@pytest.mark.runs_on("cpu")
def test_the_check_command_holds_on_the_cpu_backend():
    assert treadle("check").stdout.rstrip().endswith("checks hold.")


def test_the_check_command_fails_without_an_adapter(monkeypatch):
    for name in ("TREADLE_BACKEND", "VK_ADD_DRIVER_FILES", "VK_DRIVER_FILES"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("VK_ICD_FILENAMES", "/nonexistent.json")
    done = subprocess.run([BUILD / "bin/treadle", "check"], capture_output=True, text=True, check=False)
    assert (done.returncode, "nothing to check" in done.stderr) == (1, True)


@pytest.mark.slow
def test_the_check_command_holds_on_every_safe_path(monkeypatch):
    monkeypatch.setenv("TREADLE_SAFE_PATHS", "all")
    done = subprocess.run([BUILD / "bin/treadle", "check"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    assert "fast path" not in done.stdout
    assert "checks hold" in done.stdout
