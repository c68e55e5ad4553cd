"""The console in headless Chromium, against the real server."""

import os
import shutil
from urllib.parse import urlencode

import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select, WebDriverWait

import penchant as pc
from tests.server.harness import EXAMPLES, TOKEN, running

pytestmark = pytest.mark.slow

QUIET_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
MARKUP = {
    "user": '<img src=x onerror="window.ran=1">&amp;#\'',
    "item": '"><script>window.ran=1</script>',
    "label": "<b onmouseover=window.ran=1>Bold</b> & <svg onload=window.ran=1>",
}


def open_browser(profile):
    """None where Chromium or its driver is not on the PATH."""
    names = ("chromium", "chromium-browser", "google-chrome")
    binary, driver = (
        next(filter(None, map(shutil.which, names)), None),
        shutil.which("chromedriver"),
    )
    if not binary or not driver:
        return None
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in (*QUIET_FLAGS, f"--user-data-dir={profile}", "--window-size=1280,900"):
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


class Page:
    def __init__(self, browser):
        self.browser = browser

    def open(self, server, **chosen):
        self.browser.get("about:blank")
        self.browser.get_log("browser")
        self.browser.get(f"{server.url}/#{urlencode(chosen)}")

    def until(self, condition):
        wait = WebDriverWait(self.browser, 60, 0.05, [StaleElementReferenceException])
        return wait.until(lambda _: condition())

    def find(self, selector):
        return self.until(lambda: self.browser.find_element(By.CSS_SELECTOR, selector))

    def each(self, selector, expression="each.textContent"):
        script = f"return [...document.querySelectorAll(arguments[0])].map(each => {expression})"
        return self.browser.execute_script(script, selector)

    def text(self, selector):
        return "".join(self.each(selector))

    def items(self, name):
        return self.each(f"#{name} [data-item]", "each.dataset.item")

    def search(self, text, *keys):
        self.find("#search").send_keys(text, *keys)

    def wait_for_text(self, selector, text):
        self.until(lambda: text in self.text(selector))


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    browser = open_browser(tmp_path_factory.mktemp("profile"))
    if browser is None:
        pytest.skip("Chromium and chromedriver are not both on the PATH")
    yield Page(browser)
    browser.quit()


@pytest.fixture(scope="module")
def shop(page, shop_file, tmp_path_factory):
    with running(shop_file, tmp_path_factory.mktemp("state")) as server:
        yield server


def test_it_opens_on_a_user_with_nothing_from_elsewhere(page, shop):
    page.open(shop)
    similar = page.until(lambda: page.items("similar"))
    user, best = page.text("#user-name"), page.items("recommendations")
    assert best == shop.listed(user)
    assert set(page.items("history")) == set(shop.values(user))
    assert similar == [row["item"] for row in shop.get("/v1/similar", item=best[0], n=8)["items"]]
    reason = shop.get("/v1/explain", user=user, item=best[0])["items"][0]["label"]
    assert page.each("#recommendations .detail")[0].startswith(f"Because of {reason}")
    loaded = page.browser.execute_script("return performance.getEntriesByType('resource')")
    assert loaded
    assert all(each["name"].startswith(shop.url) for each in loaded)
    assert page.browser.get_log("browser") == []


def test_a_click_sends_an_event_and_the_list_changes(page, shop):
    page.open(shop, user=1001)
    before = page.until(lambda: page.items("recommendations"))
    page.find("#recommendations li:nth-child(3) .row").click()
    page.until(lambda: page.items("history")[0] == before[2])
    assert shop.values(1001)[before[2]] == 1
    assert page.items("recommendations") == shop.listed(1001) != before
    assert "new" in page.each("#recommendations .move")


def test_searching_by_label_by_id_and_for_someone_new(page, shop):
    page.open(shop, user=1002, item="DOG-01")
    page.until(lambda: page.items("similar"))
    page.search("earl gr")
    page.wait_for_text("#matches", "start as a new user")
    page.find("#matches [data-item='TEA-01']").click()
    page.wait_for_text("#item-name", "Earl Grey tea")
    page.search("1003", Keys.ENTER)
    page.wait_for_text("#user-name", "1003")
    page.browser.back()
    page.wait_for_text("#user-name", "1002")

    page.search("someone new", Keys.ENTER)
    page.wait_for_text("#source", "Popular")
    page.find("#send").click()
    page.wait_for_text("#source", "history")
    assert shop.values("someone new") == {"TEA-01": 1}


def test_hiding_and_refitting(page, shop):
    page.open(shop, user=1004)
    page.until(lambda: page.items("similar"))
    best = page.items("recommendations")[0]
    page.find("#hide").click()
    page.until(lambda: best not in page.items("recommendations"))
    page.wait_for_text("#hide", "Unhide")
    page.find("#hide").click()
    page.until(lambda: page.items("recommendations")[0] == best)
    page.find("#refit").click()
    page.wait_for_text("#notice", "The refit is done")
    page.until(lambda: page.items("recommendations") == shop.listed(1004))


def test_markup_stays_text(page, shop):
    user, item, label = MARKUP.values()
    labels = {row: f"{label} {row}" for row in shop.listed(1, n=1000)} | {item: label}
    shop.send((user, item), (user, "TEA-01"))
    shop.call("PUT", "/v1/labels", {"labels": labels})
    shop.call("PUT", "/v1/user", {"attributes": {label: label}}, user=user)
    page.open(shop, user=1005)
    page.until(lambda: page.items("similar"))
    page.search(user, Keys.ENTER)
    page.until(lambda: page.text("#user-name") == user)
    page.search("<script>", Keys.ENTER)
    page.until(lambda: page.text("#item-name") == label)
    page.find("#send").click()
    page.wait_for_text("#history", "value 2")
    assert shop.values(user) == {item: 2, "TEA-01": 1}
    for part in ("#history", "#recommendations .detail", "#similar", "#user-about", "#matches"):
        assert label in page.text(part)
    assert item in page.text("#item-about")
    assert page.each("body :is(b, svg, script, [onerror])") == []
    assert page.browser.execute_script("return window.ran") is None
    assert page.browser.get_log("browser") == []


def test_a_token_is_asked_for_and_a_click_rates(page, ratings_file, tmp_path):
    with running(ratings_file, tmp_path, token=TOKEN) as server:
        server.http.headers["Authorization"] = f"Bearer {TOKEN}"
        page.open(server, user="ann")
        page.find("#sign-in[open] #token").send_keys("wrong", Keys.ENTER)
        page.wait_for_text("#token-problem", "refused")
        page.find("#token").send_keys(TOKEN, Keys.ENTER)
        best = page.until(lambda: page.items("recommendations"))[0]
        page.find("#rating").send_keys(Keys.BACKSPACE, "2.5")
        page.find("#recommendations .row").click()
        page.wait_for_text("#history", "rated 2.5")
        assert server.values("ann") == {best: 2.5}
    page.find("#recommendations .row").click()
    page.wait_for_text("#notice", "does not answer")


def test_a_click_sends_the_chosen_event_type(page, typed_file, tmp_path):
    with running(typed_file, tmp_path) as server:
        page.open(server, user="ann")
        best = page.until(lambda: page.items("recommendations"))[0]
        Select(page.find("#event-type")).select_by_value("buy")
        page.find("#recommendations .row").click()
        page.until(lambda: page.items("history"))
        assert server.values("ann") == {best: 5}


def test_a_blend_shows_the_trending_fallback_and_then_its_groups(page, blend_file, tmp_path):
    with running(blend_file, tmp_path) as server:
        page.open(server, user="ann")
        page.wait_for_text("#source", "Trending")
        page.find("#recommendations .row").click()
        page.wait_for_text("#source", "history")
        best = page.items("recommendations")[0]
        chips = page.each("#recommendations li:first-child .groups span")
        shown = {
            name: float(size.replace("\N{MINUS SIGN}", "-")) for name, size in map(str.split, chips)
        }
        groups = server.get("/v1/explain", user="ann", item=best)["groups"]
        assert len(shown) > 1
        assert dict.fromkeys(groups, 0) | shown == pytest.approx(groups, abs=0.051)
        assert page.browser.get_log("browser") == []


def test_a_click_is_a_like_where_ratings_become_likes(page, trained, tmp_path):
    file = trained(pc.read(EXAMPLES / "ratings.csv", like_above=3.5))
    with running(file, tmp_path) as server:
        page.open(server, user="ann")
        page.find("#recommendations .row").click()
        page.wait_for_text("#history", " liked")
        assert list(server.values("ann").values()) == [1]
