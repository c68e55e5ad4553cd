"""What /metrics tells Prometheus."""

import time
from collections.abc import Iterator
from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from penchant.server.outcomes import EVENTS, FALLBACKS, LISTS, Outcomes
from penchant.server.service import Service

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "DELETE"))


def registry_of(service: Service) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_ServiceCollector(service))
    ProcessCollector(registry=registry)
    return registry


class _ServiceCollector(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        service = self._service
        writer, snapshots, refits = service.writer, service.snapshots, service.refits
        peers = service.peers
        counts = service.model.counts()
        unsaved = snapshots.unsaved if peers.leads else 0  # only the leader knows
        value: float
        for name, meaning, value in (
            ("events", "Events applied in the life of the state folder.", writer.mark.events),
            ("duplicate_events", "Events passed over for a repeated id.", writer.duplicates),
            ("write_failures", "Writes refused because the log failed.", writer.failures),
            ("snapshots", "Snapshots saved.", snapshots.count),
            ("snapshot_failures", "Snapshots that failed.", snapshots.failures),
            ("refits", "Refits swapped in.", refits.count),
            ("refit_failures", "Refits that failed.", refits.failures),
        ):
            yield CounterMetricFamily(f"penchant_{name}", meaning, value)
        for name, meaning, value in (
            ("users", "Users in the model.", counts["users"]),
            ("items", "Items in the model.", counts["items"]),
            ("hidden_items", "Items kept out of lists.", counts["hidden"]),
            ("waiting_changes", "Changes waiting for the log.", writer.waiting),
            ("unsaved_changes", "Changes that a restart would replay.", unsaved),
            ("log_bytes", "The size of the log.", service.store.log_bytes()),
            ("refit_running", "1 during a refit.", int(refits.running)),
            ("position", "The last entry of the log that is applied.", writer.mark.position),
            ("lag_seconds", "How long this replica has been behind the log.", peers.lag),
            ("leader", "1 if this replica refits and saves snapshots.", int(peers.leads)),
            ("store_reachable", "0 while the database is away.", int(peers.in_touch)),
        ):
            yield GaugeMetricFamily(f"penchant_{name}", meaning, value)
        yield from _outcome_metrics(service.outcomes)


def _outcome_metrics(outcomes: Outcomes) -> list[Metric]:
    labels = ["placement", "model_id"]
    lists = {
        LISTS: CounterMetricFamily("penchant_lists", "Lists served.", labels=labels),
        FALLBACKS: CounterMetricFamily("penchant_fallbacks", "Lists not personal.", labels=labels),
    }
    events = CounterMetricFamily(
        "penchant_list_events", "Events that came from lists.", labels=[*labels, "type"]
    )
    for (*series, counted), total in outcomes.of_this_run().items():
        if counted in lists:
            lists[counted].add_metric(series, total)
        else:
            events.add_metric([*series, counted.removeprefix(EVENTS)], total)
    return [*lists.values(), events]


class Timing:
    """Times each request. Its labels come from fixed sets, whatever a client sends."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry, paths: frozenset[str]) -> None:
        self._app, self._paths = app, paths
        seconds = Histogram(
            "penchant_request_seconds",
            "The time from a request's arrival to its answer.",
            ("method", "route", "status"),
            registry=registry,
            buckets=_BUCKETS,
        )
        self._series: Any = cache(seconds.labels)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        started, status = time.perf_counter(), 499  # what nginx calls a client that hung up

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting_status)
        except Exception:
            status = 500
            raise
        finally:
            method = scope["method"] if scope["method"] in _METHODS else "other"
            route = scope["path"] if scope["path"] in self._paths else "other"
            self._series(method, route, status).observe(time.perf_counter() - started)
