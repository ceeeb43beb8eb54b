"""Writes docs/api.md from the description of the API."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

INTRODUCTION = """# C API

Generated from the headers by `make generate`. `<treadle.h>` includes the core's headers. A header named
`<treadle_NAME.h>` belongs to a library of its own, libtreadle_NAME."""

NAMES_IN_A_HEADING = 4


def prose(doc: str) -> str:
    """A comment as Markdown; indented lines stay aligned, as a block."""

    def escaped(line: str) -> str:
        return re.sub(r"`[^`]*`|([*<\[])", lambda match: "\\" + match[1] if match[1] else match[0], line)

    return "\n".join("  " + line if line.startswith("  ") else escaped(line) for line in doc.splitlines())


def sections(header: dict[str, Any]) -> Iterator[str]:
    yield f"## {PurePosixPath(header['path']).name}"
    yield prose(header["doc"])
    groups: list[list[dict[str, Any]]] = []
    for declaration in header["declarations"]:
        if not declaration.get("grouped"):
            groups.append([])
        groups[-1].append(declaration)
    for group in groups:
        names = [declaration["name"] for declaration in group if declaration["name"]]
        if names and names[0].startswith("WGPU"):
            continue
        if names:
            yield "### " + ", ".join(names[:NAMES_IN_A_HEADING]) + ", ..." * (len(names) > NAMES_IN_A_HEADING)
        yield prose(group[0]["doc"])
        if source := "\n".join(declaration["source"] for declaration in group):
            yield f"```c\n{source}\n```"


def page(api: dict[str, Any]) -> str:
    stems = [PurePosixPath(header["path"]).stem for header in api["headers"]]
    parts = [INTRODUCTION, " · ".join(f"[{stem}](#{stem}h)" for stem in stems)]
    parts += [part for header in api["headers"] for part in sections(header) if part]
    return "\n\n".join(parts) + "\n"
