"""A model's catalogue: in its file, and as `set_items` changes it."""

import json
import pickle
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import penchant as pc
from penchant.cli.info import read_facts
from penchant.model.frozen import state_of
from tests.contract.subjects import ITEMS, RECIPES, USERS, lighter, shop, shop_columns, taste_of
from tests.model.test_storage import in_array, rewritten

FIXTURE = Path(__file__).parent / "fixtures" / "version-2-catalogue.penchant"
LISTED = [*ITEMS[2:], "unsold"]
CATALOGUE = [
    {
        "item": item,
        "title": f"Thing {at}",
        "shelf": f"s{at % 4}",
        "price": at + 0.5 if at % 5 else None,
        "in_stock": at % 3 > 0,
        "tags": [f"t{at % 2}", f"u{at % 3}"],
        "look": [at + 0.25, -1],
    }
    for at, item in enumerate(LISTED)
]
NOTHING = dict.fromkeys(list(CATALOGUE[0])[1:])
EXPECTED = dict.fromkeys(ITEMS[:2], NOTHING) | {
    each["item"]: {name: each[name] for name in NOTHING} for each in CATALOGUE
}
SMALL = pc.EALS(factors=4, epochs=2)


def events():
    return pc.read(shop_columns(False))


@cache
def fitted():
    return pc.fit(events().with_items(CATALOGUE), SMALL)


def table_of(model):
    return {item: model.item_attributes(item) for item in model.item_ids.tolist()}


def labels_of(model):
    return model._state.item_table.labels


@pytest.mark.parametrize("name", ["eals", "ials", "blend", "als", "sgd-everything"])
def test_every_family_carries_it(name):
    recipe = lighter(RECIPES[name])
    train, test = pc.split.by_time(shop(recipe).with_items(CATALOGUE))
    live = pc.OnlineModel(pc.fit(train, recipe))
    live.set_items([{"item": ITEMS[2], "in_stock": True}, {"item": 7, "shelf": "s1"}])
    live.update(test)  # which brings the file's catalogue again
    live.update([USERS[0]], ["stranger"], values=[4])
    expected = EXPECTED | {7: NOTHING | {"shelf": "s1"}, "stranger": NOTHING}
    expected[ITEMS[2]] = expected[ITEMS[2]] | {"in_stock": True}
    assert table_of(live) == expected
    live.refit()
    for model in (live, live.snapshot(), pickle.loads(pickle.dumps(live))):
        assert table_of(model) == expected
        assert np.isfinite(model.item_factors).all()


@pytest.mark.parametrize("name", ["eals", "ials", "als"])
def test_numbers_and_flags_leave_the_factors_alone(name):
    recipe, stock = RECIPES[name], {"item": LISTED, "price": range(len(LISTED))}
    plain, priced = pc.fit(shop(recipe), recipe), pc.fit(shop(recipe).with_items(stock), recipe)
    pairs = np.repeat(USERS, len(ITEMS)), ITEMS * len(USERS)
    np.testing.assert_allclose(priced.predict(*pairs), plain.predict(*pairs), atol=1e-3)


def test_unsold_items_take_no_share_of_a_uniform_missing_weight():
    recipe, listed = pc.EALS(factors=4, epochs=2, popularity_exponent=0), [*ITEMS, *range(500)]
    priced = events().with_items({"item": listed, "price": range(len(listed))})
    scores = [pc.fit(data, recipe).predict(USERS[:9], ITEMS[:9]) for data in (priced, events())]
    np.testing.assert_allclose(*scores, atol=1e-3)


def test_an_unsold_item_needs_no_exposure():
    data = events().with_item_exposure({item: 1 + taste_of(item) for item in ITEMS})
    assert pc.fit(data.with_items(CATALOGUE), SMALL).item_attributes("unsold")["shelf"] == "s2"


def test_a_model_with_no_catalogue(tmp_path):
    model = pc.fit(events(), SMALL)
    assert model.item_attributes(ITEMS[0]) == {}
    with pytest.raises(pc.UnknownIdError):
        model.item_attributes("nothing")
    for each, version in ((model, 1), (fitted(), 2)):
        each.save(tmp_path / "model.penchant")
        assert read_facts(tmp_path / "model.penchant")[0]["format_version"] == version


def test_titles_label_the_items_that_have_no_label():
    data = events().with_item_labels({ITEMS[2]: "Mine"}).with_items(CATALOGUE)
    live = pc.OnlineModel(pc.fit(data, SMALL))
    assert [labels_of(live).get(item) for item in ITEMS[1:4]] == [None, "Mine", "Thing 1"]
    titles = {"item": [*ITEMS[1:5], "new"], "title": ["A", "B", "C", None, "E"]}
    live.set_items(titles)
    assert [labels_of(live).get(item) for item in titles["item"]] == ["A", "Mine", "C", None, "E"]


CELLS = {
    "title": st.sampled_from(["Thing 1", "Zoë", "<b>"]),
    "shelf": st.sampled_from(["s0", "s9", "NA"]),
    "price": st.floats(-1e9, 1e9),
    "in_stock": st.booleans(),
    "tags": st.lists(st.sampled_from(["t0", "u1", "v", "w"]), min_size=1, unique=True),
    "look": st.tuples(st.integers(1, 9), st.just(0.1)).map(list),
}
CHANGES = st.lists(
    st.fixed_dictionaries(
        {"item": st.sampled_from([*ITEMS[:4], "unsold", "x", "y"])},
        optional={name: st.none() | cells for name, cells in CELLS.items()},
    ),
    max_size=5,
)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(CHANGES, max_size=4))
def test_changes_are_those_of_a_plain_dict_and_outlast_the_file(batches):
    live, expected = pc.OnlineModel(fitted()), dict(EXPECTED)
    for batch in batches:
        before, snapshot = dict(expected), live.snapshot()
        live.set_items(batch)
        for change in map(dict, batch):
            item = change.pop("item")
            expected[item] = expected.get(item, NOTHING) | change
        assert table_of(live) == expected
        assert table_of(snapshot) == before
    live = pickle.loads(pickle.dumps(live))
    live.update(events().with_items(CATALOGUE).select(np.arange(len(events())) < 2))
    assert table_of(live) == expected
    again = table_of(pc.fit(events().with_items(CATALOGUE), SMALL, start_from=live.snapshot()))
    assert {item: again.get(item, NOTHING) for item in expected} == expected


def test_a_file_changes_the_columns_it_has(tmp_path):
    live = pc.OnlineModel(fitted())
    (tmp_path / "new.csv").write_text("sku,price,tags\nnew,£1,a\n")
    (tmp_path / "old.csv").write_text(f"sku,price\n{ITEMS[3]},\n")
    for name in ("new.csv", "old.csv"):
        live.set_items(tmp_path / name)
    live.set_items({"item": "new", "in_stock": "yes"})
    assert live.item_attributes("new") == NOTHING | {"price": 1, "tags": ["a"], "in_stock": True}
    assert live.item_attributes(ITEMS[3]) == EXPECTED[ITEMS[3]] | {"price": None}


def test_a_json_file_changes_only_what_each_object_names(tmp_path):
    live, (one, two) = pc.OnlineModel(fitted()), ITEMS[3:5]
    changes = [{"item": one, "price": None}, {"item": two, "shelf": "s9"}]
    (tmp_path / "changes.json").write_text(json.dumps(changes))
    live.set_items(tmp_path / "changes.json")
    assert live.item_attributes(one) == EXPECTED[one] | {"price": None}
    assert live.item_attributes(two) == EXPECTED[two] | {"shelf": "s9"}


def test_an_items_rows_in_a_table_are_read_as_in_a_fit():
    live, item = pc.OnlineModel(fitted()), ITEMS[3]
    rows = {"item": [item] * 2, "title": ["Shirt", None], "tags": ["x", "y"], "price": [None] * 2}
    live.set_items(rows)
    changed = {"title": "Shirt", "tags": ["x", "y"], "price": None}
    assert live.item_attributes(item) == EXPECTED[item] | changed
    with pytest.raises(pc.DataError, match="differs"):
        live.set_items({"item": [item] * 2, "price": [1, 2]})


def test_a_value_set_online_follows_a_header_that_is_spelled_anew():
    live = pc.OnlineModel(fitted())
    live.set_items([{"item": ITEMS[3], "in_stock": False}])
    stale = events().with_items([{"item": ITEMS[3], "In stock?": True}])
    model = pc.fit(stale, SMALL, start_from=live.snapshot())
    assert model.item_attributes(ITEMS[3]) == {"In stock?": False}


def test_a_fit_that_brings_no_catalogue_keeps_the_one_that_it_starts_from():
    live = pc.OnlineModel(fitted())
    live.set_items([{"item": ITEMS[3], "price": 7}])
    assert table_of(pc.fit(events(), SMALL, start_from=live.snapshot())) == table_of(live)


@pytest.mark.parametrize(
    "bad", [{"look": [1, 2, 3]}, {"price": True}, {"title": ["a"]}, {"Price": 2}, {"item": ""}]
)
def test_one_bad_value_changes_nothing(bad):
    live = pc.OnlineModel(fitted())
    with pytest.raises(pc.DataError):
        live.set_items([{"item": "new", "shelf": "s7", "more": 1}, {"item": ITEMS[3], **bad}])
    assert table_of(live) == EXPECTED


def test_the_learner_hears_only_of_new_content(monkeypatch):
    live, heard = pc.OnlineModel(fitted()), []
    columns, learner = live._state.item_table.catalogue.columns, live._state.learner
    monkeypatch.setattr(learner, "follow_items", lambda rows: heard.extend(rows) or rows[:0])
    versions = {name: column.version for name, column in columns.items()}
    live.set_items([CATALOGUE[0], {**CATALOGUE[1], "price": 99}, {"item": "new", "shelf": "s0"}])
    assert live.item_ids[heard].tolist() == ["new"]
    assert [name for name in columns if columns[name].version != versions[name]] == [
        "shelf",
        "price",
    ]


def test_the_kept_file_opens_whole():
    model = pc.load(FIXTURE)
    assert table_of(model) == json.loads(FIXTURE.with_suffix(".json").read_text())
    online = state_of(model).item_table.catalogue.columns["price"].online
    assert model.item_ids[online].tolist() == ["a"]


@pytest.mark.parametrize(
    ("member", "change"),
    [
        ("0.values", lambda codes: codes + 100),
        ("1.online", lambda marks: marks[1:]),
        ("2.values", lambda numbers: numbers * np.nan),
        ("3.filled", lambda marks: ~marks),
        ("4.values", lambda sets: sets + 100),
        ("4.members", lambda codes: codes - 1),
        ("4.members", lambda codes: codes * 0),
        ("4.offsets", lambda offsets: np.append(0, offsets)),
        ("5.values", lambda vectors: vectors[1:]),
    ],
)
def test_a_damaged_catalogue_is_refused(member, change, tmp_path):
    fitted().save(path := tmp_path / "model.penchant")
    with pytest.raises(pc.ModelFileError, match="damaged"):
        pc.load(rewritten(path, tmp_path, {f"catalogue.{member}.npy": in_array(change)}))
