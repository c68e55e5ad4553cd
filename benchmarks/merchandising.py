"""What rules cost on a million items, and how long a change of stock holds up reads.

python -m benchmarks.merchandising [eals | blend] [--keep FOLDER]
"""

import argparse
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import penchant as pc
from benchmarks import synthetic
from benchmarks.speed.timing import in_turns, print_table

RECIPES = {"eals": pc.EALS(epochs=4), "blend": pc.Blend(epochs=4)}
CATEGORIES = [f"category {number}" for number in range(20)]
IN_STOCK, TOP_PRICE = 0.9, 100
SHARES = {"half": (0.5, 15), "a thousandth": (0.001, 1)}  # that pass, and categories asked for
CALLS, ROUNDS = 50, 15
STOCK_CHANGES = 10_000

random = np.random.default_rng(0)


def fitted(recipe, items: int, kept: Path | None) -> pc.Model:
    """Synthetic events, and attributes that have nothing to do with them."""
    path = kept and kept / f"{type(recipe).__name__}-{items}.penchant"
    if path and path.exists():
        return pc.load(path)
    own = np.random.default_rng(1)
    events = synthetic.events(items // 10, items, 3 * items)
    events["time"] = 1_700_000_000 + own.integers(90 * 86_400, size=3 * items)
    catalogue = {
        "item": np.arange(items),
        "in_stock": own.random(items) < IN_STOCK,
        "category": np.array(CATEGORIES, object)[own.integers(len(CATEGORIES), size=items)],
        "price": own.uniform(0, TOP_PRICE, items).round(2),
    }
    model = pc.fit(pc.read(events).with_items(catalogue), recipe, progress=False)
    if path:
        model.save(path)
    return model


def new_where(share: float, categories: int) -> dict:
    """Three parts, with other categories and another price limit each time."""
    limit = TOP_PRICE * share / IN_STOCK * len(CATEGORIES) / categories
    return {
        "in_stock": True,
        "category": random.choice(CATEGORIES, categories, replace=False).tolist(),
        "price": {"$lt": limit * random.uniform(0.99, 1.01)},
    }


def list_times(name: str, model: pc.OnlineModel) -> list[dict]:
    users = random.choice(model.user_ids, CALLS).tolist()

    def lists(rules_of: Callable[[], dict]) -> Callable[[], None]:
        rules = iter([rules_of() for _ in range(ROUNDS * CALLS + 1)])
        model.recommend(users[0], **next(rules))

        def run() -> None:
            for user in users:
                assert len(model.recommend(user, **next(rules))) == 10

        return run

    works = {"none": lists(dict)}
    for label, share in SHARES.items():
        works[f"`where` that {label} pass, repeated"] = lists({"where": new_where(*share)}.copy)
        works[f"`where` that {label} pass, new each time"] = lists(
            lambda share=share: {"where": new_where(*share)}
        )
    others = {"boost": [({"category": CATEGORIES[0]}, 3)], "max_per": {"category": 2}, "pin": [7]}
    works["`boost`, `max_per` and `pin`"] = lists(others.copy)
    times = in_turns(works, ROUNDS)
    return [
        {
            "Model": name,
            "Rules": label,
            "A list (ms)": 1000 * each.seconds / CALLS,
            "Times as long": each.seconds / times["none"].seconds,
        }
        for label, each in times.items()
    ]


def stock_changes(name: str, model: pc.OnlineModel) -> dict:
    """One thread asks for filtered lists without a pause, while another changes the stock."""
    user, where, ids = model.user_ids[0], new_where(*SHARES["half"]), model.item_ids
    changes = [
        [
            {"item": item, "in_stock": bool(random.random() < IN_STOCK)}
            for item in random.choice(ids, STOCK_CHANGES, replace=False).tolist()
        ]
        for _ in range(10)
    ]
    ends, spent, done = [time.perf_counter()], [], threading.Event()

    def read() -> None:
        while not done.is_set():
            model.recommend(user, where=where)
            ends.append(time.perf_counter())

    (reader := threading.Thread(target=read)).start()
    for change in changes:
        time.sleep(0.05)
        started = time.perf_counter()
        model.set_items(change)
        spent.append(time.perf_counter() - started)
    done.set()
    reader.join()
    return {
        "Model": name,
        "A change (ms)": 1000 * float(np.median(spent)),
        "A usual list (ms)": 1000 * float(np.median(np.diff(ends))),
        "Longest wait for a list (ms)": 1000 * float(np.diff(ends).max()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", choices=list(RECIPES))
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the models between runs")
    options = parser.parse_args()
    lists, changes = [], []
    for name in [options.model] if options.model else RECIPES:
        model = pc.OnlineModel(fitted(RECIPES[name], options.items, options.keep))
        lists += list_times(name, model)
        changes.append(stock_changes(name, model))
    print_table(lists)
    print_table(changes)


if __name__ == "__main__":
    main()
