"""The live model, its replicas and the outcomes."""

from dataclasses import replace

from penchant.server import outcomes
from penchant.server.clock import now
from tests.server.harness import DAY


def test_the_live_model_and_the_health_of_its_replicas(console, shop, monkeypatch):
    [own] = shop.service.peers.listed()
    slow = replace(own, id="b", name="slow:8000", lag=7.2)
    gone = replace(own, id="c", name="<b>gone:8000", silence=90)
    monkeypatch.setattr(shop.service.peers, "listed", lambda: [own, slow, gone])
    console.open(shop, view="model")
    assert console.text("#model-name") == "EALS, 8 factors"
    assert shop.get("/v1/model")["model_id"] in console.each("#model-facts dd")
    assert console.each("#replicas .label") == [own.name, slow.name, gone.name]
    assert console.each("#replicas .tag") == ["up to date", "7 s behind", "silent for 90 s"]
    assert ["refits" in each for each in console.each("#replicas li")] == [True, False, False]
    console.check_looks()


def test_the_model_id_stays_selected_as_events_arrive(console, shop):
    console.open(shop, view="model")
    console.run("getSelection().selectAllChildren(arguments[0])", console.find("#model-facts dd"))
    before = console.text("#sizes")
    shop.send((1001, "COF-01"))
    console.until(lambda: console.text("#sizes") != before)
    assert console.run("return `${getSelection()}`").strip() == shop.get("/v1/model")["model_id"]


def test_reads_wait_for_the_consoles_own_write(console, shop):
    console.open(shop, user=1001, item="COF-01")
    for buttons in (["#hide"], ["#send", "#confirm"]):
        for each in buttons:
            console.click(each)
        after = f"after={shop.get('/v1/model')['position']}"
        assert shop.queries["/v1/recommend"] == after
        assert after in shop.queries["/console/history"]


def serve_lists(site, placement, users, *types):
    ids = [site.get("/v1/recommend", user=user, placement=placement)["list_id"] for user in users]
    site.send(*({"user": 1042, "item": "TEA-01", "event": t, "list_id": ids[0]} for t in types))


def test_outcomes_are_charted_by_placement_and_period(console, start, typed_file, monkeypatch):
    monkeypatch.setattr(outcomes, "now", lambda: now() - 3 * DAY * 10**6)
    site = start(typed_file)
    console.open(site, user=1042)
    console.click("[data-view=outcomes]")
    assert console.is_shown("#no-outcomes")  # the console's own list was not counted

    serve_lists(site, "cart", [1042, 1042], "view")
    monkeypatch.undo()
    site.service.outcomes.save()
    serve_lists(site, "home", [1042, 1042, 1042, "stranger"], "view", "view", "view", "buy")
    console.select("#period", "30")
    console.until(lambda: console.each("#chart .rate")[:1] == ["75 (3)"])
    assert console.each("#chart h3") == ["home", "cart"]
    console.settle()
    assert console.each("#chart .words .detail") == [
        "4 lists · 25% not personal",
        "2 lists · 0% not personal",
    ]
    assert console.each("#chart .type") == ["view", "buy"] * 2
    assert console.each("#chart .rate") == ["75 (3)", "25 (1)", "50 (1)", "0 (0)"]
    shares = console.each("#chart .bar", "parseInt(each.style.getPropertyValue('--share'))")
    assert shares == [100, 100, 66, 0]
    assert console.each("#chart .tag") == ["live"] * 2
    console.check_looks()
    console.select("#period", "1")
    console.until(lambda: console.each("#chart h3") == ["home"])


def test_the_lists_follow_a_deploy(console, shop, trained, orders):
    console.open(shop, user=1001)
    before = console.listed()
    shop.deploy(trained(orders, factors=3))
    console.until(lambda: console.listed() == shop.listed(1001) != before)
