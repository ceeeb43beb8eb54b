"""Treadle, PyTorch and NumPy behind one small interface, so that each benchmark is written once."""

import importlib
import importlib.util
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


class NumPy:
    """The reference without PyTorch, in float64."""

    xp: Any = np

    def upload(self, values: Host) -> Any:
        return values.astype(np.float64)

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

    def cumulative_sum(self, x: Any) -> Any:
        return self.xp.cumulative_sum(x)

    def resnet(self, weights: Mapping[str, Host]) -> Callable[[Any], Any]:
        """NumPy has no convolution, so Treadle's CPU backend stands in."""
        with td.using(td.Device("cpu")) as device:
            model = resnet.ResNet18(weights)
        return lambda images: model(td.asarray(images, dtype=td.float32, device=device))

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
    xp = td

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

    def resnet(self, weights: Mapping[str, Host]) -> Callable[[Any], Any]:
        with td.using(self.device):
            model: Callable[[Any], Any] = resnet.ResNet18(weights)
        return model


class Torch(NumPy):
    """PyTorch on CUDA without TF32: the peer in float32, and the reference in float64."""

    def __init__(self, dtype: str) -> None:
        self.xp = importlib.import_module("torch")
        self.dtype = getattr(self.xp, dtype)
        self.xp.backends.cuda.matmul.allow_tf32 = self.xp.backends.cudnn.allow_tf32 = False
        self.xp.set_grad_enabled(False)

    @staticmethod
    def is_available() -> bool:
        return bool(
            importlib.util.find_spec("torch") and importlib.import_module("torch").cuda.is_available()
        )

    def upload(self, values: Host) -> Any:
        return self.xp.from_numpy(values).cuda().to(self.dtype)

    def download(self, x: Any) -> Host:
        return np.asarray(x.float().cpu())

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

    def resnet(self, weights: Mapping[str, Host]) -> Callable[[Any], Any]:
        model = importlib.import_module("torchvision.models").resnet18()
        model.load_state_dict({name: self.xp.from_numpy(weight) for name, weight in weights.items()})
        ready: Callable[[Any], Any] = model.eval().to("cuda", self.dtype)
        return ready
