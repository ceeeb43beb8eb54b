"""Files too large for the quick tests: bounded host memory, zip64, and a kill while saving."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import treadle as td
from file_support import assert_identical
from support import sample

pytestmark = pytest.mark.slow

# On a software adapter device memory is host memory too, so that much is expected.
MEASURE = """
import re, sys
import treadle as td

def peak():
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])

td.save(sys.argv[2], td.arange(9))
before = peak()
arrays = td.load(sys.argv[1])
td.save(sys.argv[2], arrays)
print(peak() - before - 2**29)
"""

KILLED = """
import os, signal, sys
import treadle as td

def kill(name, done, total):
    if 2 * done > total:
        os.kill(os.getpid(), signal.SIGKILL)

td.save(sys.argv[1], td.ones(2**23, dtype="float32"), progress=kill)
"""


@pytest.mark.runs_on("baseline", "cpu")
@pytest.mark.parametrize("name", ["a.npz", "a.safetensors"])
def test_512_mib_load_and_save_in_64_mib_of_extra_host_memory(tmp_path: Path, name: str) -> None:
    path = tmp_path / name
    td.save(path, td.broadcast_to(td.asarray(sample(2**12)), (2**15, 2**12)))
    result = subprocess.run(
        [sys.executable, "-c", MEASURE, path, tmp_path / "b.npy"],
        capture_output=True,
        check=True,
        timeout=300,
    )
    assert_identical(np.load(tmp_path / "b.npy", mmap_mode="r")[::4093], np.tile(sample(2**12), (9, 1)))
    path.unlink()
    (tmp_path / "b.npy").unlink()
    assert int(result.stdout) < 2**26


@pytest.mark.runs_on("cpu")
def test_an_npz_past_4_gib_is_zip64(tmp_path: Path) -> None:
    class Sparse:
        """Skips runs of zeros, so that the file takes no room."""

        def __init__(self) -> None:
            self.file = (tmp_path / "a.npz").open("wb")
            self.seek, self.tell, self.seekable = self.file.seek, self.file.tell, self.file.seekable

        def write(self, data: memoryview) -> int:
            is_hole = len(data) > 1024 and data.tobytes() == bytes(len(data))
            return len(data) if is_hole else self.file.write(data)

    stream = Sparse()
    huge = td.broadcast_to(td.asarray(np.zeros(2**20, np.float32)), (2**10 + 1, 2**20))
    td.save(stream, {"huge": huge, "after": sample(3)}, format="npz")  # type: ignore[arg-type]
    stream.file.close()
    assert_identical(np.load(tmp_path / "a.npz")["after"], sample(3))
    with td.File(tmp_path / "a.npz") as file:
        assert file.entries["huge"].nbytes == 2**32 + 2**22
        assert_identical(file["after"], sample(3))


@pytest.mark.runs_on("cpu")
def test_a_kill_while_saving_keeps_the_old_file(tmp_path: Path) -> None:
    (path := tmp_path / "a.safetensors").write_text("old")
    assert (
        subprocess.run([sys.executable, "-c", KILLED, path], check=False, timeout=60).returncode
        == -signal.SIGKILL
    )
    assert path.read_text() == "old"
    assert all(name == path.name or name.endswith(".partial") for name in os.listdir(tmp_path))
