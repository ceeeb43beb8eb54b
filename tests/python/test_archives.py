"""Archives as people make them, and the rule that `save` writes nothing that `load` refuses."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pytest

import treadle as td
from file_support import npy_bytes, zip_bytes

pytestmark = pytest.mark.runs_on("cpu")
ONES = npy_bytes(np.ones(2))
OTHERS = {
    "text": np.array(["cat", "dög"]),
    "title": np.array("one"),
    "days": np.array(["2020-02-29"], "M8[D]"),
    "records": np.array([(1, [2, 3])], [("a]'", "i4"), ("b", "f8", (2,))]),
}


@pytest.mark.parametrize(
    "source", [Path, str, Path.read_bytes, lambda path: path.open("rb"), lambda path: path.parent]
)
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_members_that_are_not_numbers_stay_on_the_host(tmp_path: Path, source) -> None:
    np.savez(tmp_path / "a.npz", x=np.arange(3), **OTHERS)
    loaded = td.load(source(tmp_path / "a.npz"))
    assert isinstance(x := loaded.pop("x"), td.Array)
    assert x.tolist() == [0, 1, 2]
    np.testing.assert_equal(loaded, OTHERS)


def test_a_pickled_member_leaves_the_others_readable_by_name() -> None:
    content = zip_bytes(("a.npy", ONES), ("b.npy", npy_bytes(np.array([{}], object))))
    assert td.load(content, "a").tolist() == [1, 1]
    with pytest.raises(td.errors.UnsupportedFileError, match="pickle"):
        td.load(content, "b")


def test_an_array_is_known_by_its_content() -> None:
    names = ["A.NPY", "b", "c.npx", "__MACOSX/d.npy"]
    content = zip_bytes(
        *((name, ONES) for name in names), ("README", b"hello"), ("__MACOSX/._A.npy", bytes(9))
    )
    assert list(td.load(content)) == ["A", "b", "c.npx", "__MACOSX/d"]


def test_no_damage_to_a_name_goes_unnoticed() -> None:
    np.savez(stream := io.BytesIO(), first=np.ones(2), second=np.ones(3))
    for start in (stream.getvalue().find(b"first.npy"), stream.getvalue().rfind(b"second.npy")):
        for place in range(start, start + 9):
            damaged = bytearray(stream.getvalue())
            damaged[place] ^= 2
            with pytest.raises(td.errors.FormatError, match="damaged name"):
                td.load(damaged)


@pytest.mark.parametrize("name", ["W.GGUF", "W.SafeTensors", "W.NPZ"])
@pytest.mark.parametrize("is_split", [False, True])
def test_a_folder_finds_its_file_in_any_case(tmp_path: Path, name: str, is_split: bool) -> None:
    td.save(tmp_path / name, {"a": 1.0, "b": 2.0}, shard_bytes=int(is_split and name != "W.NPZ"))
    assert {key: float(x) for key, x in td.load(tmp_path).items()} == {"a": 1, "b": 2}


def test_a_split_gguf_needs_no_extension(tmp_path: Path) -> None:
    td.save(tmp_path / "w", {"a": 1.0, "b": 2.0}, format="gguf", shard_bytes=1)
    assert list(td.load(tmp_path / "w-00002-of-00002")) == ["a", "b"]


@pytest.mark.slow
def test_an_array_of_one_value_is_not_saved_as_a_zip_bomb(tmp_path: Path) -> None:
    size = 2**28 + 1
    td.save(tmp_path / "a.npz", {"x": td.zeros(size, dtype=td.uint8), "y": 1.0}, compress=True)
    with td.File(tmp_path / "a.npz") as file, np.load(tmp_path / "a.npz") as theirs:
        assert file.entries["x"].shape == (size,)
        assert float(file["y"]) == theirs["y"] == 1
    assert zipfile.ZipFile(tmp_path / "a.npz").namelist() == ["x.npy", "y.npy"]


@pytest.mark.parametrize(
    ("name", "count", "options", "cause"),
    [
        ("a.npz", 2100, {}, "zip directory"),
        ("a.gguf", 10500, {}, "names and metadata"),
        ("a.gguf", 1, {"metadata": {"text": "x" * (41 << 20)}}, "names and metadata"),
        ("a.safetensors", 4300, {"shard_bytes": 4000}, "index exceeds"),
        ("a:b.safetensors", 2, {"shard_bytes": 1}, "colon"),
    ],
)
@pytest.mark.slow
def test_what_load_would_refuse_is_not_saved(
    tmp_path: Path, name: str, count: int, options, cause: str
) -> None:
    x = td.asarray([1.0])
    with pytest.raises(td.Error, match=cause):
        td.save(tmp_path / name, {f"{index:04000}": x for index in range(count)}, **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("format", ["npz", "safetensors", "gguf"])
def test_odd_names_and_shapes_come_back(format: str) -> None:
    arrays = {
        name: td.ones(shape)
        for name, shape in [("", ()), ("a.pkl", 0), ("../b/", (0, 3)), ("__MACOSX/c", 1), ("d.npy", 2)]
    }
    metadata = None if format == "npz" else {"bytes": "\udcff\0", "empty": [], "": float("nan")}
    td.save(stream := io.BytesIO(), arrays, format=format, metadata=metadata)
    assert {name: x.shape for name, x in td.load(stream.getvalue()).items()} == {
        name: x.shape for name, x in arrays.items()
    }


def test_an_npz_is_not_appended(tmp_path: Path) -> None:
    with (tmp_path / "a.npz").open("ab") as stream, pytest.raises(ValueError, match="only appends"):
        td.save(stream, 1.0)
