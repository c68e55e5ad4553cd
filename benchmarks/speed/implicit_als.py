"""Implicit ALS beside implicit and irspack: by the epoch, to equal loss and to equal Recall@20.

A peer trains for 15 epochs once a round, and the clock stops while an epoch's accuracy is measured.
Each time of ours is a whole fit, which ends with a tight solve of the users.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial
from itertools import tee
from typing import NamedTuple

import numpy as np

import penchant as pc
from benchmarks.speed.implicit_trainers import (
    ALPHA,
    IRSPACK_SOLVERS,
    PEER_EPOCHS,
    confidences,
    loss_of,
    our_recipe,
    train_implicit,
    train_irspack,
)
from benchmarks.speed.quality import recall_at_20
from benchmarks.speed.timing import Plan, in_turns, print_table, timed
from benchmarks.speed.workloads import NAMES, Workload, factors_of, fit_matrix, workload

_MOST_EPOCHS = 4 * PEER_EPOCHS
_TRIED_EPOCHS = (1, 2, 3, 4, 6, 8, 11, PEER_EPOCHS)  # in the search for a peer's recall
_NEARLY = 0.98  # the best of 15 recalls is partly luck, so both sides also race to this share of it
_TITLES = ("An epoch", "To the peer's loss", "To the peer's best Recall@20")


def run(plan: Plan) -> None:
    races = (
        rows
        for name in plan.data_sets
        for factors in plan.factors
        for rows in _race(name, factors, plan.rounds)
    )
    for index, copy in enumerate(tee(races, len(_TITLES))):
        print(f"### {_TITLES[index]}\n")
        print_table(rows[index] for rows in copy)


def run_defaults(plan: Plan) -> None:
    """The races' objective is not chosen for its lists. This is what our own defaults give."""

    def row(name: str, factors: int) -> dict:
        data, recipe = workload(name), pc.ImplicitALS(factors=factors)
        fit_matrix(data.train[:300], recipe)  # compiles
        (fit,) = in_turns({name: partial(fit_matrix, data.train, recipe)}, plan.rounds).values()
        recall = recall_at_20(data, factors_of(fit.result))
        return {
            "Data": NAMES[name],
            "Factors": factors,
            "Recall@20": recall,
            "Seconds": fit.seconds,
        }

    print_table(row(name, factors) for name in plan.data_sets for factors in plan.factors)


def quickest_irspack_solver(data: Workload, factors: int) -> str:
    """By an epoch on a tenth of the users."""
    sample = ALPHA * data.train[::10]
    sample = sample[:, sample.getnnz(axis=0) > 0]
    solvers = {name: partial(train_irspack, sample, factors, 1, name) for name in IRSPACK_SOLVERS}
    times = in_turns(solvers, 1)
    return min(times, key=lambda name: times[name].seconds)


class _Peer:
    """A peer's recall after each epoch, its last loss, and each round's clock at each epoch."""

    def __init__(self, data: Workload, train: Callable[..., tuple]) -> None:
        self._train, self._clocks, self.recalls = train, [], []
        factors = self.run_round(lambda tables: self.recalls.append(recall_at_20(data, tables())))
        self.loss = loss_of(data.train, factors)

    def run_round(self, measure: Callable = lambda tables: None) -> tuple:
        spans, started = [], time.perf_counter()

        def after_epoch(tables: Callable[[], tuple]) -> None:
            nonlocal started
            spans.append(time.perf_counter() - started)
            measure(tables)
            started = time.perf_counter()

        factors = self._train(after_epoch=after_epoch)
        self._clocks.append(np.cumsum(spans))
        return factors

    def seconds(self, epochs: int) -> float:
        return float(np.median([clock[epochs - 1] for clock in self._clocks]))

    def epoch_seconds(self) -> float:
        return float(np.median(np.diff(self._clocks)))

    def epochs_to(self, recall: float) -> int:
        return next(epoch for epoch, found in enumerate(self.recalls, 1) if found >= recall)


class _Fit(NamedTuple):
    """One of our fits, which every race that needs so many epochs shares."""

    run: Callable[[], None]  # adds a round
    times: list[float]
    epochs: list  # the records of all rounds
    recall: float
    loss: float | None

    @property
    def seconds(self) -> float:
        return statistics.median(self.times)


def _our_fit(data: Workload, factors: int, epochs: int, *, with_loss: bool) -> _Fit:
    records = []
    fit = partial(fit_matrix, data.train, our_recipe(factors, epochs), on_epoch=records.append)
    first = timed(fit)
    times, tables = [first.seconds], factors_of(first.result)
    loss = loss_of(data.train, tables) if with_loss else None
    recall = recall_at_20(data, tables)
    return _Fit(lambda: times.append(timed(fit).seconds), times, records, recall, loss)


def _race(name: str, factors: int, rounds: int) -> list[tuple[dict, dict, dict]]:
    """For each peer, its row of each table."""
    data = workload(name)
    solver = quickest_irspack_solver(data, factors)
    trainers = {
        "implicit": partial(train_implicit, confidences(data.train), factors, PEER_EPOCHS),
        f"irspack {solver}": partial(
            train_irspack, ALPHA * data.train, factors, PEER_EPOCHS, solver
        ),
    }
    fit_matrix(data.train[:300], our_recipe(factors, 2))  # compiles
    full = _our_fit(data, factors, PEER_EPOCHS, with_loss=True)
    peers = {label: _Peer(data, train) for label, train in trainers.items()}
    fits = {PEER_EPOCHS: full}

    def fitted(epochs: int, *, with_loss: bool = False) -> _Fit:
        if epochs not in fits:
            fits[epochs] = _our_fit(data, factors, epochs, with_loss=with_loss)
        return fits[epochs]

    def epochs_to_loss(target: float) -> int:
        fit = full if full.epochs[-1].loss <= target else fitted(_MOST_EPOCHS, with_loss=True)
        return next((each.epoch for each in fit.epochs if each.loss <= target), _MOST_EPOCHS)

    def epochs_to_recall(target: float) -> int | None:
        return next((n for n in _TRIED_EPOCHS if fitted(n).recall >= target), None)

    to_loss = {label: epochs_to_loss(peer.loss) for label, peer in peers.items()}
    for epochs in to_loss.values():
        fitted(epochs, with_loss=True)
    to_recall = {
        (label, share): epochs_to_recall(share * max(peer.recalls))
        for label, peer in peers.items()
        for share in (1, _NEARLY)
    }
    for _ in range(rounds - 1):
        for peer in peers.values():
            peer.run_round()
        for epochs in {PEER_EPOCHS, *to_loss.values(), *to_recall.values()} - {None}:
            fits[epochs].run()

    def rows(label: str, peer: _Peer) -> tuple[dict, dict, dict]:
        case = {"Data": NAMES[name], "Factors": factors, "Peer": label}
        return (
            case | _epoch_row(peer, full),
            case | _loss_row(peer, fits[to_loss[label]], to_loss[label]),
            case | _recall_row(peer, fits, to_recall[label, 1], to_recall[label, _NEARLY]),
        )

    return [rows(label, peer) for label, peer in peers.items()]


def _epoch_row(peer: _Peer, full: _Fit) -> dict:
    theirs, ours = peer.epoch_seconds(), statistics.median(each.seconds for each in full.epochs)
    return {
        "Peer (s)": theirs,
        "Penchant (s)": ours,
        "Times faster": theirs / ours,
        "Our loss after 15, over theirs": f"{full.loss / peer.loss:.4f}",
    }


def _loss_row(peer: _Peer, fit: _Fit, epochs: int) -> dict:
    theirs = peer.seconds(PEER_EPOCHS)
    return {
        "Peer (s)": theirs,
        "Penchant (s)": fit.seconds,
        "Times faster": theirs / fit.seconds if fit.loss <= peer.loss else "not reached",
        "Our epochs": epochs,
        "Recall@20, peer": peer.recalls[-1],
        "Recall@20, ours": fit.recall,
    }


def _recall_row(peer: _Peer, fits: dict[int, _Fit], epochs: int | None, nearly: int | None) -> dict:
    """Our recall is that of the first fit to reach theirs, or else our best."""
    best = max(peer.recalls)

    def lead(recall: float, ours: int | None) -> float | str:
        return peer.seconds(peer.epochs_to(recall)) / fits[ours].seconds if ours else "not reached"

    shown = epochs or max(fits, key=lambda each: fits[each].recall)
    return {
        "Its best (epoch)": f"{best:.4f} ({peer.epochs_to(best)})",
        "Ours (epochs)": f"{fits[shown].recall:.4f} ({shown})",
        "Peer (s)": peer.seconds(peer.epochs_to(best)),
        "Penchant (s)": fits[shown].seconds,
        "Times faster": lead(best, epochs),
        f"Times faster to {_NEARLY:.0%} of it": lead(_NEARLY * best, nearly),
    }
