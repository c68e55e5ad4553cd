"""What missing weights of low rank do to the next visit's list, on two shops cut by time.

A missing pair weighs by the months in which its customer was active and its item was on sale, as
the training events alone tell them. For each kind of weight, the total is raised from its default
for as long as that gains on the last tenth of the training part.
"""

import argparse

import numpy as np

import penchant as pc
from benchmarks import next_data
from benchmarks.experiments import epoch_seconds
from benchmarks.next_data import Columns
from penchant.data.ids import index_ids
from penchant.data.interactions import log_of
from penchant.evaluation.comparison.bootstrap import Bootstrap
from penchant.evaluation.scoring import subject_of
from penchant.metrics.criteria import Criteria
from penchant.metrics.held_out import held_out
from penchant.metrics.outcomes import held_out_outcome, one_metric

SHOPS = ("online-retail", "grocery")
TOTALS = (512, 2048, 8192, 32768, 131072)
KINDS = ("plain", "months", "spans", "months, rank 1")


def months_table(columns: Columns, role: str, *, spans: bool) -> Columns:
    """1 for each month in which an id has an event; with `spans`, for those between too."""
    ids, rows = index_ids(columns[role])
    months, places = np.unique(columns["time"].astype("M8[M]"), return_inverse=True)
    table = np.zeros((len(months), len(ids)))
    table[places, rows] = 1
    if spans:
        table = np.maximum.accumulate(table) * np.maximum.accumulate(table[::-1])[::-1]
    return {"id": ids.values, **dict(zip(months.astype(str).tolist(), table, strict=True))}


def weighed(columns: Columns, kind: str) -> pc.Interactions:
    """The control, of rank 1, keeps how many months each has, and drops which."""
    if kind == "plain":
        return pc.read(columns)
    tables = [months_table(columns, role, spans=kind == "spans") for role in ("user", "item")]
    if kind.endswith("rank 1"):
        tables = [{"id": table.pop("id"), "months": sum(table.values())} for table in tables]
    return pc.read(columns).with_missing_weights(*tables)


def best_recipe(train: Columns, kind: str) -> pc.EALS:
    early, late = next_data.last_tenth(train)
    data, validation = weighed(early, kind), log_of(pc.read(late))

    def score(recipe: pc.EALS) -> float:
        subject = subject_of(pc.fit(data, recipe, progress=False))
        return one_metric(subject, held_out(subject, validation, Criteria()), "ndcg", 10, None)

    best, best_score = pc.EALS(), -1.0
    for recipe in (pc.EALS(missing_weight=total) for total in TOTALS):
        if (found := score(recipe)) <= best_score:
            break
        best, best_score = recipe, found
    return best


def tally(model, test: pc.Interactions, *, exclude_seen: bool = True):
    subject = subject_of(model)
    pairs = held_out(subject, log_of(test), Criteria(exclude_seen=exclude_seen))
    return held_out_outcome(subject, pairs, 10, None).tallies["ndcg"]


def compare(shop: str) -> None:
    train, late = next_data.last_tenth(next_data.timed(shop))
    test = pc.read(late)
    recent = train["time"] > train["time"][-1] - np.timedelta64(30, "D")
    off_sale = list(set(train["item"].tolist()) - set(train["item"][recent].tolist()))
    draws, plain = Bootstrap(len(test.user_ids), seed=0), {}
    for kind in KINDS:
        recipe = best_recipe(train, kind)
        model = pc.fit(weighed(train, kind), recipe, progress=False)
        on_sale = pc.OnlineModel(model)
        on_sale.hide(off_sale)
        found = {
            "new items": tally(model, test),
            "sold in the last 30 days": tally(on_sale, test),
            "with repeats": tally(model, test, exclude_seen=False),
        }
        plain = plain or found
        for name, each in found.items():
            low, high = draws.difference(each, plain[name])
            print(
                f"{shop} | {kind}, missing_weight {recipe.missing_weight:g} | {name} | "
                f"NDCG@10 {each.mean():.4f}, against plain {low:+.4f} to {high:+.4f}",
                flush=True,
            )


def cost() -> None:
    """Seconds an epoch on Online Retail, where every one of `Z` random numbers is positive."""
    data, random = pc.read(next_data.timed("online-retail")), np.random.default_rng(0)
    for rank in (0, 1, 4, 16, 64):
        tables = [
            {"id": ids, **{f"z{z}": random.random(len(ids)) for z in range(rank)}}
            for ids in (data.user_ids, data.item_ids)
        ]
        given = data.with_missing_weights(*tables) if rank else data
        pc.fit(given, pc.EALS(epochs=1), progress=False)  # compiles the kernels
        print(f"Z = {rank or 'none'} | {epoch_seconds(given, pc.EALS()):.4f} s an epoch")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=(*SHOPS, "cost"))
    for name in parser.parse_args().names:
        cost() if name == "cost" else compare(name)


if __name__ == "__main__":
    main()
