"""The commands on a blend, and the cart and buy again on any model."""

from dataclasses import replace

import pytest

import penchant as pc
from penchant.model.frozen import state_of
from penchant.model.registry import PRESETS
from tests.cli.test_main import imported_by

IN_A_VISIT, WEEKS_LATER = "2024-12-19T12:30", "2025-01-10"  # for customer 1001
OCCASIONS = [
    ([], {}),
    (["--recent", "CAM-04", "--recent", "CAM-01"], {"recent": ["CAM-04", "CAM-01"]}),
    (["--include-seen"], {"exclude_seen": False}),
    (["--time", IN_A_VISIT], {"time": IN_A_VISIT}),
    (["--time", WEEKS_LATER, "--include-seen"], {"time": WEEKS_LATER, "exclude_seen": False}),
]


@pytest.fixture(scope="module")
def visits(examples):
    worth = {"view": 1, "cart": 3, "buy": 5}
    return pc.read(examples / "visits.csv", event="type", event_values=worth, seen_events=["buy"])


@pytest.fixture(scope="module")
def blend(tmp_path_factory, examples, visits):
    path = tmp_path_factory.mktemp("blend") / "blend.penchant"
    pc.fit(visits.with_item_labels(examples / "products.csv"), pc.Blend()).save(path)
    return path


@pytest.fixture(params=["blend", "shop"])
def either(request):
    return request.getfixturevalue(request.param)


def numbers(rows, name="score"):
    return [float(row[name]) for row in rows]


def findings_in(path):
    return list(state_of(pc.load(path)).scorer.findings)


@pytest.mark.parametrize(("flags", "options"), OCCASIONS)
def test_recommend_predict_and_explain_agree(penchant, either, tmp_path, flags, options):
    expected = pc.load(either).recommend(1001, 3, **options)
    listed = penchant("recommend", either, 1001, "-n", 3, *flags)
    assert (listed.column("item"), numbers(listed.rows)) == (expected.items, expected.scores)

    pairs = tmp_path / "pairs.csv"
    pairs.write_text("user,item\n" + "".join(f"1001,{item}\n" for item in expected.items))
    scored = penchant("predict", either, pairs, *(each.replace("--time", "--at") for each in flags))
    assert numbers(scored.rows) == pytest.approx(expected.scores, abs=1e-4)

    parts = penchant("explain", either, 1001, expected.items[0], "-n", 2, *flags).rows
    for split in {row.get("by") for row in parts}:
        amounts = numbers([row for row in parts if row.get("by") == split], "amount")
        assert sum(amounts) == pytest.approx(expected.scores[0], abs=1e-4)


def test_each_occasion_gives_a_blend_other_scores(blend):
    model = pc.load(blend)
    lists = {tuple(model.recommend(1001, 3, **options).scores) for _, options in OCCASIONS}
    assert len(lists) == len(OCCASIONS)


def test_predict_reads_a_blend_s_times_unless_given_one(penchant, blend, tmp_path):
    pairs, times = tmp_path / "pairs.csv", [IN_A_VISIT, f"{WEEKS_LATER}T00:00"]
    pairs.write_text("user,item,time\n" + "".join(f"1001,TEA-12,{time}\n" for time in times))
    early, late = pc.load(blend).predict([1001] * 2, ["TEA-12"] * 2, times=times)
    assert early != late
    assert numbers(penchant("predict", blend, pairs).rows) == [early, late]
    assert numbers(penchant("predict", blend, pairs, "--at", WEEKS_LATER).rows) == [late, late]
    for flags, named in (
        (["--at", WEEKS_LATER, "--time", "time"], "Give one"),
        (["--at=soon"], "soon"),
    ):
        refused = penchant("predict", blend, pairs, *flags)
        assert (refused.code, refused.out, named in refused.err) == (1, "", True)


@pytest.mark.parametrize("command", ["recommend 1001", "explain 1001 TEA-12", "predict PAIRS"])
def test_what_is_passed_over_is_noted(penchant, shop, examples, command):
    name, *rest = [examples / "events.csv" if each == "PAIRS" else each for each in command.split()]
    flag = "--at" if name == "predict" else "--time"
    done = penchant(name, shop, *rest, "--recent", "CAM-1", "--recent=CAM-02", flag, WEEKS_LATER)
    assert done.rows
    assert "does not know 1 of the 2 recent items: 'CAM-1'" in done.err
    assert f"{flag} has no effect" in done.err


def test_only_seen_lists_each_user_s_own_items(penchant, either):
    expected = pc.load(either).recommend_many(n=2, only_seen=True)
    done = penchant("recommend", either, "--all", "--only-seen", "-n", 2)
    assert done.column("item") == expected["item"].tolist()

    done = penchant("recommend", either, 1001, "nobody", "--only-seen")
    assert set(done.column("user")) == {"1001"}
    assert set(done.column("item")) <= set(pc.load(either).history(1001)["item"])
    assert done.err == "There is no seen item to list for 1 user.\n"


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        ("--history TEA-01 --only-seen", 1, "--only-seen goes with user ids"),
        ("--history TEA-01 --recent TEA-02", 1, "--recent goes with user ids"),
        ("1001 --recent TEA-01 TEA-02", 2, "Repeat --recent"),
        ("1001 --recent TEA-1 --unknown error", 1, "TEA-1"),
    ],
)
def test_a_mistake_is_refused(penchant, shop, flags, code, message):
    done = penchant("recommend", shop, *flags.split())
    assert (done.code, done.out) == (code, "")
    assert message in done.err


def test_a_blend_falls_back_on_what_is_trending(penchant, blend):
    for who in (["nobody"], ["--history", "nothing"]):
        done = penchant("recommend", blend, *who)
        assert set(done.column("source")) == {"trending"}
        assert "who got the trending items" in done.err


def test_only_a_blend_is_explained_by_group(penchant, blend, shop):
    groups = pc.load(blend).explain(1001, "TEA-12").groups
    rows = penchant("explain", blend, 1001, "TEA-12").rows
    assert {row["term"]: float(row["amount"]) for row in rows if row["by"] == "group"} == groups

    _, by_group = penchant("explain", blend, 1001, "TEA-12", "--format=table").out.split("\n\n")
    assert [line.split()[0] for line in by_group.splitlines()] == ["term", *groups]
    rows = penchant("explain", shop, 1001, "TEA-12").rows
    assert (list(rows[0]), rows[-1]["term"]) == (["term", "item", "amount", "label"], "remainder")


@pytest.mark.parametrize(
    ("flags", "suggests_blend", "suggests_order"),
    [
        ("", True, False),
        ("--no-time", False, False),
        ("--model eals", False, False),
        ("--model blend", False, False),
        ("--model blend --no-time", False, True),
        ("--model blend --no-time --ordered", False, False),
    ],
)
def test_fit_s_advice_and_findings(
    penchant, examples, tmp_path, flags, suggests_blend, suggests_order
):
    path = tmp_path / "out.penchant"
    done = penchant("fit", examples / "events.csv", "--no-value", *flags.split(), "-o", path)
    assert done.err.count("--model blend") == suggests_blend
    assert done.err.count("add --ordered") == suggests_order
    assert isinstance(pc.load(path).recipe, pc.Blend if "blend" in flags else pc.EALS)
    after_training = done.err.partition("\nTrained ")[2].splitlines()[1:]
    assert after_training == findings_in(path)
    assert bool(after_training) == ("blend" in flags)


def test_fit_says_how_a_blend_should_read_ratings(penchant, examples, tmp_path):
    command = "fit", examples / "ratings.csv", "--model", "blend", "-o", tmp_path / "out.penchant"
    assert "--like-above" in penchant(*command).err
    assert "--like-above" not in penchant(*command, "--like-above", "3.5").err


def test_info_shows_the_findings_without_numba(penchant, blend, shop):
    findings = findings_in(blend)
    assert "relies on" in findings[0]
    assert penchant("info", blend, "--format=table").out.splitlines()[-len(findings) :] == findings
    assert penchant("info", blend).column("findings") == [" ".join(findings)]
    assert "findings" not in penchant("info", shop).rows[0]
    assert "numba" not in imported_by("info", blend)


def test_findings_from_a_file_stay_text(penchant, blend, tmp_path):
    state, path = state_of(pc.load(blend)), tmp_path / "forged.penchant"

    def forge(findings):
        pc.Model(replace(state, scorer=replace(state.scorer, findings=findings))).save(path)

    forge(["=1+1\x1b[2J\nusers 7"])
    assert penchant("info", path, "--format=table").out.endswith("\n=1+1\\x1b[2J\\nusers 7\n")
    assert penchant("info", path).column("findings")[0].startswith("'=1+1")
    forge(7)
    done = penchant("info", path)
    assert (done.code, done.out, done.err.count("\n")) == (1, "", 1)


def test_the_help_names_the_models(penchant):
    model_help = penchant("fit", "--help").out.partition("--model NAME")[2].partition("--recipe")[0]
    assert all(name in model_help for name in PRESETS)
    assert "timesvdpp, blend, bayes" in " ".join(penchant("recommend", "--help").out.split())


def test_the_example_shop_shows_what_a_blend_adds(visits):
    train, test = pc.split.by_time(visits)
    blend = pc.fit(train, pc.Blend())
    others = [pc.fit(train), pc.baselines.popular(train), pc.baselines.buy_again(train)]
    others += [pc.baselines.trending(train, days=days) for days in (1, 3, 7)]
    for exclude_seen in (True, False):
        best, *rest = (
            pc.evaluate(each, test, exclude_seen=exclude_seen)["ndcg"] for each in (blend, *others)
        )
        assert best > 1.15 * max(rest)
