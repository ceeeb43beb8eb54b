"""Times each row's first call, which compiles its kernels, in the order of the table and on one device.

Prints JSON. run.py starts it twice with one new folder for the drivers' caches: cold, then warm.
"""

import json
import sys
import time

from cases import cases
from libraries import Treadle

import treadle as td


def main() -> None:
    shrink, names = int(sys.argv[1]), sys.argv[2:]
    library, seconds = Treadle(td.Device()), {}
    for case in (case for case in cases(shrink) if case.name in names):
        compute, inputs = case.prepare(library), [library.upload(values) for values in case.inputs()]
        library.wait()
        start = time.perf_counter()
        library.start(compute(*inputs))
        library.wait()
        seconds[case.name] = time.perf_counter() - start
    print(json.dumps(seconds))


if __name__ == "__main__":
    main()
