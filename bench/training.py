"""Times a whole training step with AdamW, under `jit`, beside PyTorch's eager step with its default AdamW.

Each model is written once, for both libraries, from the same random weights. The first losses must agree.
"""

import argparse
import contextlib
import functools
import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from case import indices, normal
from libraries import Host, Torch, Treadle

import treadle as td

Weights = dict[str, Any]
CHECKED_STEPS = 3


class Model(NamedTuple):
    weights: dict[str, Host]
    batch: list[Host]
    loss: Callable[..., Any]  # Of the layers, the weights, the running statistics and the batch.
    statistics: dict[str, Host] = {}  # noqa: RUF012
    is_mixed: bool = False


def matrix(*shape: int, seed: int) -> Host:
    return normal(*shape, seed=seed % 4) / np.float32(math.sqrt(math.prod(shape[1:])))


def affine(name: str, *shape: int) -> dict[str, Host]:
    """The weight and bias of a linear layer, or with one length, of a norm."""
    weight = matrix(*shape, seed=sum(name.encode())) if len(shape) > 1 else np.ones(shape, np.float32)
    return {f"{name}.weight": weight, f"{name}.bias": np.zeros(shape[0], np.float32)}


def pair(weights: Weights, name: str) -> tuple[Any, Any]:
    return weights[f"{name}.weight"], weights[f"{name}.bias"]


def mlp(shrink: int) -> Model:
    def loss(nn: Any, w: Weights, _: Weights, x: Any, y: Any) -> Any:
        hidden = nn.relu(nn.linear(nn.relu(nn.linear(x, *pair(w, "0"))), *pair(w, "1")))
        return nn.mse_loss(nn.linear(hidden, *pair(w, "2")), y)

    points = 65536 // shrink
    return Model(
        affine("0", 64, 32) | affine("1", 64, 64) | affine("2", 3, 64),
        [normal(points, 32), normal(points, 3, seed=1)],
        loss,
    )


def resnet18(shrink: int) -> Model:
    base, side = 64 // min(shrink, 8), 224 if shrink == 1 else 64
    blocks = [(base << i // 2, 2 if i and i % 2 == 0 else 1) for i in range(8)]
    convolutions = {"stem": (base, 3, 7, 7)}
    for i, (channels, stride) in enumerate(blocks):
        convolutions |= {
            f"{i}.first": (channels, channels // stride, 3, 3),
            f"{i}.second": (channels, channels, 3, 3),
        }
        convolutions |= {f"{i}.shortcut": (channels, channels // 2, 1, 1)} if stride > 1 else {}
    weights = affine("head", 1000, 8 * base)
    statistics: dict[str, Host] = {}
    for seed, (name, shape) in enumerate(convolutions.items()):
        weights |= {name: matrix(*shape, seed=seed)} | affine(name, shape[0])
        statistics |= {
            f"{name}.mean": np.zeros(shape[0], np.float32),
            f"{name}.variance": np.ones(shape[0], np.float32),
        }

    def loss(nn: Any, w: Weights, running: Weights, x: Any, labels: Any) -> Any:
        def normed(name: str, x: Any, stride: int = 1) -> Any:
            x = nn.conv2d(x, w[name], stride=stride, padding=w[name].shape[-1] // 2)
            return nn.batch_norm(
                x, running[f"{name}.mean"], running[f"{name}.variance"], *pair(w, name), True
            )

        x = nn.max_pool2d(nn.relu(normed("stem", x, 2)), 3, 2, 1)
        for i, (_, stride) in enumerate(blocks):
            y = normed(f"{i}.second", nn.relu(normed(f"{i}.first", x, stride)))
            x = nn.relu(y + (normed(f"{i}.shortcut", x, stride) if stride > 1 else x))
        return nn.cross_entropy(nn.linear(x.mean((2, 3)), *pair(w, "head")), labels)

    count = max(32 // shrink, 4)
    return Model(weights, [normal(count, 3, side, side), indices(1000, count)], loss, statistics)


def gpt2(shrink: int, is_mixed: bool) -> Model:
    layers, heads, rows, length, words = (12, 12, 8, 512, 50257) if shrink == 1 else (2, 2, 2, 32, 501)
    width = 64 * heads
    weights = {"words": normal(words, width) / 50, "places": normal(length, width, seed=1) / 50} | affine(
        "last", width
    )
    for i in range(layers):
        weights |= (
            affine(f"{i}.norm1", width)
            | affine(f"{i}.qkv", 3 * width, width)
            | affine(f"{i}.out", width, width)
        )
        weights |= (
            affine(f"{i}.norm2", width)
            | affine(f"{i}.up", 4 * width, width)
            | affine(f"{i}.down", width, 4 * width)
        )

    def loss(nn: Any, w: Weights, _: Weights, tokens: Any, targets: Any) -> Any:
        def linear(*operands: Any) -> Any:
            """PyTorch's autocast rounds the operands of a product by itself."""
            return nn.linear(*(x.astype(td.float16) if is_mixed and nn is td.nn else x for x in operands))

        x = nn.embedding(tokens, w["words"]) + w["places"]
        for i in range(layers):
            qkv = linear(nn.layer_norm(x, (width,), *pair(w, f"{i}.norm1")), *pair(w, f"{i}.qkv"))
            by_head = qkv.reshape(rows, length, 3, heads, 64).swapaxes(1, 3)
            attended = nn.scaled_dot_product_attention(
                *(by_head[:, :, part] for part in range(3)), is_causal=True
            )
            x = x + linear(attended.swapaxes(1, 2).reshape(x.shape), *pair(w, f"{i}.out"))
            hidden = linear(nn.layer_norm(x, (width,), *pair(w, f"{i}.norm2")), *pair(w, f"{i}.up"))
            x = x + linear(nn.gelu(hidden, approximate="tanh"), *pair(w, f"{i}.down"))
        logits = linear(nn.layer_norm(x, (width,), *pair(w, "last")), w["words"]).reshape(-1, words)
        return nn.cross_entropy(logits.astype(td.float32) if nn is td.nn else logits, targets)

    tokens = indices(words, rows * length)
    return Model(weights, [tokens.reshape(rows, length), np.roll(tokens, -1)], loss, is_mixed=is_mixed)


MODELS: dict[str, Callable[[int], Model]] = {
    "MLP": mlp,
    "ResNet-18": resnet18,
    "GPT-2 f32": functools.partial(gpt2, is_mixed=False),
    "GPT-2 mixed": functools.partial(gpt2, is_mixed=True),
}
LOSS_SCALE = 1024.0


def our_step(model: Model, library: Treadle) -> Callable[[], Any]:
    weights, running = (
        {name: td.variable(x, device=library.device) for name, x in part.items()}
        for part in (model.weights, model.statistics)
    )
    optimizer = td.optim.AdamW(weights, loss_scale=LOSS_SCALE if model.is_mixed else None)

    def scaled_loss(weights: Weights, *batch: Any) -> Any:
        loss = model.loss(td.nn, weights, running, *batch)
        return optimizer.scale(loss), loss

    def step(*batch: Any) -> Any:
        gradients, loss = td.grad(scaled_loss, has_aux=True)(weights, *batch)
        optimizer.step(gradients)
        return loss

    return functools.partial(td.jit(step), *map(library.upload, model.batch))


def their_step(model: Model, library: Torch) -> Callable[[], Any]:
    torch = library.xp
    torch.set_grad_enabled(True)
    weights = {name: library.upload(x).requires_grad_() for name, x in model.weights.items()}
    running, batch = (
        {name: library.upload(x) for name, x in model.statistics.items()},
        list(map(library.upload, model.batch)),
    )
    optimizer = torch.optim.AdamW(weights.values())
    scaler = torch.amp.GradScaler(init_scale=LOSS_SCALE, enabled=model.is_mixed)

    def step() -> Any:
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.float16) if model.is_mixed else contextlib.nullcontext():
            loss = model.loss(library.nn, weights, running, *batch)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        return loss.detach()

    return step


def measure(name: str, shrink: int, peer: Torch | None) -> None:
    model = MODELS[name](shrink)
    with td.Device() as device:
        ours = Treadle(device)
        step, start = our_step(model, ours), time.perf_counter()
        losses = [float(step())]
        first = time.perf_counter() - start
        losses += [float(step()) for _ in range(CHECKED_STEPS - 1)]
        seconds, peak = ours.seconds(step), device.stats()["bytes_peak"]
    line = f"{name:12} {seconds * 1e3:8.2f} ms {peak / 2**20:7.0f} MiB, first {first:5.1f} s"
    if not peer:
        print(line, flush=True)
        return
    peer.xp.cuda.reset_peak_memory_stats()
    step = their_step(model, peer)
    expected = [float(step()) for _ in range(CHECKED_STEPS)]
    theirs, their_peak = peer.seconds(step), peer.xp.cuda.max_memory_allocated()
    print(
        f"{line}; PyTorch {theirs * 1e3:8.2f} ms {their_peak / 2**20:7.0f} MiB: {theirs / seconds:.2f}x",
        flush=True,
    )
    # Adam's first steps follow the gradients' signs, so rounding where one is near zero shows in the next loss.
    if not np.allclose(losses, expected, rtol=1e-2):
        raise SystemExit(f"{name}: the losses are {losses}, but PyTorch's are {expected}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="parts of the names of the models to time")
    only = parser.parse_args().only
    info = td.default_device().info()
    has_gpu = info["backend"] == "webgpu" and not info["is_software"]
    print(
        f"A training step on {info['name']}"
        + ("" if has_gpu else ", at small sizes that say nothing about a GPU")
    )
    peer = Torch("float32") if has_gpu and Torch.is_available() else None
    for name in MODELS:
        if not only or any(word in name for word in only):
            measure(name, 1 if has_gpu else 16, peer)


if __name__ == "__main__":
    main()
