"""Measures the choices of each tuning.def on this adapter, and can rewrite the adapter's column.

Each group tries its choices one set at a time, keeps what is fastest over its workloads, and refuses a choice
that changes a result.
"""

import argparse
import dataclasses
import functools
import itertools
import math
import os
import re
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from libraries import Treadle

import treadle as td

TABLES = sorted(Path(__file__).resolve().parents[1].glob("src/**/tuning.def"))
NVIDIA = 0x10DE
LEAST_GAIN = 0.99
TOLERANCE, SAMPLES = 1e-4, 10007

Choice = dict[str, int]
Source = Callable[..., td.Array]
Workload = Callable[[Source], td.Array]


@dataclasses.dataclass
class Group:
    workloads: dict[str, Workload]
    choices: list[list[Choice]]
    forced: Choice = dataclasses.field(default_factory=dict)  # What sends the workloads to these kernels.
    tolerance: float = TOLERANCE


def sets(names: str, *rows: tuple[int, ...]) -> list[Choice]:
    return [dict(zip(names.split(), row, strict=True)) for row in rows]


def grid(**values: list[int]) -> list[Choice]:
    return sets(" ".join(values), *itertools.product(*values.values()))


def product(rows: int, depth: int, columns: int, transposed: bool = False) -> Workload:
    return lambda new: new(rows, depth) @ (new(columns, depth).T if transposed else new(depth, columns))


def prompt(depth: int, outputs: int) -> Workload:
    return lambda new: new(512, depth) @ new(outputs, depth, kind="q4_0").T


def convolution(batch: int, channels: int, side: int, taps: int = 3, groups: int = 1) -> Workload:
    return lambda new: td.nn.conv2d(
        new(batch, channels, side, side),
        new(channels, channels // groups, taps, taps),
        padding=taps // 2,
        groups=groups,
    )


def attention(*shape: int) -> Workload:
    return lambda new: td.nn.scaled_dot_product_attention(
        new(*shape), new(*shape), new(*shape), is_causal=True
    )


def layers(count: int, width: int, hidden: int, kind: str, transposed: bool = True) -> Workload:
    """A chain of matrix-vector products of a decoder's shapes, with more weights than a cache holds."""

    def run(new: Source) -> td.Array:
        x = new(1, width)
        for outputs, depth in [(width, width), (width, width), (2 * hidden, width), (width, hidden)] * count:
            matrix = new(outputs, depth, kind=kind).T if transposed else new(depth, outputs, kind=kind)
            x = x[:, :depth] @ matrix * depth**-0.5
        return x

    return run


MATRIX, NEVER = (16384, 4096), 2**30
GROUPS = {
    "map": Group(
        {
            "add": lambda new: new(*MATRIX) + new(*MATRIX),
            "gelu": lambda new: td.nn.gelu(new(*MATRIX) * new(*MATRIX) + 1, "tanh"),
        },
        [grid(map_invocations=[128, 256, 512], map_elements=[4, 8, 16])],
    ),
    "transpose": Group(
        {"copy": lambda new: new(8192, 8192).T + 1},
        [
            grid(transpose_rows=[16, 32, 64], transpose_patch=[8, 16, 32]),
            grid(transpose_elements=[4, 8, 16, 32]),
        ],
    ),
    "rows": Group(
        {
            "softmax": lambda new: td.nn.softmax(new(*MATRIX), -1),
            "norm": lambda new: td.nn.layer_norm(new(*MATRIX), MATRIX[1:], new(MATRIX[1]), new(MATRIX[1])),
            "all": lambda new: td.sum(new(*MATRIX)),
            "rows": lambda new: td.sum(new(*MATRIX), axis=1),
            "columns": lambda new: td.sum(new(*MATRIX), axis=0),
        },
        [
            grid(row_invocations=[128, 256], row_elements=[8, 16, 32]),
            grid(row_lanes=[256, 1024]),
            grid(adjacent_rows=[32, 64, 128]),
        ],
    ),
    "large": Group(
        {
            "square": product(4096, 4096, 4096),
            "ragged": product(3001, 2500, 1777, True),
        },
        [
            sets(
                "large_rows large_columns large_row_quads large_column_quads large_depth large_buffers",
                (64, 64, 2, 2, 8, 1),
                (64, 64, 2, 2, 8, 2),
                (64, 128, 2, 2, 16, 1),
                (128, 64, 2, 2, 16, 1),
                (128, 128, 2, 2, 16, 1),
                (128, 128, 4, 2, 16, 1),
                (128, 64, 4, 2, 16, 1),
            ),
        ],
        {"large_tiles": 0},
    ),
    "wide": Group(
        {
            "square": lambda new: td.astype(
                new(4096, 4096, kind="float64") @ new(4096, 4096, kind="float64"), td.float32
            )
        },
        [
            sets(
                "wide_rows wide_columns wide_row_quads wide_column_quads wide_depth",
                (64, 64, 2, 2, 8),
                (128, 64, 2, 2, 8),
                (64, 64, 2, 1, 8),
                (64, 64, 1, 1, 16),
                (128, 64, 2, 1, 16),
            )
        ],
    ),
    "medium": Group(
        {
            "square": product(1024, 1024, 1024),
            "prompt": product(512, 1536, 576, True),
        },
        [grid(medium_row_quads=[1, 2], medium_depth=[16, 32])],
        {"large_tiles": NEVER, "medium_tiles": 0},
    ),
    "small": Group(
        {
            "skinny": product(16, 4096, 4096, True),
            "prompt": product(64, 1536, 576, True),
            "square": product(256, 256, 256),
        },
        [
            grid(small_depth=[16, 32], small_buffers=[1, 2]),
            grid(k_groups=[2, 4, 8], k_group_depth=[8, 16]),
            grid(split_from=[512, 1024], split_depth=[64, 128, 256]),
            grid(split_results=[2**18, 2**19, 2**20, 2**21]),
        ],
    ),
    "gemv": Group(
        {"small": layers(12, 576, 1536, "float16"), "large": layers(2, 2048, 8192, "float16")},
        [
            grid(gemv_few_lanes=[32, 64, 128], gemv_invocations=[128, 256]),
            grid(gemv_lanes=[16, 32, 64], gemv_outputs=[1, 2, 4]),
            grid(gemv_many_outputs=[1024, 2048, 4096]),
            grid(gemv_steps=[2, 4, 8]),
        ],
    ),
    "quantized": Group(
        {"small": layers(4, 2048, 8192, "q4_0"), "large": layers(2, 4096, 14336, "q4_0")},
        [
            grid(quantized_teams=[1, 4, 8], gemv_quantized_outputs=[1, 2, 4]),
            grid(gemv_lanes=[16, 32], gemv_invocations=[128, 256]),
        ],
        {"int8_gemv_products": 0},
    ),
    "int8_gemv": Group(
        {"small": layers(4, 2048, 8192, "q4_0"), "large": layers(2, 4096, 14336, "q4_0")},
        [
            grid(int8_gemv_outputs=[1, 2, 4], int8_gemv_steps=[1, 2, 4]),
            grid(int8_gemv_lanes=[16, 32, 64], int8_gemv_invocations=[128, 256]),
        ],
        {"int8_gemv_products": 1},
        0.05,  # Sums in another order round to other bytes, and each later product passes that on.
    ),
    "int8": Group(
        {"wide": prompt(2048, 16384), "deep": prompt(8192, 2048)},
        [
            sets(
                "int8_tile_rows int8_tile_columns int8_own_rows int8_column_quads int8_invocations",
                (64, 128, 8, 2, 0),
                (128, 128, 8, 2, 0),
                (64, 64, 8, 1, 0),
                (64, 64, 4, 2, 0),
                (64, 128, 4, 2, 0),
                (64, 64, 4, 1, 0),
            ),
            grid(int8_staged=[1, 4]),
        ],
    ),
    "across": Group(
        {"small": layers(6, 768, 1536, "float32", False), "large": layers(1, 4096, 4096, "float16", False)},
        [grid(across_invocations=[256, 512], across_teams=[2, 4, 8])],
    ),
    "winograd": Group(
        {"early": convolution(8, 64, 56), "late": convolution(8, 512, 7)},
        [grid(winograd_products=[0, 2**29]), grid(conv_invocations=[64, 128, 256])],
    ),
    "direct": Group(
        {"depthwise": convolution(32, 192, 56, groups=192), "blur": convolution(1, 3, 1024, 9, groups=3)},
        [grid(direct_conv_rows=[4, 8, 16], direct_conv_taps=[8, 16, 32])],
    ),
    "attention": Group(
        {"long": attention(64, 2048, 64), "wide": attention(32, 1024, 128)},
        [
            grid(attention_down=[8, 16, 32], attention_key_quads=[1, 2]),
            grid(attention_staged=[8, 16, 32], attention_wide_quads=[1, 2]),
        ],
    ),
    "argmax": Group(
        {"rows": lambda new: td.argmax(new(4096, 16384), axis=1)},
        [grid(argmax_invocations=[128, 256], argmax_elements=[32, 64, 128]), grid(argmax_steps=[2, 4, 8])],
    ),
    "scan": Group(
        {"sum": lambda new: td.cumulative_sum(new(2**24))},
        [grid(scan_invocations=[128, 256], scan_items=[4, 8, 16])],
    ),
    "sort": Group(
        {"sort": lambda new: td.sort(new(2**24))}, [grid(sort_invocations=[128, 256], sort_items=[8, 16])]
    ),
}


@functools.cache
def operand(number: int, shape: tuple[int, ...], kind: str) -> td.Array:
    normal = td.random.default_rng(number).standard_normal(shape, dtype=td.float32)
    values = td.quantize(normal, kind) if kind.startswith("q") else td.astype(normal, getattr(td, kind))
    td.eval(values)
    return values


def source() -> Source:
    numbers = itertools.count()
    return lambda *shape, kind="float32": operand(next(numbers), shape, kind)


def spelled(choice: Choice) -> str:
    return ",".join(f"{name}={value}" for name, value in choice.items())


class Tuner:
    def __init__(self) -> None:
        self.outer = os.environ.get("TREADLE_TUNING", "")
        self.expected: dict[Workload, Any] = {}

    def seconds(self, workload: Workload, tolerance: float) -> float:
        first = workload(source())
        result = td.variable(td.zeros(first.shape, dtype=td.float32))

        def step() -> None:
            result[...] = workload(source())

        seconds = Treadle(td.default_device()).seconds(td.record(step).run)
        got = np.asarray(td.reshape(result, (-1,))[:: result.size // SAMPLES + 1])
        expected = self.expected.setdefault(workload, got)
        return seconds if np.linalg.norm(got - expected) <= tolerance * np.linalg.norm(expected) else math.inf

    def score(self, group: Group, choice: Choice, label: str) -> float:
        # A device reads the tuning when it opens.
        os.environ["TREADLE_TUNING"] = f"{self.outer},{spelled(group.forced | choice)}"
        with td.Device(int8_matmul=True) as device, td.using(device):
            times = {name: self.seconds(work, group.tolerance) for name, work in group.workloads.items()}
            operand.cache_clear()
        print(
            *(f"{name} {seconds * 1e6:8.1f}" for name, seconds in times.items()), label, sep="  ", flush=True
        )
        return statistics.geometric_mean(times.values())

    def tune(self, group: Group) -> Choice:
        best: Choice = {}
        least = self.score(group, best, "as it is")
        for choices in group.choices:
            scores = [self.score(group, best | choice, spelled(choice)) for choice in choices]
            if min(scores) < LEAST_GAIN * least:
                least, best = min(scores), best | choices[scores.index(min(scores))]
        return best


def rewritten(table: str, column: int, choice: Choice) -> str:
    def row(match: re.Match[str]) -> str:
        cells = match[1].split(", ")
        cells[column] = str(choice.get(cells[0], cells[column]))
        return f"TUNE({', '.join(cells)})"

    return re.sub(r"^TUNE\((.*)\)$", row, table, flags=re.MULTILINE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"of {', '.join(GROUPS)}; all by default")
    parser.add_argument("--write", action="store_true", help="rewrite the table")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"there is no group {', '.join(unknown)}")
    info = td.default_device().info()
    if info["is_software"] or info["backend"] != "webgpu":
        parser.exit(1, f"tuning needs a GPU, and {info['name']} is none\n")
    tuner, best = Tuner(), Choice()
    for name in options.groups or GROUPS:
        print(f"{name}, in microseconds (inf: a wrong result)")
        best |= tuner.tune(GROUPS[name])
    print(f"TREADLE_TUNING={spelled(best)}")
    for table in TABLES if options.write else ():
        table.write_text(rewritten(table.read_text(), -1 if info["vendor_id"] == NVIDIA else -2, best))


if __name__ == "__main__":
    main()
