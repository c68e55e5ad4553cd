"""The console's deliberate acts: sending events, hiding items and refitting."""

import pytest
from selenium.webdriver.common.keys import Keys

import penchant as pc
from tests.server.harness import EXAMPLES


@pytest.mark.parametrize("gesture", ["double_click", "hold_enter"])
def test_one_gesture_makes_one_change(console, shop, gesture):
    console.open(shop, user=1001, item="COF-01", recent="COF-01")
    getattr(console, gesture)("#send")
    assert console.is_shown("#sending")
    assert shop.writes() == []
    getattr(console, gesture)("#confirm")
    assert not console.is_shown("#sending")
    assert console.ids("history")[0] == "COF-01"
    assert console.listed() == shop.listed(1001)
    assert not console.is_shown("#preview")
    getattr(console, gesture)("#hide")
    assert console.text("#hide") == "Unhide"
    assert shop.writes() == [("POST", "/v1/events"), ("PUT", "/v1/hidden")]
    assert shop.values(1001)["COF-01"] == 1


def test_a_double_tap_does_not_press_what_has_come_under_the_finger(console, shop):
    console.open(shop, user=1001, item="COF-01")
    console.tap("#hide")
    assert console.text("#hide") == "Unhide"
    console.tap("#recommendations .link", "#hide")
    assert shop.writes() == [("PUT", "/v1/hidden")]


def test_hidden_items_are_listed_and_brought_back(console, shop):
    shop.call("PUT", "/v1/hidden", item=[f"DOG-{n:02}" for n in range(1, 21)])
    console.open(shop, user=1004)
    best = console.listed()[0]
    console.click("#hide")
    assert best not in console.listed()
    console.click("[data-view=model]")
    console.click("#more-hidden")
    assert console.ids("hidden-items") == shop.get("/v1/hidden")["items"]
    console.check_looks()
    console.double_click(f"#hidden-items [data-id='{best}'] .writes")
    assert len(shop.get("/v1/hidden")["items"]) == 20
    console.click("[data-view=lists]")
    assert console.listed()[0] == best


def test_a_refit_reloads_the_lists(console, shop):
    console.open(shop, user=1004)
    before = console.each("#recommendations .score")
    console.click("[data-view=model]")
    console.click("#refit")
    console.wait_for_text("#notice", "The refit is done")
    console.click("[data-view=lists]")
    assert console.listed() == shop.listed(1004)
    assert console.each("#recommendations .score") != before


def test_a_rating_keeps_to_the_scale_and_a_low_one_is_a_dislike(console, start, ratings_file):
    site = start(ratings_file)
    console.open(site, user="ann", item="TEA-01")
    assert console.each(".try") == []
    console.click("#send")
    assert console.text("#rating-name") == "Rating, from 1 to 5"
    console.check_looks()
    for wrong in ("45", "6", "0", ""):
        console.type("#rating", wrong, Keys.ENTER)
    assert site.writes() == []
    console.type("#rating", "1", Keys.ENTER)
    console.wait_for_text("#history", "disliked, rated 1")
    console.settle()
    assert site.values("ann") == {"TEA-01": 1}
    assert set(console.each(".reason")) == {"Because of TEA-01 disliked, rated 1"}
    console.click("#send")
    assert console.each("#rating", "each.value") == [""]


def test_the_chosen_type_of_event_is_sent(console, start, typed_file):
    site = start(typed_file)
    console.open(site, user="ann", item="TEA-01")
    console.click("#send")
    console.select("#event-kind", '{"event":"buy"}')
    console.click("#confirm")
    assert site.values("ann") == {"TEA-01": 5}


def test_likes_and_dislikes_are_sent_as_ratings(console, start, trained):
    site = start(trained(pc.read(EXAMPLES / "ratings.csv", like_above=3.5)))
    for item, rating in (("TEA-01", 4), ("DOG-01", 3)):
        console.open(site, user="ann", item=item)
        console.click("#send")
        console.select("#event-kind", f'{{"value":{rating}}}')
        console.click("#confirm")
    assert site.values("ann") == {"TEA-01": 1, "DOG-01": -1}
    assert console.each("#history .tag") == ["disliked", "liked"]
