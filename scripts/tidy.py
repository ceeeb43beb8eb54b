"""Runs clang-tidy on every C file that a build compiles. Usage: tidy.py BUILD JOBS."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def main(build: Path, jobs: int) -> int:
    commands = json.loads((build / "compile_commands.json").read_text())
    files = sorted({entry["file"] for entry in commands if build not in Path(entry["file"]).parents})

    def findings(file: str) -> str:
        command = ["clang-tidy", "--quiet", "--extra-arg=-Wno-error", "-p", str(build), file]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        return result.stdout + result.stderr if result.returncode else ""

    with ThreadPoolExecutor(jobs) as pool:
        reports = [report for report in pool.map(findings, files) if report]
    print(*reports, f"clang-tidy: findings in {len(reports)} of {len(files)} files", sep="\n")
    return 1 if reports else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), int(sys.argv[2])))
