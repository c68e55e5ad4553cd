"""The console, as someone at it would work it."""

import time
from urllib.parse import parse_qs, urlencode, urlsplit

from selenium.webdriver import ActionChains
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.ui import Select

_IS_SETTLED = """
    return document.querySelector(".view:not([hidden])") !== null
        && !document.querySelector("[aria-busy=true], body.writing")
        && !document.getAnimations().length;
"""
_SECOND_CLICK = """
    const click = new MouseEvent("click", { detail: 2, bubbles: true, cancelable: true });
    document.elementFromPoint(...arguments).dispatchEvent(click);
"""
_TAPS = """
    const touch = { pointerType: "touch", bubbles: true };
    for (const each of arguments) each.dispatchEvent(new PointerEvent("pointerdown", touch));
    const click = new MouseEvent("click", { detail: 1, bubbles: true, cancelable: true });
    arguments[arguments.length - 1].dispatchEvent(click);
"""
_CLIPPED = """
    return [...document.querySelectorAll(arguments[0])].filter((each) => {
        const range = document.createRange();
        range.selectNodeContents(each);
        const text = range.getBoundingClientRect();
        const row = each.closest("li").getBoundingClientRect();
        const spills = text.right > row.right || text.bottom > row.bottom;
        return spills || (each.clientWidth && each.scrollWidth > each.clientWidth);
    }).map((each) => each.textContent);
"""


class Console:
    """A `Page`, with the console's own moves."""

    def __init__(self, page):
        self._page = page

    def __getattr__(self, name):
        return getattr(self._page, name)

    def visit(self, site, **chosen):
        self._page.visit(f"{site.url}/#{urlencode(chosen, doseq=True)}")

    def open(self, site, **chosen):
        self.visit(site, **chosen)
        self.until(lambda: set(self.address()) >= {"user", "view" if "view" in chosen else "item"})
        self.settle()

    def settle(self):
        self.until(lambda: self.run(_IS_SETTLED))

    def address(self):
        return parse_qs(urlsplit(self.run("return location.href")).fragment)

    def ids(self, name):
        return self.each(f"#{name} [data-id]", "each.dataset.id")

    def listed(self):
        return self.ids("recommendations")

    def focused_row(self):
        return self.run("return document.activeElement.closest('li')?.dataset.id")

    def reach(self, selector):
        found = self.find(selector)
        self.run("arguments[0].scrollIntoView({block: 'center'})", found)
        return found

    def click(self, selector):
        self.reach(selector).click()
        self.settle()

    def double_click(self, selector):
        """The second click is scripted, so that it comes after the page has changed."""
        box = self.run("return arguments[0].getBoundingClientRect()", self.reach(selector))
        self.click(selector)
        self.run(_SECOND_CLICK, box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        self.settle()

    def tap(self, *selectors):
        """Touches each in quick succession, on a phone that counts the last as a first click."""
        self.run(_TAPS, *map(self.find, selectors))
        self.settle()

    def hold_enter(self, selector):
        self.run("arguments[0].focus()", self.reach(selector))
        for repeats in range(15):
            if self.browser.name == "firefox":
                ActionChains(self.browser).key_down(Keys.RETURN).perform()
            else:  # its driver never marks a key as repeating
                press = {"type": "keyDown", "key": "Enter", "text": "\r", "autoRepeat": repeats > 0}
                self.browser.execute_cdp_cmd("Input.dispatchKeyEvent", press)
            time.sleep(0.06)
        ActionChains(self.browser).key_up(Keys.RETURN).perform()
        self.settle()

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def type(self, selector, *keys):
        self.find(selector).clear()
        self.find(selector).send_keys(*keys)

    def select(self, selector, value):
        Select(self.find(selector)).select_by_value(value)

    def search(self, *keys):
        self.type("#search", *keys)
        self.settle()

    def matches(self, side):
        return self.each(f"#matches .match[data-{side}]", f"each.dataset.{side}")

    def is_shown(self, selector):
        return self.find(selector).is_displayed()

    def clipped(self, selector):
        """The texts of those of these parts of rows that are cut short."""
        assert self.each(selector)
        return self.run(_CLIPPED, selector)

    def check_looks(self):
        assert self.serious_faults() == []
        assert not self.scrolls_sideways()
