"""What a `Blend` costs: beside `ImplicitALS()` in the same run, and as the events grow tenfold.

PENCHANT_DATA=... python -m benchmarks.next_speed [beside | growth]
"""

import argparse
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import penchant as pc
from benchmarks import next_data, synthetic
from benchmarks.scaling import EVENTS_A_USER, EVENTS_AN_ITEM
from benchmarks.speed.timing import in_turns, print_table, timed

RECIPES = {"ials": pc.ImplicitALS(), "blend": pc.Blend()}
CALLS = 500
BOT_EVENTS = 100_000

fit = partial(pc.fit, progress=False)


def beside(name: str, rounds: int) -> list[dict]:
    early, late = next_data.last_tenth(next_data.timed(name))
    train = pc.read(early)
    for recipe in RECIPES.values():  # compiles the kernels
        live = pc.OnlineModel(fit(train.select(np.arange(len(train)) < 5000), recipe))
        live.update(late["user"][:1], late["item"][:1], times=late["time"][:1])
        live.recommend_many()
    fits = in_turns({key: partial(fit, train, each) for key, each in RECIPES.items()}, rounds)
    users = np.random.default_rng(0).choice(train.user_ids, CALLS).tolist()

    def lists(model: pc.Model):
        model.recommend(users[0])
        return lambda: [model.recommend(user) for user in users]

    def events(model: pc.Model):
        live = pc.OnlineModel(model)
        waiting = zip(late["user"].tolist(), late["item"].tolist(), late["time"], strict=True)

        def learn() -> None:
            for _, (user, item, time) in zip(range(4 * CALLS), waiting, strict=False):
                live.update([user], [item], times=[time])

        return learn

    works = {
        "One list": (lists, CALLS),
        "Everyone's lists": (lambda model: model.recommend_many, 1),
        "One online event": (events, 4 * CALLS),
    }
    results = {"A fit": (fits, 1)}
    for work, (make, calls) in works.items():
        results[work] = in_turns({key: make(each.result) for key, each in fits.items()}, 5), calls
    return [
        {
            "Data": name,
            "Work": work,
            "`ImplicitALS()` (ms)": 1000 * times["ials"].seconds / calls,
            "`Blend()` (ms)": 1000 * times["blend"].seconds / calls,
            "Times as long": times["blend"].seconds / times["ials"].seconds,
        }
        for work, (times, calls) in results.items()
    ]


def fit_with_a_bot(count: int) -> dict:
    """A year of synthetic events, among them one user's hour of clicks on everything."""
    random, items = np.random.default_rng(0), count // EVENTS_AN_ITEM
    columns = synthetic.events(count // EVENTS_A_USER, items, count)
    columns["time"] = 1_700_000_000 + random.integers(365 * 86_400, size=count)
    bot = slice(min(BOT_EVENTS, count // 10))
    columns["user"][bot], columns["item"][bot] = -1, random.integers(items, size=bot.stop)
    columns["time"][bot] = 1_700_000_000 + 350 * 86_400 + random.integers(3600, size=bot.stop)
    data = pc.read(columns)
    del columns
    seconds = timed(partial(fit, data, RECIPES["blend"])).seconds
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    return {"Events": f"{count:,}", "Seconds": seconds, "Peak memory (MiB)": peak / 2**20}


def growth(events: int) -> list[dict]:
    rows = []
    for count in (20_000, events, 10 * events):  # the first compiles the kernels
        with ProcessPoolExecutor(1) as process:  # so that each has a peak of its own
            rows.append(process.submit(fit_with_a_bot, count).result())
    _, small, large = rows
    grown = {name: large[name] / small[name] for name in list(small)[1:]}
    return [small, large, {"Events": "Times as much", **grown}]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["beside", "growth"])
    parser.add_argument("--rounds", type=int, default=3, help="of each fit")
    parser.add_argument("--events", type=int, default=5_000_000, help="in the smaller fit")
    options = parser.parse_args()
    if options.part != "beside":
        print_table(growth(options.events))
    if options.part != "growth":
        print_table(row for name in ("ml-1m", "grocery") for row in beside(name, options.rounds))


if __name__ == "__main__":
    main()
