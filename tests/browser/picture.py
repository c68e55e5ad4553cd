"""Takes the picture of the console for the docs: `python -m tests.browser.picture`."""

import json
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import penchant as pc
from tests.browser import browsers
from tests.browser.console import Console
from tests.browser.page import Page
from tests.browser.site import Site
from tests.server.harness import EXAMPLES

with ExitStack() as stack:
    folder = Path(stack.enter_context(TemporaryDirectory()))
    data = pc.read(EXAMPLES / "orders.csv").with_items(EXAMPLES / "products.csv")
    pc.fit(data, pc.Blend()).save(folder / "shop.penchant")
    site = Site(folder / "shop.penchant", folder / "state")
    stack.callback(site.stop)
    console = Console(Page(stack.enter_context(browsers.chromium())))
    console.resize(1280, 860, density=1.5)
    rule = {"kind": "where", "attribute": "price", "operator": "$lt", "value": 30}
    console.open(site, user=1001, item="COF-01", recent="COF-01", rule=json.dumps(rule))
    console.wait_for_text("#tried", "Espresso beans")
    console.until(console.listed)
    console.settle()
    console.screenshot(EXAMPLES.parent / "docs/images/console.png", origin="viewport")
