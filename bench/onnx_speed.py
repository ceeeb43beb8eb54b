"""Times ONNX models beside ONNX Runtime's WebGPU provider, from NumPy inputs to NumPy outputs.

pip install onnx onnxruntime onnxruntime-ep-webgpu
"""

import argparse
import functools
import os
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx_models

import treadle as td

RANDOM = np.random.default_rng(0)
TOLERANCE = 1e-4


def sentences(batch: int, length: int) -> dict[str, Any]:
    shape = (batch, length)
    tokens = RANDOM.integers(0, 30000, shape)
    return {"tokens": tokens, "mask": np.ones(shape, np.int64), "segments": np.zeros(shape, np.int64)}


CASES: dict[str, tuple[Callable[[], bytes], dict[str, Any]]] = {
    "ResNet-50, batch 1": (
        onnx_models.resnet50,
        {"pixels": RANDOM.standard_normal((1, 3, 224, 224), np.float32)},
    ),
    "MiniLM, 1 x 32 tokens": (onnx_models.minilm, sentences(1, 32)),
    "MiniLM, 32 x 128 tokens": (onnx_models.minilm, sentences(32, 128)),
}


def milliseconds(run: Callable[[], object], seconds: float) -> float:
    """The median, after three runs to warm up."""
    times: list[float] = []
    while len(times) < 6 or sum(times[3:]) < seconds:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[3:])


@functools.cache
def peer_options() -> Any:
    # The provider picks the best adapter, but without this it offers none where it cannot list the PCI devices.
    os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    import onnxruntime_ep_webgpu as provider

    onnxruntime.register_execution_provider_library("webgpu", provider.get_library_path())
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == provider.get_ep_name()]
    if not devices:
        raise SystemExit("ONNX Runtime finds no WebGPU device; --alone leaves it out")
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_provider_for_devices(devices[:1], {})
    return options


def measure(name: str, options: argparse.Namespace) -> str:
    build, feed = CASES[name]
    model = td.onnx.load(content := build())

    def run() -> Any:
        (output,) = model.run(feed).values()
        return np.asarray(output)

    row = f"{name:<26}{(ours := milliseconds(run, options.seconds)):>9.2f} ms"
    if not options.alone:
        import onnxruntime

        session = onnxruntime.InferenceSession(content, peer_options())
        theirs = milliseconds(lambda: session.run(None, feed), options.seconds)
        expected = session.run(None, feed)[0]
        error = np.abs(run() - expected).max() / np.abs(expected).max()
        row += f"{theirs:>13.2f} ms{theirs / ours:>9.2f}x{error:>12.1e}" + "  WRONG" * (not error < TOLERANCE)
    if options.profile:
        with td.debug.profile() as profile:
            run()
        row += f"\n{profile.table}"
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("match", nargs="?", default="", help="part of the names of the cases to run")
    parser.add_argument("--alone", action="store_true", help="leave ONNX Runtime out")
    parser.add_argument("--profile", action="store_true", help="list the time of each of Treadle's kernels")
    parser.add_argument("--seconds", type=float, default=0.3, help="to time each case for")
    options = parser.parse_args()
    info = td.default_device().info()
    print(f"{info['name']}, through {info['implementation']}")
    print(f"{'':<26}{'Treadle':>12}{'ONNX Runtime':>16}{'speedup':>10}{'difference':>12}")
    for name in CASES:
        if options.match in name:
            print(measure(name, options), flush=True)


if __name__ == "__main__":
    main()
