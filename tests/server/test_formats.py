"""State folders written by earlier releases open whole. Never regenerate a fixture.

In formats/1, model.penchant is EALS with 2 factors on four synthetic users. Its server then got:
an event of "early" (since pruned); events of "ann" (id "first") and "erased"; the forgetting of
"erased" and of user 4; a snapshot; and the changes checked below, which are in the log alone.
"""

import shutil
from pathlib import Path

import pytest

import penchant as pc
from penchant.server.errors import StateError
from penchant.server.store.journal import FORMAT_VERSION
from tests.server.harness import bytes_in

FORMATS = Path(__file__).with_name("formats")
FOREVER = 1e12


@pytest.fixture
def version_1(tmp_path):
    return shutil.copytree(FORMATS / "1", tmp_path / "1")


def test_every_version_has_a_fixture():
    assert sorted(int(each.name) for each in FORMATS.iterdir()) == [*range(1, FORMAT_VERSION + 1)]


def test_version_1(start, version_1):
    server = start(version_1 / "model.penchant", version_1 / "state", retention=FOREVER)
    assert server.get("/v1/user", user="ann") == {
        "items": [
            {
                "item": "tea",
                "value": 1,
                "weight": 1,
                "time": "2024-03-01T00:00:00Z",
                "label": "Thé",
            },
            {
                "item": "007",
                "value": 5,
                "weight": 0.5,
                "time": "2024-04-01T00:00:00Z",
                "label": None,
            },
        ],
        "attributes": {"home": "city"},
    }
    assert server.values("early") == {"tea": 1}
    assert [server.values(user) for user in ("erased", 4, "leaving")] == [None] * 3
    assert server.get("/v1/hidden") == {"items": ["jam"]}
    assert server.get("/v1/model")["events_applied"] == 5
    assert server.send({"user": "ann", "item": "tea", "id": "first"})["duplicates"] == 1
    server.stop()
    assert b"leaving" not in bytes_in(server.state)


def test_version_1_takes_a_roll_out(start, version_1, trained):
    columns = {"user": [3, 4], "item": ["tea", "jam"], "time": ["2024-01-01"] * 2}
    file = trained(pc.read(columns))
    options = {"state": version_1 / "state", "retention": FOREVER, "roll_out": True}
    with pytest.raises(StateError, match="as late as 2024-02-01"):
        start(file, **options)
    server = start(file, force=True, **options)
    assert (server.values(3), server.values(4)) == ({"tea": 1}, None)
    assert server.values("ann") == {"tea": 1, "007": 5}
