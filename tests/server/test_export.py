"""Getting events back out of the log, and the nightly loop that is built on it."""

import runpy
import time

import duckdb

import penchant as pc
from penchant.cli.main import run
from penchant.server.http import export
from tests.server.harness import AWKWARD_IDS, DAY, EXAMPLES, running


def exported(server, **query):
    page = server.get("/v1/events", **query)
    rest = [] if page["cursor"] is None else exported(server, **query | {"cursor": page["cursor"]})
    return page["events"] + rest


def test_pages_hold_each_event_once_and_none_of_a_forgotten_user(server, monkeypatch):
    monkeypatch.setattr(export, "PAGE", 2)
    sent = [{"user": u, "item": "tea", "time": f"2025-01-0{d}"} for d, u in enumerate("abcab", 1)]
    server.send(*sent)
    server.call("PUT", "/v1/hidden", item="tea")
    server.call("DELETE", "/v1/user", user="a")
    server.send({"user": "a", "item": 7, "value": 2, "weight": 0.5, "time": "2024-01-01"})
    for _ in ("before the log is erased", "and after"):
        events = exported(server)
        assert [each["user"] for each in events] == ["b", "c", "b", "a"]
        server.snapshot()
    assert events[-1] == {
        **{"user": "a", "item": "7", "value": 2, "weight": 0.5},
        **{"time": "2024-01-01T00:00:00Z", "event": None},
    }
    assert [each["user"] for each in exported(server, since="2025-01-02")] == ["c", "b"]


def test_since_is_refused_where_the_log_has_dropped_later_events(start):
    server = start(retention=1e-6)
    server.send({"user": "a", "item": "tea", "time": "2025-01-02"})
    server.stop()
    server = start()
    refused = server.http.get("/v1/events?since=2025-01-01")
    assert refused.status_code == 422
    assert "dropped events as late as 2025-01-02T00:00:00Z" in refused.json()["error"]
    assert exported(server, since="2025-01-02") == []


def test_fit_reads_an_export_as_the_events_were_sent(typed_file, tmp_path, capsys):
    users, model = [*AWKWARD_IDS, "=1+1", "a,b"], str(tmp_path / "next.penchant")
    with running(typed_file, tmp_path / "state") as server:

        def export_to(name):
            assert run(["events", "--url", server.url, "-o", str(tmp_path / name)]) == 0
            return tmp_path / name

        fit = ["fit", str(EXAMPLES / "events.csv"), "--event-values", "view=1,cart=3,buy=9"]
        assert run([*fit, str(export_to("empty.csv")), "-o", model]) == 0
        server.send({"user": "new", "item": "TEA-01", "event": "buy", "weight": 3})
        assert run([*fit, str(export_to("one.csv")), "-o", model]) == 0
        history = pc.load(model).history("new")  # the archive has no weights
        assert (history["value"].tolist(), history["weight"].tolist()) == ([9], [3])

        event = {"item": "007", "value": 0.1, "weight": 2, "time": "2025-01-01T00:00:00.000001Z"}
        server.send(*({"user": user, **event} for user in users))
        for name in ("all.parquet", "all.jsonl"):
            found = pc.read(export_to(name)).columns()
            assert list(map(str, found["user"])) == ["new", *users]
            assert (found["item"][-1], found["weight"][-1]) == ("007", 2)
            assert f"{found['time'][-1]}Z" == event["time"]
        assert run(["events", "--url", server.url, "-o", str(tmp_path / "all.csv")]) == 1
        assert "would not be read back from CSV" in capsys.readouterr().err
        assert not (tmp_path / "all.csv").exists()


def test_the_nightly_loop_counts_each_event_once(blend_file, tmp_path, monkeypatch):
    script, archive = runpy.run_path(str(EXAMPLES / "nightly.py")), str(tmp_path / "shop.duckdb")
    with duckdb.connect(archive) as database:
        orders = database.read_csv(EXAMPLES / "orders.csv", names=["user", "item", "value", "time"])
        columns = "item, value::float AS value, NULL::float AS weight, NULL::text AS event, time"
        orders.select(f'"user"::text AS "user", {columns}').create("events")

    with running(blend_file, tmp_path / "state") as server:

        def buy(days_ago, **more):
            when = time.time() - days_ago * DAY
            server.send({"user": "ann", "item": "TEA-01", "time": when, **more})

        def night():
            script["nightly"](archive, server.url)
            return server.values("ann")["TEA-01"]

        buy(10)
        buy(11, item="TEA-02", weight=0)
        buy(1)
        assert night() == 2
        buy(3)  # late: earlier than the newest that the model was fitted on
        buy(0)
        assert night() == 4
        server.roll_back()

        def buy_while_fitting(*arguments, fit=pc.fit):
            buy(0)
            return fit(*arguments)

        buy(-0.5)  # from a clock that is ahead
        monkeypatch.setattr(pc, "fit", buy_while_fitting)
        assert night() == 6
        assert [row["weight"] for row in server.get("/v1/user", user="ann")["items"]].count(0) == 1
    with duckdb.connect(archive) as database:
        assert database.sql("SELECT count(*) FROM events WHERE user = 'ann'").fetchall() == [(2,)]
