"""Reading a catalogue, as people save one."""

import gzip
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import penchant as pc
from penchant.data.interactions import log_of
from penchant.limits import MAX_ATTRIBUTES, MAX_CELL_ENTRIES, MAX_CELL_LENGTH

EVENTS = pc.read({"user": [1, 1, 2], "item": ["a", "b", "b"]})
CLEAN = {
    "item": ["a", "b", "c"],
    "title": ["Crème brûlée", None, 'A "mug", large'],
    "brand": ["own", "NA", None],
    "price": [1219.5, None, 4.0],
    "in_stock": [True, False, None],
    "tags": [["x", "y z"], None, ["y z"]],
    "look": [None, [0.1, -2.0], [0.0, 3.5]],
}
KINDS = ["text", "category", "number", "flag", "categories", "vector"]
RECORDS = [dict(zip(CLEAN, row, strict=True)) for row in zip(*CLEAN.values(), strict=True)]


def found(data):
    """The kinds, and the table as records."""
    items = log_of(data).catalogue
    rows = enumerate(items.ids.values.tolist())
    records = [{"item": item, **items.catalogue.attributes(row)} for row, item in rows]
    return list(items.catalogue.kinds().values()), records


@pytest.fixture
def saved(tmp_path):
    def save(content, name="products.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def column(cells, name="a_column", **options):
    ids = ["a", *(f"b{at:03}" for at in range(1, len(cells)))]
    (kind,), records = found(EVENTS.with_items({"item": ids, name: cells}, **options))
    return kind, [record[name] for record in records]


@pytest.mark.parametrize(
    "source",
    [
        lambda: CLEAN,
        lambda: RECORDS,
        lambda: {each["item"]: {k: each[k] for k in list(CLEAN)[1:]} for each in RECORDS},
        lambda: pd.DataFrame(CLEAN),
        lambda: pd.DataFrame(CLEAN).convert_dtypes().set_index("item"),
        lambda: pd.DataFrame(CLEAN)[[*list(CLEAN)[1:], "item"]],
        lambda: pa.table(CLEAN).to_pandas(),
        lambda: pa.table(CLEAN).to_pandas(types_mapper=pd.ArrowDtype),
        lambda: pl.DataFrame(CLEAN),
        lambda: pa.table(CLEAN),
        lambda: {name: pa.array(cells) for name, cells in CLEAN.items()} | {"item": CLEAN["item"]},
        lambda: {name: pl.Series(cells) for name, cells in CLEAN.items()},
    ],
)
def test_every_source_in_memory(source):
    assert found(EVENTS.with_items(source())) == (KINDS, RECORDS)


def test_every_kind_of_file(saved, tmp_path):
    frame = pd.DataFrame(CLEAN)
    frame.to_parquet(tmp_path / "p.parquet")
    frame.to_excel(tmp_path / "p.xlsx", index=False)
    (tmp_path / "parts").mkdir()
    for at in range(3):
        pl.DataFrame(CLEAN)[at].write_parquet(tmp_path / "parts" / f"part-{at}.parquet")
    for source in (
        *(tmp_path / name for name in ("p.parquet", "p.xlsx", "parts")),
        saved(frame.to_csv(), "numbered.csv"),
        saved(pa.table(CLEAN).to_pandas().to_csv(index=False), "arrays.csv"),
        saved(gzip.compress(frame.to_csv(sep="\t", index=False).encode()), "p.tsv.gz"),
        saved(json.dumps(RECORDS), "p.json"),
        saved("\n".join(map(json.dumps, RECORDS)), "p.jsonl"),
    ):
        assert found(EVENTS.with_items(source)) == (KINDS, RECORDS), source


def test_a_spreadsheets_export(saved):
    text = (
        "\ufeffProducts, March\r\n\r\nitem;title;brand;price;in_stock;tags;look\r\n"
        "a;Cre\u0300me bru\u0302le\u0301e; own ;1.219,50\xa0€;Yes;x | y\xa0z|x;\r\n"
        "b;NULL;NA;n/a;N;;0.1|-2\r\n;;;;;;\r\n"
        'c;"A ""mug"", large";#N/A;4 €;-;y z|;[0, 3.5]\r\n'
        "a;;own;1219,5;;;\r\n"
    )
    kinds = {"look": "vector"}
    assert found(EVENTS.with_items(saved(text), kinds=kinds)) == (KINDS, RECORDS)
    old = saved("item,title\na,Crème\n".encode("cp1252"))
    assert found(EVENTS.with_items(old, encoding="cp1252"))[1][0]["title"] == "Crème"


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["$1,200.50", "$3", "-$2", "($4.10)"], [1200.5, 3, -2, -4.1]),
        (["£1,250", "£30"], [1250, 30]),
        (["15.00", "1,250"], [15, 1250]),
        (["12,99 €", "1 299,00 €", "5"], [12.99, 1299, 5]),
        (["CHF 1'250.00", "3 CHF", "NaN"], [1250, 3, None]),
        (["12,-", "1.299,-", "4,50"], [12, 1299, 4.5]),
        (["CHF 12.-", "CHF 3.50", "-2.\u2013 CHF"], [12, 3.5, -2]),
        (["1.299,00 €", "1.500 €"], [1299, 1500]),
        (["12 990 Ft", "990 Ft"], [12990, 990]),
        (["10%", "2.5 %"], [10, 2.5]),
        (np.array([19.99, np.nan, 2], np.float32), [19.99, None, 2]),
    ],
)
def test_numbers(cells, numbers):
    assert column(cells) == ("number", numbers)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("promo", ["1", "0"], "flag"),
        ("in_stock", [1, 1], "flag"),
        ("promo", ["t", "f"], "flag"),
        ("price", ["n/a"], "number"),
        ("stock", [1, 0], "number"),
        ("stock", ["yes", "no"], "flag"),
        ("has_discount", [1, 0], "flag"),
        ("price_shown", [True, False], "flag"),
        ("Backorders allowed?", [0, 0], "flag"),
        ("On hand", [1, 0], "number"),
        ("account", ["01", "02"], "category"),
        ("tags", ["gift"], "categories"),
        ("discount", [1], "number"),
        ("sex", ["F", "F"], "category"),
        ("zone", ["01", "12", "13"], "category"),
        ("dept_id", [10, 12], "category"),
        ("brand", [10, 12], "category"),
        ("size", ["38", "40", "XL"], "category"),
        ("Product Name", ["1984", "A | B"], "text"),
        ("blurb", [f"a fine thing {n}" for n in range(12)], "text"),
        ("shelf", ["tea and coffee things", "cups and mugs"] * 6, "category"),
        ("shelves", [[1, 2], [3]], "categories"),
        ("shelves", [{"a", "b"}, ()], "categories"),
        ("look", np.eye(2), "vector"),
    ],
)
def test_the_kind_that_cells_suggest(name, cells, kind):
    assert column(cells, name)[0] == kind


def test_kinds_override_the_guess():
    assert column([12, 7.0], kinds={"a_column": "category"}) == ("category", ["12", "7"])
    assert column(["a|b"], kinds={"a_column": "text"}) == ("text", ["a|b"])
    assert column([None], kinds={"a_column": "flag"}) == ("flag", [None])
    for kinds, says in (({"a_column": "word"}, "one of number"), ({"b": "text"}, "'a_column'")):
        with pytest.raises(pc.SettingsError, match=says):
            column(["x"], kinds=kinds)


@pytest.mark.parametrize(
    ("name", "cells", "says"),
    [
        ("price", ["3", "call us"], r"item \('b001'\): 'price' \('call us'\) is not a number"),
        ("depth", [*map(str, range(20)), "2O"], "'2O'.* kinds="),
        ("price", ["$3", "£4"], "one currency"),
        ("price", ["€1.500", "€20"], "decimal mark"),
        ("price", [np.inf, 2.0], "too large"),
        ("live", ["yes", "no"] * 10 + ["soon"], "neither yes nor no"),
        ("look", [[0.5, 1], [0.5]], "has 1 numbers, where others have 2"),
        ("look", [[0.5, 1], [0.5, np.nan]], "not a list of numbers"),
        ("look", np.ones((1, MAX_CELL_ENTRIES + 1)), "limit of 4,096"),
        ("title", ["x" * (MAX_CELL_LENGTH + 1)], "limit of 65,536"),
        ("extra", [{"a": 1}], "not one plain value"),
        ("extra", ["[" * 5000 + "]" * 5000 + "|x", [["a"]]], "not one plain value"),
        ("\ud800", ["x"], "cannot name an attribute"),
        pytest.param("serial", [10**5000], "limit of 65,536", id="huge"),
        pytest.param("shelves", ["['" + "\\'" * 400_000 + "]"], "limit of", id="open quote"),
        ("$or", ["x"], "cannot name an attribute"),
        ("empty", [None, ""], "has no attributes"),
    ],
)
def test_refusals_name_the_cause(name, cells, says):
    with pytest.raises(pc.DataError, match=says):
        column(cells, name)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("item,price\na,1.5\nb,2\na,3\n", r"\('a'\): 'price' \(1.5\) differs .* \(3.0\)"),
        ("item,price\na,1.5\nb,2\nTotal,3.5\n", "row of totals"),
        ("item,brand\na,x\nitem,brand\nb,y\n", "header"),
        ("item,brand,brand\na,x,y\n", "several columns called 'brand'"),
        ("item,brand\na,x\n,y\n", "line 3.* missing"),
        ("Artikel;Farbe\na;rot\nb;blau\n", "'Artikel'.* could be a header"),
        ("code,brand\nz,x\n", "none of the data's items"),
        (
            "item," + ",".join(f"c{n}" for n in range(MAX_ATTRIBUTES + 1)) + "\na" + ",2" * 257,
            "256",
        ),
    ],
)
def test_a_file_that_could_be_misread_is_refused(saved, text, says):
    with pytest.raises(pc.DataError, match=says):
        EVENTS.with_items(saved(text))


def test_an_item_on_several_rows_can_keep_all_its_categories(saved):
    file = saved("item,tag,price\na,x,3\nb,y,4\na,z,\na,x,3.0\n")
    with pytest.raises(pc.DataError, match="kind categories"):
        EVENTS.with_items(file)
    assert found(EVENTS.with_items(file, kinds={"tag": "categories"}))[1] == [
        {"item": "a", "tag": ["x", "z"], "price": 3},
        {"item": "b", "tag": ["y"], "price": 4},
    ]


def test_a_price_is_not_taken_for_the_id():
    data = pc.read({"user": [1], "item": [5]}).with_items({"price": [5, 6], "item_id": [8, 9]})
    assert found(data)[1] == [{"item": 8, "price": 5}, {"item": 9, "price": 6}]


def test_an_unusual_header_can_be_named_and_a_file_may_have_none(saved):
    german = EVENTS.with_items(saved("Artikel;Farbe\na;rot\n"), columns="Farbe")
    assert found(german)[1] == [{"item": "a", "Farbe": "rot"}]
    assert found(EVENTS.with_items(saved("a;rot\n")))[1] == [{"item": "a", "column 1": "rot"}]


def test_the_id_is_the_column_that_holds_most_items(saved):
    data = pc.read({"user": [1, 1], "item": [101, 102]})
    by_sku = data.with_items(saved("ID,SKU,Name\n44,101,Tee\n101,102,Cap\n"))
    assert [(each["item"], each["Name"]) for each in found(by_sku)[1]] == [
        (101, "Tee"),
        (102, "Cap"),
    ]
    later = by_sku.with_items(saved("ID,SKU,Name\n102,103,Mug\n"))
    assert found(later)[1][2] == {"item": 103, "ID": "102", "Name": "Mug"}
    assert found(EVENTS.with_items(saved("Handle,SKU\na,X\n")))[1] == [{"item": "a", "SKU": "X"}]


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("Tags", ["men, on sale", "a\\, b, c"], [["men", "on sale"], ["a, b", "c"]]),
        ("tags", ["Toys, Games", "a|b"], [["Toys, Games"], ["a", "b"]]),
        ("category", ["Toys, Games"], ["Toys, Games"]),
        ("title", ["2.0"], ["2.0"]),
    ],
)
def test_commas_divide_only_tags_and_the_like(name, cells, values):
    assert column(cells, name)[1] == values


def test_categories_are_spelled_alike_in_every_format(tmp_path):
    frame = pd.DataFrame(
        {
            "item": ["a", "b"],
            "brand_id": [12, None],
            "added": pd.to_datetime(["2024-01-31", None]),
            "finish": ["None", "NA"],
        }
    )
    frame.to_csv(tmp_path / "p.csv", index=False)
    frame.to_excel(tmp_path / "p.xlsx", index=False)
    frame.to_json(tmp_path / "p.json", orient="records", date_format="iso")
    for source in (frame, *tmp_path.iterdir()):
        assert found(EVENTS.with_items(source))[1] == [
            {"item": "a", "brand_id": "12", "added": "2024-01-31", "finish": "None"},
            {"item": "b", "brand_id": None, "added": None, "finish": "NA"},
        ], source


def test_a_key_that_only_late_objects_have_is_kept(saved):
    records = [{"id": "a", "price": 2}] * 1001 + [{"id": "b", "price": np.nan, "sale": True}]
    for text in (json.dumps(records), "\n".join(map(json.dumps, records))):
        assert found(EVENTS.with_items(saved(text, "p.json")))[1] == [
            {"item": "a", "price": 2, "sale": None},
            {"item": "b", "price": None, "sale": True},
        ]


def test_a_later_catalogue_adds_to_an_earlier_one():
    first = EVENTS.with_items(CLEAN, columns=["price", "tags"])
    later = {"item": ["a", "d"], "price": [None, 1], "tags": ["w", None], "new": [False, True]}
    expected = [
        {"item": "a", "price": 1219.5, "tags": ["w"], "new": False},
        {"item": "b", "price": None, "tags": None, "new": None},
        {"item": "c", "price": 4, "tags": ["y z"], "new": None},
        {"item": "d", "price": 1, "tags": None, "new": True},
    ]
    assert found(first.with_items(later))[1] == expected
    assert found(pc.concat([first, EVENTS, EVENTS.with_items(later)]))[1] == expected
    assert found(first.select([True, False, False])) == found(first)
    with pytest.raises(pc.DataError, match="'price' is of the kind number"):
        pc.concat([first, EVENTS.with_items({"item": ["a"], "price": ["low"]})])


def test_the_data_does_not_follow_the_callers_arrays():
    prices, looks = np.array([2.0, 3.0]), np.eye(2, dtype=np.float32)
    data = EVENTS.with_items({"item": ["a", "b"], "price": prices, "look": looks})
    prices[:] = looks[:] = 9
    assert found(data)[1][0] == {"item": "a", "price": 2, "look": [1, 0]}
