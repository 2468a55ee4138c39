"""Nested dicts, lists and tuples, with tensors or anything else as their leaves."""

from collections.abc import Callable, Iterable
from typing import Any

from ..core.basics import Size


def _is_sequence(tree: Any) -> bool:
    return isinstance(tree, list | tuple) and type(tree) is not Size


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    """The same nest, with the function's result in place of each leaf."""
    if isinstance(tree, dict):
        result = tree.copy()
        result.update({key: mapped(function, part) for key, part in tree.items()})
        return result
    if _is_sequence(tree):
        parts = [mapped(function, part) for part in tree]
        return getattr(tree, "_make", type(tree))(parts)
    return function(tree)


def leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    mapped(found.append, tree)
    return found


def filled(tree: Any, new_leaves: Iterable[Any]) -> Any:
    remaining = iter(new_leaves)
    return mapped(lambda _: next(remaining), tree)


def matched(given: Any, tree: Any, what: str, may_stop_early: bool = False) -> list[Any]:
    """The leaves of `given`, in the order of the tree's.

    With `may_stop_early`, one leaf of `given` may stand for a whole branch of the tree.
    """
    if isinstance(given, dict) and isinstance(tree, dict) and given.keys() == tree.keys():
        pairs = [(given[key], part) for key, part in tree.items()]
    elif _is_sequence(given) and _is_sequence(tree) and len(given) == len(tree):
        pairs = list(zip(given, tree, strict=True))
    elif not _is_nest(given) and (may_stop_early or not _is_nest(tree)):
        return [given] * len(leaves(tree))
    else:
        raise ValueError(
            f"{what} must be nested in the same way, but got {_outline(given)} for "
            f"{_outline(tree)}."
        )
    return [x for pair in pairs for x in matched(*pair, what, may_stop_early)]


def _is_nest(tree: Any) -> bool:
    return isinstance(tree, dict) or _is_sequence(tree)


def _outline(tree: Any) -> str:
    return f"{mapped(lambda _: ..., tree)!r:.200}".replace("Ellipsis", "*")
