"""Treadle, PyTorch and NumPy behind one small interface, so that each benchmark is written once."""

import importlib
import importlib.util
import math
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

import treadle as td

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))
resnet = importlib.import_module("resnet")

Host = npt.NDArray[Any]
BATCH_SECONDS, BATCHES = 0.02, 5


class HostLayers:
    """NumPy has no layers, so Treadle's CPU backend stands in."""

    def __getattr__(self, name: str) -> Callable[..., Host]:
        def layer(*arguments: Any, **settings: Any) -> Host:
            with td.Device("cpu") as device, td.using(device):
                operands = (td.asarray(x) if isinstance(x, np.ndarray) else x for x in arguments)
                return np.asarray(getattr(td.nn, name)(*operands, **settings))

        return layer


def widened(values: Host) -> Host:
    """Floats and complex numbers in double precision."""
    if values.dtype.kind in "biu":
        return values
    return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64, copy=False)


class NumPy:
    """The reference without PyTorch, in float64."""

    xp: Any = np
    nn: Any = HostLayers()

    def upload(self, values: Host) -> Any:
        return widened(values)

    def download(self, x: Any) -> Host:
        return np.asarray(x)

    def start(self, x: Any) -> None:
        """Makes sure that the work behind `x` has been started."""

    def wait(self) -> None:
        """Returns when all started work is done."""

    def softmax(self, x: Any) -> Any:
        weights = np.exp(x - x.max(-1, keepdims=True))
        return weights / weights.sum(-1, keepdims=True)

    def layer_norm(self, x: Any, weight: Any, bias: Any) -> Any:
        return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * weight + bias

    def sort(self, x: Any) -> Any:
        return self.xp.sort(x)

    def top_k(self, x: Any, k: int) -> Any:
        return np.sort(x)[..., : -k - 1 : -1]

    def cumulative_sum(self, x: Any) -> Any:
        return self.xp.cumulative_sum(x)

    def roll(self, x: Any, shift: int, axis: int) -> Any:
        return self.xp.roll(x, shift, axis=axis)

    def permute(self, x: Any, axes: tuple[int, ...]) -> Any:
        return self.xp.permute_dims(x, axes)

    def scatter_add(self, x: Any, rows: Any, values: Any) -> Any:
        sums = x.copy()
        np.add.at(sums, rows, values)
        return sums

    def resnet(self, weights: Mapping[str, Host]) -> Callable[[Any], Any]:
        with td.using(td.Device("cpu")) as device:
            model = resnet.ResNet18(weights)
        return lambda images: np.asarray(model(td.asarray(images, dtype=td.float32, device=device)))

    def error(self, got: Host, expected: Any) -> float:
        """The norm of the difference from a result of this library's, over the norm of that result."""
        difference = self.upload(got).reshape(-1) - expected.reshape(-1)
        return math.sqrt((abs(difference) ** 2).sum() / (abs(expected) ** 2).sum())

    def seconds(self, compute: Callable[[], Any]) -> float:
        """The median over batches of calls, each batch from the first call until the device is idle."""

        def batch(calls: int) -> float:
            start = time.perf_counter()
            for _ in range(calls):
                self.start(compute())
            self.wait()
            return (time.perf_counter() - start) / calls

        batch(1)
        calls = max(1, min(1000, round(BATCH_SECONDS / batch(2))))
        return statistics.median(batch(calls) for _ in range(BATCHES))


class Treadle(NumPy):
    xp, nn = td, td.nn

    def __init__(self, device: td.Device) -> None:
        self.device = device

    def upload(self, values: Host) -> Any:
        return td.asarray(values, device=self.device)

    def start(self, x: Any) -> None:
        if isinstance(x, td.Array):
            td.eval(x)

    def wait(self) -> None:
        self.device.synchronize()

    def softmax(self, x: Any) -> Any:
        return td.nn.softmax(x, -1)

    def layer_norm(self, x: Any, weight: Any, bias: Any) -> Any:
        return td.nn.layer_norm(x, weight.shape, weight, bias)

    def top_k(self, x: Any, k: int) -> Any:
        return td.top_k(x, k)[0]

    def scatter_add(self, x: Any, rows: Any, values: Any) -> Any:
        return td.scatter_add(x, rows, values)

    def resnet(self, weights: Mapping[str, Host]) -> Callable[[Any], Any]:
        with td.using(self.device):
            model: Callable[[Any], Any] = resnet.ResNet18(weights)
        return model


class Torch(NumPy):
    """PyTorch on CUDA without TF32: the peer, and with `dtype` float64 the reference."""

    def __init__(self, dtype: str) -> None:
        self.xp = importlib.import_module("torch")
        self.nn, self.dtype = self.xp.nn.functional, getattr(self.xp, dtype)
        self.xp.backends.cuda.matmul.allow_tf32 = self.xp.backends.cudnn.allow_tf32 = False
        self.xp.set_grad_enabled(False)

    @staticmethod
    def is_available() -> bool:
        return bool(
            importlib.util.find_spec("torch") and importlib.import_module("torch").cuda.is_available()
        )

    def upload(self, values: Host) -> Any:
        if values.dtype.name == "bfloat16":
            x = self.xp.from_numpy(values.view(np.int16)).cuda().view(self.xp.bfloat16)
        else:
            x = self.xp.from_numpy(values).cuda()
        widens = self.dtype == self.xp.float64 and values.dtype.kind not in "biu"
        return x.to(self.xp.promote_types(x.dtype, self.dtype)) if widens else x

    def download(self, x: Any) -> Host:
        return np.asarray(x.cpu())

    def wait(self) -> None:
        self.xp.cuda.synchronize()

    def softmax(self, x: Any) -> Any:
        return self.xp.softmax(x, -1)

    def layer_norm(self, x: Any, weight: Any, bias: Any) -> Any:
        return self.xp.nn.functional.layer_norm(x, weight.shape, weight, bias)

    def sort(self, x: Any) -> Any:
        return self.xp.sort(x).values

    def cumulative_sum(self, x: Any) -> Any:
        return self.xp.cumsum(x, 0)

    def top_k(self, x: Any, k: int) -> Any:
        return x.topk(k).values

    def roll(self, x: Any, shift: int, axis: int) -> Any:
        return self.xp.roll(x, shift, axis)

    def permute(self, x: Any, axes: tuple[int, ...]) -> Any:
        return x.permute(axes)

    def scatter_add(self, x: Any, rows: Any, values: Any) -> Any:
        return x.index_add(0, rows, values)

    def resnet(self, weights: Mapping[str, Host]) -> Callable[[Any], Any]:
        model = importlib.import_module("torchvision.models").resnet18()
        model.load_state_dict({name: self.xp.from_numpy(weight) for name, weight in weights.items()})
        ready: Callable[[Any], Any] = model.eval().to("cuda", self.dtype)
        return ready
