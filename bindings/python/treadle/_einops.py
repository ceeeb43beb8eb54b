"""Treadle's arrays in einops, which finds a backend among the subclasses of its own."""

from typing import Any

from einops._backends import AbstractBackend

import treadle as td


class TreadleBackend(AbstractBackend):  # type: ignore[misc]
    framework_name = "treadle"

    def is_appropriate_type(self, tensor: Any) -> bool:
        return isinstance(tensor, td.Array)

    def stack_on_zeroth_dimension(self, tensors: list[Any]) -> Any:
        return tensors[0]._adopt(td.stack(tensors))

    def concat(self, tensors: list[Any], axis: int) -> Any:
        return tensors[0]._adopt(td.concat(tensors, axis=axis))

    def tile(self, x: Any, repeats: tuple[int, ...]) -> Any:
        return x._adopt(td.tile(x, repeats))

    def add_axis(self, x: Any, new_position: int) -> Any:
        return x._adopt(td.expand_dims(x, new_position))

    def is_float_type(self, x: Any) -> bool:
        return td.isdtype(x.dtype, "real floating")

    def einsum(self, pattern: str, *x: Any) -> Any:
        return x[0]._adopt(td.einsum(pattern, *x))
