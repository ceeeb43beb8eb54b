"""Nested tuples, lists and dicts, as the transforms and the optimizers take them. None holds nothing."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

from . import errors


class Structure(NamedTuple):
    """A container without its leaves. In place of a leaf stands None."""

    kind: type
    keys: tuple[Hashable, ...]
    children: "tuple[Structure | None, ...]"


def _structure(tree: Any, leaves: list[Any]) -> Structure | None:
    if isinstance(tree, dict):
        return Structure(type(tree), tuple(tree), tuple([_structure(x, leaves) for x in tree.values()]))
    if isinstance(tree, tuple | list) or tree is None:
        return Structure(type(tree), (), tuple([_structure(x, leaves) for x in tree or ()]))
    leaves.append(tree)
    return None


def flatten(tree: Any) -> tuple[list[Any], Structure | None]:
    leaves: list[Any] = []
    return leaves, _structure(tree, leaves)


def _build(structure: Structure | None, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind: Any = structure.kind
    children = [_build(child, leaves) for child in structure.children]
    if issubclass(kind, dict):
        mapping = kind()
        mapping.update(zip(structure.keys, children, strict=True))
        return mapping
    if kind is type(None):
        return None
    return kind(*children) if hasattr(kind, "_fields") else kind(children)


def unflatten(structure: Structure | None, leaves: Iterable[Any]) -> Any:
    return _build(structure, iter(leaves))


def _count(structure: Structure | None) -> int:
    return 1 if structure is None else sum(map(_count, structure.children))


def _outline(tree: Any) -> str:
    if isinstance(tree, dict):
        return f"a dict with the keys {list(tree)}"
    return f"a sequence of {len(tree)}" if isinstance(tree, tuple | list) else type(tree).__name__


def leaves_like(name: str, structure: Structure | None, tree: Any, *, spreads: bool = False) -> list[Any]:
    """What `tree` has for each leaf of `structure`; `name` is for the message if they do not match.

    None serves for a whole container, and if it `spreads`, so does any other leaf.
    """
    is_container = isinstance(tree, dict | tuple | list)
    if not is_container and (structure is None or tree is None or spreads):
        return [tree] * _count(structure)
    if structure is not None and isinstance(tree, dict) == issubclass(structure.kind, dict):
        keys: Any = structure.keys if isinstance(tree, dict) else range(len(structure.children))
        if is_container and set(tree if isinstance(tree, dict) else range(len(tree))) == set(keys):
            return [
                leaf
                for key, child in zip(keys, structure.children, strict=True)
                for leaf in leaves_like(f"{name}[{key!r}]", child, tree[key], spreads=spreads)
            ]
    expected = "one value" if structure is None else _outline(unflatten(structure, range(_count(structure))))
    raise errors.ArgumentError(f"{name} is {_outline(tree)}, but must be {expected}")
