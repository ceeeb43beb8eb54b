"""Every family of kernels, as wgpu would give it to Vulkan, D3D12 and Metal, through the compilers that run here."""

import collections
import os
import re
import subprocess
from pathlib import Path

import pytest

import treadle as td
from kernel_families import FAMILIES, GENERATED
from support import BUILD, ROOT
from tuned import tuned

pytestmark = [pytest.mark.slow, pytest.mark.runs_on("gpu")]

SHADERS = ROOT / "tests/shaders"
# The npm package of Dawn brings Microsoft's two compilers.
WINDOWS_COMPILERS = ROOT / "bindings/js/node_modules/webgpu/dist/win32-x64"
# FXC takes seconds for a kernel, so it gets the first of each name. TREADLE_EVERY_KERNEL=1 gives all to all.
EVERY_KERNEL = bool(os.environ.get("TREADLE_EVERY_KERNEL"))
ADAPTERS = {
    "plain": (
        "generic",
        {"baseline": True, "int8_matmul": True},
        "all",
    ),  # Without features, and with each safe path.
    "full": ("nvidia", {}, ""),
}


def run(*command, **options):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    complaints = [line for line in done.stdout.splitlines() if "warning" not in line]
    assert done.returncode == 0, "\n".join(complaints)[:20000]


@pytest.fixture(scope="module")
def translator():
    run("cargo", "build", "--quiet", "--locked", "--target-dir", BUILD / "shaders", cwd=SHADERS)
    return BUILD / "shaders/debug/translate"


@pytest.fixture(scope="module")
def compile_hlsl(tmp_path_factory):
    program = tmp_path_factory.mktemp("hlsl") / "compile_hlsl.exe"
    run("x86_64-w64-mingw32-gcc", "-o", program, SHADERS / "compile_hlsl.c")
    assert WINDOWS_COMPILERS.is_dir(), "run make web-packages"
    return lambda library, files: run(ROOT / "scripts/wine.sh", program, WINDOWS_COMPILERS / library, *files)


def kernels_of(family, adapter):
    tuning, options, safe_paths = ADAPTERS[adapter]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TREADLE_DRIVER", "wgpu-native")  # The translator has its version of naga.
        patch.setenv("TREADLE_SAFE_PATHS", safe_paths)
        with tuned(tuning, **options):
            return [
                text for x in family() for text in re.split(r"(?m)^(?=// ==== )", td.debug.wgsl(x)) if text
            ]


@pytest.fixture(scope="module", params=FAMILIES, ids=lambda family: family.__name__)
def folder(request, translator, tmp_path_factory):
    """Holds ADAPTER.NAME.NUMBER.wgsl, and its translations."""
    folder = tmp_path_factory.mktemp(request.param.__name__)
    seen, counts = set(), collections.Counter()
    for adapter in ADAPTERS:
        for text in kernels_of(request.param, adapter):
            title = text.split("\n")[0].split()[2:]
            # Around a hand-written kernel there may be dozens of small generated ones, which differ little.
            is_glue = title[0] in ("map", "rows") and request.param not in GENERATED
            name = f"{adapter}.{'_'.join(title[: 1 if is_glue else None])}"
            if text not in seen and (EVERY_KERNEL or counts[name] < 2):
                (folder / f"{name}.{counts[name]}.wgsl").write_text(text)
                seen.add(text)
                counts[name] += 1
    run(translator, *files(folder, "*.wgsl"))
    return folder


def files(folder: Path, pattern: str) -> list[Path]:
    found = sorted(folder.glob(pattern))
    assert found
    return found


def hlsl_files(folder: Path, pattern: str) -> list[Path]:
    """Both compilers inline every call, which takes them long over emulated f64, and FXC over any long text."""
    found = sorted(files(folder, pattern), key=lambda path: path.stat().st_size)
    if EVERY_KERNEL:
        return found
    found = [path for path in found if path.stat().st_size < 100_000 or path.suffix != ".fxc"]
    return found[:4] if folder.name.startswith("wide_functions") else found


def test_spirv_is_valid(folder):
    for path in files(folder, "*.spv"):
        run("spirv-val", "--target-env", "vulkan1.1", path)


def test_msl_compiles_against_a_stand_in_for_metals_library(folder):
    flags = "-x c++ -std=c++20 --target=arm64-apple-macos -nostdinc -Xclang -cl-single-precision-constant"
    run("clang", *flags.split(), "-fsyntax-only", "-w", "-I", SHADERS / "metal", *files(folder, "*.metal"))


def test_dxc_compiles_the_hlsl(folder, compile_hlsl):
    compile_hlsl("dxcompiler.dll", hlsl_files(folder, "*.dxc"))


def test_fxc_compiles_the_hlsl(folder, compile_hlsl):
    compile_hlsl("d3dcompiler_47.dll", hlsl_files(folder, "plain.*.fxc" if EVERY_KERNEL else "plain.*.0.fxc"))


def test_the_probes_and_the_depth_kernel_compile_everywhere(translator, compile_hlsl, tmp_path):
    sources = ROOT / "src/wgsl"
    common = (sources / "probes/common.wgsl").read_text()
    for name in ("f32", "f64", "subgroups"):
        (tmp_path / f"plain.{name}.0.wgsl").write_text(common + (sources / f"probes/{name}.wgsl").read_text())
    (tmp_path / "plain.depth.0.wgsl").write_text((sources / "depth.wgsl").read_text())
    run(translator, *files(tmp_path, "*.wgsl"))
    test_spirv_is_valid(tmp_path)
    test_msl_compiles_against_a_stand_in_for_metals_library(tmp_path)
    test_dxc_compiles_the_hlsl(tmp_path, compile_hlsl)
    test_fxc_compiles_the_hlsl(tmp_path, compile_hlsl)
