"""A table that is not one event a row is refused, and tables that only resemble one are read."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import penchant as pc
from tests.tables.helpers import write_workbook

FILES = Path(__file__).with_name("files")
RNG = np.random.default_rng(0)
FILMS = ["Alien", "Brazil", "Casablanca", "Dune", "Eraserhead", "Fargo"]
USERS = [f"u{n}" for n in range(12)]
LISTS = {user: RNG.permutation(FILMS)[: 1 + n % 4].tolist() for n, user in enumerate(USERS)}
TRIPLES = {user: RNG.permutation(FILMS)[:3].tolist() for user in USERS}
DENSE = pd.DataFrame(RNG.integers(1, 6, (12, 6)), pd.Index(USERS, name="user"), FILMS)
SPARSE = DENSE.where(RNG.random((12, 6)) < 0.6)
NUMBERED = SPARSE.set_axis(range(101, 107), axis=1).set_axis(pd.Index(range(12), name="userId"))


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def in_cells(header, spell, lists=LISTS):
    return header + lines(((user, spell(items)) for user, items in lists.items()), "\t")


def codes(items):
    return [str(100 + FILMS.index(item)) for item in items]


GRIDS = {
    "dense": DENSE,
    "sparse": SPARSE,
    "items as rows": SPARSE.T.rename_axis("item"),
    "baskets": (DENSE > 3).astype(int),
    "truths": DENSE > 3,
    "marks": DENSE.map(lambda rating: "x" if rating > 3 else None),
    "numbered": NUMBERED,
    "two numbered items": NUMBERED.iloc[:, :2],
    "three items": DENSE.iloc[:, :3],
    "an item with a usual name": DENSE.rename(columns={"Alien": "Book"}),
    "totals": pd.concat([SPARSE, SPARSE.sum().to_frame("Total").T])
    .assign(Total=lambda t: t.sum(axis=1))
    .rename_axis("Row Labels"),
    "play counts": (DENSE * 37).set_axis(range(101, 107), axis=1),
}
TEXTS = {
    "no header": (DENSE.to_csv(header=False), "grid"),
    "no ids": (DENSE.to_csv(header=False, index=False), "grid"),
    "counts with no ids": (lines(RNG.integers(20, 100, (30, 8))), "grid"),
    "four items with no ids": (lines(RNG.integers(0, 6, (30, 4))), "grid"),
    "sideways": (lines([["user", *range(9)], ["item", *range(20, 29)]]), "sideways"),
    "zeros and ones": ((DENSE > 3).astype(int).iloc[:, :2].to_csv(header=False), "grid"),
    "three numbers in each line": (
        lines([n, 20 + n % 7, 29 - n, 15 + n % 4] for n in range(9)),
        "grid",
    ),
    "excel's pivot": (
        "Sum of qty,Column Labels,,\nRow Labels,A,B,Grand Total\n1,5,,5\n2,1,4,5\n",
        "grid",
    ),
    "decimal commas": ((SPARSE / 2).to_csv(sep=";", decimal=","), "grid"),
    "a line for each user": (lines([user, *items] for user, items in LISTS.items()), "each line"),
    "baskets": (lines([*items, "Gilda"] for items in LISTS.values()), "each line"),
    "lines of one length": (lines([user, *items] for user, items in TRIPLES.items()), "each line"),
    "lines under a header": (
        "user,item\n" + lines([user, *items] for user, items in LISTS.items()),
        "each line",
    ),
    "padded lines": (
        lines([user, *items, "", "", ""][:5] for user, items in LISTS.items()),
        "each line",
    ),
    "item:value pairs": (
        lines(([n, *(f"{c}:4" for c in codes(i))] for n, i in enumerate(LISTS.values())), " "),
        "each line",
    ),
    "blocks": ("1:\n7,3,2005-09-06\n8,5,2005-05-13\n2:\n7,4,2005-10-19\n", "blocks"),
    "commas in a cell": (in_cells("user\titem\n", ", ".join), "each cell"),
    "pipes in a cell": (in_cells("user\titems\n", "|".join), "each cell"),
    "a list in some cells": (
        "user,item\n" + lines([n, ("tea;mug", "mug", "tea")[n % 3]] for n in range(30)),
        "each cell",
    ),
    "three in each cell": (in_cells("user\titem\n", ";".join, TRIPLES), "each cell"),
    "words in a cell": (in_cells("user\titem\n", " ".join), "each cell"),
    "numbers in a cell": (in_cells("", lambda items: " ".join(codes(items))), "each cell"),
    "printed lists": (in_cells("user\titem\n", str), "each cell"),
    "json arrays": (lines([json.dumps({"user": u, "item": i})] for u, i in LISTS.items()), "cell"),
    "json by user": (json.dumps(LISTS), "each cell"),
    "numbered columns": (
        "user,item1,item2,item3\n" + lines([user, *items] for user, items in TRIPLES.items()),
        "wide table",
    ),
    "repeated columns": (
        "user,item,item.1,item.2\n" + lines([user, *items] for user, items in TRIPLES.items()),
        "wide table",
    ),
}


def refused(source, shape, **options):
    for on_bad_rows in ("error", "skip"):
        with pytest.raises(pc.DataError, match=f"{shape}.*for each event") as raised:
            pc.read(source, on_bad_rows=on_bad_rows, **options)
        assert "skip bad rows" not in str(raised.value)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("rating-grid.csv", "grid"),
        ("named-grid.csv", "grid"),
        ("one-line-per-user.txt", "each line"),
    ],
)
def test_files_in_another_shape(name, shape):
    refused(FILES / name, shape)


@pytest.mark.parametrize("grid", GRIDS.values(), ids=GRIDS)
def test_a_grid_is_refused_in_any_format(saved, grid):
    refused(grid, "is a grid")
    refused(saved(grid.to_csv()), "is a grid")


def test_a_grid_in_a_workbook_or_parquet(tmp_path):
    rows = NUMBERED.reset_index().astype(object).where(lambda table: table.notna(), None)
    book = write_workbook(tmp_path / "grid.xlsx", Sheet=[list(rows), *rows.to_numpy().tolist()])
    refused(book, "is a grid")
    SPARSE.reset_index().to_parquet(tmp_path / "grid.parquet")
    refused(tmp_path / "grid.parquet", "is a grid")
    refused(pd.DataFrame(DENSE.to_numpy()), "is a grid")


@pytest.mark.parametrize(("text", "shape"), TEXTS.values(), ids=TEXTS)
def test_text_in_another_shape(saved, text, shape):
    refused(saved(text), shape)


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
def test_lists_in_a_dataframe(frame):
    table = frame({"user": USERS, "items": list(LISTS.values())})
    refused(table, "each cell")
    refused(table, "each cell", user="user", item="items")


def test_naming_columns_does_not_get_another_shape_read(saved):
    refused(FILES / "named-grid.csv", "grid", item="Alien")
    refused(FILES / "named-grid.csv", "grid", user="user", item="Alien")
    refused(FILES / "rating-grid.csv", "grid", user=0, item=1)
    refused(FILES / "one-line-per-user.txt", "each line", user=0, item=1)
    refused(FILES / "one-line-per-user.txt", "each line", value=False, time=False)
    refused(saved(in_cells("user\titems\n", "|".join)), "each cell", user="user", item="items")


def test_naming_both_columns_overrules_a_doubt(saved):
    path = saved(lines([n % 3, n % 4, 5, n % 5, 1] for n in range(12)))
    refused(path, "grid")
    assert len(pc.read(path, user=0, item=1)) == 12


def test_titles_under_a_plural_header_are_not_lists(saved):
    rows = ([n % 4, ("Matrix, The", "Heat", "Thing, The")[n % 3]] for n in range(12))
    assert len(pc.read(saved("user\tmovies\n" + lines(rows, "\t")), item="movies")) == 12


GROCERIES = ["whole milk", "milk chocolate", "chocolate bar", "cream cheese", "sour cream", "tea"]
EVENTS = {
    "names that share words": "user,item\n" + lines([n % 7, GROCERIES[n % 6]] for n in range(30)),
    "few items, and numbers beside them": "user,product,price,place,length\n"
    + lines([n % 9, n % 7, 9.5, n % 3, 2] for n in range(30)),
    "each user once, and numbers beside them": "user,product,price,tax,shipping\n"
    + lines([n, 100 + n % 7, 19.5, 2.5, 4] for n in range(30)),
    "each user once": lines([n, 40 - n, 1 + n % 5] for n in range(30)),
    "a diagonal": lines([n, n, 1] for n in range(10)),
    "small steps": lines([n % 4, n % 5, 1 + n % 5, n] for n in range(30)),
    "each user once, with steps": lines([n, n % 4, 5, n, 1] for n in range(8)),
    "each user once, with times": lines([n, n % 3, 1, 1700000000 + n, 7] for n in range(30)),
    "more columns": lines([n % 9, 100 + n, 1 + n % 5, n, 2, 3] for n in range(30)),
    "fractions as ids": lines([n, f"{250 + n}.01", 1 + n % 5] for n in range(30)),
    "small numbers under a header": "user,product,a,b,c\n"
    + lines([n % 4, 20 + n, 1, 2, 3] for n in range(30)),
    "usual names": "user,item,a,b,c\n" + lines([n, n % 4, 1, 2, 3] for n in range(30)),
    "titles": "user\titem\n"
    + lines(enumerate(["The Good, the Bad", "Toy Story 2", "Up", "The Thing", "[REC]"]), "\t"),
    "composite ids": "user,item\n" + lines([n, f"{n % 5}|{n % 7}"] for n in range(30)),
    "variants": "user,item\n" + lines([n, f"shoe|{FILMS[n % 6]}|4{n % 3}"] for n in range(30)),
    "paths": "user,item\n" + lines([n, "|".join(FILMS[: 1 + n % 4])] for n in range(30)),
    "guids": "user,item\n" + lines([n, f"{{3F2504E0-{n}}}"] for n in range(30)),
    "a list beside the ids": "user,item,tags\n"
    + lines([n, n, "a|b|a"[n % 3 * 2 :]] for n in range(30)),
    "numbered features": "user,item,f1,f2,f3\n" + lines([n, n, 0.5, 0.25, 1] for n in range(30)),
}


@pytest.mark.filterwarnings("ignore:Not used")
@pytest.mark.parametrize("text", EVENTS.values(), ids=EVENTS)
def test_events_that_resemble_another_shape_are_read(saved, text):
    assert len(pc.read(saved(text))) == text.count("\n") - text.startswith("user")


@pytest.mark.parametrize("header", ["", "user,item,rating\n", "user,rating,item\n"])
def test_rows_with_gaps_are_only_bad_rows(saved, header):
    rows = ([n, 20 + n, 3][: 2 if n % 3 == 0 else 3] for n in range(30))
    assert pc.read(saved(header + lines(rows)), on_bad_rows="skip").skipped_rows == 10


def test_skipping_is_not_advised_where_most_rows_are_bad(saved):
    with pytest.raises(pc.DataError, match="--no-value") as raised:
        pc.read(saved("1,10,good\n2,20,poor\n3,10,fair\n"))
    assert "skip bad rows" not in str(raised.value)
