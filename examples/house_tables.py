"""Reading Kaggle's two tables for house_prices.py. What cannot be read for certain is named."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd

AS_TEXT = {"header": None, "dtype": str, "keep_default_na": False, "skip_blank_lines": False}
ID_CELL = re.compile(r'(^|[,;\t|])[ \xa0"]*id[ \xa0"]*([,;\t|]|$)', re.IGNORECASE)
MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "-"]
NUMBER_LIKE = r"[^a-z]*\d(e[+-]?\d+|[^a-z]*)"  # 8450 and $8,450, but not the category 1Story


def read_tables(folder):
    """The houses of train.csv, their prices, and the houses of test.csv, all indexed by Id."""
    train = read_text(Path(folder, "train.csv"), known=["Id", "SalePrice"])
    test = read_text(Path(folder, "test.csv"), known=train.columns)
    require("train.csv", train, ["Id", "SalePrice"])
    require("test.csv", test, ["Id"])
    train, test = with_shared_features(train, test)
    numeric = [name for name in train if is_numeric(pd.concat([train[name], test.get(name)]))]
    train = with_numbers("train.csv", train, {"Id", "SalePrice", *numeric})
    test = with_numbers("test.csv", test, {"Id", *numeric})
    refuse("train.csv", train.SalePrice, ~(train.SalePrice > 0), "is not a price above 0")
    train, test = indexed("train.csv", train), indexed("test.csv", test)
    prices = train.pop("SalePrice")
    return train, prices, test


def with_shared_features(train, test):
    """A model can use a feature only if both files have it."""
    features = [name for name in train if name in test and name not in ("Id", "SalePrice", "")]
    if not features:
        raise ValueError("train.csv and test.csv have no feature in common. Check their names.")
    for file, table in {"train.csv": train, "test.csv": test}.items():
        for name in table.columns.difference(["Id", "SalePrice", "", *features]):
            print(f"Ignoring the column {name!r}, which only {file} has.")
    return train[["Id", *features, "SalePrice"]], test[["Id", *features]]


def read_text(path, known):
    """Every cell as lower-case text, so that pandas guesses at no column's type."""
    if not path.is_file():
        raise ValueError(f"{path} is missing. Name the folder with train.csv and test.csv.")
    advice = "Save it as CSV in UTF-8, with a line of column names and then a house a line."
    try:
        table = read_from_header(path.read_text(encoding="utf-8-sig").split("\n"))
    except (ValueError, csv.Error) as error:
        raise ValueError(f"Cannot read {path}: {error}. {advice}") from None
    short = table.isna().any(axis=1)
    table = table.fillna("").apply(lambda cells: cells.str.normalize("NFKC").str.strip())
    table = table.loc[(table != "").any(axis=1), (table != "").any()]
    if len(table) < 2:
        raise ValueError(f"{path} has no houses.")
    if (short := short[table.index]).any():
        raise ValueError(f"{path}, row {short.idxmax() + 1}, is not as long as the first. {advice}")
    spelling = {name.lower(): name for name in known}
    names = pd.Index([spelling.get(name.lower(), name) for name in table.iloc[0]])
    if names.has_duplicates:
        raise ValueError(f"{path} has two columns named {names[names.duplicated()][0]!r}. {advice}")
    table = table.iloc[1:].map(lambda cell: cell.lower().rstrip(".")).set_axis(names, axis=1)
    return table.mask(table.isin(MISSING))


def read_from_header(lines):
    """The column names are in the first line with a cell Id, below any title or Excel's "sep=;"."""
    start = next((i for i, line in enumerate(lines) if ID_CELL.search(line)), 0)
    cell = ID_CELL.search(lines[start])
    separator = (cell[2] or cell[1] or ",") if cell else None  # what stands beside it, or a guess
    text = io.StringIO("\n".join(lines[start:]))
    table = pd.read_csv(text, sep=separator, engine="python", **AS_TEXT)
    return table.set_axis(table.index + start)


def require(file, table, columns):
    if missing := [name for name in dict.fromkeys(columns) if name not in table]:
        raise ValueError(
            f"{file} has no column {', '.join(map(repr, missing[:5]))}. Both files need a column "
            "named Id, and train.csv also SalePrice."
        )


def is_numeric(cells):
    cells = cells.dropna()
    return cells.empty or cells.str.fullmatch(NUMBER_LIKE).mean() >= 0.5


def with_numbers(file, table, names):
    table = table.copy()
    for name in filter(names.__contains__, table.columns):
        cells, numbers = table[name], pd.to_numeric(table[name], errors="coerce").astype(float)
        refuse(
            file, cells, cells.notna() & ~np.isfinite(numbers), "is not a plain number, like 8450"
        )
        dotted = cells[cells.str.contains(".", regex=False, na=False)]
        if (grouped := dotted.str.fullmatch(r"[1-9]\d{0,2}\.\d{3}")).all():
            refuse(file, dotted, grouped, "may have a dot between thousands. Write 8450 or 8.45")
        table[name] = numbers
    return table


def indexed(file, table):
    ids = table.pop("Id")
    refuse(file, ids, (ids % 1 != 0) | ids.duplicated(), "is not a whole number used only once")
    return table.set_index(ids.astype("int64"))


def refuse(file, cells, wrong, reason):
    if wrong.any():
        row = wrong.idxmax()
        raise ValueError(f"{file}, row {row + 1}, column {cells.name}: '{cells[row]}' {reason}.")
