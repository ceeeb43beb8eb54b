"""Writes the extension's table of C functions. Usage: tabulate.py treadle.json functions.c.

A function is left out, and so called through ctypes, unless extension.h has a kind for each parameter.
"""

import json
import sys
from pathlib import Path
from typing import Any

# A C type's `parameter_kind`, and the member of `argument` that holds it.
SCALARS = {
    "td_dims": ("DIMS", "dims"),
    "td_dtype": ("DTYPE", "int32"),
    "bool": ("BOOL", "flag"),
    "double": ("DOUBLE", "real"),
    "int": ("INT32", "int32"),
    "int32_t": ("INT32", "int32"),
    "uint32_t": ("UINT32", "uint32"),
    "int64_t": ("INT64", "int64"),
    "uint64_t": ("UINT64", "uint64"),
    "size_t": ("UINT64", "uint64"),
}
POINTERS = {"td_tensor": "TENSOR", "td_context": "CONTEXT", "td_error": "ERROR", "void": "ADDRESS"}
C_TYPES = {"dims": "td_dims", "flag": "bool", "real": "double", "pointer": "void *"}
TENSOR = {"pointer": "td_tensor", "const": False}
MOST_PARAMETERS, LARGEST_DESCRIPTOR = 12, 1024


class Table:
    def __init__(self, declarations: list[dict[str, Any]]) -> None:
        self.declared = {declaration["name"]: declaration for declaration in declarations}
        self.definitions: dict[str, str] = {}
        self.rows: list[str] = []

    def form(self, kind: Any) -> tuple[str, str] | None:
        if isinstance(kind, str):
            return SCALARS.get("int" if kind not in SCALARS and self.is_a(kind, "enum") else kind)
        target = kind.get("pointer")
        if target == TENSOR:
            return "TENSORS" if kind["const"] else "OUTPUT", "pointer"
        if not isinstance(target, str):
            return None
        if target in POINTERS or self.is_a(target, "handle"):
            return POINTERS.get(target, "ADDRESS"), "pointer"
        return ("DESCRIPTOR", "pointer") if kind["const"] and self.is_descriptor(target) else None

    def is_a(self, name: str, kind: str) -> bool:
        return name in self.declared and self.declared[name]["kind"] == kind

    def is_descriptor(self, name: str) -> bool:
        if not self.is_a(name, "struct"):
            return False
        struct = self.declared[name]
        return bool(
            struct["fields"][0]["name"] == "struct_size"
            and struct["layout"]["64"]["size"] <= LARGEST_DESCRIPTOR
        )

    def descriptor(self, name: str) -> str:
        struct = self.declared[name]
        layout, rows = struct["layout"]["64"], ""
        for field, offset in zip(struct["fields"][1:], layout["offsets"][1:], strict=True):
            form = self.form(field["type"])
            if form and (form[0] == "TENSOR" or form[1] != "pointer"):
                rows += f'{{"{field["name"]}", KIND_{form[0]}, {offset}}}, '
        self.definitions[name] = f"static const descriptor_field fields_of_{name}[] = {{{rows}{{0}}}};"
        return f"{layout['size']}, fields_of_{name}"

    def thunk(self, result: str, members: list[str]) -> str:
        """Functions of one signature share the code that calls them."""
        name = "_".join(["call", result, *members])
        types = ", ".join(C_TYPES.get(member, f"{member}_t") for member in members)
        values = ", ".join(f"arguments[{place}].{member}" for place, member in enumerate(members))
        returns, cast = ("void *", "") if result == "tensor" else ("int32_t", "(void *)(intptr_t)")
        self.definitions[name] = (
            f"static void *{name}(any_function address, const argument *arguments) {{\n"
            f"    return {cast}(({returns} (*)({types}))address)({values});\n}}"
        )
        return name

    def add(self, function: dict[str, Any]) -> None:
        types = [parameter["type"] for parameter in function["parameters"]]
        forms = [form for form in map(self.form, types) if form]
        kinds = [kind for kind, _ in forms]
        result = "tensor" if function["returns"] == TENSOR else "status"
        if not 0 < len(types) == len(forms) <= MOST_PARAMETERS or "variadic" in function:
            return
        if result == "status" and (function["returns"] != "td_status" or "ERROR" not in kinds):
            return
        if kinds.count("TENSORS") > 1 or kinds.count("DESCRIPTOR") > 1:
            return
        if "TENSORS" in kinds and types[(after := kinds.index("TENSORS") + 1) : after + 1] == ["size_t"]:
            kinds[after] = "COUNT"
        descriptor = "0, NULL"
        if "DESCRIPTOR" in kinds:
            descriptor = self.descriptor(types[kinds.index("DESCRIPTOR")]["pointer"])
        thunk = self.thunk(result, [member for _, member in forms])
        parameters = ", ".join(f"KIND_{kind}" for kind in kinds)
        gives_tensor = json.dumps(result == "tensor")
        self.rows.append(
            f'    {{"{function["name"]}", {thunk}, {gives_tensor}, {{{parameters}}}, {descriptor}, NULL}},'
        )


def main(description: Path, output: Path) -> None:
    headers = json.loads(description.read_bytes())["headers"]
    declarations = [
        each for header in headers if header["library"] == "treadle" for each in header["declarations"]
    ]
    table = Table(declarations)
    for declaration in declarations:
        if declaration["kind"] == "function":
            table.add(declaration)
    opening = ["// Generated by tabulate.py.", '#include "extension.h"', *table.definitions.values()]
    output.write_text("\n".join([*opening, "c_function c_functions[] = {", *table.rows, "    {0},", "};\n"]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
