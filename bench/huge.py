"""Checks a tensor of more than 2^32 elements against NumPy. It needs 13 GiB of device memory."""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import treadle as td

ROWS, COLUMNS = 65_600, 65_536

CASES: dict[str, Callable[[Any, Any], Any]] = {
    "transfer of the end": lambda xp, x: x[-1500:],
    "views": lambda xp, x: x[::-1031, 5::7].T,
    "map": lambda xp, x: stored(xp, x + x[-1])[::-97],
    "reduction of rows": lambda xp, x: xp.max(x, axis=1),
    "reduction of columns": lambda xp, x: xp.min(x, axis=0),
    "position past 2^32": lambda xp, x: xp.argmax(x),
    "take": lambda xp, x: xp.take(xp.reshape(x, (-1,)), xp.asarray([2**32 + 12345, -1, 0, 2**31 + 7])),
    "concat": lambda xp, x: xp.concat([x[:3], x])[::-1021],
    "matmul along rows": lambda xp, x: x @ x[-1],
    "matmul down columns": lambda xp, x: x[:, 7] @ x[:, :64],
}


def stored(xp: Any, x: Any) -> Any:
    if xp is td:
        td.eval(x)
    return x


def main() -> int:
    # Windows on one random run make rows that differ, much faster than drawing every element.
    run = np.random.default_rng(0).integers(-60, 61, ROWS + COLUMNS, np.int8)
    host = np.array(np.lib.stride_tricks.sliding_window_view(run, COLUMNS)[:ROWS])
    host[-2, 12345], host[-9, 777] = 63, -63
    x, failures = td.asarray(host), 0
    print(f"{x.size:,} int8 elements on {td.default_device().info()['name']}")
    for name, case in CASES.items():
        start = time.perf_counter()
        got = np.asarray(case(td, x))
        seconds = time.perf_counter() - start
        right = np.array_equal(got, case(np, host))
        failures += not right
        print(f"{name}: {'equal' if right else 'WRONG'}, {seconds:.2f} s", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
