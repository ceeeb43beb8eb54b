"""The description of the C API, include/treadle.json, as ctypes declarations."""

import ctypes
import json
from collections.abc import Container
from pathlib import Path
from typing import Any, NamedTuple

_SCALARS: dict[str, Any] = {
    "void": None,
    "bool": ctypes.c_bool,
    "char": ctypes.c_char,
    "unsigned char": ctypes.c_ubyte,
    "int": ctypes.c_int,
    "unsigned int": ctypes.c_uint,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    "size_t": ctypes.c_size_t,
    "uintptr_t": ctypes.c_size_t,
    "ptrdiff_t": ctypes.c_ssize_t,
    "intptr_t": ctypes.c_ssize_t,
    **{f"{sign}int{n}_t": getattr(ctypes, f"c_{sign}int{n}") for sign in ("", "u") for n in (8, 16, 32, 64)},
}


class Variable(NamedTuple):
    """A parameter or a field. `type` has no qualifiers, as in "td_tensor**"; `length` is an array's."""

    type: str
    name: str
    length: int | None = None
    is_const: bool = False


class Signature(NamedTuple):
    result: str
    parameters: list[Variable]


class _Descriptor(ctypes.Structure):
    """A struct that starts with its own size."""

    def __init__(self, **fields: Any) -> None:
        super().__init__(ctypes.sizeof(self), **fields)


class Headers:
    """The declarations of every library's headers, or of those of some `libraries`."""

    def __init__(self, description: Path, libraries: Container[str] | None = None) -> None:
        self.constants: dict[str, int] = {}
        self.callbacks: dict[str, Signature] = {}
        self.functions: dict[str, Signature] = {}
        self.structs: dict[str, list[Variable]] = {}
        self.library_of: dict[str, str] = {}
        self._aliases: dict[str, Variable] = {}
        self._unions: set[str] = set()
        self._types = dict(_SCALARS)
        for header in json.loads(description.read_bytes())["headers"]:
            if libraries is None or header["library"] in libraries:
                for declaration in header["declarations"]:
                    self._add(declaration, header["library"])

    def _add(self, declaration: dict[str, Any], library: str) -> None:
        name = declaration["name"]
        match declaration["kind"]:
            case "function":
                self.functions[name], self.library_of[name] = self._signature(name, declaration), library
            case "callback":
                self.callbacks[name] = self._signature(name, declaration)
            case "constant":
                self.constants[name] = declaration["value"]
            case "enum":
                self._types[name] = ctypes.c_int
                self.constants |= {member["name"]: member["value"] for member in declaration["values"]}
            case "alias":
                self._aliases[name] = self._variable(name, name, declaration["type"])
            case "struct" | "union" as kind:
                self.structs[name] = [
                    self._variable(name, f["name"], f["type"]) for f in declaration["fields"]
                ]
                if kind == "union":
                    self._unions.add(name)

    def _signature(self, owner: str, function: dict[str, Any]) -> Signature:
        parameters = [self._variable(owner, p["name"], p["type"]) for p in function["parameters"]]
        return Signature(self._variable(owner, "", function["returns"]).type, parameters)

    def _variable(self, owner: str, name: str, kind: Any) -> Variable:
        if isinstance(kind, str):
            return Variable(kind, name)
        if "pointer" in kind:
            target = self._variable(owner, name, kind["pointer"])
            return Variable(f"{target.type}*", name, None, kind["const"] or target.is_const)
        if "array" in kind:  # One of several axes is flattened.
            element = self._variable(owner, name, kind["array"])
            return element._replace(length=kind["length"] * (element.length or 1))
        self.callbacks[f"{owner}.{name}"] = self._signature(f"{owner}.{name}", kind)
        return Variable(f"{owner}.{name}", name)

    def declares_type(self, name: str) -> bool:
        return any(name in known for known in (self._types, self.structs, self.callbacks, self._aliases))

    def ctype(self, name: str) -> Any:
        """The ctypes type for a C type. Opaque handles, and pointers to recursive structs, are plain addresses."""
        if name not in self._types:
            # Of two threads that get here together, both must end up with the same class.
            self._types.setdefault(name, self._make_type(name))
        return self._types[name]

    def _field_type(self, field: Variable) -> Any:
        return self.ctype(field.type) if field.length is None else self.ctype(field.type) * field.length

    def _is_recursive(self, struct: str) -> bool:
        """Whether the struct's definition mentions the struct, however indirectly."""
        seen, pending = set[str](), [struct]
        while pending:
            name = pending.pop()
            result, parameters = self.callbacks.get(name) or ("void", self.structs.get(name, []))
            mentioned = {kind.rstrip("*") for kind in (result, *(each.type for each in parameters))} - seen
            seen |= mentioned
            pending += mentioned
        return struct in seen

    def _make_type(self, name: str) -> Any:
        if name == "char*":
            return ctypes.c_char_p
        if name.endswith("*"):
            target = name[:-1]
            is_known = target.endswith("*") or (
                target != "void" and self.declares_type(target) and not self._is_recursive(target)
            )
            return ctypes.POINTER(self.ctype(target)) if is_known else ctypes.c_void_p
        if name in self._aliases:
            return self._field_type(self._aliases[name])
        if name in self.callbacks:
            result, parameters = self.callbacks[name]
            return ctypes.CFUNCTYPE(self.ctype(result), *(self.ctype(p.type) for p in parameters))
        fields = [(field.name, self._field_type(field)) for field in self.structs[name]]
        base = _Descriptor if fields[0][0] == "struct_size" else ctypes.Structure
        return type(name, (ctypes.Union if name in self._unions else base,), {"_fields_": fields})
