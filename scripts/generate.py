"""Writes the committed files that come from the public headers, and prints the paths of those that changed.

With --check it writes nothing, and fails if one is out of date.
"""

import argparse
import json
import runpy
import sys
from pathlib import Path
from typing import Any

import reference
from describe import HeaderError, describe

ROOT = Path(__file__).resolve().parents[1]


def as_json(api: dict[str, Any]) -> str:
    """One declaration to a line, so that a change to the API is a short diff."""
    headers = []
    for header in api["headers"]:
        opening = json.dumps(header | {"declarations": []}).removesuffix("]}")
        lines = ",\n".join(f" {json.dumps(declaration)}" for declaration in header["declarations"])
        headers.append(f"{opening}\n{lines}\n]}}")
    return '{"headers": [\n' + ",\n".join(headers) + "\n]}\n"


def generated_files() -> dict[str, str]:
    api = describe(ROOT / "include")
    files = {"include/treadle.json": as_json(api), "docs/api.md": reference.page(api)}
    for script in sorted(ROOT.glob("bindings/*/generate.py")):
        files |= runpy.run_path(str(script))["files"](api)
    return files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    only_checks = parser.parse_args().check
    try:
        files = generated_files()
    except HeaderError as error:
        sys.exit(str(error))
    stale = [
        name
        for name, text in files.items()
        if not (ROOT / name).exists() or (ROOT / name).read_text("utf-8") != text
    ]
    if only_checks and stale:
        sys.exit(f'{", ".join(stale)}: out of date; run "make generate"')
    for name in stale:
        (ROOT / name).write_text(files[name], "utf-8", newline="\n")
        print(name)


if __name__ == "__main__":
    main()
