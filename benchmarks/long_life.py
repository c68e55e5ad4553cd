"""What a long time without a refit does to a model: on Online Retail, a tenth of it held out."""

from collections.abc import Iterator

import numpy as np

import penchant as pc
from benchmarks import online_data
from benchmarks.online import row

RECIPE = pc.EALS()
VISITORS = 200_000
FIRST_FITTED = 10_000  # events; the others arrive online


def held_out_tenth(seed: int) -> tuple[pc.Interactions, pc.Interactions]:
    """Pairs at random, so that the measure is of lasting taste and not of the latest basket."""
    data = online_data.retail_purchases()
    held = np.random.default_rng(seed).random(len(data)) < 0.1
    return data.select(~held), data.select(held)


def visitors(train: pc.Interactions) -> dict[str, np.ndarray]:
    """Synthetic: each has one event, on an item drawn by its popularity."""
    items = np.random.default_rng(0).choice(train.columns()["item"], VISITORS)
    return {"users": np.arange(VISITORS) + 10**6, "items": items}


def lives(train: pc.Interactions, fitted: pc.Model) -> Iterator[tuple[str, pc.Model, dict]]:
    yield f"{VISITORS:,} one-event visitors", fitted, visitors(train)
    early = np.arange(len(train)) < FIRST_FITTED
    later = train.select(~early).columns()
    events = {f"{role}s": later[role] for role in ("user", "item", "time")}
    first = pc.fit(train.select(early), RECIPE, progress=False)
    yield f"{len(later['user']):,} events learned online", first, events


def main() -> None:
    train, test = held_out_tenth(seed=0)

    def ndcg(model: pc.Model) -> float:
        return pc.evaluate(model, test, k=10)["ndcg"]

    fitted = pc.fit(train, RECIPE, progress=False)
    row("NDCG@10 after", "Default", "`new_event_weight=4`", "`new_event_weight=1`", "A refit")
    row("a fit", ndcg(fitted))
    for name, model, events in lives(train, fitted):
        figures = []
        for weight in (None, 4, 1):
            live = pc.OnlineModel(model, new_event_weight=weight)
            live.update(**events)
            figures.append(ndcg(live.snapshot()))
        live.refit()
        row(name, *figures, ndcg(live.snapshot()))


if __name__ == "__main__":
    main()
