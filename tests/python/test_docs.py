"""The manual's examples run. Those fenced as `py`, not `python`, need more than the package."""

import re
from pathlib import Path

import numpy as np
import pytest

from c_programs import run_c
from support import ROOT, assert_same, sample


def blocks(page: str, language: str) -> list[str]:
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.runs_on("gpu")
def test_the_python_manual_runs() -> None:
    names: dict[str, object] = {}
    for block in blocks("docs/python.md", "python"):
        exec(block, names)
    position = 0.01 + 0.02 * np.cos(0.01)
    assert_same(names["reversed_"], np.full(1000, position**2 * (3 - 2 * position), "float32"), ulps=16)


@pytest.mark.runs_on("cpu")
def test_the_training_manual_learns() -> None:
    (example,) = blocks("docs/training.md", "python")
    exec(example, names := {})
    assert float(names["losses"][-1]) < 0.05


@pytest.mark.runs_on("baseline", "cpu")
@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_a_pages_c_program_prints_what_the_page_says(page: str, tmp_path: Path) -> None:
    assert [run_c("".join(blocks(page, "c")), tmp_path)] == blocks(page, "text")


@pytest.mark.runs_on("cpu")
def test_each_row_of_the_numpy_table_gives_numpys_result(tmp_path: Path) -> None:
    rows = re.findall(r"^\| `(.*?)` \| `(.*?)` \|$", (ROOT / "docs/numpy.md").read_text(), re.MULTILINE)
    assert len(rows) > 50
    names = {
        "x": sample((3, 3)),
        "y": sample((3, 3), seed=1),
        "v": sample(3, seed=2),
        "i": np.array([2, 0, 2]),
    }
    names["mask"] = names["y"] > 0
    np.savez(tmp_path / "given.npz", **names)
    lines = [f'td_tensor *{name} = td_load(c, "given.npz", "{name}");' for name in names]
    lines += [f'failed |= td_save("{number}.npy", {text}, NULL);' for number, (_, text) in enumerate(rows)]
    start = "td_context *c = td_context_create(NULL, NULL); td_tensor *r; int failed = 0;"
    run_c(f"#include <treadle_io.h>\nint main(void) {{ {start} {' '.join(lines)} return failed; }}", tmp_path)
    for number, (text, _) in enumerate(rows):
        assert_same(
            np.load(tmp_path / f"{number}.npy"), eval(text, names | {"np": np}), ulps=16, of_largest=True
        )


@pytest.mark.runs_on("cpu")
def test_the_example_of_a_new_op_is_the_librarys_own_code() -> None:
    (example,) = blocks("docs/adding-an-op.md", "c")
    assert "".join(example.split()) in "".join((ROOT / "src/ops/nn.c").read_text().split())


@pytest.mark.runs_on("cpu")
def test_every_link_between_pages_leads_somewhere() -> None:
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        text = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
        for target in re.findall(r"\]\(([^):#]+)(?:#[^)]*)?\)", text):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
