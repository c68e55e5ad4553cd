"""Reading the two tables of `with_missing_weights`."""

import pandas as pd
import pytest

import penchant as pc
from penchant.data.interactions import log_of

EVENTS = pc.read({"user": ["ann", "bob", 7], "item": ["tea", "jam", "tea"]})
ITEMS = "item,north,south\ntea,1,0.5\njam,0,2\n"


def read(folder, users, items=ITEMS):
    (folder / "users.csv").write_text(users)
    (folder / "items.csv").write_text(items)
    return EVENTS.with_missing_weights(folder / "users.csv", folder / "items.csv")


def tables_of(data):
    given = log_of(data).missing_weights
    return [
        {key: dict(zip(given.columns, row, strict=True)) for key, row in table.items()}
        for table in (given.users, given.items)
    ]


@pytest.mark.parametrize(
    "users",
    [
        "user,north,south\nann,1,0\n7,0,1\n",
        "customer;south;north\r\nann;0,0;1,0\r\n7;1;0\r\n",
        ",user,north,south\n0,ann,True,False\n1,7,False,True\n",
    ],
)
def test_columns_are_matched_by_name(tmp_path, users):
    by_user, by_item = tables_of(read(tmp_path, users))
    assert by_user == {"ann": {"north": 1, "south": 0}, 7: {"north": 0, "south": 1}}
    assert by_item["tea"] == {"north": 1, "south": 0.5}


@pytest.mark.parametrize(("first", "second"), [("2024-01", "2024-02"), ("m1", "m2")])
def test_months_can_name_the_columns(tmp_path, first, second):
    data = read(
        tmp_path, f"user_id,{first},{second}\nann,1,0\n", f"item_id,{second},{first}\ntea,3,4\n"
    )
    assert tables_of(data) == [{"ann": {first: 1, second: 0}}, {"tea": {first: 4, second: 3}}]


@pytest.mark.parametrize(
    ("users", "message"),
    [
        ("user,north,south\nann,1,-1\n", "'south'.*negative"),
        ("user,north,south\nann,1,\nbob,1,1\n", "line 2, column 'south'"),
        ("user,north,south\nann,1,lots\n", "not a number"),
        ("user,north,south\nann,1,1e13\n", "'south'"),
        ("user,north,south\nann,1,0\nann,0,1\n", "repeats the user .'ann'"),
        ("user,1,2\nann,1,0\n", "needs a header"),
        ("user,north,east\nann,1,0\n", "'east' is only in the users' table"),
        ("user,north\nann,1\n", "'south' is only in the items' table"),
        ("user,north,south,north\nann,1,0,2\n", "two columns of one name"),
        ("user,north,south,Grand Total\nann,1,2,3\n", "total of the others"),
        ("product_id,north,south\n7,1,0\n", "users' table first"),
        ("user," + ",".join(f"d{n}" for n in range(513)) + "\nann" + ",1" * 513, "limit is 512"),
    ],
    ids=lambda each: each[:30],
)
def test_a_bad_table_is_refused(tmp_path, users, message):
    with pytest.raises(pc.DataError, match=message):
        read(tmp_path, users)


def test_select_keeps_them_and_in_concat_the_later_part_wins(tmp_path):
    first = read(tmp_path, "user,north,south\nann,1,0\nbob,1,1\n").select([True, False, False])
    later = read(tmp_path, "user,south,north\nann,5,0\n")
    by_user, _ = tables_of(pc.concat([first, EVENTS, later]))
    assert by_user == {"ann": {"north": 0, "south": 5}, "bob": {"north": 1, "south": 1}}
    assert tables_of(first)[0]["ann"] == {"north": 1, "south": 0}


def test_crosstabs_are_read_and_numbered_ids_do_not_hide_a_table_the_wrong_way_round():
    orders = pd.DataFrame({"user": [1, 1, 2], "item": [1, 2, 1], "month": [1, 2, 2]})
    data = pc.read(orders[["user", "item"]])
    users, items = (pd.crosstab(orders[side], orders["month"]) for side in ("user", "item"))
    assert tables_of(data.with_missing_weights(users, items))[0][2] == {"1": 0, "2": 1}
    with pytest.raises(pc.DataError, match="users' table first"):
        data.with_missing_weights(items, users)
    rows_by_id = {1: [1, 2], 2: [0, 1]}
    with pytest.raises(pc.DataError, match="named after the user '1'"):
        data.with_missing_weights(rows_by_id, rows_by_id)
