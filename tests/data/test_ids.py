import json

import numpy as np
import pandas as pd
import pytest

import penchant as pc
from penchant.data.id_columns import index_integers
from penchant.data.ids import id_list, key_of
from tests.tables.helpers import rows_of

AWKWARD = ["7", "007", str(2**53), str(2**53 + 1), "-1", "1E3", "#5", "NA", "a/b c", "Zoë"]


def users_of(ids):
    return pc.read({"user": ids, "item": ["x"] * len(ids)}).user_ids.tolist()


@pytest.mark.usefixtures("either_size")
def test_awkward_ids_stay_distinct_in_every_kind_of_file(saved, tmp_path):
    pairs = list(zip(AWKWARD, reversed(AWKWARD), strict=True))
    pd.DataFrame(pairs, columns=["user", "item"]).to_parquet(tmp_path / "ids.parquet")
    for path in (
        saved("user,item\n" + "".join(f"{user},{item}\n" for user, item in pairs)),
        saved("\n".join(json.dumps({"user": u, "item": i}) for u, i in pairs), "ids.jsonl"),
        tmp_path / "ids.parquet",
    ):
        assert rows_of(path) == pairs
        assert len(pc.read(path).user_ids) == len(AWKWARD)


def test_an_integer_and_its_decimal_text_are_one_id():
    assert {key_of(each) for each in (7, "7", 7.0, "7.0", np.int8(7))} == {7}
    assert users_of([7, "7", 7.0, "7.0", "007"]) == [7, "007"]


def test_ids_come_back_in_the_type_they_were_given():
    assert users_of(["10", "9"]) == ["9", "10"]
    assert users_of([10.0, 9.0]) == [9, 10]
    assert users_of(np.array([2**64 - 1, 1], np.uint64)) == [1, 2**64 - 1]
    assert users_of(pd.array([2**53 + 1, 2**53], "Int64")) == [2**53, 2**53 + 1]


@pytest.mark.usefixtures("either_size")
def test_ids_from_text_are_integers_only_if_all_are(saved):
    assert rows_of(saved("user,item\n17850.0,1\n2,1A\n")) == [(17850, "1"), (2, "1A")]
    parts = [saved("user,item\n1,1\n", "a.csv"), saved("user,item\n2,x\n", "b.csv")]
    assert rows_of(parts) == [(1, "1"), (2, "x")]


@pytest.mark.parametrize("ids", [[1.0, 2.0**53], np.array([1, 2**24], np.float32)])
def test_a_float_that_has_lost_digits_is_refused(ids):
    with pytest.raises(pc.DataError, match="lost digits"):
        users_of(ids)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        *((cell, "lost digits") for cell in ("1.23457E+15", '"9,78031E+12"', "5E+12")),
        *((cell, "missing") for cell in ("NULL", "#N/A", "NA", "undefined", "-")),
        ("Total", "totals"),
    ],
)
def test_what_a_spreadsheet_leaves_among_integers_is_no_id(saved, cell, cause):
    with pytest.raises(pc.DataError, match=f"line 3.*{cause}"):
        pc.read(saved(f"user,item\n1,A\n{cell},B\n"))


def test_round_ids_as_r_writes_them(saved):
    assert rows_of(saved("user,item\n99999,A\n1e+05,B\n")) == [(99999, "A"), (100000, "B")]


@pytest.mark.parametrize("bad", [True, b"bytes", (1, 2), None, "", float("inf")])
def test_other_things_are_no_ids(bad):
    with pytest.raises(pc.DataError, match="row 1"):
        users_of(["a", bad])


def test_a_bare_string_is_never_read_letter_by_letter():
    with pytest.raises(pc.DataError, match="list"):
        id_list("abc", "items")
    with pytest.raises(pc.DataError, match="list"):
        pc.read({"user": "abc", "item": [1, 2, 3]})


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize(("spread", "dtype"), [(500, "i4"), (2**31, "i4"), (2**63, "i8")])
def test_integers_are_numbered_as_numpy_would(spread, dtype, overwrite):
    rng = np.random.default_rng(0)
    ids = rng.choice(rng.integers(-spread, spread, 5000, dtype), 150_000)
    expected = np.unique(ids, return_inverse=True)
    for found, wanted in zip(index_integers(ids, overwrite), expected, strict=True):
        np.testing.assert_array_equal(found, wanted)
