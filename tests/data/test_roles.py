import pytest

import penchant as pc
from penchant.data.interactions import log_of
from tests.tables.helpers import rows_of


def roles(header, **options):
    return log_of(pc.read({name: [1] for name in header.split()}, **options)).roles


def test_usual_headers_are_recognised():
    assert roles("timestamp movieId title userId rating") == {
        "user": "userId",
        "item": "movieId",
        "value": "rating",
        "time": "timestamp",
    }


def test_two_candidates_are_an_error_that_lists_them():
    with pytest.raises(pc.DataError, match="'rating', 'plays'"):
        roles("user item rating plays")
    assert roles("user item rating plays", value="PLAYS")["value"] == "plays"
    assert "value" not in roles("user item rating plays", value=False)


def test_weight_is_the_value_unless_another_column_is():
    assert roles("user item weight")["value"] == "weight"
    assert roles("user item weight rating")["weight"] == "weight"
    assert roles("user item weight", value=False).keys() == {"user", "item"}


def test_unknown_headers_must_be_named(saved):
    path = saved("kunde,artikel\n1,2\n")
    with pytest.raises(pc.DataError, match=r"--user.*--item.*'kunde', 'artikel'"):
        pc.read(path)
    assert rows_of(path, user="artikel", item=0) == [(2, 1)]


def test_positions_choose_among_columns_with_no_header(saved):
    assert rows_of(saved("9,A,4,7\n"), user=3, item=1, value=2) == [(7, "A", 4)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"user": "buyer"}, "no column 'buyer'.*'user', 'item'"),
        ({"user": 5}, "no column 5"),
        ({"user": "item", "item": "item"}, "both the user and the item"),
        ({"user": False}, "switched off"),
        ({"on_bad_rows": "ignore"}, "on_bad_rows"),
        ({"encoding": "nonsense"}, "encoding"),
        ({"event": "item"}, "event_values"),
    ],
)
def test_a_mistaken_option_is_named(options, message):
    with pytest.raises(pc.PenchantError, match=message):
        roles("user item", **options)


@pytest.mark.usefixtures("either_size")
def test_event_types_become_values(saved):
    path = saved("user,item,type\n1,A,view\n1,A,buy\n2,B,share\n")
    options = {"event": "type", "event_values": {"view": 1, "buy": 5}}
    with pytest.raises(pc.DataError, match=r"line 4.*'share'.*event_values"):
        pc.read(path, **options)
    assert rows_of(path, on_bad_rows="skip", **options) == [(1, "A", 1), (1, "A", 5)]
