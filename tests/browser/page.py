"""One tab of a browser, as the tests read and work it."""

import base64
import sys
from pathlib import Path

from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

AXE = Path(sys.prefix, "axe/node_modules/axe-core/axe.min.js")  # `make test-browser` installs it
_RUN_AXE = """
    const done = arguments[0];
    axe.run({ resultTypes: ["violations"] }).then(({ violations }) => done(
        violations
            .filter((each) => ["serious", "critical"].includes(each.impact))
            .flatMap((each) => each.nodes.map((at) => `${at.target}: ${at.failureSummary}`))
    ), (error) => done([String(error)]));
"""
_IS_IN_VIEW = """
    const box = document.querySelector(arguments[0]).getBoundingClientRect();
    return box.height > 0 && box.top >= 0 && box.bottom <= innerHeight;
"""


class Page:
    def __init__(self, browser):
        self.browser = browser
        browser.set_script_timeout(110)  # axe outlasts the usual 30 seconds on a busy machine
        self.errors = []  # uncaught exceptions, since the last `visit`
        browser.script.add_javascript_error_handler(lambda entry: self.errors.append(entry.text))

    def resize(self, width, height, density=None):
        """Sets the viewport itself, as a window cannot be as narrow as a phone."""
        self.browser.browsing_context.set_viewport(
            context=self.browser.current_window_handle,
            viewport={"width": width, "height": height},
            device_pixel_ratio=density,
        )
        self.width = width

    def visit(self, url):
        self.browser.get("about:blank")
        self.errors.clear()
        self.browser.get(url)

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def until(self, condition):
        wait = WebDriverWait(self.browser, 60, 0.05, [StaleElementReferenceException])
        return wait.until(lambda _: condition())

    def find(self, selector):
        return self.until(lambda: self.browser.find_element(By.CSS_SELECTOR, selector))

    def each(self, selector, expression="each.textContent"):
        script = f"return [...document.querySelectorAll(arguments[0])].map(each => {expression})"
        return self.run(script, selector)

    def text(self, selector):
        return "".join(self.each(selector))

    def wait_for_text(self, selector, text):
        self.until(lambda: text in self.text(selector))

    def is_in_view(self, selector):
        return self.run(_IS_IN_VIEW, selector)

    def scrolls_sideways(self):
        return self.run("return document.documentElement.scrollWidth > innerWidth")

    def serious_faults(self):
        """What axe-core rates as a serious or critical barrier to access."""
        if self.run("return !window.axe"):
            self.run(f"{AXE.read_text(encoding='utf-8')}; window.axe ??= axe")
        return self.browser.execute_async_script(_RUN_AXE)

    def screenshot(self, path, origin="document"):
        """The whole page, or with `origin="viewport"` what is in view."""
        picture = self.browser.browsing_context.capture_screenshot(
            context=self.browser.current_window_handle, origin=origin
        )
        Path(path).write_bytes(base64.b64decode(picture))
