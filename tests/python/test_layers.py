"""Includes run one way: a folder uses only the folders before it."""

import re

import pytest

from support import ROOT

pytestmark = pytest.mark.runs_on("cpu")
LAYERS = ["base", "gpu", "graph", "plan", "wgsl", "cpu", "run", "ops", "kernels", "lower", "transform"]


def includes(pattern):
    for path in ROOT.glob(pattern):
        for name in re.findall(r'^#\s*include [<"](.+?)[>"]', path.read_text(), re.MULTILINE):
            yield path.relative_to(ROOT), name


def folder_of(name):
    """The folder of src/ that an include names, if any."""
    assert ".." not in name or "src" not in name
    return name.partition("/")[0] if (ROOT / "src" / name).exists() else None


def test_a_layer_includes_only_those_beneath_it():
    """A folder with a CMakeLists.txt is a library of its own, on the public API. Tables are data."""
    libraries = [path.parent.name for path in ROOT.glob("src/*/CMakeLists.txt")]
    allowed = {layer: LAYERS[: index + 1] for index, layer in enumerate(LAYERS)}
    allowed |= {library: ["base", library] for library in libraries}
    assert {path.name for path in (ROOT / "src").iterdir()} <= set(allowed)
    found = [(path, name) for path, name in includes("src/**/*.[ch]") if folder_of(name)]
    assert len(found) > 300
    assert [(path, name) for path, name in found if folder_of(name) not in allowed[path.parts[1]]] == []


@pytest.mark.parametrize("folder", ["graph", "ops", "transform"])
def test_the_meaning_of_a_program_does_not_depend_on_the_device(folder):
    """Neither directly nor through another header do these reach WGSL, the CPU backend, a kernel or the tuning."""
    reached, waiting = (
        set(),
        [path.relative_to(ROOT / "src").as_posix() for path in ROOT.glob(f"src/{folder}/**/*.[ch]")],
    )
    while waiting:
        reached.add(name := waiting.pop())
        waiting += {other for _, other in includes(f"src/{name}") if folder_of(other)} - reached
    assert [name for name in reached if folder_of(name) in ("wgsl", "cpu", "kernels", "lower")] == []


def test_only_one_folder_includes_webgpu():
    users = {
        path.parent for path, name in includes("src/**/*.[ch]") if re.search(r"\b(webgpu|wgpu)\.h", name)
    }
    assert {folder.as_posix() for folder in users} == {"src/gpu/webgpu"}


@pytest.mark.parametrize("folder", ["tools", "examples", "bench"])
def test_programs_use_the_public_api_alone(folder):
    assert [(path, name) for path, name in includes(f"{folder}/**/*.[ch]") if folder_of(name)] == []
