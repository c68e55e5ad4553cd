"""A test that takes `page` runs in each browser at each width. `-k "firefox and 390"` picks one."""

import pytest

from tests.browser import browsers
from tests.browser.console import Console
from tests.browser.page import Page
from tests.browser.site import Site
from tests.server.conftest import orders, ratings_file, trained, typed_file  # noqa: F401
from tests.server.harness import EXAMPLES

HEIGHTS = {390: 844, 1280: 900}


@pytest.fixture(scope="session", params=["chromium", "firefox"])
def tab(request):
    browser = getattr(browsers, request.param)()
    yield Page(browser)
    browser.quit()


@pytest.fixture(params=HEIGHTS)
def page(tab, request):
    tab.resize(request.param, HEIGHTS[request.param])
    yield tab
    tab.browser.get("about:blank")


@pytest.fixture
def console(page):
    yield Console(page)
    assert page.errors == []


@pytest.fixture(scope="session")
def shop_file(trained, orders):  # noqa: F811
    return trained(orders.with_items(EXAMPLES / "products.csv"))


@pytest.fixture
def start(tmp_path):
    started = []

    def start(model_file, **options):
        started.append(Site(model_file, tmp_path / "state", **options))
        return started[-1]

    yield start
    for each in started:
        each.stop()


@pytest.fixture
def shop(start, shop_file):
    return start(shop_file)
