"""The host time of small calls from Python, beside PyTorch's: on a GPU if PyTorch has one, else on its CPU.

Each row is the least, over many batches, of the time until the calls return, with their results dropped.
Treadle then has only built its graph, while PyTorch has launched a kernel. So the last rows also start the
work, which is the fair comparison for anything but a view.
"""

import argparse
import importlib
import importlib.util
import timeit
from typing import Any

import numpy as np

import treadle as td

CALLS, BATCHES = 200, 50
LAYER = "F.gelu(F.linear(F.layer_norm(x, (32,), b, b), w, b)).reshape(8, 4, 8)[:, 1:] * 0.5 + 1"

# A statement, and PyTorch's where that differs.
ROWS: list[tuple[str, str | None]] = [
    ("x + y", None),
    ("x * 2.0", None),
    ("x @ w", None),
    ("x[2:6]", None),
    ("x[:, 1::2]", None),
    ("x[3]", None),
    ("x.reshape(16, 16)", None),
    ("(x + y).reshape(16, 16)", None),
    ("x.swapaxes(0, 1)", None),
    ("(x + y).shape", None),
    ("xp.exp(x)", None),
    ("xp.sum(x, axis=1)", None),
    ("x.sum(1)", None),
    ("xp.concat([x, y])", None),
    ("F.linear(x, w, b)", None),
    ("F.softmax(x, -1)", None),
    ("F.layer_norm(x, (32,), b, b)", None),
    ("F.conv2d(image, filters, padding=1)", None),
    ("F.scaled_dot_product_attention(image, image, image)", None),
    ("xp.eval(x + y)", "x + y"),
    (f"xp.eval({LAYER})", LAYER),
]
SHAPES = {
    "x": (8, 32),
    "y": (8, 32),
    "w": (32, 32),
    "b": (32,),
    "image": (1, 2, 8, 8),
    "filters": (2, 2, 3, 3),
}


def microseconds(statement: str, names: dict[str, Any], batches: int) -> float:
    timer = timeit.Timer(statement, "wait()", globals=names)
    return min(timer.repeat(batches, CALLS)) / CALLS * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=BATCHES)
    parser.add_argument("--alone", action="store_true", help="leave PyTorch out")
    options = parser.parse_args()
    values = {name: np.ones(shape, np.float32) for name, shape in SHAPES.items()}
    ours = {name: td.asarray(value) for name, value in values.items()} | {
        "xp": td,
        "F": td.nn,
        "wait": td.synchronize,
    }
    theirs: dict[str, Any] = {}
    print(f"Treadle on {td.default_device().info()['name']}", end="")
    if not options.alone and importlib.util.find_spec("torch"):
        torch = importlib.import_module("torch")
        torch.set_grad_enabled(False)
        device = "cuda" if torch.cuda.is_available() else "cpu"
        theirs = {name: torch.from_numpy(value).to(device) for name, value in values.items()}
        theirs |= {"xp": torch, "F": torch.nn.functional, "wait": getattr(torch, device).synchronize}
        print(f", PyTorch {torch.__version__} on {device}", end="")
    print("\n\n| call | Treadle, µs | PyTorch, µs |\n|---|--:|--:|")
    for statement, peers in ROWS:
        peer = f"{microseconds(peers or statement, theirs, options.batches):.2f}" if theirs else ""
        print(
            f"| `{statement}` | {microseconds(statement, ours, options.batches):.2f} | {peer} |", flush=True
        )


if __name__ == "__main__":
    main()
