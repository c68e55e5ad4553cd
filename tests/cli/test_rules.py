import numpy as np
import pytest

import penchant as pc
from penchant.cli.main import run


@pytest.fixture(scope="module")
def store(examples, tmp_path_factory):
    path = tmp_path_factory.mktemp("store") / "shop.penchant"
    data = [str(examples / "orders.csv"), "--items", str(examples / "products.csv")]
    assert run(["fit", *data, "--factors=8", "-o", str(path)]) == 0
    return path


@pytest.mark.parametrize(
    ("flags", "rules"),
    [
        (
            ["--where", "in_stock=yes", "--where", "price <= 12.99"],
            {"where": {"in_stock": True, "price": {"$lte": 12.99}}},
        ),
        (["--where=category=art|dogs"], {"where": {"category": ["art", "dogs"]}}),
        (["--where", "category!=tea|art"], {"where": {"category": {"$nin": ["tea", "art"]}}}),
        (["--where", '{"$or": [{"brand": "own"}]}'], {"where": {"brand": "own"}}),
        (["--min-users", "70"], {"min_users": 70}),
        (
            ["--boost", "brand=own", "30", "--boost=name=Tent pegs", "0.5"],
            {"boost": [({"brand": "own"}, 30), ({"name": "Tent pegs"}, 0.5)]},
        ),
        (
            ["--max-per", "category=1", "--max-per=brand=3"],
            {"max_per": {"category": 1, "brand": 3}},
        ),
        (["--pin", "DOG-02", "--pin", "ART-03"], {"pin": ["DOG-02", "ART-03"]}),
    ],
)
def test_flags_mean_what_the_arguments_do(penchant, store, flags, rules):
    model = pc.load(store)
    for command, call, asked in (
        ("recommend", model.recommend, ["1001"]),
        ("similar", model.similar_items, ["TEA-03"]),
        ("trending", model.trending, []),
    ):
        listed = penchant(command, store, *flags, *asked).column("item")
        assert listed == call(*asked, **rules).items != call(*asked).items


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--where", "price"], "put it in quotes"),
        (["--where", "prize<20"], "Did you mean 'price'?"),
        (["--where", "price<12,5"], "with a number; got '12,5'"),
        (["--where", "in_stock=maybe"], "true or false"),
        (["--where", "{price: 1}"], "not valid JSON"),
        (["--where", '{"price": 1, "price": 2}'], "repeats a name"),
        (["--where", '{"$or": [' * 5000], "not valid JSON"),
        (["--boost", "brand=own"], "a condition and a factor"),
        (["--boost", "brand=own", "-2"], "from 0.01 to 100"),
        (["--max-per", "brand"], "NAME=VALUE"),
        (["--max-per", "brand=two"], "a whole number"),
    ],
    ids=range(11),
)
def test_a_slip_is_explained(penchant, store, flags, cause):
    outcome = penchant("recommend", store, 1001, *flags)
    assert (outcome.code, outcome.out) == (1, "")
    assert cause in outcome.err


def test_what_matches_nothing_is_noted(penchant, store):
    assert "Did you mean 'tea'?" in penchant("trending", store, "--where=category=Tea").err
    assert "Put | between" in penchant("trending", store, "--boost", "category=tea,art", 2).err
    assert "1 pinned items: 'TEA-99'" in penchant("trending", store, "--pin=TEA-99").err
    assert "\x1b" not in penchant("trending", store, "--where=brand=\x1b[2J").err


def test_similar_for_all_items(penchant, store):
    rows = penchant("similar", store, "--all", "-n2", "--where=in_stock=true").rows
    one = penchant("similar", store, "TEA-03", "-n2", "--where=in_stock=true").rows
    assert [row for row in rows if row["similar_to"] == "TEA-03"] == [
        {"similar_to": "TEA-03", **row} for row in one
    ]
    assert len({row["similar_to"] for row in rows}) == len(rows) // 2 >= 160
    assert penchant("similar", store, "--all", "--where=price<0").rows == []
    assert (
        penchant("similar", store).code == penchant("similar", store, "TEA-03", "--all").code == 2
    )


def test_audience(penchant, store):
    expected = pc.load(store).audience("TEA-07", 30, exclude_seen=False)
    outcome = penchant("audience", store, "TEA-07", "-n30", "--include-seen")
    assert list(outcome.rows[0]) == ["rank", "user", "score"]
    assert outcome.column("user") == list(map(str, expected.ids))
    assert penchant("audience", store, "TEA-07", "-n30").column("user") != outcome.column("user")
    assert "TEA-07 (Matcha" in penchant("audience", store, "matcha").err


@pytest.mark.parametrize("side", ["item", "user"])
def test_export(penchant, store, side, tmp_path):
    model, rows = pc.load(store), penchant("export", store, f"{side}s").rows
    assert [row[side] for row in rows] == list(map(str, getattr(model, f"{side}_ids")))
    vectors = np.array([[row[f"factor_{at}"] for at in range(8)] for row in rows], np.float32)
    np.testing.assert_array_equal(vectors, getattr(model, f"{side}_factors"))
    assert ("label" in rows[0]) == (side == "item")
    outcome = penchant("export", store, f"{side}s", "-o", tmp_path / "vectors.parquet")
    assert f"Wrote {len(rows)} rows" in outcome.err


def test_fit_hides_items(penchant, examples, tmp_path):
    (tmp_path / "hide.txt").write_bytes("\ufeffTEA-02\r\nPOSTAGE\r\n".encode())
    fit = "fit", examples / "orders.csv", "--factors=4", "-o", tmp_path / "m.penchant"
    outcome = penchant(*fit, "--hide", "TEA-04", "--hide-from", tmp_path / "hide.txt")
    assert "1 of the 3 items to hide: 'POSTAGE'" in outcome.err
    model = pc.load(tmp_path / "m.penchant")
    assert model.hidden_items == ["POSTAGE", "TEA-02", "TEA-04"]
    assert set(model.item_ids) - set(model.recommend("new", 999).items) == {"TEA-02", "TEA-04"}
    for slip in (["--hide-from", tmp_path / "absent.txt"], ["--hide", ""]):
        outcome = penchant(*fit, *slip)
        assert (outcome.code, "Read " in outcome.err) == (1, False)
