import pytest

import penchant as pc
from tests.server.harness import EXAMPLES, ON_POSTGRES, Inside


def pytest_collection_modifyitems(config, items):
    """One suite covers both stores, but for the tests that are marked as needing one."""
    other = "sqlite" if ON_POSTGRES else "postgres"
    left_out = [item for item in items if item.get_closest_marker(other)]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if not item.get_closest_marker(other)]


@pytest.fixture(scope="session")
def orders():
    return pc.read(EXAMPLES / "orders.csv").with_item_labels(EXAMPLES / "products.csv")


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """Fits a small model, and gives its file."""

    def fit(data, kind=pc.EALS, **settings):
        path = tmp_path_factory.mktemp("model") / "model.penchant"
        pc.fit(data, kind(**{"factors": 8, "epochs": 3, **settings}), threads=1).save(path)
        return path

    return fit


@pytest.fixture(scope="session")
def shop_file(trained, orders):
    return trained(orders)


@pytest.fixture(scope="session")
def blend_file(trained, orders):
    return trained(orders, pc.Blend)


@pytest.fixture(scope="session")
def ratings_file(trained):
    return trained(pc.read(EXAMPLES / "ratings.csv"), pc.ExplicitALS)


@pytest.fixture(scope="session")
def typed_file(trained):
    values = {"view": 1, "cart": 3, "buy": 5}
    return trained(pc.read(EXAMPLES / "events.csv", event="type", event_values=values))


@pytest.fixture
def start(shop_file, tmp_path):
    """Starts a server in this process. Each call of a test uses the same state folder."""
    started = []

    def start(model_file=shop_file, state=tmp_path / "state", **settings):
        started.append(Inside(model_file, state, **settings))
        return started[-1]

    yield start
    for each in started:
        each.stop()


@pytest.fixture
def server(start):
    return start()


@pytest.fixture(scope="module")
def untouched(shop_file, tmp_path_factory):
    """A server for the tests of a file to share, none of which may change it."""
    server = Inside(shop_file, tmp_path_factory.mktemp("state"))
    yield server
    position = server.service.writer.mark.position
    server.stop()
    assert position == 0
