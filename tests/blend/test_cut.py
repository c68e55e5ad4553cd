"""Nothing after the cut reaches the parts that the weights are learned on."""

import numpy as np
import pytest

import penchant as pc
from penchant.families.blend import trainer
from penchant.families.blend.rehearsal import Rehearsal
from tests.blend.samples import bits_of, fitted, learn, of_kind, rows_of, scorer_of, shopping


@pytest.fixture
def rehearsals(monkeypatch):
    """The rehearsal of each fit so far."""
    made = []

    def kept(*arguments):
        made.append(Rehearsal(*arguments))
        return made[-1]

    monkeypatch.setattr(trainer, "Rehearsal", kept)
    return made


def parts_of(rehearsal):
    ingredients = rehearsal.ingredients
    arrays = {
        **rehearsal.factors.arrays(),
        **ingredients.tallies.arrays(),
        "rows": ingredients.rows,
        "spectrum": ingredients.spectrum,
        "known": rehearsal.known_items,
    }
    return {**bits_of(arrays), "recipe": rehearsal.recipe}


def events():
    columns = shopping(items=30)
    return rows_of(columns, (columns["value"] != 0) & (columns["weight"] != 0))


def after_the_cut(kind, columns):
    if kind == "timed":
        return columns["time"] >= np.sort(columns["time"])[len(columns["time"]) * 9 // 10 + 1]
    users = columns["user"].tolist()
    later = [user not in users[row + 1 :] and user in users[:row] for row, user in enumerate(users)]
    return np.array(later)


def changed(columns, which):
    rng, count = np.random.default_rng(1), len(which)
    others = {
        "item": rng.integers(5, size=count),
        "value": rng.choice([-3.0, 40, 900], count),
        "weight": rng.uniform(5, 50, count),
    }
    return {name: np.where(which, others.get(name, old), old) for name, old in columns.items()}


def by_fit(columns, recipe, later):
    return fitted(columns, recipe)


def by_warm_start(columns, recipe, later):
    return fitted(columns, recipe, start_from=fitted(columns, recipe))


def by_refit(columns, recipe, later):
    live = pc.OnlineModel(fitted(rows_of(columns, ~later), recipe))
    learn(live, rows_of(columns, later)).refit()
    return live


@pytest.mark.parametrize("kind", ["timed", "ordered"])
@pytest.mark.parametrize("train", [by_fit, by_warm_start, by_refit])
def test_later_events_change_the_weights_and_not_the_parts(kind, train, rehearsals):
    columns, recipe = of_kind(kind, events())
    later = after_the_cut(kind, columns)
    one_earlier = np.arange(len(later)) == np.flatnonzero(~later)[-1]
    plain, seen = train(columns, recipe, later), parts_of(rehearsals[-1])
    other = train(changed(columns, later), recipe, later)
    assert parts_of(rehearsals[-1]) == seen
    assert (scorer_of(other).weights != scorer_of(plain).weights).any()
    assert (other.item_factors != plain.item_factors).any()
    train(changed(columns, one_earlier), recipe, later)
    assert parts_of(rehearsals[-1])["item_vectors"] != seen["item_vectors"]


def test_with_no_order_the_held_out_events_are_not_in_the_parts(rehearsals):
    """Each user has two items of their own, of which one is held out."""
    fitted({"user": np.arange(80) // 2, "item": np.arange(80)})
    known = rehearsals[0].known_items
    tallies = rehearsals[0].ingredients.tallies
    assert (known // 2).tolist() == list(range(40))
    assert 10 < (known % 2).sum() < 30
    assert not tallies.neighbours.lengths.any()
    assert np.flatnonzero(tallies.sizes).tolist() == known.tolist()
