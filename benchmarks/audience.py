"""How many of an item's audience go on to take it, beside lists of the most active users.

PENCHANT_DATA=... python -m benchmarks.audience [--validation] [DATA ...]
"""

import argparse

import numpy as np

import penchant as pc
from benchmarks import next_data
from benchmarks.next import NEXT_VISIT
from benchmarks.speed.timing import print_table
from penchant.model.frozen import state_of
from penchant.model.questions import ask, score_table
from penchant.model.scorer import Occasion
from penchant.parallel import spans

USERS = 50  # in an audience
FEWEST_TAKERS, MOST_ITEMS = 5, 1000


def pairs_in(model: pc.Model, events: next_data.Columns) -> np.ndarray:
    """The distinct pairs of known ids, each as one number."""
    state = state_of(model)
    users, items = state.users.rows(events["user"]), state.items.rows(events["item"])
    pairs = items.astype(np.int64) * len(state.users) + users
    return np.unique(pairs[(users >= 0) & (items >= 0)])


def audience_scores(model: pc.Model, items: np.ndarray) -> np.ndarray:
    """[item, user]: what `audience` ranks by, for many items in one pass over the users."""
    state, parts = state_of(model), []
    for span in spans(len(state.users), 256):
        rows = np.arange(*span, dtype=np.int32)
        asked = ask(state, state.users.take(rows), rows, Occasion(exclude_seen=True))
        parts.append(score_table(state, asked, items).T + state.scorer.activity(rows))
    scores, found = np.hstack(parts), model.audience(model.item_ids[items[0]], USERS)
    assert np.allclose(scores[0, state.users.rows(found.ids)], found.scores, atol=1e-3)
    return scores


def measured(name: str, validation: bool) -> dict:
    train, test = next_data.last_tenth(next_data.timed(name))
    train, test = next_data.last_tenth(train) if validation else (train, test)
    data = pc.read(train)
    blend, eals = (pc.fit(data, recipe, progress=False) for recipe in (pc.Blend(), pc.EALS()))
    users, seen = np.arange(len(blend.user_ids)), pairs_in(blend, train)
    taken = np.setdiff1d(pairs_in(blend, test), seen)
    items = np.flatnonzero(np.bincount(taken // len(users)) >= FEWEST_TAKERS)
    items = np.random.default_rng(0).permutation(items)[:MOST_ITEMS].astype(np.int32)
    pairs = items[:, None].astype(np.int64) * len(users) + users
    has_seen, takes = np.isin(pairs, seen), np.isin(pairs, taken)

    def precision(scores: np.ndarray) -> float:
        best = np.argpartition(np.where(has_seen, np.inf, -scores), USERS)[:, :USERS]
        return float(np.take_along_axis(takes, best, 1).mean())

    return {
        "Data": name,
        "Items": len(items),
        "Most items": precision(np.bincount(seen % len(users))),
        "Most active lately": precision(state_of(blend).scorer.activity(users)),
        "`EALS`": precision(audience_scores(eals, items)),
        "`Blend`": precision(audience_scores(blend, items)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", default=NEXT_VISIT)
    parser.add_argument("--validation", action="store_true", help="cut the training part again")
    options = parser.parse_args()
    print_table(measured(name, options.validation) for name in options.data)


if __name__ == "__main__":
    main()
