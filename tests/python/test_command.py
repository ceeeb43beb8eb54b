"""The `treadle` command, as a user runs it."""

import json
import os
import pty
import resource
import subprocess
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import numpy.typing as npt
import pytest
import safetensors.numpy
from PIL import Image

import treadle as td
from file_support import (
    COMMAND,
    assert_identical,
    gguf_tensor,
    raw_gguf,
    read_gguf,
    treadle,
    write_gguf,
)  # fmt: skip
from support import sample

Kind = gguf.GGMLQuantizationType
on_host = pytest.mark.runs_on("cpu")
MODEL = {
    "w": sample((4, 64)),
    "odd": sample((4, 5)),
    "norm": sample(64),
    "ids:0": np.arange(3, dtype=np.int32),
}
DARKEST, BRIGHTEST, GREY, SERIES = (68, 1, 84), (253, 231, 37), (200, 200, 200), (31, 104, 172)


@pytest.fixture(autouse=True)
def in_a_folder_with_a_model(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    safetensors.numpy.save_file(MODEL, "mé model.safetensors", {"format": "pt"})


def test_info_describes_the_device(configuration: str) -> None:
    info, expected = json.loads(treadle("info", "--json").stdout), td.default_device().info()
    assert info["backend"] == ("cpu" if configuration == "cpu" else "webgpu")
    assert (set(info["features"]), info["binding_bytes"]) == (
        expected["features"],
        expected["limits"]["binding_bytes"],
    )
    assert expected["name"] in treadle("info").stdout


@on_host
def test_help_and_version_go_to_standard_output() -> None:
    assert treadle("--version").stdout == f"treadle {td.__version__}\n"
    assert "treadle plot FILE[:NAME] -o OUT.png" in treadle("--help").stdout
    assert "--dtype T" in treadle("convert", "--help").stdout


@on_host
@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("", 2, "usage"),
        ("sort", 2, 'no command "sort"'),
        ("inspect", 2, "usage: treadle inspect FILE"),
        ("inspect . --dtype f16", 2, "no option --dtype"),
        ("inspect . --json=yes", 2, "takes no value"),
        ("convert . a.npz --dtype", 2, "needs a value"),
        ("convert . a.npz --dtype f17", 2, 'not "f17"'),
        ("convert . a.bin", 2, "give --format"),
        ("convert . a.gguf --shard-size=-1", 2, "a size such as"),
        ("plot .:w", 2, "-o OUT.png"),
        ("plot .:w -o a.npy", 2, "ends in .png"),
        ("plot .:w -o a.png --size 9x9", 2, "320x240"),
        ("plot .:w -o a.png --range 1,nan", 2, "rising numbers"),
        ("plot .:w -o a.png --kind pie", 2, "heatmap, line or histogram"),
        ("inspect absent.npy", 1, "absent.npy: cannot open it: No such file"),
        ("inspect .:absent", 1, 'no tensor named "absent"'),
        ("convert . a.npy", 1, "npy holds one"),
        ("convert . a.npz --dtype q8_0", 1, "npz cannot hold q8_0"),
        ("convert . a.gguf --dtype q3_k", 1, "only to q4_0, q4_1"),
        ("convert . a.npz --as-model", 2, "writes GGUF"),
        ("convert .:odd a.gguf --dtype q4_0", 1, "multiple of 32"),
        ("plot . -o a.png", 1, "choose one with FILE:NAME"),
        ("plot .:w -o absent/a.png", 1, "absent/a.png: cannot write it: No such file"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(line: str, status: int, cause: str) -> None:
    assert cause in treadle(*line.split(), status=status).stderr
    assert os.listdir() == ["mé model.safetensors"]


@on_host
def test_inspect_lists_tensors_and_metadata_without_a_device(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("TREADLE_BACKEND", "none")
    tensors = {"w": MODEL["w"], "new": (np.zeros((2, 74), np.uint8), Kind.IQ2_XS)}
    write_gguf(Path("a.gguf"), tensors, {"words": list("abcdefghij"), "bad": float("nan")})
    assert json.loads(treadle("inspect", "a.gguf", "--json").stdout) == {
        "path": "a.gguf",
        "format": "gguf",
        "metadata": {"general.architecture": "llama", "words": list("abcdefghij"), "bad": None},
        "tensors": [
            {"name": "w", "dtype": "float32", "shape": [4, 64], "bytes": 1024, "supported": True},
            {"name": "new", "dtype": "IQ2_XS", "shape": [2, 256], "bytes": 148, "supported": False},
        ],
    }
    lines = [" ".join(line.split()) for line in treadle("inspect", "a.gguf").stdout.splitlines()]
    assert lines[0] == "a.gguf: gguf, 2 tensors, 768 elements, 1.1 KiB"
    assert 'words ["a", "b", "c", "d", "e", "f", "g", "h", ...] (10 values)' in lines
    assert lines[-2:] == ["w float32 (4, 64) 1.0 KiB", "new IQ2_XS (2, 256) 148 B (not supported)"]


@on_host
def test_names_from_a_file_are_escaped() -> None:
    name = 'a\x1b[2J\n"\\\x9b\u202eé'
    Path("\x1b.gguf").write_bytes(raw_gguf(gguf_tensor(name.encode() + b"\xff", [1])))
    text, as_json = (treadle("inspect", "\x1b.gguf", *options).stdout for options in ([], ["--json"]))
    assert 'a\\x1b[2J\\n"\\\\u009b\\u202eé\\xff' in text
    assert json.loads(as_json)["tensors"][0]["name"] == name + "\ufffd"
    refusal = treadle("inspect", "\x1b.gguf:\x1b", status=1).stderr
    assert (text + as_json + refusal).replace("\n", "").isprintable()


def test_statistics_are_numpys_of_the_finite_values() -> None:
    long = sample(2**20 + 9) + np.linspace(1e3, 2e3, 2**20 + 9, dtype=np.float32)
    long[:3] = np.nan, np.inf, -np.inf
    arrays = {"long": long, "wide": np.int32([2**31 - 1, 1]), "half": sample(5, "float16"), "none": sample(0)}
    np.savez("a.npz", **arrays)
    tensors = json.loads(treadle("inspect", "a.npz", "--stats", "--json").stdout)["tensors"]
    assert tensors.pop()["stats"] == {"min": None, "max": None, "mean": None, "std": None, "nan": 0, "inf": 0}
    for tensor in tensors:
        x = arrays[tensor["name"]].astype(np.float64)
        finite = x[np.isfinite(x)]
        expected = [
            finite.min(),
            finite.max(),
            finite.mean(),
            finite.std(),
            np.isnan(x).sum(),
            np.isinf(x).sum(),
        ]
        assert list(tensor["stats"].values()) == pytest.approx(expected, rel=1e-12)


@on_host
def test_a_chain_of_conversions_changes_no_value() -> None:
    treadle("convert", "mé model.safetensors", "a.gguf", "--shard-size", "1KiB")
    treadle("convert", next(Path().glob("a-00001-of-*.gguf")), "b.gguf")
    assert [key for key in gguf.GGUFReader("b.gguf").fields if not key.startswith("GGUF.")] == ["format"]
    treadle("convert", "b.gguf", "c.npz", "--compress")
    treadle("convert", "c.npz", "c.npz", "--format", "safetensors")
    treadle("convert", "c.npz:ids:0", "d.npy")
    for name, got in safetensors.numpy.load_file("c.npz").items():
        assert_identical(got, MODEL[name])
    assert_identical(np.load("d.npy"), MODEL["ids:0"])


@on_host
def test_a_cast_spares_integers_unless_they_are_asked_for() -> None:
    assert "3 of 4 tensors became float16" in treadle("convert", ".", "a.npz", "--dtype", "f16").stdout
    treadle("convert", "a.npz", "b.npz", "--dtype", "f16", "--all")
    treadle("convert", "a.npz:ids:0", "c.npy", "--dtype", "float64")
    for name, x in MODEL.items():
        assert_identical(np.load("a.npz")[name], x if name == "ids:0" else x.astype(np.float16))
        assert_identical(np.load("b.npz")[name], x.astype(np.float16))
    assert_identical(np.load("c.npy"), np.arange(3.0))


@pytest.mark.runs_on("gpu", "cpu")
def test_quantizing_a_model_packs_its_matrices_and_says_so_in_the_metadata() -> None:
    write_gguf(Path("a.gguf"), MODEL, {"general.file_type": (0, gguf.GGUFValueType.UINT32)})
    treadle("convert", "a.gguf", "b.gguf", "--dtype", "Q4_0")
    for name, tensor in read_gguf(Path("b.gguf")).items():
        assert_identical(tensor.data, gguf.quantize(MODEL[name], Kind.Q4_0) if name == "w" else MODEL[name])
    assert gguf.GGUFReader("b.gguf").fields["general.file_type"].contents() == gguf.LlamaFileType.MOSTLY_Q4_0


@on_host
@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.safetensors", "a.gguf"])
def test_a_write_that_runs_out_of_room_keeps_the_old_file(name: str) -> None:
    Path(name).write_text("old")
    result = treadle(
        "convert", "mé model.safetensors:w", name, status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (512, 512)),
    )  # fmt: skip
    assert f"{name}: cannot write it: File too large" in result.stderr
    assert (Path(name).read_text(), len(os.listdir())) == ("old", 2)


@on_host
def test_progress_shows_only_on_a_terminal_and_is_wiped() -> None:
    screen, terminal = pty.openpty()
    subprocess.run([COMMAND, "convert", ".", "a.npz"], stderr=terminal, check=True, timeout=60)
    shown = os.read(screen, 4096)
    os.close(terminal)
    os.close(screen)
    assert shown.startswith(b"\rconverting [")
    assert shown.endswith(b"\r\x1b[K")
    assert treadle("convert", ".", "a.npz").stderr == ""


def plotted(values: Any, *options: str) -> npt.NDArray[np.uint8]:
    """The pixels inside the axes. Checks that there are labels beside them."""
    np.save("x.npy", values)
    treadle("plot", "x.npy", "-o", "x.png", *options)
    pixels = np.asarray(Image.open("x.png"))
    dark = (pixels == 30).all(axis=2)
    top, *_, bottom = np.flatnonzero(dark.sum(axis=1) > 400)
    left, right, *_ = np.flatnonzero(dark[top:bottom].all(axis=0))
    assert pixels[top:bottom, : left - 6].min() < 128
    assert pixels[bottom + 6 :].min() < 128
    return pixels[top + 1 : bottom, left + 1 : right]


@pytest.mark.runs_on("gpu", "cpu")
def test_a_heat_map_puts_row_0_on_top_and_has_a_colour_scale() -> None:
    area = plotted(np.float32([[-1, np.nan], [np.inf, 3]]))
    assert [tuple(area[y, x]) for y in (0, -1) for x in (0, -1)] == [DARKEST, GREY, BRIGHTEST, BRIGHTEST]
    assert len(np.unique(np.asarray(Image.open("x.png"))[:, 793], axis=0)) > 200


@on_host
def test_a_line_keeps_a_spike_among_many_values() -> None:
    values = np.zeros(100_000)
    values[75_000] = 1
    area = plotted(values)
    (columns,) = np.nonzero(area[len(area) // 2, :, 0] < 128)
    assert columns[[0, -1]] / area.shape[1] == pytest.approx([0.75, 0.75], abs=0.005)


@on_host
def test_a_histogram_has_numpys_counts() -> None:
    values = sample((50, 40))
    area = plotted(values, "--kind", "histogram", "--bins", "7", "--range=-2,2")
    heights = (area == SERIES).all(axis=2).sum(axis=0)[area.shape[1] // 14 :: area.shape[1] // 7]
    counts, _ = np.histogram(values, 7, (-2, 2))
    assert heights / heights.max() == pytest.approx(counts / counts.max(), abs=0.005)


@on_host
@pytest.mark.parametrize("kind", ["heatmap", "line", "histogram"])
def test_awkward_values_still_plot(kind: str) -> None:
    for values in (
        7,
        [np.nan] * 2,
        [-1.7e308, 1.7e308],
        [0, 5e-324],
        [1, 1 + 2e-16],
        [True],
        [[[3 + 4j, 0]]],
    ):
        assert plotted(values, "--kind", kind, "--title", "日本" * 400).size
