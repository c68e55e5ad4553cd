"""State folders written by earlier releases open whole. Never regenerate a fixture.

In formats/1, model.penchant is EALS with 2 factors on four synthetic users. Its server then got:
an event of "early" (since pruned); events of "ann" (id "first") and "erased"; the forgetting of
"erased" and of user 4; a snapshot; and the changes checked below, which are in the log alone.

In formats/2 the same model's server got an event of "ann" (id "first"), a deploy of next.penchant,
and a snapshot. The log alone has the rest: a refit, a weight of 2, an event of "ann", an attribute
of an item, and the forgetting of user 4. Three lists for "home" and one event from them are
counted. postgres.sql is a dump of a database that got the same.
When testing PostgreSQL, each folder is first moved there.
"""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import penchant as pc
from penchant.server.errors import StateError
from penchant.server.http.wire import iso
from penchant.server.store.journal import FORMAT_VERSION
from tests.server.harness import ON_POSTGRES, bytes_in, database_of, sql

FORMATS = Path(__file__).with_name("formats")
FOREVER = 1e12


def copied(version, tmp_path):
    copy = shutil.copytree(FORMATS / version, tmp_path / version)
    if ON_POSTGRES:
        from penchant.server.store.moving import move_state

        move_state(copy / "state", database_of(copy / "state"))
        shutil.rmtree(copy / "state")
    return copy


@pytest.fixture
def version_1(tmp_path):
    return copied("1", tmp_path)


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


@pytest.mark.sqlite
def test_version_1_learns_the_facts_of_its_model_and_shuts_out_its_own_release(start, version_1):
    start(version_1 / "model.penchant", version_1 / "state", retention=FOREVER).stop()
    with closing(sqlite3.connect(version_1 / "state" / "log.sqlite")) as log:
        assert log.execute("PRAGMA user_version").fetchone() == (FORMAT_VERSION,)
    server = start(version_1 / "state" / "snapshot.penchant", version_1 / "state")
    until = pc.load(version_1 / "model.penchant").trained_until
    assert server.get("/v1/model")["fitted_until"] == iso(until)


def check_version_2(server):
    facts = server.get("/v1/model")
    assert (facts["recipe"]["factors"], facts["new_event_weight"]) == (3, 2)
    assert server.get("/v1/item", item="tea")["price"] == 3
    assert server.send({"user": "ann", "item": "tea", "id": "first"})["duplicates"] == 1
    (home,) = server.get("/v1/outcomes")["outcomes"]
    assert (home["placement"], home["lists"], home["events"]) == ("home", 3, {"event": 1})
    for factors in (3, 2):
        assert server.get("/v1/model")["recipe"]["factors"] == factors
        assert (server.values("ann"), server.values(4)) == ({"tea": 1, "jam": 1}, None)
        if factors == 3:
            server.roll_back()


def test_version_2(start, tmp_path):
    state = copied("2", tmp_path) / "state"
    check_version_2(start(FORMATS / "1" / "model.penchant", state, retention=FOREVER))


@pytest.mark.postgres
def test_version_2_in_postgres(start, tmp_path):
    sql(database_of(tmp_path / "state"), (FORMATS / "2" / "postgres.sql").read_text())
    check_version_2(start(None, retention=FOREVER))
