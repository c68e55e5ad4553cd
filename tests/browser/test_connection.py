"""A server that is slow, gone, or wants a token."""

import time

from selenium.webdriver.common.keys import Keys

from tests.server.harness import TOKEN

READ_TOKEN = "a-storefront-token-for-tests"


def test_a_paused_server_shows_as_busy_and_learns_an_event_once(console, shop):
    console.open(shop, user=1001, item="COF-01")
    console.click("#send")
    shop.is_paused = True
    for _ in range(3):
        console.find("#confirm").click()
    assert console.text("#confirm") == "Sending…"
    console.wait_for_text("#connection", "Waiting for the server")
    console.wait_for_text("#sending .problem", "safe to send again")
    assert shop.values(1001)["COF-01"] == 1
    shop.is_paused = False
    console.settle()
    console.click("#confirm")
    assert console.ids("history")[0] == "COF-01"
    assert shop.writes() == [("POST", "/v1/events")] * 2
    assert shop.values(1001)["COF-01"] == 1


def test_a_slow_server_gets_one_search_at_a_time(console, shop):
    console.open(shop, user=1001)
    shop.is_paused = True
    for key in "earl":
        console.find("#search").send_keys(key)
        time.sleep(0.2)  # a pause in the typing
    console.until(lambda: ("GET", "/console/search") in shop.requests)
    assert shop.requests.count(("GET", "/console/search")) == 1
    console.press(" grey", Keys.ENTER)
    shop.is_paused = False
    console.wait_for_text("#item-name", "Earl Grey tea")


def test_the_panels_follow_the_address_through_an_outage(console, shop):
    console.open(shop, user=1001, item="COF-01")
    console.search("1002", Keys.ENTER)
    console.until(lambda: console.listed() == shop.listed(1002))
    shop.hang_up()
    console.browser.back()
    console.wait_for_text("#list .problem", "does not answer")
    assert console.text("#user-name") == "User 1001"
    assert not console.is_shown("#recommendations")
    console.check_looks()
    shop.listen()
    console.until(lambda: console.listed() == shop.listed(1001))
    console.settle()
    assert console.text("#connection, section .problem") == ""
    assert set(console.ids("history")) == set(shop.values(1001))
    console.click("#send")
    console.click("#confirm")
    assert "COF-01" in shop.values(1001)


def test_the_operators_token_is_asked_for(console, start, shop_file):
    site = start(shop_file, tokens={"PENCHANT_TOKEN": TOKEN, "PENCHANT_READ_TOKEN": READ_TOKEN})
    site.http.headers["Authorization"] = f"Bearer {TOKEN}"
    console.visit(site, user=1001)
    for wrong, answer in (("wrong", "refused"), (READ_TOKEN, "storefront"), ("naïve€", "refused")):
        console.type("#sign-in[open] #token", wrong, Keys.ENTER)
        console.wait_for_text("#sign-in[open] .problem", answer)
    console.check_looks()
    console.type("#token", f" {TOKEN} ", Keys.ENTER)
    console.until(lambda: console.ids("similar"))
    assert console.listed() == site.listed(1001)

    console.run("sessionStorage.token = 'since replaced'; location.hash = 'user=1002'")
    console.type("#sign-in[open] #token", TOKEN, Keys.ENTER)
    console.until(lambda: console.listed() == site.listed(1002))
