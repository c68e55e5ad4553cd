"""The experiments of He, Zhang, Kan and Chua (2016), on three other data sets.

Each writes its figures to build/experiments/ and its chart to docs/images/.
"""

import argparse
import json
import time
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

import penchant as pc
from benchmarks import datasets, online_data
from benchmarks.experiment_charts import CHARTS
from benchmarks.experiment_rivals import OnlineAls, OnlineBpr
from penchant.data.interactions import log_of
from penchant.evaluation.baselines.pairwise import Pairwise
from penchant.evaluation.baselines.stepping import RcdTraining
from penchant.evaluation.replay import replay_ranks
from penchant.evaluation.scoring import subject_of
from penchant.metrics.criteria import Criteria
from penchant.metrics.held_out import held_out
from penchant.metrics.outcomes import one_metric
from penchant.parallel import Workers
from penchant.training.checkpoints import train_watched
from penchant.training.training_set import training_set

K = 100
PAPER = pc.EALS(
    factors=64,
    confidence="binary",
    missing_weight=512,
    popularity_exponent=0.4,
    regularization=0.01,
    regularization_exponent=0,
)
PENALTIES = {
    "the paper's penalty": PAPER,
    "the default penalty": pc.EALS(factors=64, confidence="binary"),
}
MISSING_WEIGHTS = (32, 64, 128, 256, 512, 1024, 2048, 4096)
EXPONENTS = (0, 0.2, 0.4, 0.6, 0.8, 1)
EPOCHS = (1, 2, 3, 5, 8, 12, 20)
MORE_EPOCHS = (*EPOCHS, 40, 80)  # for the methods that take gradient steps
FACTORS = (32, 64, 128, 256, 512)
NEW_EVENT_WEIGHTS = (1, 2, 4, 8, 16, 32)
HISTORY_STARTS = (0, 1, 2, 3, 5, 10, 20, 50, 100, 200)
MOST_TEST_USERS, MOST_REPLAYED = 6_500, 30_000
RCD_SETTINGS = ("factors", "missing_weight", "regularization", "regularization_exponent")
TINY = pc.read({"user": [1, 1, 2], "item": [1, 2, 2]})
RESULTS, IMAGES = Path("build/experiments"), Path("docs/images")


@cache
def timed_sets() -> dict[str, pc.Interactions]:
    """Each pair once, with its time and no value."""
    ratings = pc.read(datasets.folder() / "ml-1m/ratings.dat.gz", value=False)
    return {"Online Retail": pc.concat(online_data.retail()), "MovieLens 1M": ratings}


def sampled(test: pc.Interactions) -> pc.Interactions:
    sample = np.random.default_rng(0).choice(test.user_ids, MOST_TEST_USERS, replace=False)
    return test.select(np.isin(test.columns()["user"], sample))


@cache
def offline_sets() -> dict[str, tuple[pc.Interactions, pc.Interactions]]:
    """Each user's last event is held out. Gowalla has no times, so it keeps its usual split."""
    train, test = datasets.gowalla()
    timed = {name: pc.split.last(data) for name, data in timed_sets().items()}
    return {"Gowalla": (train, sampled(test)), **timed}


def validation_parts(train: pc.Interactions) -> tuple[pc.Interactions, pc.Interactions]:
    """A training part, cut as the whole was."""
    if log_of(train).times is not None:
        return pc.split.last(train)
    kept, held = pc.split.random(train)
    return kept, sampled(held)


def score(subject, test: pc.Interactions) -> float:
    """Recall@100. With one held-out event for each user, that is the paper's hit ratio."""
    return one_metric(subject, held_out(subject, log_of(test), Criteria()), "recall", K, None)


def sweep(train, test, recipe, setting: str, values) -> list[list[float]]:
    fits = (pc.fit(train, replace(recipe, **{setting: each}), progress=False) for each in values)
    return [list(values), [score(subject_of(model), test) for model in fits]]


def best_of(curve):
    return curve[0][int(np.argmax(curve[1]))]


def weight_curves(parts, recipe) -> dict:
    """Uniform weights of each total, and then each exponent at the best total."""
    uniform = replace(recipe, popularity_exponent=0)
    totals = sweep(*parts, uniform, "missing_weight", MISSING_WEIGHTS)
    best = replace(recipe, missing_weight=best_of(totals))
    _, powers = sweep(*parts, best, "popularity_exponent", EXPONENTS[1:])
    return {"missing_weight": totals, "popularity_exponent": [EXPONENTS, [max(totals[1]), *powers]]}


def weights() -> dict:
    found = {}
    for name, parts in offline_sets().items():
        found[name] = {"missing_weight": {}, "popularity_exponent": {}}
        for penalty, recipe in PENALTIES.items():
            for setting, curve in weight_curves(parts, recipe).items():
                found[name][setting][penalty] = curve
    return found


def by_epoch(train, test, recipe) -> list[list[float]]:
    scores = []

    def look(epoch, model):
        scores.append(score(subject_of(model), test))
        return True

    with Workers() as workers:
        pairs = training_set(log_of(train), recipe, workers)
    train_watched(pairs, replace(recipe, epochs=max(EPOCHS)), EPOCHS, look, None)
    return [EPOCHS, scores]


def bpr_epochs(bpr: Pairwise):
    defaults = pc.baselines.bpr.__kwdefaults__
    return bpr.epochs(max(MORE_EPOCHS), defaults["learning_rate"], defaults["regularization"])


def bpr_by_epoch(train, test) -> list[list[float]]:
    bpr = Pairwise(train, PAPER.factors, seed=0)
    return [MORE_EPOCHS, [score(bpr, test) for epoch in bpr_epochs(bpr) if epoch in MORE_EPOCHS]]


def rcd_by_epoch(train, test, recipe) -> list[list[float]]:
    rcd = RcdTraining(train, recipe)
    steps = rcd.epochs(max(MORE_EPOCHS))
    return [MORE_EPOCHS, [score(rcd.subject(), test) for epoch in steps if epoch in MORE_EPOCHS]]


def epochs() -> dict:
    """eALS, ALS and RCD have the weights that do best on events cut from the training part."""
    found = {}
    for name, parts in offline_sets().items():
        curves = weight_curves(validation_parts(parts[0]), PAPER)
        best = {setting: best_of(curve) for setting, curve in curves.items()}
        print(f"{name} | picked on validation data: {best}")
        tuned = replace(PAPER, **best)
        found[name] = {
            "eALS": by_epoch(*parts, replace(tuned, solver="coordinate")),
            "uniform ALS": by_epoch(*parts, replace(tuned, popularity_exponent=0, solver="exact")),
            "RCD": rcd_by_epoch(*parts, replace(tuned, popularity_exponent=0)),
            "BPR": bpr_by_epoch(*parts),
            "EALS()": by_epoch(*parts, pc.EALS(factors=PAPER.factors)),
        }
    return found


class _Timed(Exception):
    pass


def epoch_seconds(train, recipe) -> float:
    """The quickest epoch, of as many as fit in half a second. A fit's last one is never reached."""
    times = []

    def note(epoch):
        times.append(epoch.seconds)
        if sum(times) > 0.5:
            raise _Timed

    with suppress(_Timed):
        pc.fit(train, replace(recipe, epochs=1000), on_epoch=note, progress=False)
    return min(times)


def by_factors(train, solver: str) -> list[list[float]]:
    times = []
    for factors in FACTORS:
        recipe = replace(PAPER, factors=factors, solver=solver)
        pc.fit(TINY, replace(recipe, epochs=2), progress=False)  # compiles the kernels
        times.append(epoch_seconds(train, recipe))
    return [FACTORS, times]


def rival_by_factors(train, rival: str) -> list[list[float]]:
    """As `by_factors`, for RCD or BPR."""

    def epochs_of(data, factors):
        if rival == "BPR":
            return bpr_epochs(Pairwise(data, factors, seed=0))
        recipe = replace(PAPER, factors=factors, popularity_exponent=0)
        return RcdTraining(data, recipe).epochs(max(MORE_EPOCHS))

    def quickest(steps) -> float:
        times, started = [], time.perf_counter()
        while sum(times) <= 0.5 and next(steps, None):
            times.append(time.perf_counter() - started - sum(times))
        return min(times)

    next(epochs_of(TINY, 16))  # compiles the kernels
    return [FACTORS, [quickest(epochs_of(train, factors)) for factors in FACTORS]]


def solvers() -> dict:
    return {
        name: {solver: by_factors(train, solver) for solver in ("exact", "coordinate", "cg")}
        | {rival: rival_by_factors(train, rival) for rival in ("RCD", "BPR")}
        for name, (train, _) in offline_sets().items()
    }


def stream_of(data) -> online_data.Stream:
    columns = data.columns()
    order = np.argsort(columns["time"], kind="stable")
    in_order = pc.read({role: column[order] for role, column in columns.items()})
    train, events = online_data.last_tenth(in_order)
    return train, events.select(np.arange(len(events)) < MOST_REPLAYED)


def rivals() -> dict:
    """The hit rate so far, as each method learns the replayed events. New ones weigh 4."""
    found, criteria = {}, Criteria(K, exclude_seen=False)
    uniform = replace(PAPER, popularity_exponent=0)
    same_loss = {name: getattr(PAPER, name) for name in RCD_SETTINGS}
    for name, data in timed_sets().items():
        train, events = stream_of(data)
        eals = pc.fit(train, PAPER, progress=False)
        als = pc.fit(train, replace(uniform, solver="exact"), progress=False)
        rcd = pc.baselines.rcd(train, epochs=max(MORE_EPOCHS), **same_loss)
        bpr = subject_of(pc.baselines.bpr(train))
        hits = {
            "eALS": replay_ranks(eals, events, criteria, 4).ranks > 0,
            "uniform ALS": OnlineAls(train, events, als).hits(K, 4),
            "RCD": replay_ranks(rcd, events, criteria, 4).ranks > 0,
            "BPR": OnlineBpr(train, events, bpr).hits(K, 4),
        }
        subjects = subject_of(eals), subject_of(als), subject_of(rcd), bpr
        stops = [*range(2_500, len(events), 2_500), len(events)]
        found[name] = {
            "online": {m: [stops, [each[:n].mean() for n in stops]] for m, each in hits.items()},
            "frozen": {
                m: [frozen_hits(s, events).mean()] for m, s in zip(hits, subjects, strict=True)
            },
        }
    return found


def replay() -> dict:
    """Seen items stay in the lists, as in the paper."""
    found = {}
    for name, data in timed_sets().items():
        train, events = stream_of(data)
        model = pc.fit(train, PAPER, progress=False)
        ranks = partial(replay_ranks, model, events, Criteria(K, exclude_seen=False))
        hits = {each: ranks(new_event_weight=each).ranks > 0 for each in NEW_EVENT_WEIGHTS}
        frozen = frozen_hits(subject_of(model), events)
        groups = np.searchsorted(HISTORY_STARTS, history_lengths(train, events), side="right") - 1
        found[name] = {
            "new_event_weight": {
                "online": [NEW_EVENT_WEIGHTS, [each.mean() for each in hits.values()]],
                "frozen": [NEW_EVENT_WEIGHTS, [frozen.mean()] * len(hits)],
            },
            "history": {
                kind: [HISTORY_STARTS, list(np.bincount(groups, each) / np.bincount(groups))]
                for kind, each in (("online", hits[4]), ("frozen", frozen))
            },
            "events": np.bincount(groups).tolist(),
        }
    return found


def frozen_hits(subject, events) -> np.ndarray:
    log = log_of(events)
    lists = np.concatenate(list(subject.lists(events.user_ids, K, False, None)))
    items = subject.items.rows(events.item_ids)[log.item_rows]
    return (lists[log.user_rows] == items[:, None]).any(axis=1) & (items >= 0)


def history_lengths(train, events) -> np.ndarray:
    """How many events each event's user had before it."""
    users = np.concatenate([train.columns()["user"], events.columns()["user"]])
    order = np.argsort(users, kind="stable")
    lengths = np.empty(len(users), np.int64)
    lengths[order] = np.arange(len(users)) - users[order].searchsorted(users[order])
    return lengths[len(train) :]


def saved(name: str) -> dict:
    if not (path := RESULTS / f"{name}.json").exists():
        raise SystemExit(f"Run `python -m benchmarks.experiments {name}` first.")
    return json.loads(path.read_text())


def show(found, heading="") -> None:
    if isinstance(found, dict):
        for name, part in found.items():
            show(part, f"{heading} | {name}")
    elif isinstance(found[0], list):
        print(heading, "|", "  ".join(f"{x}: {y:.4f}" for x, y in zip(*found, strict=True)))
    else:
        print(heading, "|", found)


def main() -> None:
    experiments = {each.__name__: each for each in (weights, epochs, replay, rivals, solvers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=experiments)
    parser.add_argument("--redraw", action="store_true", help="use the figures of the last run")
    options = parser.parse_args()
    for folder in (RESULTS, IMAGES):
        folder.mkdir(parents=True, exist_ok=True)
    for name in options.names:
        if not options.redraw:
            started = time.process_time()
            (RESULTS / f"{name}.json").write_text(json.dumps(experiments[name]()))
            print(f"{name}: {time.process_time() - started:.0f} s of CPU time")
        show(saved(name))
        CHARTS[name](saved(name)).savefig(IMAGES / f"experiments-{name}.png", dpi=100)


if __name__ == "__main__":
    main()
