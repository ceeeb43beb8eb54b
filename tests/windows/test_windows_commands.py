"""The installed Windows commands under Wine, on the CPU backend. `make test-windows` builds them first."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from onnx import TensorProto, helper, numpy_helper, save_model

from llm_files import LLAMA, llm_output, write_folder

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("TREADLE_BUILD", "build") / "wine"
TENSORS = {"größe": np.arange(12, dtype=np.float32).reshape(3, 4), "名前": np.arange(5)}
FOLDERS = ["Zoë's 模型 🧵", "/".join(["длинное имя папки " * 4 + "x"] * 4)]  # The second is past MAX_PATH.


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install") / "Program Files" / "Tréadle"
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder], check=True, capture_output=True)
    return folder


def on_windows(argument):
    return "Z:" + str(argument).replace("/", "\\") if isinstance(argument, Path) else argument


@pytest.fixture
def run(prefix, tmp_path):
    def run(program, *arguments, status=0):
        # With an empty WINEPATH, every DLL has to be in the install.
        environment = os.environ | {"TREADLE_BACKEND": "cpu", "WINEPATH": ""}
        command = [ROOT / "scripts/wine.sh", prefix / f"bin/{program}.exe", *map(on_windows, arguments)]
        # Wine's services would keep a pipe open after the program has ended.
        output, errors = tmp_path / "output", tmp_path / "errors"
        with output.open("wb") as stdout, errors.open("wb") as stderr:
            result = subprocess.run(command, env=environment, stdout=stdout, stderr=stderr, timeout=120)
        assert result.returncode == status, errors.read_text()
        return (errors if status else output).read_bytes().decode()

    return run


@pytest.fixture(params=FOLDERS, ids=["unicode", "long"])
def folder(request, tmp_path):
    (tmp_path / request.param).mkdir(parents=True)
    return tmp_path / request.param


def test_files_convert_and_replace_an_older_one(run, folder):
    np.savez_compressed(folder / "Ünï.npz", **TENSORS)
    (folder / "出力.safetensors").write_bytes(b"older")
    run("treadle", "convert", folder / "Ünï.npz", folder / "出力.safetensors")
    converted = safetensors.numpy.load_file(folder / "出力.safetensors")
    assert converted.keys() == TENSORS.keys()
    for name, values in TENSORS.items():
        np.testing.assert_array_equal(converted[name], values, strict=True)
    assert len(list(folder.iterdir())) == 2


def test_a_folder_of_shards_opens(run, folder):
    shards = {name: f"部分-{number}.safetensors" for number, name in enumerate(TENSORS)}
    for name, shard in shards.items():
        safetensors.numpy.save_file({name: TENSORS[name]}, folder / shard)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    listing = run("treadle", "inspect", folder)
    assert all(name in listing for name in TENSORS)


def test_a_name_after_a_drive_letter_selects_a_tensor_to_plot(run, folder):
    np.savez(folder / "é.npz", **TENSORS)
    run("treadle", "plot", on_windows(folder / "é.npz") + ":größe", "-o", folder / "図.png")
    assert (folder / "図.png").read_bytes().startswith(b"\x89PNG\r\n\x1a\n")


def test_a_language_model_continues_a_unicode_prompt_as_on_linux(run, folder, monkeypatch):
    monkeypatch.setenv("TREADLE_BACKEND", "cpu")
    model = write_folder(folder / "模型", LLAMA)
    options = ["--prompt", "Grüße, 世界", "--tokens", "8", "--temperature", "0"]
    assert run("treadle-llm", "--model", model, *options) == llm_output(model, *options)


def test_an_onnx_model_reads_its_weights(run, folder):
    # External data needs GetFinalPathNameByHandleW, which in Wine 8 fails past MAX_PATH.
    is_external = len(str(folder)) < 200
    weights = TENSORS["größe"]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, (3, 4)) for name in "xy")
    node = helper.make_node("Add", ["x", "w"], ["y"])
    graph = helper.make_graph([node], "sum", [x], [y], [numpy_helper.from_array(weights, "w")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    save_model(
        model, folder / "模型.onnx", save_as_external_data=is_external, location="重み.bin", size_threshold=0
    )
    np.save(folder / "ж.npy", weights * 2)
    run("treadle", "run", folder / "模型.onnx", "x=" + on_windows(folder / "ж.npy"), "-o", folder / "ü.npz")
    np.testing.assert_array_equal(np.load(folder / "ü.npz")["y"], weights * 3)


def test_a_missing_file_is_named(run, folder):
    assert "なし.npy" in run("treadle", "inspect", folder / "なし.npy", status=1)


def test_the_install_has_the_notices_of_what_is_linked_in(prefix):
    notices = {path.stem for path in (prefix / "share/doc/treadle/notices").iterdir()}
    assert notices >= {"wgpu", "jansson", "libzip", "libpng1.6", "zlib", "mingw-w64", "libonig", "nanopb"}
