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
from penchant.data.interactions import log_of
from penchant.evaluation.baselines.pairwise import Pairwise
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
BPR_EPOCHS = (*EPOCHS, 40, 80)
FACTORS = (32, 64, 128, 256, 512)
NEW_EVENT_WEIGHTS = (1, 2, 4, 8, 16, 32)
HISTORY_STARTS = (0, 1, 2, 3, 5, 10, 20, 50, 100, 200)
MOST_TEST_USERS, MOST_REPLAYED = 6_500, 30_000
RESULTS, IMAGES = Path("build/experiments"), Path("docs/images")


@cache
def timed_sets() -> dict[str, pc.Interactions]:
    """Each pair once, with its time and no value."""
    ratings = pc.read(datasets.folder() / "ml-1m/ratings.dat.gz", value=False)
    return {"Online Retail": pc.concat(online_data.retail()), "MovieLens 1M": ratings}


@cache
def offline_sets() -> dict[str, tuple[pc.Interactions, pc.Interactions]]:
    """Each user's last event is held out. Gowalla has no times, so it keeps its usual split."""
    train, test = datasets.gowalla()
    sample = np.random.default_rng(0).choice(test.user_ids, MOST_TEST_USERS, replace=False)
    gowalla = train, test.select(np.isin(test.columns()["user"], sample))
    return {"Gowalla": gowalla} | {name: pc.split.last(data) for name, data in timed_sets().items()}


def score(subject, test: pc.Interactions) -> float:
    """Recall@100. With one held-out event for each user, that is the paper's hit ratio."""
    return one_metric(subject, held_out(subject, log_of(test), Criteria()), "recall", K, None)


def sweep(train, test, recipe, setting: str, values) -> list[list[float]]:
    fits = (pc.fit(train, replace(recipe, **{setting: each}), progress=False) for each in values)
    return [list(values), [score(subject_of(model), test) for model in fits]]


def best_of(curve):
    return curve[0][int(np.argmax(curve[1]))]


def weights() -> dict:
    """Uniform weights of each total, and then each exponent at the best total."""
    found = {}
    for name, parts in offline_sets().items():
        found[name] = {"missing_weight": {}, "popularity_exponent": {}}
        for penalty, recipe in PENALTIES.items():
            uniform = replace(recipe, popularity_exponent=0)
            totals = sweep(*parts, uniform, "missing_weight", MISSING_WEIGHTS)
            best = replace(recipe, missing_weight=best_of(totals))
            powers = sweep(*parts, best, "popularity_exponent", EXPONENTS[1:])
            found[name]["missing_weight"][penalty] = totals
            found[name]["popularity_exponent"][penalty] = [EXPONENTS, [max(totals[1]), *powers[1]]]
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


def bpr_by_epoch(train, test) -> list[list[float]]:
    defaults = pc.baselines.bpr.__kwdefaults__
    bpr = Pairwise(train, PAPER.factors, seed=0)
    steps = bpr.epochs(max(BPR_EPOCHS), defaults["learning_rate"], defaults["regularization"])
    return [BPR_EPOCHS, [score(bpr, test) for epoch in steps if epoch in BPR_EPOCHS]]


def epochs() -> dict:
    """As in the paper, eALS and ALS have the weights that `weights` found best."""
    found, swept = {}, saved("weights")
    for name, parts in offline_sets().items():
        best = {
            setting: best_of(curves["the paper's penalty"])
            for setting, curves in swept[name].items()
        }
        tuned = replace(PAPER, **best)
        found[name] = {
            "eALS": by_epoch(*parts, replace(tuned, solver="coordinate")),
            "uniform ALS": by_epoch(*parts, replace(tuned, popularity_exponent=0, solver="exact")),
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
    tiny, times = pc.read({"user": [1, 1, 2], "item": [1, 2, 2]}), []
    for factors in FACTORS:
        recipe = replace(PAPER, factors=factors, solver=solver)
        pc.fit(tiny, replace(recipe, epochs=2), progress=False)  # compiles the kernels
        times.append(epoch_seconds(train, recipe))
    return [FACTORS, times]


def solvers() -> dict:
    return {
        name: {solver: by_factors(train, solver) for solver in ("exact", "coordinate", "cg")}
        for name, (train, _) in offline_sets().items()
    }


def replay() -> dict:
    """Seen items stay in the lists, as in the paper."""
    found = {}
    for name, data in timed_sets().items():
        columns = data.columns()
        order = np.argsort(columns["time"], kind="stable")
        in_order = pc.read({role: column[order] for role, column in columns.items()})
        train, events = online_data.last_tenth(in_order)
        events = events.select(np.arange(len(events)) < MOST_REPLAYED)
        model = pc.fit(train, PAPER, progress=False)
        ranks = partial(replay_ranks, model, events, Criteria(K, exclude_seen=False))
        hits = {each: ranks(new_event_weight=each).ranks > 0 for each in NEW_EVENT_WEIGHTS}
        frozen = frozen_hits(model, events)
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


def frozen_hits(model, events) -> np.ndarray:
    lists, columns = model.recommend_many(events.user_ids, K, exclude_seen=False), events.columns()
    listed = set(zip(lists["user"].tolist(), lists["item"].tolist(), strict=True))
    pairs = zip(columns["user"].tolist(), columns["item"].tolist(), strict=True)
    return np.array([pair in listed for pair in pairs])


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
    experiments = {each.__name__: each for each in (weights, epochs, replay, solvers)}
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
