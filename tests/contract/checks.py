"""What every model promises, whatever trained it and whatever form it is in.

A back end joins by subclassing `Contract` with two class-scoped fixtures: `recipe`, and `fit`,
a function from `Interactions` and a recipe to a model.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import penchant as pc
from penchant.model.frozen import state_of
from penchant.model.recipe import predicts_ratings
from tests.contract.subjects import ITEMS, USERS, fallback_of, lighter, shop, taste_of

USER = USERS[0]
AWKWARD_IDS = ["7", "007", str(2**53), str(2**53 + 1), "-1", "1E3", "#5", "NA", "a/b c", "Zoë"]


def small_data(users, items, values=None):
    """With every column and side table that some recipe needs."""
    values = values or [1 + index % 5 for index in range(len(users))]
    times = 1_700_000_000 + 3600 * np.arange(len(users))
    data = pc.read({"user": users, "item": items, "value": values, "time": times})
    return data.with_user_attributes({"user": [users[0]], "club": ["a"]})


def ranked(listed, among=None):
    pairs = zip(listed.items, listed.scores, strict=True)
    return [pair for pair in pairs if among is None or pair[0] in among]


def has_learned_online(model):
    return isinstance(model, pc.OnlineModel) or bool(state_of(model).carried)


class Contract:
    @pytest.fixture(scope="class")
    @classmethod
    def model(cls, fit, recipe):
        return fit(shop(recipe), recipe)

    def test_it_learns_the_planted_tastes(self, model):
        hits = [taste_of(model.recommend(user, 1).items[0]) == taste_of(user) for user in USERS]
        assert np.mean(hits) > 0.8

    def test_it_describes_itself(self, model, recipe):
        assert sorted(model.user_ids.tolist()) == USERS
        assert sorted(model.item_ids.tolist()) == ITEMS
        assert model.user_factors.shape == (len(USERS), recipe.factors)
        assert model.item_factors.shape == (len(ITEMS), recipe.factors)
        assert (type(model.recipe), model.recipe.seed) == (type(recipe), recipe.seed)
        assert len(model.losses) == model.recipe.epochs
        assert model.trained_until == shop(recipe).columns()["time"].max()
        assert model.hidden_items == []

    def test_it_cannot_be_changed_from_outside(self, model):
        before = model.recommend(USER)
        for array in (model.user_ids, model.item_ids, model.user_factors, model.item_factors):
            with pytest.raises(ValueError, match="read-only"):
                array[0] = array[1]
        with pytest.raises(AttributeError):
            model.recipe = None
        model.history(USER)["value"][:] = 0
        assert model.history(USER)["value"].any()
        assert model.recommend(USER) == before

    def test_a_list_is_ranked_labelled_and_unseen(self, model):
        listed = model.recommend(USER, n=100)
        assert listed.source == "model"
        assert listed.scores == sorted(listed.scores, reverse=True)
        assert sorted([*listed.items, *model.history(USER)["item"]]) == ITEMS
        everything = model.recommend(USER, n=100, exclude_seen=False)
        assert sorted(everything.items) == ITEMS
        labels = dict(zip(everything.items, everything.labels, strict=True))
        if any(labels.values()):  # a back end may carry no side tables
            assert (labels["sku-00"], labels["sku-01"]) == (None, "Name sku-01")

    def test_every_call_gives_the_same_scores(self, model):
        long = model.recommend(USER, n=20)
        short = model.recommend(USER, n=5)
        assert (short.items, short.scores) == (long.items[:5], long.scores[:5])
        assert model.predict([USER] * 20, long.items).tolist() == long.scores
        among = model.recommend(USER, candidates=long.items[:2:-2])
        assert (among.items, among.scores) == (long.items[3::2], long.scores[3::2])
        many = model.recommend_many(n=20)
        assert many["item"][many["user"] == USER].tolist() == long.items
        assert many["score"][many["user"] == USER].tolist() == long.scores

    def test_many_follows_the_order_asked_for(self, model):
        many = model.recommend_many([USERS[5], "nobody", str(USERS[2])], n=2)
        assert list(many)[:5] == ["user", "rank", "item", "score", "source"]
        assert many["user"].tolist() == [USERS[5]] * 2 + ["nobody"] * 2 + [USERS[2]] * 2
        assert many["rank"].tolist() == [1, 2] * 3
        assert many["source"].tolist() == ["model"] * 2 + [fallback_of(model)] * 2 + ["model"] * 2
        assert many["item"][2:4].tolist() == model.recommend("nobody", 2).items
        assert {name: len(c) for name, c in model.recommend_many([]).items()} == dict.fromkeys(
            many, 0
        )

    def test_filters_apply_before_the_cut(self, model):
        seen = model.history(USER)["item"][0]
        best, *rest = model.recommend(USER, n=8).items
        assert model.recommend(USER, n=7, exclude=[best, "no-such"]).items == rest
        listed = model.recommend(
            USER, candidates=[seen, best, *rest[-2:], "no-such"], exclude=[best]
        )
        assert listed.items == rest[-2:]
        assert model.recommend(USER, candidates=[]).items == []

    def test_an_unknown_user_gets_the_flagged_fallback(self, model):
        listed = model.recommend("nobody", n=100)
        assert listed.source == fallback_of(model)
        fans = dict.fromkeys(ITEMS, 0)
        for user in USERS:
            history = model.history(user)
            for item in history["item"][history["value"] > 0]:
                fans[item] += 1
        if listed.source == "popular":
            shares = [fans[item] / len(USERS) for item in listed.items]
            assert listed.scores == pytest.approx(shares)
        else:
            assert model.predict(["nobody"] * len(ITEMS), listed.items).tolist() == listed.scores
        assert listed.scores == sorted(listed.scores, reverse=True)
        assert np.isfinite(model.predict(["nobody", USER], [ITEMS[0], "no-such"])).all()

    def test_unknown_ids_raise_where_no_fallback_applies(self, model):
        for call in (
            lambda: model.recommend("nobody", unknown="error"),
            lambda: model.recommend_many([USER, "nobody"], unknown="error"),
            lambda: model.predict(["nobody"], [ITEMS[0]], unknown="error"),
            lambda: model.predict([USER], ["nobody"], unknown="error"),
            lambda: model.recommend(USER, recent=[ITEMS[0], "nobody"], unknown="error"),
            lambda: model.predict([USER], [ITEMS[0]], recent=["nobody"], unknown="error"),
            lambda: model.similar_items("nobody"),
            lambda: model.similar_users("nobody"),
            lambda: model.explain("nobody", ITEMS[0]),
            lambda: model.explain(USER, "nobody"),
            lambda: model.history("nobody"),
        ):
            with pytest.raises(pc.UnknownIdError, match="nobody"):
                call()

    def test_bad_arguments_are_named(self, model):
        for call in (
            lambda: model.recommend(USER, exclude="sku-01"),
            lambda: model.recommend(USER, candidates="sku-01"),
            lambda: model.recommend(USER, recent="sku-01"),
            lambda: model.recommend_many([USER], recent="sku-01"),
            lambda: model.predict([USER], ITEMS[:1], recent="sku-01"),
            lambda: model.explain(USER, ITEMS[0], recent="sku-01"),
            lambda: model.recommend_many("100"),
            lambda: model.recommend_from_history("sku-01"),
            lambda: model.predict("12", "ab"),
            lambda: model.similar_items(ITEMS[0], exclude="sku-01"),
        ):
            with pytest.raises(pc.DataError, match="list of ids"):
                call()
        with pytest.raises(pc.DataError, match="entries"):
            model.predict([USER], ITEMS[:2])
        with pytest.raises(pc.DataError, match="not an id"):
            model.recommend([USER])
        for n in (0, -1, 2.5, "3"):
            with pytest.raises(pc.SettingsError, match="whole number"):
                model.recommend(USER, n)
        with pytest.raises(pc.SettingsError, match="fallback"):
            model.recommend(USER, unknown="ignore")
        with pytest.raises(pc.SettingsError, match="only_seen must be True or False"):
            model.recommend(USER, only_seen="no")

    def test_an_id_is_the_same_in_every_spelling(self, model):
        for spelling in (str(USER), float(USER), f"{USER}.0", np.int32(USER)):
            assert model.recommend(spelling) == model.recommend(USER)
        assert model.recommend(f"0{USER}").source == fallback_of(model)

    def test_neighbours_are_by_cosine(self, model):
        for ids, factors, similar in (
            (model.item_ids.tolist(), model.item_factors, model.similar_items),
            (model.user_ids.tolist(), model.user_factors, model.similar_users),
        ):
            units = factors / np.linalg.norm(factors.astype(float), axis=1, keepdims=True)
            cosines = dict(zip(ids, units @ units[3], strict=True))
            found = similar(ids[3], n=5)
            assert ids[3] not in found.ids
            assert found.scores == pytest.approx([cosines[each] for each in found.ids], abs=1e-5)
            assert found.scores == pytest.approx(sorted(cosines.values())[-2:-7:-1], abs=1e-5)
        first, *rest = model.similar_items(ITEMS[3], n=4).items
        assert model.similar_items(ITEMS[3], n=3, exclude=[first]).items == rest
        assert model.similar_items(ITEMS[3], candidates=[ITEMS[3], *rest[1:]]).items == rest[1:]

    def test_explanations_add_up_to_the_score_served(self, model, recipe):
        for user in USERS[::3]:
            listed = model.recommend(user, 1)
            why = model.explain(user, listed.items[0])
            amounts = [amount for _, amount in why.items]
            assert amounts == sorted(amounts, reverse=True)
            assert {item for item, _ in why.items} <= set(model.history(user)["item"])
            assert sum(amounts) + sum(why.terms.values()) == pytest.approx(why.score)
            assert sum(why.groups.values()) == pytest.approx(why.score)
            if not isinstance(recipe, pc.Blend):  # its factors are one group, and the rest terms
                terms = {name: why.terms[name] for name in why.terms.keys() - {"remainder"}}
                taste = sum(amounts) + why.terms["remainder"]
                assert why.attributes or why.groups == pytest.approx(
                    {**terms, "taste": taste, **dict.fromkeys(why.groups.keys() & {"content"}, 0)}
                )
            served = np.clip(why.score, 1, 5) if predicts_ratings(recipe) else why.score
            assert served == listed.scores[0]
            # An online update takes one step towards a user's solution, and a fit goes all the way.
            if not isinstance(recipe, pc.ExplicitSGD) and not has_learned_online(model):
                assert abs(why.terms["remainder"]) < 0.01 * abs(why.score)

    def test_recent_items_are_not_listed_and_nothing_is_stored(self, model, tmp_path):
        model.save(tmp_path / "before")
        before, seen = model.recommend(USER, 100), model.history(USER)["item"][0]
        cart = [before.items[0], seen, before.items[3], before.items[0]]
        listed = model.recommend(USER, 100, recent=cart)
        assert (listed.source, set(listed.items)) == ("model", set(before.items) - set(cart))
        for user in (USER, "nobody"):
            everything = model.recommend(user, 100, recent=cart, exclude_seen=False)
            assert set(everything.items) == set(ITEMS) - set(cart)
        assert model.recommend(USER, 100) == before
        model.save(tmp_path / "after")
        assert (tmp_path / "after").read_bytes() == (tmp_path / "before").read_bytes()

    def test_recent_items_pull_the_list_towards_their_taste(self, model, recipe):
        cart, alike = ITEMS[1:20:4], ITEMS[21::4]

        def mean_place(user, recent):
            items = model.recommend(user, 100, recent=recent, exclude=cart).items
            return np.mean([place for place, item in enumerate(items) if item in alike])

        stranger = model.recommend("nobody", 100, recent=cart)
        if not predicts_ratings(recipe):
            for user in ("nobody", *USERS[:12:4]):
                assert mean_place(user, cart) < mean_place(user, None)
            assert (stranger.source, taste_of(stranger.items[0])) == ("history", 1)
        elif not getattr(recipe, "history", False):  # an item with no rating says nothing
            for user in (USER, "nobody"):
                assert model.recommend(user, recent=cart) == model.recommend(user, exclude=cart)

    def test_unknown_recent_items_are_left_out(self, model):
        for user in (USER, "nobody"):
            for nothing in ([], ["no-such"]):
                assert model.recommend(user, recent=nothing) == model.recommend(user)
            mixed = model.recommend(user, recent=iter([ITEMS[1], "no-such", ITEMS[2]]))
            assert mixed == model.recommend(user, recent=ITEMS[1:3])

    def test_every_call_gives_the_same_scores_with_recent_items(self, model, recipe):
        cart, users = [ITEMS[5], ITEMS[0], ITEMS[2]], [USERS[3], "nobody", USER]
        many = model.recommend_many(users, 5, recent=cart)
        for user in users:
            listed, own = model.recommend(user, 5, recent=cart), many["user"] == user
            assert list(zip(many["item"][own], many["score"][own], strict=True)) == ranked(listed)
            if listed.source == "popular":
                continue
            assert model.predict([user] * 5, listed.items, recent=cart).tolist() == listed.scores
            why = model.explain(user, listed.items[0], recent=cart)
            served = np.clip(why.score, 1, 5) if predicts_ratings(recipe) else why.score
            assert served == listed.scores[0]
            by_item = sum(amount for _, amount in why.items) + sum(why.terms.values())
            assert (by_item, sum(why.groups.values())) == pytest.approx((why.score,) * 2)
            if not predicts_ratings(recipe):
                assert set(cart) <= {item for item, _ in why.items}
                assert abs(why.terms["remainder"]) < 1e-3 * max(abs(why.score), 1)

    def test_only_seen_ranks_the_users_own_items(self, model):
        many = model.recommend_many([*USERS[::7], "nobody"], 4, only_seen=True)
        for user in USERS[::7]:
            everything = model.recommend(user, 100, exclude_seen=False)
            expected, own = ranked(everything, model.history(user)["item"]), many["user"] == user
            assert ranked(model.recommend(user, 100, only_seen=True)) == expected
            assert list(zip(many["item"][own], many["score"][own], strict=True)) == expected[:4]
        assert "nobody" not in many["user"].tolist()
        assert model.recommend("nobody", only_seen=True).items == []

    def test_only_seen_follows_the_other_rules(self, model):
        first, second, *rest = model.recommend(USER, 100, only_seen=True).items
        unseen, live = model.recommend(USER, 1).items, pc.OnlineModel(model)
        live.hide([first])
        for asked in (live, live.snapshot()):
            for rules, expected in (
                ({}, [second, *rest]),
                ({"exclude": [second, "no-such"]}, rest),
                ({"candidates": [*unseen, rest[-1], second, first]}, [second, rest[-1]]),
                ({"candidates": unseen}, []),
            ):
                assert asked.recommend(USER, 99, only_seen=True, **rules).items == expected
                many = asked.recommend_many([USER], 99, only_seen=True, **rules)
                assert many["item"].tolist() == expected
        everything = model.recommend(USER, 100, recent=[first, *unseen], exclude_seen=False)
        again = model.recommend(USER, 100, recent=[first, *unseen], only_seen=True)
        assert ranked(again) == ranked(everything, [second, *rest])

    def test_a_visitor_is_served_from_history(self, model):
        before = model.recommend(USER)
        liked = [item for item in ITEMS if taste_of(item) == 1][:6]
        listed = model.recommend_from_history([*liked, "no-such"], 3, values=[5] * 7)
        assert listed.source == "history"
        assert not set(listed.items) & set(liked)
        assert taste_of(listed.items[0]) == 1
        assert model.recommend(USER) == before

    def test_a_useless_history_gets_the_flagged_fallback(self, model):
        assert model.recommend_from_history([]) == model.recommend("nobody")
        assert model.recommend_from_history(["no-such"], values=[4]) == model.recommend("nobody")

    def test_it_answers_the_same_after_saving(self, model, tmp_path):
        model.save(tmp_path / "model.penchant")
        loaded = pc.load(tmp_path / "model.penchant")
        assert type(loaded) is pc.Model
        assert (loaded.recipe, loaded.losses) == (model.recipe, model.losses)
        assert loaded.recommend(USER) == model.recommend(USER)
        assert loaded.similar_items(ITEMS[2]) == model.similar_items(ITEMS[2])
        assert loaded.explain(USER, ITEMS[2]).terms == pytest.approx(
            model.explain(USER, ITEMS[2]).terms, abs=1e-6
        )
        visit = {"items": ITEMS[:3], "values": [5, 1, 4]}
        assert loaded.recommend_from_history(**visit).scores == pytest.approx(
            model.recommend_from_history(**visit).scores, abs=1e-6
        )

    def test_threads_can_share_it(self, model):
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(model.recommend, USERS)) == list(map(model.recommend, USERS))

    def test_lists_are_never_padded(self, fit, recipe):
        model = fit(small_data([1, 1, 1, 2, 2, 2, 2, 2], list("abcabcde")), lighter(recipe))
        assert sorted(model.recommend(1, n=10).items) == ["d", "e"]
        assert np.isfinite(model.recommend(1, n=10).scores).all()
        assert model.recommend(2, n=10).items == []
        assert model.recommend_many()["user"].tolist() == [1, 1]

    def test_awkward_ids_stay_distinct(self, fit, recipe):
        model = fit(small_data(AWKWARD_IDS * 2, AWKWARD_IDS + AWKWARD_IDS[::-1]), lighter(recipe))
        assert sorted(model.user_ids) == sorted(model.item_ids) == sorted(AWKWARD_IDS)
        for user, other in zip(AWKWARD_IDS, AWKWARD_IDS[::-1], strict=True):
            assert set(model.history(user)["item"]) == {user, other}

    def test_a_repeated_pair_follows_the_rule(self, fit, recipe):
        model = fit(small_data([1, 1, 1, 2], list("aaab"), [1, 2, 5, 3]), lighter(recipe))
        expected = 5 if predicts_ratings(recipe) else 8
        assert model.history(1)["value"].tolist() == pytest.approx([expected], rel=1e-3)
