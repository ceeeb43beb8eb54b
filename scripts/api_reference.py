"""Writes docs/api.md from the public headers."""

import re
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/api.md"
INTRODUCTION = """# C API

Generated from the headers by `scripts/api_reference.py`. `<treadle.h>` includes all of them but `<treadle_io.h>`.
"""

# Include guards, includes and everything that only a C++ compiler sees.
PLUMBING = re.compile(
    r"^#ifdef __cplusplus\n.*?^#(endif|else)\n|^#if defined\(_WIN32.*?^#endif\n|^#(ifndef|endif|include)[^\n]*\n"
    r"|^#define TREADLE_\w+\n|^// webgpu.h's handles.*?\n\n",
    re.MULTILINE | re.DOTALL,
)
DECLARED = re.compile(
    r"^(?:#define |typedef [\w *]+\(\*|\} |\w[\w *]*?)((?:td|TD)_\w+)(?=[(;)]| \(?[\dI(])", re.MULTILINE
)


def prose(lines: list[str]) -> str:
    """Comment lines as Markdown; indented ones stay aligned, as a block."""
    texts = [re.sub(r"^/{2,3} ?", "", line) for line in lines]
    escaped = (
        re.sub(r"`[^`]*`|([*<\[])", lambda m: m[0] if not m[1] else "\\" + m[1], text) for text in texts
    )
    return "\n".join(
        "  " + raw if raw.startswith("  ") else text for raw, text in zip(texts, escaped, strict=True)
    )


def sections(path: Path) -> Iterator[str]:
    yield f"## {path.name}"
    for paragraph in PLUMBING.sub("", path.read_text("utf-8")).strip().split("\n\n"):
        lines = paragraph.strip("\n").splitlines()
        comment = next((i for i, line in enumerate(lines) if not line.startswith("//")), len(lines))
        code = "\n".join(lines[comment:]).replace("TD_API ", "")
        if names := list(dict.fromkeys(DECLARED.findall(code))):
            yield "### " + ", ".join(names[:4]) + (", ..." if len(names) > 4 else "")
        if comment:
            yield prose(lines[:comment])
        if code:
            yield f"```c\n{code}\n```"


def page() -> str:
    first = ["base.h", "context.h", "tensor.h", "variable.h"]
    paths = sorted(
        ROOT.glob("include/treadle/*.h"), key=lambda p: (first.index(p.name) if p.name in first else 9, p)
    )
    paths.append(ROOT / "include/treadle_io.h")
    contents = " · ".join(f"[{path.stem}](#{path.stem}h)" for path in paths)
    text = "\n\n".join([INTRODUCTION.strip(), contents, *(part for path in paths for part in sections(path))])
    return text + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
