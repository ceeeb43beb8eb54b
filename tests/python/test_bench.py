"""The benchmark's own machinery; no time is asserted."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from support import BUILD, ROOT

pytestmark = pytest.mark.runs_on("gpu")


def python_in_bench(*arguments):
    return subprocess.run(
        [sys.executable, *arguments], cwd=ROOT / "bench", capture_output=True, text=True, check=True
    ).stdout


@pytest.mark.slow
def test_the_benchmark_checks_its_results_and_writes_json_and_a_chart(tmp_path):
    table = python_in_bench(
        "run.py",
        "--build",
        BUILD,
        "--output",
        tmp_path,
        "softmax",
        "blur",
        "embedding",
        "FFT",
        "decode",
        "host",
    )
    results = json.loads((tmp_path / "results.json").read_text())
    assert "llama.cpp is left out" in table
    assert results["rows"][0]["name"] == "softmax"
    assert all(row["agrees"] and {"full", "baseline"} <= set(row["seconds"]) for row in results["rows"])
    assert set(results["first_calls"]["cold"]) == {row["name"] for row in results["rows"][:-1]}
    assert len(results["host"]["baseline"]["scaling"]) == 4
    assert "softmax" in ElementTree.parse(tmp_path / "results.svg").getroot().itertext()


def test_tuning_rewrites_one_cell_and_tries_only_rows_of_the_table():
    script = """
import json, tune
names = {name for group in tune.GROUPS.values() for choices in group.choices for choice in choices for name in choice}
table = "// a\\nTUNE(first, 1, 64, 2, 4, 8)\\nTUNE(second, 1, 64, 2, 4, 8)\\n"
print(json.dumps([sorted(names), tune.rewritten(table, -2, {"second": 32})]))
"""
    names, rewritten = json.loads(python_in_bench("-c", script))
    assert rewritten == "// a\nTUNE(first, 1, 64, 2, 4, 8)\nTUNE(second, 1, 64, 2, 32, 8)\n"
    table = "".join(path.read_text() for path in ROOT.glob("src/**/tuning.def"))
    assert [name for name in names if f"TUNE({name}," not in table] == []
