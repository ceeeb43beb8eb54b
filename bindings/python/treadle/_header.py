"""Reads the public C headers into ctypes declarations, so that the binding cannot drift from them.

It knows only the plain C that those headers use: numeric macros, enums, structs, callback types and
TD_API functions.
"""

import ctypes
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

_SCALARS: dict[str, Any] = {
    "void": None,
    "bool": ctypes.c_bool,
    "char": ctypes.c_char,
    "int": ctypes.c_int,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    "size_t": ctypes.c_size_t,
    **{f"{sign}int{n}_t": getattr(ctypes, f"c_{sign}int{n}") for sign in ("", "u") for n in (8, 16, 32, 64)},
}

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_MACRO = re.compile(r"#define (TD_\w+) (-?\w+)\s*\n")
_DIRECTIVE = re.compile(r"^#[^\n]*", re.MULTILINE)
_ENUM = re.compile(r"typedef enum \w+ \{([^}]*)\} (\w+);")
_STRUCT = re.compile(r"typedef struct \w+ \{([^}]*)\} (\w+);")
_CALLBACK = re.compile(r"typedef ([\w *]+)\(\*(\w+)\)\(([^)]*)\);")
_FUNCTION = re.compile(r"TD_API ([\w *]+?)(\w+)\(([^)]*)\);")
_CALLBACK_FIELD = re.compile(r"([\w *]+)\(\*(\w+)\)\(([^)]*)\)")
_VARIABLE = re.compile(r"(.*?)(\w+)(?:\[(\w+)\])?")


class Variable(NamedTuple):
    """A parameter or a field. `type` has no qualifiers or spaces, as in "td_tensor**"."""

    type: str
    name: str
    length: str | None = None
    is_const: bool = False


class Signature(NamedTuple):
    result: str
    parameters: list[Variable]


def _type_name(text: str) -> str:
    return re.sub(r"\b(const|struct)\b| ", "", text)


def _variable(text: str) -> Variable:
    match = _VARIABLE.fullmatch(text.strip())
    assert match, f"cannot read the C declaration {text!r}"
    return Variable(_type_name(match[1]), match[2], match[3], "const" in match[1])


def _signature(result: str, parameters: str) -> Signature:
    variables = [_variable(text) for text in parameters.split(",") if text.strip() != "void"]
    decayed = [v._replace(type=v.type + "*") if v.length else v for v in variables]
    return Signature(_type_name(result), decayed)


class _Descriptor(ctypes.Structure):
    """A struct that starts with its own size."""

    def __init__(self, **fields: Any) -> None:
        super().__init__(ctypes.sizeof(self), **fields)


class Headers:
    """The declarations of every header under a folder."""

    def __init__(self, folder: Path) -> None:
        text = "\n".join(path.read_text("utf-8") for path in sorted(folder.rglob("*.h")))
        text = _COMMENT.sub("", text)
        self.constants = {"INT64_MIN": -(2**63), "INT64_MAX": 2**63 - 1}
        for name, value in _MACRO.findall(text):
            self.constants[name] = self._number(value)
        text = " ".join(_DIRECTIVE.sub("", text).split())

        self._types = dict(_SCALARS)
        for body, name in _ENUM.findall(text):
            self._types[name] = ctypes.c_int
            for member, value in re.findall(r"(\w+) = ([^,]+)", body):
                self.constants[member] = self._number(value)
        self.callbacks = {name: _signature(result, rest) for result, name, rest in _CALLBACK.findall(text)}
        self.structs = {name: list(self._fields(name, body)) for body, name in _STRUCT.findall(text)}
        self.functions = {name: _signature(result, rest) for result, name, rest in _FUNCTION.findall(text)}

    def _number(self, text: str) -> int:
        value, _, shift = (part.strip() for part in text.partition("<<"))
        number = self.constants[value] if value in self.constants else int(value.rstrip("u"), 0)
        return number << int(shift or 0)

    def _fields(self, struct: str, body: str) -> Iterator[Variable]:
        for declaration in map(str.strip, body.split(";")[:-1]):
            if callback := _CALLBACK_FIELD.fullmatch(declaration):
                name = f"{struct}.{callback[2]}"
                self.callbacks[name] = _signature(callback[1], callback[3])
                yield Variable(name, callback[2])
            else:
                first, *others = declaration.split(",")
                yield (field := _variable(first))
                yield from (_variable(f"{field.type.rstrip('*')} {other}") for other in others)

    def declares_type(self, name: str) -> bool:
        return name in self._types or name in self.structs or name in self.callbacks

    def ctype(self, name: str) -> Any:
        """The ctypes type for a C type. Opaque handles are plain addresses."""
        if name not in self._types:
            # Of two threads that get here together, both must end up with the same class.
            self._types.setdefault(name, self._make_type(name))
        return self._types[name]

    def _make_type(self, name: str) -> Any:
        if name == "char*":
            return ctypes.c_char_p
        if name.endswith("*"):
            target = name[:-1]
            is_known = target.endswith("*") or (target != "void" and self.declares_type(target))
            return ctypes.POINTER(self.ctype(target)) if is_known else ctypes.c_void_p
        if name in self.callbacks:
            result, parameters = self.callbacks[name]
            return ctypes.CFUNCTYPE(self.ctype(result), *(self.ctype(p.type) for p in parameters))
        fields = [
            (f.name, self.ctype(f.type) * self._number(f.length) if f.length else self.ctype(f.type))
            for f in self.structs[name]
        ]
        base = _Descriptor if fields[0][0] == "struct_size" else ctypes.Structure
        return type(name, (base,), {"_fields_": fields})
