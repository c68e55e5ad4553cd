"""`Interactions`, its side tables and `concat`."""

import unicodedata

import pandas as pd
import pytest

import penchant as pc
from penchant.data.interactions import log_of
from tests.tables.helpers import rows_of, write_workbook

pytestmark = pytest.mark.usefixtures("either_size")


@pytest.fixture
def data():
    return pc.read({"user": [2, 1, 2], "item": [7, "Zoë", 7], "value": [1, 2, 5]})


def attributes_of(data):
    table = log_of(data).attributes
    columns = {name: column.tolist() for name, column in table.columns.items()}
    return table.users.values.tolist(), columns


def test_every_event_is_kept_and_none_can_be_changed(data):
    data.columns()["value"][0] = 9
    with pytest.raises(ValueError, match="read-only"):
        data.user_ids[0] = 9
    assert rows_of(data) == [(2, 7, 1), (1, "Zoë", 2), (2, 7, 5)]


def test_select_and_concat_keep_side_tables(data):
    data = data.with_item_labels({7: "Mug"}).with_history(data)
    first, rest = data.select([True, False, False]), data.select([False, True, True])
    assert first.item_ids.tolist() == [7]
    whole = pc.concat([first, rest])
    assert rows_of(whole) == rows_of(data)
    assert (log_of(whole).labels, len(log_of(whole).browsing)) == ({7: "Mug"}, 3)
    with pytest.raises(pc.DataError, match="true or false"):
        data.select([0, 1, 2])


def test_concat_refuses_parts_that_disagree(data):
    with pytest.raises(pc.DataError, match="Only some of the parts have values"):
        pc.concat([data, pc.read({"user": [1], "item": [1]})])


LABELS = {
    "named column": "sku,price,name\n7,1.5,Crème mug\nZoë,2,Jug\n",
    "no header": "7::Crème mug::1.5\nZoë::Jug::2\n",
    "last that is not empty": "sku,name\n7,Old\n7.0,Crème mug\n7,\nZoë,Jug\n",
    "title and semicolons": "Products\n\nSKU;Name\n7;Crème\xa0mug\nZoë; Jug \n;\n",
    "id not first": "name,sku\nCrème mug,7\nJug,Zoë\n",
    "accents apart": unicodedata.normalize("NFD", "sku,name\n7,Crème mug\nZoë,Jug\n"),
    "gaps from a database": "sku,name\n7,Crème mug\n7,NULL\nZoë,Jug\nZoë,\\N\n",
    "json": '{"sku": 7, "name": "Crème mug"}\n{"sku": "Zoë", "name": "Jug"}\n',
}


@pytest.mark.parametrize("text", LABELS.values(), ids=LABELS)
def test_labels(data, saved, text):
    assert log_of(data.with_item_labels(saved(text))).labels == {7: "Crème mug", "Zoë": "Jug"}
    assert log_of(data).labels is None


@pytest.mark.parametrize(
    "start", [",sku", "Unnamed: 0,movieId", "index,item_id", ",movie", ",anime_id", ",code"]
)
def test_row_numbers_are_not_taken_for_ids(saved, start):
    data = pc.read({"user": [1, 2], "item": [1, 2]})
    path = saved(f"{start},caption\n0,1,Mug\n1,2,Jug\n")
    assert log_of(data.with_item_labels(path)).labels == {1: "Mug", 2: "Jug"}


def test_row_numbers_do_not_stand_in_for_ids_that_the_data_lacks(saved):
    data = pc.read({"user": [1, 2], "item": [1, 2]})
    with pytest.raises(pc.DataError, match="mentions none of the data's items"):
        data.with_item_labels(saved(",item_id,title\n0,11,Mug\n1,12,Jug\n"))
    saved_twice = saved(",Unnamed: 0,user_id,age\n0,0,11,30\n1,1,12,40\n")
    attributes = log_of(data.with_user_attributes(saved_twice)).attributes
    assert (attributes.users.values.tolist(), list(attributes.columns)) == ([11, 12], ["age"])


@pytest.mark.parametrize("second", ["movie", "brand_id"])
def test_ids_under_no_name_do_not_give_way_to_a_chance_match(saved, second):
    data = pc.read({"user": [1, 2, 3], "item": [1, 2, 300]})
    path = saved(f",{second},title\n1,300,Mug\n2,7,Jug\n300,8,Pot\n")
    assert log_of(data.with_item_labels(path)).labels == {1: "Mug", 2: "Jug", 300: "Pot"}


def test_a_repeated_header_is_no_user(data, saved):
    with pytest.raises(pc.DataError, match=r"line 3.*repeats the header"):
        data.with_user_attributes(saved("user,age\n1,30\nuser,age\n2,40\n"))


def test_labels_from_chosen_columns_add_no_items(data, tmp_path):
    sheet = [["sku", "maker", "model"], [7, "Acme", 300], [8, "Other", 1]]
    path = write_workbook(tmp_path / "items.xlsx", Items=sheet)
    labelled = data.with_item_labels(path, columns=["maker", "model"])
    assert log_of(labelled).labels[7] == "Acme - 300"
    assert labelled.item_ids.tolist() == [7, "Zoë"]


def test_labels_for_other_items_are_a_mistake(data, saved):
    with pytest.raises(pc.DataError, match="mentions none of the data's items"):
        data.with_item_labels(saved("sku,name\n1,Mug\n"))


def test_attributes_are_text_with_numbers_spelled_one_way(data, saved):
    path = saved("user,age,zip\n1,25.0,01234\n2,NULL,5\n9,2.5E+01,\n")
    described = data.with_user_attributes(path)
    expected = {"age": ["25", None, "25"], "zip": ["01234", "5", None]}
    assert attributes_of(described) == ([1, 2, 9], expected)
    assert described.user_ids.tolist() == [1, 2]


def test_later_attributes_add_to_earlier_ones(data):
    data = data.with_user_attributes({"user": [1, 2], "age": [30, 40]})
    data = data.with_user_attributes(pd.DataFrame({"user": [2], "age": [41], "city": ["Oslo"]}))
    assert attributes_of(data) == ([1, 2], {"age": ["30", "41"], "city": [None, "Oslo"]})


def test_exposure(data, saved):
    path = saved("sku;price;impressions\n7;1;1.200,5\nZoë;2;0\n")
    assert log_of(data.with_item_exposure(path)).exposure == {7: 1200.5, "Zoë": 0}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("7,1\n", "1 of 2 have none.*Zoë"),
        ("7,1\nZoë,-1\n", "line 3.*negative"),
        ("7,1\nZoë,1\n7,2\n", "line 4.*differs"),
        ("7,0\nZoë,0\n", "exposure of 0"),
    ],
)
def test_exposure_must_be_whole_and_sound(data, saved, rows, message):
    with pytest.raises(pc.DataError, match=message):
        data.with_item_exposure(saved("sku,exposure\n" + rows))
