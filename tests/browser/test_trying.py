"""Previews of clicks and rules, which write nothing."""

import json


def add_rule(console, kind, **fields):
    console.select("#rule-form [name=kind]", kind)
    for name, value in fields.items():
        enter = console.select if name in ("attribute", "operator") else console.type
        enter(f"#rule-form [name={name}]", value)
    console.click("#rule-form button")


def served(site, request):
    return [row["item"] for row in site.call("POST", "/v1/recommend", request)["items"]]


def test_trying_a_click_is_a_preview(console, shop):
    console.open(shop, user=1001, item="COF-01")
    before = console.listed()
    console.click("#try")
    console.double_click("#recommendations li:nth-child(3) .try")
    recent = ["COF-01", shop.listed(1001, recent="COF-01")[2]]
    assert console.address()["recent"] == recent
    assert console.listed() == shop.listed(1001, recent=recent) != before
    assert "new" in console.each("#recommendations .move")
    assert console.is_in_view("#preview")
    console.check_looks()

    console.browser.refresh()
    console.wait_for_text("#tried", "Clicked Espresso beans")
    console.click("#tried button")
    assert console.listed() == shop.listed(1001, recent=recent[1])
    console.click("#clear-preview")
    assert console.listed() == before
    assert shop.writes() == []


def test_rules_give_the_list_that_their_request_does(console, shop):
    console.open(shop, user=1001)
    console.click("#rules summary")
    add_rule(console, "where", attribute="price", operator="$lt", value="30")
    add_rule(console, "where", attribute="in_stock", value="true")
    add_rule(console, "boost", attribute="category", value="coffee", factor="5")
    add_rule(console, "max_per", attribute="category", count="3")
    add_rule(console, "min_users", count="4")
    add_rule(console, "pin", pinned="DOG-01")
    request = {
        "user": "1001",
        "where": {"$and": [{"price": {"$lt": 30}}, {"in_stock": True}]},
        "boost": [[{"category": "coffee"}, 5]],
        "max_per": {"category": 3},
        "min_users": 4,
        "pin": ["DOG-01"],
    }
    assert json.loads(console.text("#request")) == request
    assert console.listed() == served(shop, request)
    assert console.listed()[0] == "DOG-01"
    assert "tea" in console.each("#values option", "each.value")
    console.check_looks()
    console.click("#clear-preview")
    add_rule(console, "only_seen")
    assert set(console.listed()) == set(shop.values(1001))
    assert shop.writes() == []


def test_a_refused_rule_is_explained_and_can_be_removed(console, shop):
    gone = json.dumps({"kind": "max_per", "attribute": "colour", "count": 1})
    console.open(shop, user=1001, item="TEA-01", rule=[gone, '{"kind": "pi'])
    assert "colour" in console.text("#list .problem")
    assert not console.is_shown("#recommendations")
    console.click("#tried button")
    assert console.listed() == shop.listed(1001)
    assert not console.is_shown("#list .problem")


def test_the_item_on_show_is_the_one_offered_for_pinning(console, shop):
    console.open(shop, user=1001, item="COF-01")
    console.click("#rules summary")
    console.select("#rule-form [name=kind]", "pin")
    console.click("#similar .link")
    console.click("#rule-form button")
    assert json.loads(console.text("#request"))["pin"] == console.address()["item"] != ["COF-01"]


def test_rules_that_come_to_nothing_say_why(console, shop):
    console.open(shop, user=1001)
    console.click("#rules summary")
    for item in ("<b>NOPE", "DOG-01", "TEA-01"):  # unknown, fit to list, and seen
        add_rule(console, "pin", pinned=item)
    assert console.listed()[0] == "DOG-01"
    assert console.text("#lost-pins").endswith(": <b>NOPE, TEA-01")
    console.check_looks()
    console.click("#clear-preview")
    add_rule(console, "where", attribute="category", value="Tea")
    assert "case counts" in console.text("#recommendations")
    assert not console.is_shown("#lost-pins")
