"""`ExplicitSGD` against its formulas, at random parameters."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import penchant as pc
from penchant.data.interactions import log_of
from penchant.families.sgd.recipe import BIAS_CAUTION, FACTOR_CAUTION, TERMS
from penchant.families.sgd.trainer import SgdTrainer
from penchant.parallel import Workers
from penchant.training.training_set import training_set
from tests.sgd_oracle import DAY, FIRST_DAY, Formulas, as_data, copied, random_ratings, views_of

OPTIONS = ("biases", "history", "attributes", "temporal", "day_factors")
FULL = pc.ExplicitSGD(factors=3, epochs=1, **dict.fromkeys(OPTIONS, True))
any_recipe = st.builds(
    pc.ExplicitSGD,
    factors=st.integers(1, 5),
    learning_rate=st.just(1e-9),
    regularization=st.floats(0.01, 1),
    **dict.fromkeys(OPTIONS, st.booleans()),
)


class Case:
    """A trainer whose parameters are all random, beside the same numbers in float64."""

    def __init__(self, recipe, seed=0):
        tables, workers = random_ratings(seed=seed), Workers(1)
        self.recipe, self.formulas = recipe, Formulas(recipe, *tables)
        self.data = training_set(log_of(as_data(*tables)), recipe, workers)
        self.trainer = SgdTrainer(self.data, recipe, None, workers, "cpu")
        self.views = views_of(self.trainer, self.data)
        rng = np.random.default_rng(seed)
        for term, vectors in self.views.items():
            for vector in vectors.values():
                vector[:] = rng.normal(0, 0.05 if "drift" in term else 0.3, len(vector))
        if self.trainer.features:
            self.trainer.features.sum_up()
        self.parameters = copied(self.views)

    def model(self):
        return pc.Model(self.data.state(self.trainer.scorer(copy=True), []))

    def rating(self, user, item, day):
        formulas = self.formulas
        return formulas.centre + formulas.scale * formulas.score(self.parameters, user, item, day)

    def solve(self, side, key):
        """Set one row's factors and bias to the minimum of the loss plus the caution."""
        terms = [f"{side}_factors"] + [f"{side}_biases"] * self.recipe.biases
        caution = [FACTOR_CAUTION] * self.recipe.factors + [BIAS_CAUTION] * self.recipe.biases

        def loss(x):
            for term, part in zip(terms, np.split(x, [self.recipe.factors]), strict=False):
                self.parameters[term][key] = part
            return self.formulas.loss(self.parameters) + caution @ x**2

        # The loss is quadratic in the row, so these differences are exact.
        axes, base = np.eye(len(caution)), loss(np.zeros(len(caution)))
        above, below = (np.array([loss(sign * axis) for axis in axes]) for sign in (1, -1))
        hessian = [[loss(a + b) for a in axes] for b in axes] - np.add.outer(above, above) + base
        loss(np.linalg.solve(hessian, (below - above) / 2))

    def assert_scores(self, model, users, items):
        for day in (None, FIRST_DAY - 400, FIRST_DAY + 1, FIRST_DAY + 50, FIRST_DAY + 999):
            pairs = [(user, item) for user in users for item in items]
            times = None if day is None else [day * DAY + 7] * len(pairs)
            expected = model._state.scorer.clipped(np.array([self.rating(*p, day) for p in pairs]))
            found = model.predict(*zip(*pairs, strict=True), times=times)
            np.testing.assert_allclose(found, expected, atol=2e-5)


@pytest.mark.parametrize(
    ("recipe", "term"),
    [(FULL, term) for term in TERMS]
    + [(pc.ExplicitSGD(factors=3, biases=False), t) for t in ("user_factors", "item_factors")],
    ids=lambda each: each if isinstance(each, str) else "full" if each.biases else "plain",
)
def test_an_epoch_of_small_steps_follows_the_gradient(recipe, term, monkeypatch):
    # The other terms stand still, and this one's steps are as small as float32 can resolve.
    rate = 2e-5 if "drift" in term else 2e-4
    for other in TERMS.keys() - {term}:
        monkeypatch.setitem(TERMS, other, TERMS[other]._replace(rate=0))
    case = Case(replace(recipe, learning_rate=rate / TERMS[term].rate))
    case.trainer.run_epoch(1, final=True)
    moves = [case.views[term][key] - before for key, before in case.parameters[term].items()]
    expected = -case.formulas.gradient(case.parameters, term) / 2
    np.testing.assert_allclose(np.divide(moves, rate), expected, atol=3e-3 * np.abs(expected).max())


@given(any_recipe, st.integers(0, 1000))
def test_the_loss_and_every_score_follow_the_formulas(recipe, seed):
    case = Case(recipe, seed)
    loss = case.trainer.run_epoch(1, final=True)
    assert loss == pytest.approx(case.formulas.loss(case.parameters), rel=1e-5)
    model, unknown = case.model(), [99] * recipe.biases
    users, items = model.user_ids.tolist()[:3], model.item_ids.tolist()[:3]
    case.assert_scores(model, users + unknown, items + unknown)


@pytest.mark.parametrize(
    "recipe",
    [FULL, pc.ExplicitSGD(factors=2), *(replace(FULL, **{name: False}) for name in OPTIONS)],
)
def test_a_refresh_solves_its_row(recipe):
    case = Case(recipe)
    model = pc.OnlineModel(case.model())
    learner, users, items = model._state.learner, model.user_ids.tolist(), model.item_ids.tolist()
    learner.reserve(100)

    learner._refresh_user(2)
    case.solve("user", users[2])
    case.assert_scores(model, users, items)

    learner._refresh_item(1)
    case.solve("item", items[1])
    case.assert_scores(model, users, items)


@pytest.mark.parametrize("values", [[5, 1, 4], None], ids=["rated", "only-touched"])
def test_a_visitor_gets_the_dense_solve(values):
    case = Case(FULL)
    formulas, visitor, items = case.formulas, 99, [0, 2, 3]
    listed = case.model().recommend_from_history(items, values=values, attributes={"club": "c1"})

    formulas.touched[visitor], formulas.described[visitor] = set(items), [("club", "c1")]
    case.parameters["drift_biases"][visitor] = case.parameters["drift_factors"][visitor] = 0
    case.parameters["day_biases"][visitor, None] = case.parameters["day_factors"][visitor, None] = 0
    weight = 1 / random_ratings()[0]["weight"].mean()
    for item, value in zip(items, values or (), strict=False):
        target = (value - formulas.centre) / formulas.scale
        formulas.ratings.append((visitor, item, None, target, weight))
    case.solve("user", visitor)
    expected = [case.rating(visitor, item, None) for item in listed.items]
    assert len(expected) == 3
    assert listed.scores == pytest.approx(np.clip(expected, 1, 5), abs=2e-5)


def test_an_explanation_names_each_term():
    case = Case(FULL)
    user, item = 3, 4
    why = case.model().explain(user, item)
    q, expected = case.parameters["item_factors"][item], {"biases": case.formulas.centre}
    rated = {each[1] for each in case.formulas.ratings if each[0] == user}
    for term, key, by in case.formulas.terms(user, item, None):
        amount = by * np.sum(case.parameters[term].get(key, 0) * (1 if "biases" in term else q))
        if term != "user_factors" and not (term == "history" and key in rated):
            name = "time" if term.startswith(("bin", "d")) else term.split("_")[-1]
            expected[name] = expected.get(name, 0) + case.formulas.scale * amount
    assert set(expected) == {"biases", "history", "attributes", "time"}
    assert {name: why.terms[name] for name in expected} == pytest.approx(expected, abs=1e-5)
    assert why.score == pytest.approx(case.rating(user, item, None), abs=1e-5)
