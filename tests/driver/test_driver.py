"""Choosing the wgpu driver, and its pipelines on disk. `make test-driver` builds the driver first."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import treadle as td
from treadle._c import c

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("TREADLE_BUILD", "build")


def info(**settings: str) -> subprocess.CompletedProcess[str]:
    environment = {name: value for name, value in os.environ.items() if name != "TREADLE_DRIVER"} | settings
    return subprocess.run(
        [BUILD / "bin/treadle", "info", "--json"], env=environment, capture_output=True, text=True
    )


def test_python_and_the_command_prefer_it_and_the_environment_chooses(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    monkeypatch.delenv("TREADLE_DRIVER", raising=False)
    assert td.Device().info()["implementation"] == json.loads(info().stdout)["implementation"] == "wgpu"
    for name in ("wgpu", "wgpu-native"):
        monkeypatch.setenv("TREADLE_DRIVER", name)
        assert td.Device().info()["implementation"] == name
    monkeypatch.setenv("TREADLE_DRIVER", "dawn")
    with pytest.raises(ValueError, match="it takes wgpu or wgpu-native"):
        td.Device()


@pytest.mark.parametrize(("setting", "status"), [("", "TD_OK"), ("wgpu", "TD_ERROR_UNSUPPORTED")])
def test_a_context_in_c_has_handles_to_lend_unless_it_opts_in(
    monkeypatch: pytest.MonkeyPatch, setting: str, status: str
) -> None:
    monkeypatch.setenv("TREADLE_DRIVER", setting)
    context = c.td_context_create(None, None)
    assert c.td_context_lend(context, c.td_device_handles(), None) == getattr(c, status)
    c.td_context_destroy(context)


def test_without_it_the_command_says_what_is_missing(tmp_path: Path) -> None:
    library = shutil.copy(BUILD / "libtreadle.so.0", tmp_path)
    (tmp_path / "libtreadle_wgpu.so").touch()  # It hides the real one.
    alone = {
        "LD_PRELOAD": str(library),
        "LD_LIBRARY_PATH": f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', BUILD)}",
    }
    report = json.loads(info(**alone).stdout)
    assert report["implementation"] == "wgpu-native" and "cargo" in report["missing_driver"]
    refused = info(TREADLE_DRIVER="wgpu", **alone)
    assert refused.returncode == 1 and "not installed" in refused.stderr


def test_pipelines_go_to_disk_and_a_damaged_file_does_no_harm(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    def compute(cache: Any) -> None:
        monkeypatch.setenv("TREADLE_CACHE", str(cache))
        with td.Device(driver="wgpu") as device:
            np.testing.assert_array_equal(td.arange(4, device=device) * 2, [0, 2, 4, 6])

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    compute("off")
    assert not (tmp_path / "treadle").exists()
    compute("")
    (file,) = (tmp_path / "treadle").iterdir()
    whole = file.read_bytes()
    for damaged in (b"", whole[:-9], bytes(len(whole))):
        file.write_bytes(damaged)
        compute(file.parent)
        assert file.read_bytes() != damaged
    compute(file / "not a folder")
