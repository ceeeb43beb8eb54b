"""The benchmark's results as a Markdown table and as a chart."""

import dataclasses
import html
import math
import statistics
from collections.abc import Iterator
from typing import Any

HEADER = "| work | Treadle | peer | speed | baseline limits | rate |\n|---|--:|--:|--:|--:|---|"


@dataclasses.dataclass
class Row:
    name: str
    operations: float = 0
    bytes: int = 0
    transferred: int = 0
    agrees: bool = True
    seconds: dict[str, float] = dataclasses.field(default_factory=dict)
    errors: dict[str, float] = dataclasses.field(default_factory=dict)
    details: dict[str, Any] = dataclasses.field(default_factory=dict)

    def speed(self, limits: str) -> float:
        return self.seconds["peer"] / self.seconds[limits]


def duration(seconds: float) -> str:
    if seconds >= 1e-3:
        return f"{seconds * 1e3:,.2f} ms"
    return f"{seconds * 1e6:.{1 if seconds < 1e-4 else 0}f} µs"


def ceilings(rates: dict[str, float]) -> str:
    copy, product = rates["bytes_per_second"] / 1e9, rates["operations_per_second"] / 1e9
    return f"Ceilings: a copy moves {copy:,.1f} GB/s, and a float32 matmul does {product:,.1f} GFLOP/s."


def rate(row: Row, rates: dict[str, float]) -> str:
    seconds = row.seconds["full"]
    if row.operations:
        share = row.operations / seconds / rates["operations_per_second"]
        return f"{row.operations / seconds / 1e9:,.0f} GFLOP/s, {share:.0%} of the ceiling"
    if row.bytes:
        share = row.bytes / seconds / rates["bytes_per_second"]
        return f"{row.bytes / seconds / 1e9:,.1f} GB/s, {share:.0%} of the ceiling"
    return (
        f"{row.transferred / seconds / 1e9:.1f} GB/s" if row.transferred else f"{1 / seconds:,.0f} tokens/s"
    )


def line(row: Row, rates: dict[str, float]) -> str:
    peer = speed = ""
    if "peer" in row.seconds:
        peer, speed = duration(row.seconds["peer"]), f"{row.speed('full'):.2f}x"
    if compiled := row.seconds.get("torch.compile"):
        peer += f" (compiled: {duration(compiled)})"
    name = row.name + ("" if row.agrees else ": WRONG RESULT")
    cells = name, duration(row.seconds["full"]), peer, speed, duration(row.seconds["baseline"])
    return f"| {' | '.join(cells)} | {rate(row, rates)} |"


def summary(rows: list[Row], first_calls: dict[str, dict[str, float]]) -> Iterator[str]:
    if compared := [row for row in rows if "peer" in row.seconds]:
        full, baseline = (
            statistics.geometric_mean(row.speed(limits) for row in compared)
            for limits in ("full", "baseline")
        )
        yield f"\nThe geometric mean of the speeds is {full:.2f}x, and {baseline:.2f}x under baseline limits."
    if any(first_calls.values()):
        yield "\n| first call | median | slowest | which is |\n|---|--:|--:|---|"
        for state, seconds in first_calls.items():
            slowest = max(seconds, key=seconds.__getitem__)
            median = statistics.median(seconds.values())
            yield f"| {state} | {duration(median)} | {duration(seconds[slowest])} | {slowest} |"


def host_lines(host: dict[str, Any], rows: list[Row]) -> Iterator[str]:
    if not host:
        return
    yield "\n| from C | full limits | baseline limits |\n|---|--:|--:|"

    def cells(name: str, texts: list[str]) -> str:
        return f"| {name} | {' | '.join(texts)} |"

    for key, name in {
        "small_op": "host time of a small op, plan cached",
        "context": "creating a context",
        "first_result": "from then to a first result",
    }.items():
        yield cells(name, [duration(times[key]) for times in host.values()])
    for row in rows:
        if row.details:
            starts = [duration(result["first_token_seconds"]) for result in row.details.values()]
            yield cells(f"{row.name.removesuffix(', a token')}: to the first token", starts)
    for name in host["full"]["scaling"]:
        jobs = [times["scaling"][name] for times in host.values()]
        yield cells(
            name,
            [
                f"{duration(job['seconds'])}, peak {job['peak_bytes'] / 2**20:,.1f} MiB on the device, "
                f"{job['host_bytes'] / 2**20:,.1f} on the host"
                for job in jobs
            ],
        )


def chart(rows: list[Row], adapter: str) -> str:
    """Bars on a logarithmic axis: of speed over the peer's, or without a peer of calls a second."""
    compared = [row for row in rows if "peer" in row.seconds]
    left, width, step, top = 300, 480, 30, 60
    low, high = (1 / 8, 16.0) if compared else (1.0, 2.0**16)

    def place(value: float) -> float:
        return round(left + width * math.log(min(max(value, low), high) / low) / math.log(high / low), 1)

    def text(x: float, y: float, words: str, anchor: str = "start") -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{html.escape(words)}</text>'

    shown = compared or rows
    title = "Speed over PyTorch's or llama.cpp's" if compared else "Calls a second"
    key = "Dark: full limits. Light: baseline limits."
    parts = [text(10, 20, f"{title}, on {adapter}"), text(10, 40, key)]
    for number, row in enumerate(shown):
        y = top + number * step
        parts.append(text(left - 10, y + 16, row.name, "end"))
        for offset, limits, colour in (0, "full", "#1d4e89"), (12, "baseline", "#9cc3e6"):
            value = row.speed(limits) if compared else 1 / row.seconds[limits]
            start, end = sorted([place(1), place(value)])
            parts.append(
                f'<rect x="{start}" y="{y + offset}" width="{end - start:.1f}" height="11" fill="{colour}"/>'
            )
            parts.append(text(left + width + 10, y + offset + 10, f"{value:,.2f}"))
    height = top + len(shown) * step + 10
    parts.append(f'<rect x="{place(1)}" y="{top - 5}" width="1" height="{height - top}" fill="#555"/>')
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + width + 80}" height="{height}" '
            'font-family="sans-serif" font-size="12">',
            '<rect width="100%" height="100%" fill="white"/>',
            *parts,
            "</svg>\n",
        ]
    )
