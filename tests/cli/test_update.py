import shutil

import pytest

import penchant as pc


@pytest.fixture
def events(tmp_path):
    path = tmp_path / "new.csv"
    path.write_text("user,item,time\nzoe,NEW-1,2030-01-01\nzoe,NEW-2,2030-01-02\n")
    return path


@pytest.fixture
def output(tmp_path):
    return tmp_path / "updated.penchant"


def test_it_gives_the_model_that_the_library_gives(penchant, shop, examples, output):
    outcome = penchant(
        "update", shop, examples / "orders.csv", "-o", output, "--new-event-weight=2"
    )
    assert (outcome.code, outcome.out) == (0, "")
    assert "0 new users and 0 new items" in outcome.err
    assert "count twice" in outcome.err
    live = pc.OnlineModel(pc.load(shop), new_event_weight=2)
    live.update(pc.read(examples / "orders.csv"))
    assert (pc.load(output).user_factors == live.user_factors).all()


def test_it_can_replace_the_model_and_label_new_items(penchant, shop, events, output, tmp_path):
    shutil.copy(shop, output)
    (tmp_path / "names.csv").write_text("item,name\nNEW-1,Brand new\n")
    outcome = penchant("update", output, events, "-o", output, "--labels", tmp_path / "names.csv")
    assert "Learned 2 events, with 1 new user and 2 new items" in outcome.err
    assert "twice" not in outcome.err
    assert pc.load(output).history("zoe")["label"].tolist() == ["Brand new", None]


def test_it_can_refit(penchant, shop, events, output):
    assert "refitted" in penchant("update", shop, events, "-o", output, "--refit").err
    assert pc.load(output).losses[0] < pc.load(shop).losses[0]
    assert pc.load(output).recommend("zoe").source == "model"


def test_event_types_take_the_models_values(penchant, events, output):
    events.write_text("user,item,kind\n1,a,view\n2,a,buy\n")
    penchant("fit", events, "-o", output, "--event=kind", "--event-values=view=1,buy=5")
    events.write_text("user,item,kind\n3,a,buy\n")
    assert penchant("update", output, events, "-o", output, "--event=kind").code == 0
    assert pc.load(output).history(3)["value"].tolist() == [5]
    assert "--event" in penchant("update", output, events, "-o", output).err


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("user,item,value\n1,a,1\n1,b,1e300\n", [], "line 3"),
        ("user,item\n", [], "no events"),
        ("user,item\n1,a\n", ["--new-event-weight", "0"], "--new-event-weight"),
        ("user,item\n1,a\n", ["--attributes", __file__], "fitted without --attributes"),
    ],
)
def test_a_mistake_writes_nothing(penchant, shop, events, output, content, flags, message):
    events.write_text(content)
    outcome = penchant("update", shop, events, "-o", output, *flags)
    assert (outcome.code, output.exists()) == (1, False)
    assert message in outcome.err


def test_it_will_not_write_over_the_events(penchant, shop, events):
    assert "replace an input" in penchant("update", shop, events, "-o", events).err


def test_a_stray_rating_is_named_and_nothing_is_written(penchant, examples, events, output):
    penchant("fit", examples / "ratings.csv", "--model=als", "--factors=4", "-o", output)
    before = output.read_bytes()
    events.write_text("user,item,rating\nzoe,TEA-01,4\nzoe,TEA-02,45\n")
    outcome = penchant("update", output, events, "-o", output)
    assert (outcome.code, output.read_bytes()) == (1, before)
    assert "the item 'TEA-02': The rating 45 is far outside" in " ".join(outcome.err.split())


def test_a_refit_that_fades_writes_nothing(penchant, examples, events, output):
    penchant("fit", examples / "orders.csv", "--half-life-days=30", "-o", output)
    before = output.read_bytes()
    events.write_text("user,item,time\n" + "".join(f"{n},TEA-01,2042-01-01\n" for n in range(400)))
    outcome = penchant("update", output, events, "-o", output, "--refit")
    assert (outcome.code, output.read_bytes()) == (1, before)
    assert "The refit was given up" in outcome.err


def test_the_rules_of_a_fit_hold_for_an_update(penchant, events, output):
    events.write_text("user,item,kind\n1,a,view\n1,b,buy\n2,a,buy\n")
    types = ["--event=kind", "--event-values=view=1,buy=5"]
    assert penchant("fit", events, "-o", output, *types, "--seen-events=buy").code == 0
    assert "seen_events buy" in " ".join(penchant("info", output, "--format=table").out.split())
    events.write_text("user,item,kind\n3,a,buy\n3,b,view\n")
    assert penchant("update", output, events, "-o", output, "--event=kind").code == 0
    assert [pc.load(output).recommend(user).items for user in (1, 3)] == [["a"], ["b"]]

    events.write_text("user,item,rating\n1,a,5\n1,b,2\n")
    assert penchant("fit", events, "-o", output, "--like-above=3.5").code == 0
    events.write_text("user,item,rating\n1,a,3\n1,b,4\n")
    for flags in ([], ["--like-above=3.5"]):
        assert penchant("update", output, events, "-o", output, *flags).code == 0
        assert pc.load(output).history(1)["value"].tolist() == [-1, 1]
