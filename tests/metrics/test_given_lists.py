"""`pc.evaluate` on the lists of another system."""

import math
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import penchant as pc
from tests.evaluation.samples import table

ORDERS = Path(__file__).parents[2] / "examples" / "orders.csv"
TRAIN = table((1, "a"), (2, "b"), (3, "c"))
TEST = table((1, "b"), (1, "a"), (2, "new"), (3, "a"))
CLEAN = "user,rank,item\n1,1,a\n1,2,c\n1,3,b\n2,1,new\n2,2,a\n"

pytestmark = pytest.mark.filterwarnings("ignore:.*lists that were scored")


def scored(folder, text, **options):
    (folder / "lists.csv").write_text(text, encoding="utf-8", newline="")
    return pc.evaluate(folder / "lists.csv", TEST, k=2, **options)


@pytest.mark.parametrize("exclude_seen", [True, False])
def test_a_models_own_lists_score_as_the_model_does(exclude_seen):
    train, test = pc.split.by_time(pc.read(ORDERS))
    model = pc.fit(train, pc.EALS(factors=8, epochs=3))
    lists = pd.DataFrame(model.recommend_many(test.user_ids, 200, exclude_seen=False))
    found = pc.evaluate(lists.sample(frac=1), test, train=train, exclude_seen=exclude_seen)
    expected = pc.evaluate(model, test, exclude_seen=exclude_seen)
    del expected["percentile_rank"]
    assert found == pytest.approx(expected | {"cold_users": 0})


def test_seen_items_leave_only_given_the_training_part(tmp_path):
    found = scored(tmp_path, CLEAN, train=TRAIN)
    assert found["mrr"] == pytest.approx((1 / 2 + 1 + 0) / 3)
    assert (found["users"], found["cold_users"], found["repeats"]) == (3, 1, 1)
    found = scored(tmp_path, CLEAN)
    assert (found["recall"], found["repeats"]) == (pytest.approx((1 / 2 + 1 + 0) / 3), 0)


pairs = st.tuples(st.integers(0, 3), st.sampled_from([1, 7, "007", "Zoë", "b"]))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(*[st.lists(pairs, min_size=1, max_size=12, unique=True)] * 3, st.integers(1, 4))
def test_ndcg_matches_a_plain_count(train, test, listed, k):
    train, test, listed = [*train, (9, "x")], [*test, (9, "y")], [*listed, (9, "y")]
    gains = []
    for user in {user for user, _ in set(test) - set(train)}:
        wanted = [pair for pair in test if pair[0] == user and pair not in train]
        shown = [pair for pair in listed if pair[0] == user and pair not in train][:k]
        best = sum(1 / math.log2(at + 2) for at in range(min(k, len(wanted))))
        gains.append(sum((p in wanted) / math.log2(at + 2) for at, p in enumerate(shown)) / best)
    users, items = map(list, zip(*listed, strict=True))
    lists = {"user": users, "item": items, "rank": list(range(len(listed)))}
    found = pc.evaluate(lists, table(*test), train=table(*train), k=k)
    assert found["ndcg"] == pytest.approx(sum(gains) / len(gains))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffSKU;Position;Customer ID\r\nb;30;1\r\na;0;1\r\nc;9;1\r\n\r\nnew;1,0;2\r\na;2;2\r\n",
        "Export of lists\n\n" + CLEAN.replace("\n1,", "\n1.0,"),
    ],
)
def test_lists_as_people_save_them(tmp_path, text):
    assert scored(tmp_path, text, train=TRAIN) == scored(tmp_path, CLEAN, train=TRAIN)


def test_the_columns_may_be_named_as_in_the_events():
    test = pc.read({"who": [1], "what": ["a"]}, user="who", item="what")
    assert pc.evaluate({"who": [1], "what": ["a"], "rank": [1]}, test, k=1)["ndcg"] == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("user,item,score\n1,a,0.9\n", "which column holds the rank"),
        ("", "is empty"),
        ("1,1,2\n1,2,3\n", "no header"),
        ("user,rank,item\n", "has no lists"),
        ("user,rank,item\n1,0.9,a\n", "line 2.*not a whole number"),
        ("user,rank,item\n1,1,a\n1,,b\n", "line 3.*the rank"),
        (CLEAN + "1,2,d\n", "line 7.*the rank.* comes twice"),
        (CLEAN + "1,4,c\n", "line 7.*the item.* comes twice"),
        (CLEAN + CLEAN, "repeats the header"),
        ("user,rank,item\nu1,1,a\n", "none of the test's users"),
        ("user,rank,item\n1,1,A\n", "none of the events' items"),
    ],
)
def test_doubtful_lists_are_refused(tmp_path, text, words):
    with pytest.raises(pc.DataError, match=words):
        scored(tmp_path, text, train=TRAIN)


def test_lists_only_for_users_with_nothing_to_find_are_refused():
    lists, test = {"user": [1], "rank": [1], "item": ["b"]}, table((1, "a"), (2, "c"), (3, "a"))
    with pytest.raises(pc.DataError, match="none of the 2 users who have a relevant, new item"):
        pc.evaluate(lists, test, train=TRAIN)


def test_short_lists_are_pointed_out(tmp_path):
    with pytest.warns(UserWarning, match="1 of the 2 lists that were scored have fewer than 2"):
        scored(tmp_path, CLEAN.replace("1,2,c\n", ""), train=TRAIN)


def test_options_that_do_not_go_together(tmp_path):
    with pytest.raises(pc.SettingsError, match="one list for each user"):
        scored(tmp_path, CLEAN, moment="within")
    with pytest.raises(pc.SettingsError, match="goes with a table"):
        pc.evaluate(pc.baselines.popular(TRAIN), TEST, train=TRAIN)
