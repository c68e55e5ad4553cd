"""Looking around the console, which writes nothing."""

import pytest
from selenium.webdriver.common.keys import Keys

import penchant as pc
from tests.server.harness import EXAMPLES

LONG = "LUNCH BAG IN WIPE-CLEAN VINTAGE OILCLOTH, WITH A PATTERN OF"
MARKUP = {
    "user": '<img src=x onerror="window.ran=1">&amp;#\'',
    "item": '"><script>window.ran=1</script>',
    "label": "<b onmouseover=window.ran=1>Bold</b> & <svg onload=window.ran=1>",
}


def relabel(site, labels):
    site.call("PUT", "/v1/labels", {"labels": labels})


def give_long_history(site):
    site.send(*(("busy", item) for item in site.listed("stranger", n=130)))


def test_it_opens_on_a_user_with_nothing_from_elsewhere(console, shop):
    console.open(shop)
    [user], best = console.address()["user"], console.listed()
    assert console.each("#user-name, #history-name") == [f"User {user}"] * 2
    assert console.is_in_view("#user-name")
    assert best == shop.listed(user)
    assert set(console.ids("history")) < set(shop.values(user))
    similar = shop.get("/v1/similar", item=best[0], n=8)["items"]
    assert console.ids("similar") == [row["item"] for row in similar]
    reason = shop.get("/v1/explain", user=user, item=best[0])["items"][0]["label"]
    assert console.each("#recommendations .reason")[0].startswith(f"Because of {reason}")
    loaded = console.run("return performance.getEntriesByType('resource').map(each => each.name)")
    assert loaded
    assert all(each.startswith(shop.url) for each in loaded)
    console.check_looks()


def test_an_item_shows_its_attributes_and_audience(console, shop):
    console.open(shop, user=1001, item="TEA-03")
    shown = dict(
        zip(*(console.each(f"#item-attributes {part}") for part in ("dt", "dd")), strict=True)
    )
    assert shown == {"category": "tea", "brand": "Leafwell", "price": "33.99", "in_stock": "true"}
    audience = [row["user"] for row in shop.get("/v1/audience", item="TEA-03")["users"]]
    assert ("GET", "/v1/audience") not in shop.requests
    console.click("#audience summary")
    assert console.until(lambda: console.ids("audience")) == audience
    console.check_looks()
    console.click("#audience .link")
    assert console.text("#user-name") == f"User {audience[0]}"
    assert console.is_in_view("#user-name")


def test_a_new_item_is_explained_by_its_attributes(console, shop):
    console.open(shop, user=1001, rule='{"kind": "pin", "pinned": "TEA-21"}')
    best = shop.get("/v1/explain", user=1001, item="TEA-21")["attributes"][0]
    words = f"Suits them by its {best['attribute']} “{best['value']}”"
    assert console.text("[data-id=TEA-21] .suiting").startswith(words)


def test_long_names_and_reasons_are_read_whole(console, shop):
    relabel(shop, {item: f"{LONG} {item}" for item in shop.listed("stranger", n=1000)})
    console.open(shop, user=1001)
    assert console.clipped("#recommendations .reason, .rows .name") == []
    before = console.address()
    console.click("#recommendations .reason")
    assert (console.address(), shop.writes()) == (before, [])
    console.search("lunch bag")
    console.until(lambda: console.matches("item") and not console.matches("user"))
    assert console.clipped("#matches .name") == []
    console.check_looks()


def test_what_is_picked_comes_into_view(console, shop):
    console.open(shop, user=1002)
    console.search("earl gr")
    console.until(lambda: console.matches("item") == ["TEA-01"])
    console.click("#matches [data-item='TEA-01']")
    assert console.text("#item-name") == "Earl Grey tea"
    assert console.is_in_view("#item-name")
    assert console.is_in_view("#similar li")

    console.search("1003", Keys.ENTER)
    console.wait_for_text("#user-name", "1003")
    console.settle()
    assert console.is_in_view("#user-name")
    console.click("#recommendations li:last-child .link")
    assert console.address()["item"] == console.listed()[-1:]
    assert console.is_in_view("#item-name")

    console.run("history.go(-2)")
    console.until(lambda: console.listed() == shop.listed(1002))


def test_searching_leaves_the_page_where_it_was(console, shop):
    give_long_history(shop)
    console.open(shop, user="busy")
    console.click("#more-history")
    before = console.run("scrollTo(0, 1500); return scrollY")
    console.press("/", "earl grey")
    console.until(lambda: console.matches("item") == ["TEA-01"])
    assert console.run("return scrollY") == before == 1500


def test_search_takes_words_in_any_order_without_accents(console, shop):
    labels = {"DOG-01": "LUNCH BAG RED RETROSPOT", "DOG-02": "Matrix, The", "DOG-03": "Café Crème"}
    labels["DOG-04"] = "Ocean's Eleven"
    relabel(shop, labels)
    console.open(shop, user=1001)
    texts = ("red lunch bag", "the matrix", "cafe creme", "oceans eleven")
    for text, item in zip(texts, labels, strict=True):
        console.search(text, Keys.ENTER)
        console.wait_for_text("#item-name", labels[item])
    console.search("1004 ", Keys.ENTER)
    console.until(lambda: console.address()["user"] == ["1004"])


def test_search_says_when_nothing_matches_and_offers_more(console, shop):
    console.open(shop, user=1001)
    console.search("zebra crossing ", Keys.ENTER)
    console.wait_for_text("#no-matches", "No matches for “zebra crossing”")
    assert console.address()["user"] == ["1001"]
    console.check_looks()
    console.press(Keys.ARROW_DOWN, Keys.ENTER)
    console.wait_for_text("#source", "Popular items")
    assert console.address()["user"] == ["zebra crossing"]

    console.search("dog-")
    console.wait_for_text("#matches", "Show more items (13 left)")
    console.click("#matches .more")
    console.until(lambda: len(set(console.matches("item"))) == 21)
    assert console.each("#matches .more") == []


def test_counts_agree_and_a_long_history_goes_on(console, shop):
    give_long_history(shop)
    dislike, seen = {"item": "TEA-01", "value": -1}, {"item": "unheard of", "weight": 0}
    shop.send({"user": "critic", **dislike}, {"user": "busy", **seen})
    console.open(shop, user="busy", item="TEA-01")
    assert console.text("#user-about") == "131 items"
    for text, side, about in (("busy", "user", "#user-about"), ("TEA-01", "item", "#item-about")):
        console.search(text)
        console.until(lambda: console.each("#matches .exact", "each.dataset")[:1] == [{side: text}])  # noqa: B023
        assert console.text("#matches .exact .detail") == console.text(about).split(" · ")[-1]
    console.press(Keys.ESCAPE)
    console.click("#more-history")
    console.click("#more-history")
    assert sorted(console.ids("history")) == sorted(shop.values("busy"))
    assert not console.is_shown("#more-history")


def test_the_first_recommendation_is_a_few_tabs_away(console, shop):
    give_long_history(shop)
    console.open(shop, user="busy")
    assert console.listed()[0] in [
        console.press(Keys.TAB) or console.focused_row() for _ in range(6)
    ]
    console.press("/", "1001", Keys.ENTER)
    console.until(lambda: console.listed() == shop.listed(1001))
    console.press(Keys.TAB, Keys.TAB)
    assert console.focused_row() == console.listed()[0]


def test_an_unknown_item_is_not_found(console, shop):
    console.open(shop, item="NOPE")
    console.until(lambda: console.is_in_view("#item-name"))
    assert console.text("#item-name") == "Item not found"
    assert "NOPE" in console.text("#item .problem")
    assert not console.is_shown("#hide")
    console.check_looks()
    console.run("scrollTo(0, 0); location.hash = 'item=TEA-01'")
    console.wait_for_text("#item-name", "Earl Grey tea")
    console.until(lambda: console.is_in_view("#item-name"))


def test_markup_stays_text(console, shop):
    user, item, label = MARKUP.values()
    shop.send((user, item), (user, "TEA-01"), (1001, item))
    relabel(shop, dict.fromkeys(shop.listed("stranger", n=1000), label))
    shop.call("PUT", "/v1/user", {"attributes": {label: label}}, user=user)
    shop.call("PUT", "/v1/items", {"items": [{"item": item, "brand": user}]})
    shop.call("PUT", "/v1/hidden", item=item)
    console.open(shop, user=1005)
    console.search(user, Keys.ENTER)
    console.wait_for_text("#user-name", user)
    console.search(item, Keys.ENTER)
    console.wait_for_text("#item-about", item)
    console.click("#try")
    console.click("#send")
    console.click("#cancel")
    console.click("[data-view=model]")
    parts = ("#item-name", "#history", ".reason", "#similar", "#user-attributes", "#matches")
    for part in (*parts, "#tried", "#sending", "#hidden-items"):
        assert label in console.text(part)
    assert user in console.text("#item-attributes")
    assert console.each("body :is(b, svg, script, [onerror])") == []
    assert console.run("return window.ran") is None


def test_a_blend_falls_back_on_trends_and_splits_its_scores(console, start, trained, orders):
    site = start(trained(orders, pc.Blend))
    console.open(site, user="ann")
    assert "Trending" in console.text("#source")
    first = console.listed()[0]
    console.click("#recommendations .try")
    chips = map(str.split, console.each("#recommendations li:first-child .groups span"))
    shown = {name: float(size.replace("\N{MINUS SIGN}", "-")) for name, size in chips}
    groups = site.get("/v1/explain", user="ann", item=console.listed()[0], recent=first)["groups"]
    assert len(shown) > 1
    assert dict.fromkeys(groups, 0) | shown == pytest.approx(groups, abs=0.051)
    console.click("#legend summary")
    assert set(shown) <= set(console.each("#signals dt"))
    console.check_looks()


def test_the_legend_explains_each_part_of_a_predicted_rating(console, start, trained):
    site = start(trained(pc.read(EXAMPLES / "ratings.csv"), pc.BayesianMF))
    site.send({"user": "ann", "item": "TEA-01", "value": 1})
    console.open(site, user="ann")
    shown = {chip.split()[0] for chip in console.each("#recommendations .groups span")}
    assert "prior" in shown
    assert set(console.each("#signals dt")) == shown
