"""Describes the public headers as data, with libclang. docs/bindings.md has the format."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from clang.cindex import Cursor, CursorKind, Diagnostic, Index, TokenKind, TranslationUnit, Type, TypeKind

Json = dict[str, Any]

# Every 64-bit platform lays these structs out alike, since the headers use no `long`.
TARGETS = {"64": "x86_64-unknown-linux-gnu", "wasm32": "wasm32-unknown-wasi"}

# The three standard headers that ours may include, so that no result depends on the machine's C library.
STANDARD_FOLDER = "/treadle-standard-headers"
STANDARD_HEADERS = {
    "stdbool.h": "#define bool _Bool\n#define true 1\n#define false 0\n",
    "stddef.h": "typedef __SIZE_TYPE__ size_t;\ntypedef __PTRDIFF_TYPE__ ptrdiff_t;\n",
    "stdint.h": "".join(
        f"typedef __{name.upper()}_TYPE__ {name}_t;\n#define {name.upper()}_MAX __{name.upper()}_MAX__\n"
        for name in (f"{sign}int{width}" for sign in ("", "u") for width in (8, 16, 32, 64, "ptr"))
    )
    + "#define INT32_MIN (-INT32_MAX - 1)\n#define INT64_MIN (-INT64_MAX - 1)\n",
}
FIRST_HEADERS = ["treadle/base.h", "treadle/context.h", "treadle/tensor.h", "treadle/variable.h"]
TAGS = {CursorKind.STRUCT_DECL: "struct", CursorKind.UNION_DECL: "union", CursorKind.ENUM_DECL: "enum"}


class HeaderError(Exception):
    """A header that does not compile."""


def parse(paths: list[Path], folder: Path, target: str, epilogue: str = "") -> TranslationUnit:
    source = "".join(f'#include "{path.as_posix()}"\n' for path in paths) + epilogue
    files = [
        (f"{STANDARD_FOLDER}/{name}", f"#pragma once\n{text}") for name, text in STANDARD_HEADERS.items()
    ]
    flags = [
        "-std=c11",
        f"--target={target}",
        "-nostdinc",
        "-ferror-limit=0",
        f"-I{STANDARD_FOLDER}",
        f"-I{folder}",
    ]
    options = TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD
    return Index.create().parse("all.c", flags, [("all.c", source), *files], options)


def errors_in(unit: TranslationUnit) -> list[Diagnostic]:
    return [found for found in unit.diagnostics if found.severity >= Diagnostic.Error]


def integer_values(paths: list[Path], folder: Path, macros: list[str]) -> dict[str, int]:
    """The macros that are integer constants. Each becomes an enumerator, on a line of its own."""
    probes = "".join(
        f"enum : long long {{ value_of_{name} = (long long)(({name}) | 0), sign_of_{name} = ({name}) > 0 }};\n"
        for name in macros
    )
    unit = parse(paths, folder, TARGETS["64"], probes)
    refused = {error.location.line for error in errors_in(unit)}
    values = {}
    for cursor in unit.cursor.get_children():
        is_probe = cursor.kind == CursorKind.ENUM_DECL and cursor.location.file.name == "all.c"
        if is_probe and cursor.location.line not in refused:
            value, is_positive = cursor.get_children()
            number = value.enum_value % 2**64 if is_positive.enum_value else value.enum_value
            values[value.spelling.removeprefix("value_of_")] = number
    return values


def comment_text(comment: str | None) -> str:
    lines = (line.strip().lstrip("/").removeprefix("<") for line in (comment or "").splitlines())
    return "\n".join(line.removeprefix(" ") for line in lines)


def type_of(kind: Type, declarator: Cursor, *, decays: bool = False) -> Any:
    """`declarator` has the names of the parameters, if the type is a pointer to a function."""
    if kind.kind == TypeKind.POINTER:
        target = kind.get_pointee()
        if target.kind == TypeKind.FUNCTIONPROTO:
            return signature(target, declarator)
        return {"pointer": type_of(target, declarator), "const": target.is_const_qualified()}
    if kind.kind in (TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY):
        element = type_of(kind.element_type, declarator)
        if decays:
            return {"pointer": element, "const": kind.get_canonical().is_const_qualified()}
        return {"array": element, "length": max(kind.get_array_size(), 0)}
    if kind.get_declaration().is_anonymous():
        return "anonymous"
    words = [word for word in kind.spelling.split() if word not in ("const", "volatile", *TAGS.values())]
    return " ".join(words).replace("_Bool", "bool")


def signature(kind: Type, declarator: Cursor) -> Json:
    parameters = [child for child in declarator.get_children() if child.kind == CursorKind.PARM_DECL]
    return {
        "returns": type_of(kind.get_result(), declarator),
        "parameters": [
            {
                "name": parameter.spelling or f"argument{place}",
                "type": type_of(parameter.type, parameter, decays=True),
            }
            for place, parameter in enumerate(parameters)
        ],
        **({"variadic": True} if kind.kind == TypeKind.FUNCTIONPROTO and kind.is_function_variadic() else {}),
    }


def tag_details(tag: Cursor, name: str, layouts: dict[str, Json]) -> Json:
    if not tag.is_definition():
        return {"kind": "handle", "name": name}
    if tag.kind == CursorKind.ENUM_DECL:
        values = [
            {"name": value.spelling, "value": value.enum_value, "doc": comment_text(value.raw_comment)}
            for value in tag.get_children()
        ]
        return {"kind": "enum", "name": name, "values": values}
    fields = [
        {"name": field.spelling, "type": type_of(field.type, field), "doc": comment_text(field.raw_comment)}
        for field in tag.type.get_fields()
    ]
    return {"kind": TAGS[tag.kind], "name": name, "fields": fields, "layout": layouts[tag.get_usr()]}


def details(cursor: Cursor, layouts: dict[str, Json], constants: dict[str, int]) -> Json | None:
    """What a declaration of its kind has; None for what is only plumbing."""
    name = cursor.spelling
    if cursor.kind == CursorKind.MACRO_DEFINITION:
        if name in constants:
            return {"kind": "constant", "name": name, "value": constants[name]}
        return {"kind": "macro", "name": name} if name.startswith("TD_") and name != "TD_API" else None
    if cursor.kind == CursorKind.FUNCTION_DECL:
        kind = "inline" if cursor.is_definition() else "function"
        return {"kind": kind, "name": name, **signature(cursor.type, cursor)}
    if cursor.kind in TAGS:
        return tag_details(cursor, "" if cursor.is_anonymous() else name, layouts)
    if cursor.kind != CursorKind.TYPEDEF_DECL:
        return None
    tag = cursor.underlying_typedef_type.get_declaration()
    if tag.kind in TAGS:
        is_defined_apart = tag.is_definition() and not encloses(cursor, tag)
        return None if is_defined_apart else tag_details(tag, name, layouts)
    aliased = type_of(cursor.underlying_typedef_type, cursor)
    if isinstance(aliased, dict) and "returns" in aliased:
        return {"kind": "callback", "name": name, **aliased}
    return {"kind": "alias", "name": name, "type": aliased}


def encloses(outer: Cursor, inner: Cursor) -> bool:
    is_same_file = outer.location.file.name == inner.location.file.name
    return bool(is_same_file and outer.extent.start.offset < inner.location.offset <= outer.extent.end.offset)


def layouts_in(units: dict[str, TranslationUnit]) -> dict[str, Json]:
    """Each struct's size and offsets on each target, by its USR."""
    layouts: dict[str, Json] = {}
    for target, unit in units.items():
        for cursor in unit.cursor.get_children():
            if cursor.kind in (CursorKind.STRUCT_DECL, CursorKind.UNION_DECL) and cursor.is_definition():
                offsets = [field.get_field_offsetof() // 8 for field in cursor.type.get_fields()]
                layout = {"size": cursor.type.get_size(), "offsets": offsets}
                layouts.setdefault(cursor.get_usr(), {})[target] = layout
    return layouts


class Header:
    """One file's text, and the comments that stand on lines of their own."""

    def __init__(self, path: Path, unit: TranslationUnit) -> None:
        self.lines = ["", *path.read_text("utf-8").splitlines(), ""]  # Lines count from 1.
        tokens = unit.get_tokens(extent=unit.get_extent(path.as_posix(), (0, path.stat().st_size)))
        self.comments = {
            token.location.line
            for token in tokens
            if token.kind == TokenKind.COMMENT and token.location.column == 1
        }

    def comment_above(self, line: int) -> str:
        first = line
        while first - 1 in self.comments:
            first -= 1
        return comment_text("\n".join(self.lines[first:line]))

    def opening_comment(self) -> str:
        return self.comment_above(next(n for n in range(1, len(self.lines)) if n not in self.comments))

    def declarations(self, found: list[tuple[Cursor, Json]]) -> Iterator[Json]:
        """A comment also serves the declarations that follow it without a blank line."""
        previous_end, doc = found[0][0].extent.start.line if found else 0, ""
        for cursor, declaration in found:
            start, end = cursor.extent.start.line, cursor.extent.end.line
            for line in range(previous_end + 1, start):
                if line - 1 in self.comments and not self.lines[line]:
                    yield {"kind": "note", "name": "", "doc": self.comment_above(line), "source": ""}
            is_grouped = start == previous_end + 1
            doc = doc if is_grouped else self.comment_above(start)
            source = "\n".join(self.lines[start : end + 1]).removeprefix("TD_API ")
            yield declaration | {"doc": doc, "source": source} | ({"grouped": True} if is_grouped else {})
            previous_end = end


def describe(folder: Path) -> Json:
    """The description of every header under `folder`, the core's first."""
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.h"))
    names.sort(key=lambda name: [*FIRST_HEADERS, name].index(name))
    paths = [folder / name for name in names]
    units = {name: parse(paths, folder, target) for name, target in TARGETS.items()}
    unit = units["64"]
    if errors := errors_in(unit):
        raise HeaderError("\n".join(map(str, errors)))

    cursors: dict[Path, list[Cursor]] = {path: [] for path in paths}
    for cursor in unit.cursor.get_children():
        if cursor.location.file and (path := Path(cursor.location.file.name).resolve()) in cursors:
            cursors[path].append(cursor)
    macros = [
        c.spelling for found in cursors.values() for c in found if c.kind == CursorKind.MACRO_DEFINITION
    ]
    constants = integer_values(paths, folder, [name for name in macros if name.startswith("TD_")])
    layouts = layouts_in(units)

    headers, seen = [], set()
    for name, path in zip(names, paths, strict=True):
        owners = [c for c in cursors[path] if c.kind in (CursorKind.TYPEDEF_DECL, CursorKind.FUNCTION_DECL)]
        found = []
        for cursor in sorted(cursors[path], key=lambda c: c.extent.start.offset):
            if cursor.kind in TAGS and any(encloses(owner, cursor) for owner in owners):
                continue
            if (declaration := details(cursor, layouts, constants)) and declaration["name"] not in seen:
                seen |= {declaration["name"]} - {""}
                found.append((cursor, declaration))
        header = Header(path, unit)
        if found:
            headers.append(
                {
                    "path": name,
                    "library": path.stem if name.startswith("treadle_") else "treadle",
                    "doc": header.opening_comment(),
                    "declarations": list(header.declarations(found)),
                }
            )
    return {"headers": headers}
