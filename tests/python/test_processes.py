"""Ctrl-C and fork, each in a process of its own."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.runs_on("gpu", "cpu")

# The signal comes soon after the start of a wait for about three seconds of work, in few enough steps to stay lazy.
INTERRUPTED = """
import math, os, signal, threading, time
import treadle as td

def step(x):
    return td.tanh(x @ x / len(x) + 1)

def seconds():
    start = time.monotonic()
    float(step(x)[0, 0])
    return time.monotonic() - start

x, expected = td.ones((256, 256), dtype=td.float32), 1
while (each := min(seconds() for _ in range(2))) < 0.06:
    x = td.ones((len(x) * 3 // 2,) * 2, dtype=td.float32)
for _ in range(int(3 / each) + 1):
    x, expected = step(x), math.tanh(expected**2 + 1)
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts with it ignored.
threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
"""


def run(program: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=300)


@pytest.mark.slow
@pytest.mark.parametrize("wait", ["td.eval(x); td.synchronize()", "x[x > 0].tolist()", "float(x[0, 0])"])
def test_ctrl_c_ends_a_wait_before_the_work_and_leaves_the_device_usable(wait: str) -> None:
    ending = f"""
try:
    {wait}
except KeyboardInterrupt:
    print("busy" if not x.device._context._lock.acquire(False) else "idle")
print(int(td.sum(td.arange(5))), math.isclose(x[3, 4], expected, rel_tol=1e-4))
"""
    result = run(INTERRUPTED + ending)
    assert (result.stdout, result.stderr, result.returncode) == ("busy\n10 True\n", "", 0)


def test_a_forked_child_may_open_only_the_cpu_backend_after_its_parent_opened_a_gpu(
    configuration: str,
) -> None:
    program = """
import os, sys, warnings
import treadle as td
float(td.ones(()))
warnings.simplefilter("ignore")
if not os.fork():
    print(float(td.ones((), device=td.Device("cpu"))))
    try:
        td.Device()
    except td.errors.StateError as error:
        print("spawn" in str(error))
    sys.exit()
print(os.wait()[1])
"""
    assert run(program).stdout.split() == (["1.0", "0"] if configuration == "cpu" else ["1.0", "True", "0"])
