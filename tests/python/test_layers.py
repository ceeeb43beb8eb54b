"""Includes run one way: a folder uses only the folders before it."""

import re

import pytest

from support import ROOT

pytestmark = pytest.mark.runs_on("cpu")
LAYERS = ["base", "gpu", "graph", "plan", "wgsl", "cpu", "run", "ops"]


def includes(pattern):
    for path in ROOT.glob(pattern):
        for name in re.findall(r'^#\s*include [<"](.+?)[>"]', path.read_text(), re.MULTILINE):
            yield path.relative_to(ROOT), name


def folder_of(name):
    """The folder of src/ that an include names, if any."""
    assert ".." not in name or "src" not in name
    return name.partition("/")[0] if (ROOT / "src" / name).exists() else None


def test_a_layer_includes_only_those_beneath_it():
    allowed = {layer: LAYERS[: index + 1] for index, layer in enumerate(LAYERS)} | {"io": ["base", "io"]}
    assert {path.name for path in (ROOT / "src").iterdir()} == set(allowed)
    found = [(path, name) for path, name in includes("src/**/*.[ch]") if folder_of(name)]
    assert len(found) > 300
    assert [(path, name) for path, name in found if folder_of(name) not in allowed[path.parts[1]]] == []


def test_only_one_folder_includes_webgpu():
    users = {
        path.parent for path, name in includes("src/**/*.[ch]") if re.search(r"\b(webgpu|wgpu)\.h", name)
    }
    assert {folder.as_posix() for folder in users} == {"src/gpu/webgpu"}


@pytest.mark.parametrize("folder", ["tools", "examples", "bench"])
def test_programs_use_the_public_api_alone(folder):
    assert [(path, name) for path, name in includes(f"{folder}/**/*.[ch]") if folder_of(name)] == []
