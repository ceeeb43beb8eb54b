"""Each way of getting Treadle gives something that works outside the checkout.

Those by git URL take the last commit, not the working tree, and compile without optimisation.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import BUILD, ROOT

pytestmark = [pytest.mark.slow, pytest.mark.runs_on("gpu")]
PACKAGING = ROOT / "tests/packaging"


def run(folder: Path, *command: str | Path, **variables: str) -> str:
    environment = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "MAKEFLAGS")
    }
    result = subprocess.run(command, cwd=folder, env=environment | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
    return result.stdout


def commit() -> str:
    return run(ROOT, "git", "rev-parse", "HEAD").strip()


def check_consumer(folder: Path, programs: int, *options: str) -> None:
    run(folder, "cmake", "-S", PACKAGING / "consumer", "-B", ".", *options)
    run(folder, "cmake", "--build", ".", "-j", "2")
    assert [run(folder, program) for program in folder.glob("uses_*")] == ["45\n"] * programs


@pytest.fixture(scope="module")
def prefix(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """An install that has since been moved."""
    folder = tmp_path_factory.mktemp("install")
    run(folder, "cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_the_installed_tools_load_nothing_from_the_checkout(prefix: Path) -> None:
    assert run(prefix, "bin/treadle", "info")
    for tool in ("treadle", "treadle-llm"):
        loaded = run(prefix, "ldd", f"bin/{tool}", LD_LIBRARY_PATH="")
        assert "not found" not in loaded
        assert f"{ROOT}/" not in loaded


def test_the_install_has_the_notice_of_the_fetched_wgpu_native(prefix: Path) -> None:
    assert list(prefix.glob("lib/treadle/libwgpu_native*"))
    (folder,) = prefix.glob("share/doc/treadle/notices/wgpu*")
    assert any("Copyright" in path.read_text() for path in folder.rglob("LICENSE*"))


@pytest.mark.parametrize("module", ["treadle", "treadle-static"])
@pytest.mark.parametrize("source", ["core.c", "files.c"])
def test_pkg_config_gives_flags_to_compile_link_and_run(
    prefix: Path, source: str, module: str, tmp_path: Path
) -> None:
    flags = run(prefix, "pkg-config", "--cflags", "--libs", module, PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig")
    run(tmp_path, "cc", PACKAGING / "consumer" / source, *flags.split())
    assert run(tmp_path, "./a.out") == "45\n"
    assert ("[libtreadle.so" in run(tmp_path, "readelf", "-d", "a.out")) == (module == "treadle")


def test_the_static_flags_link_the_archives(prefix: Path, tmp_path: Path) -> None:
    found = {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
    flags = run(prefix, "pkg-config", "--static", "--cflags", "--libs", "treadle", **found).split()
    archives = [f"-l:lib{flag[2:]}.a" if flag.startswith("-ltreadle") else flag for flag in flags]
    run(tmp_path, "cc", PACKAGING / "consumer/files.c", *archives)
    assert run(tmp_path, "./a.out") == "45\n"


def test_find_package_gives_shared_and_static_libraries(prefix: Path, tmp_path: Path) -> None:
    check_consumer(tmp_path, 4, f"-DCMAKE_PREFIX_PATH={prefix}")


def test_fetch_content_builds_from_a_git_url(tmp_path: Path) -> None:
    """FetchContent ends in add_subdirectory, so this covers that too."""
    check_consumer(tmp_path, 2, f"-DGIT_URL={ROOT.as_uri()}", f"-DGIT_TAG={commit()}")


def test_a_wheel_from_a_git_url_works_and_shares_a_device_with_wgpu_py(tmp_path: Path) -> None:
    pip = [sys.executable, "-m", "pip", "--quiet"]
    url = f"git+{ROOT.as_uri()}@{commit()}"
    run(tmp_path, *pip, "wheel", "--no-deps", url, SKBUILD_CMAKE_BUILD_TYPE="None")
    run(tmp_path, *pip, "install", "--no-deps", "--target", "site", *tmp_path.glob("*.whl"))

    site = {"PYTHONPATH": str(tmp_path / "site")}
    script = (
        "import treadle as td; td.save('a.npz', {'a': td.arange(10)}); print(td.load('a.npz')['a'].sum())"
    )
    assert run(tmp_path, sys.executable, "-c", script, **site) == "45\n"
    for script in (
        "from treadle._c import headers, library; [*map(library, headers.library_of.values())]",
        "from treadle._extension import module; assert module",
    ):
        run(tmp_path, sys.executable, "-c", script, **site)
    notices = tmp_path / "site/treadle/share/doc/treadle/notices"
    assert list(notices.glob("nanopb/*"))
    if shutil.which("cargo"):
        script = "import treadle as td; print(td.arange(10, device=td.Device(driver='wgpu')).sum())"
        assert run(tmp_path, sys.executable, "-c", script, **site) == "45\n"
        assert "==== naga v" in (notices / "treadle-driver.txt").read_text()
    shutil.copy(PACKAGING / "wgpu_py.py", tmp_path)
    assert " passed" in run(tmp_path, sys.executable, "-m", "pytest", "-q", "wgpu_py.py", **site)
