"""Online learning: its accuracy, its speed beside the `eals` package, and its defaults."""

import argparse
import time
from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np
from scipy.sparse import csr_matrix

import penchant as pc
from benchmarks import datasets, online_data
from penchant.online import emphasis

ROUNDS = 5
WEIGHTS = (1, 2, 4, 8, 16)
FADES = (0.6, 0.8, 0.9)
RATING_RECIPES = {
    "`ExplicitALS()`": pc.ExplicitALS(),
    "`ExplicitSGD()`": pc.ExplicitSGD(),
    "timeSVD++": pc.ExplicitSGD(history=True, temporal=True),
}
# The time of an update does not depend on how long the model was trained.
TIMED = replace(online_data.AUTHORS, epochs=2)

fit = partial(pc.fit, progress=False)


def row(*cells) -> None:
    print("| " + " | ".join(f"{c:.4f}" if isinstance(c, float) else str(c) for c in cells) + " |")


def frozen_hit_rate(model: pc.Model, events: pc.Interactions, exclude_seen: bool) -> float:
    lists = model.recommend_many(events.user_ids, 100, exclude_seen=exclude_seen)
    offered = set(zip(lists["user"].tolist(), lists["item"].tolist(), strict=True))
    pairs = zip(*(events.columns()[role].tolist() for role in ("user", "item")), strict=True)
    return float(np.mean([pair in offered for pair in pairs]))


def accuracy() -> None:
    train, events = online_data.retail()
    authors = fit(train, online_data.AUTHORS)
    row("Online Retail, HR@100", "Seen items", "Frozen", "Online")
    for name, model, exclude_seen, weight in (
        ("He et al.'s settings", authors, False, 4),
        ("He et al.'s settings", authors, True, 4),
        ("`EALS()`", fit(train, pc.EALS()), True, None),
        ("`Blend()`", fit(train, pc.Blend()), True, None),
    ):
        online = pc.replay(model, events, exclude_seen=exclude_seen, new_event_weight=weight)
        seen = "removed" if exclude_seen else "left in"
        row(name, seen, frozen_hit_rate(model, events, exclude_seen), online["hit_rate"])


def rating_accuracy() -> None:
    train, events = online_data.movielens_100k()
    row("MovieLens 100K, RMSE", "Frozen", "Online")
    for name, recipe in RATING_RECIPES.items():
        model = fit(train, recipe)
        row(name, pc.evaluate(model, events)["rmse"], pc.replay(model, events)["rmse"])


def defaults() -> None:
    """Replays the last tenth of each training part. The test events play no part."""
    row("Validation NDCG@100, by new_event_weight", *WEIGHTS, *(f"fade {f}" for f in FADES))
    for name, (train, _) in {
        "Online Retail": online_data.retail(),
        "MovieLens 100K": online_data.movielens_100k(ratings=False),
        "MovieTweetings": online_data.movietweetings(ratings=False),
    }.items():
        earlier, events = online_data.last_tenth(train)
        model = fit(earlier, pc.EALS())
        found = [pc.replay(model, events, new_event_weight=w)["ndcg"] for w in WEIGHTS]
        for fade in FADES:
            with mock.patch.object(emphasis, "FADE", fade):
                found.append(pc.replay(model, events)["ndcg"])
        row(name, *found)

    row("Validation RMSE, by new_event_weight", *WEIGHTS[:2])
    for data in (online_data.movielens_100k, online_data.movietweetings):
        earlier, events = online_data.last_tenth(data()[0])
        model = fit(earlier, pc.ExplicitALS())
        found = [pc.replay(model, events, new_event_weight=w)["rmse"] for w in WEIGHTS[:2]]
        row(data.__name__, *found)


def singly(live: pc.OnlineModel):
    def learn(users, items):
        for user, item in zip(users, items, strict=True):
            live.update([user], [item])

    return learn


def race(contenders: dict, count: int) -> dict[str, float]:
    """Median microseconds an event. Each has (learn, users, items); the first turn is not timed."""
    seconds = {name: [] for name in contenders}
    for start in range(0, (ROUNDS + 1) * count, count):
        for name, (learn, *columns) in contenders.items():
            events = [column[start : start + count].tolist() for column in columns]
            started = time.perf_counter()
            learn(*events)
            seconds[name].append(time.perf_counter() - started)
    return {name: 1e6 * float(np.median(each[1:])) / count for name, each in seconds.items()}


def report(times: dict[str, float]) -> None:
    first = next(iter(times.values()))
    for name, each in times.items():
        row(name, f"{each:.1f} µs", f"{1e6 / each:,.0f} events/s", f"{first / each:.2f}x")


def gowalla_pairs() -> tuple[np.ndarray, np.ndarray]:
    """Rows of users and items: the training pairs, and the test pairs in random order."""
    train, test = (
        np.array([part.columns()[role] for role in ("user", "item")]) for part in datasets.gowalla()
    )
    return train, np.random.default_rng(0).permutation(test, axis=1)


def speed(count: int = 5000) -> None:
    from eals import ElementwiseAlternatingLeastSquares

    (users, items), events = gowalla_pairs()
    model = fit(pc.read({"user": users, "item": items}), TIMED)
    peer = ElementwiseAlternatingLeastSquares(
        factors=64, w0=512, alpha=0.4, regularization=0.01, num_iter=TIMED.epochs, random_state=0
    )
    peer.fit(csr_matrix((np.ones(len(users), np.float32), (users, items))))

    def peer_learns(users, items):
        for user, item in zip(users, items, strict=True):
            peer.update_model(user, item)

    learners = {
        "eals": peer_learns,
        "a call for each event": singly(pc.OnlineModel(model)),
        "one call for the batch": pc.OnlineModel(model).update,
    }
    report(race({name: (learn, *events) for name, learn in learners.items()}, count))


def scale(count: int = 5000) -> None:
    """The larger model is ten copies of Gowalla side by side, so its rows are just as long."""
    train, events = gowalla_pairs()
    shift = train.max() + 1
    copies = np.concatenate([train + copy * shift for copy in range(10)], axis=1)
    spread = events + np.random.default_rng(1).integers(10, size=events.shape[1]) * shift
    small, large = (fit(pc.read({"user": u, "item": i}), TIMED) for u, i in (train, copies))
    newcomers = np.tile(10 * shift + np.arange(events.shape[1]), (2, 1))
    for title, learner, streams in (
        ("batch", lambda live: live.update, (events, spread)),
        ("single calls", singly, (events, spread)),
        ("batch of new users and items", lambda live: live.update, (newcomers, newcomers)),
    ):
        sizes = zip(("Gowalla", "ten times"), (small, large), streams, strict=True)
        contenders = {f"{title}, {n}": (learner(pc.OnlineModel(m)), *s) for n, m, s in sizes}
        report(race(contenders, count))

    # Synthetic: every event is on one item. A turn is long enough to hold a whole refresh.
    for audience in (10_000, 100_000, 1_000_000):
        fans, turn = np.arange(audience), audience // 50
        live = pc.OnlineModel(fit(pc.read({"user": fans, "item": 0 * fans}), TIMED))
        report(race({f"one item with {audience:,} users": (live.update, fans, 0 * fans)}, turn))


def rating_speed(count: int = 500) -> None:
    train, events = online_data.movielens_100k()
    columns = [events.columns()[role] for role in ("user", "item", "value")]

    def in_a_batch(live, users, items, values):
        live.update(users, items, values=values)

    def one_by_one(live, users, items, values):
        for user, item, value in zip(users, items, values, strict=True):
            live.update([user], [item], values=[value])

    models = {name: fit(train, recipe) for name, recipe in RATING_RECIPES.items()}
    contenders = {
        f"{name}, {title}": (partial(learn, pc.OnlineModel(model)), *columns)
        for name, model in models.items()
        for title, learn in (("batch", in_a_batch), ("single calls", one_by_one))
    }
    report(race(contenders, count))


def main() -> None:
    parts = {
        part.__name__: part
        for part in (accuracy, rating_accuracy, defaults, speed, scale, rating_speed)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    for name in parser.parse_args().parts:
        parts[name]()


if __name__ == "__main__":
    main()
