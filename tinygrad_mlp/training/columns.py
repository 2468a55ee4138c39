"""A table's columns are matched by name with those that the model was first trained on."""

from typing import Any

from ..nn import Module


def names_of(table: Any) -> list[Any] | None:
    """The column names of a DataFrame, or None for data without any."""
    return list(table.columns) if hasattr(table, "columns") else None


def in_order(table: Any, known: list[Any] | None, what: str) -> Any:
    """The table with its columns in the known order. Data without names goes by position."""
    names = names_of(table)
    if names is None or known is None or names == known:
        return table
    if set(names) == set(known) and len(set(names)) == len(names) == len(known):
        return table[known]
    if not all(any(isinstance(name, str) for name in side) for side in (names, known)):
        return table  # pandas numbers the columns of a table that was given no names
    missing, extra = set(known) - set(names), set(names) - set(known)
    faults = [f"lacks {sorted(missing, key=str)[:5]}"] * bool(missing)
    faults += [f"also has {sorted(extra, key=str)[:5]}"] * bool(extra)
    raise ValueError(
        f"The columns of {what} are not those that the model was trained on: it "
        f"{' and '.join(faults) or 'repeats a name'}. Give it the same columns, or pass "
        "`.to_numpy()` to match them by position."
    )


def known_to(model: Module) -> dict[str, list[Any] | None]:
    """The names of the columns of "x" and of "y" that `fit` noted on the model."""
    return dict(getattr(model, "_fit_columns", {}))
