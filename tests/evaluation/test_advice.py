"""The advice, on outcomes that are made up so that the right advice is known."""

import numpy as np
import pytest

from penchant.data.ids import IdIndex
from penchant.data.ranked_lists import RankedLists
from penchant.evaluation.comparison.advice import advice_on
from penchant.evaluation.comparison.contenders import Contender, lists_contender
from penchant.evaluation.comparison.evidence import Evidence, Window
from penchant.evaluation.comparison.results import Result
from penchant.evaluation.comparison.standings import Comparison
from penchant.evaluation.protocols import cut
from penchant.metrics.criteria import Criteria
from penchant.metrics.outcomes import Ranked, Rated, outcome_of
from penchant.model.registry import PRESETS
from tests.evaluation.samples import table


class Commands:
    def fit(self, model):
        return f"fit {model.name}"

    def tune(self, model, metric):
        return f"tune {model.name}"

    def trending(self, model, days):
        return f"trending {days}"


def comparison(hits, *, users=100, listed=None, length=10, errors=None, metric="ndcg"):
    """`hits` says for how many users, from the first, each contender has the one item on top."""
    rows, errors, found = np.arange(users), errors or {}, []
    data = table(*((user, day, 1, 1_600_000_000 + day) for user in range(users) for day in (0, 1)))
    for name, count in hits.items():
        contender = Contender(name, None, name in errors, PRESETS.get(name), days=3)
        covered, places = users, 10 * users
        if name.endswith(".csv"):
            covered = len(rows[: listed if name == "old.csv" else None])
            contender = lists_contender(RankedLists(name, IdIndex(rows[:covered]), *[None] * 3))
            places = length * covered
        ranked = Ranked(rows, rows * 0, rows, (rows < count) * 1, np.ones(users))
        rated = Rated(rows, rows * 0, np.full(users, errors[name])) if name in errors else None
        counts = {"users": users, "cold_users": users - covered}
        outcome = outcome_of(ranked, rated, 10, np.array([places]), counts)
        found.append(Result(contender.name, contender, outcome, 0, contender.recipe))
    return Comparison(found, cut(data, "time"), Criteria(), metric, 0)


def advised(hits, **options):
    return advice_on(Evidence(comparison(hits, **options)), Commands())


def commands(advice):
    return [step.command for step in advice.steps if step.command]


@pytest.mark.parametrize(
    ("hits", "answer", "is_sure", "lines"),
    [
        ({"eals": 30, "blend": 38, "popular": 23}, "Use blend.", True, ["fit blend"]),
        ({"blend": 24, "popular": 23}, "Use blend, though it is a tie", False, ["fit blend"]),
        (
            {"blend": 23, "trending": 38},
            "Use what is trending: no model beat",
            True,
            ["fit blend && trending 3", "tune blend"],
        ),
        (
            {"blend": 23, "trending": 23},
            "Use what is trending, though it is a tie with blend",
            False,
            ["fit blend && trending 3", "tune blend"],
        ),
        ({"eals": 30, "bpr": 50, "popular": 9}, "Use eals.", True, ["fit eals", "tune eals"]),
        ({"eals": 30, "old.csv": 10, "popular": 9}, "Use eals.", True, ["fit eals"]),
        (
            {"eals": 30, "old.csv": 29},
            "Keep the system behind old.csv: it is a tie",
            False,
            ["fit eals"],
        ),
        (
            {"eals": 30, "old.csv": 50},
            "Keep the system behind old.csv: it beats",
            True,
            ["tune eals"],
        ),
        ({"eals": 30}, "Use eals, the only model", False, ["fit eals"]),
    ],
)
def test_one_recommendation_for_each_way_that_it_can_end(hits, answer, is_sure, lines):
    (advice,) = advised(hits)
    assert advice.answer.startswith(answer)
    assert advice.sureness.startswith("Quite sure.") == is_sure
    assert commands(advice) == lines


def test_the_figure_is_the_share_of_users_with_a_hit():
    (advice,) = advised({"blend": 38, "eals": 37, "trending": 30, "popular": 23})
    assert advice.figure == (
        "With blend, 38% of users found something in their top 10, against 30% with what is "
        "trending and 23% with the most popular items."
    )
    assert "You could also use eals" in advice.steps[-1].text


def test_a_plain_figure_that_disagrees_with_the_choice_is_explained():
    compared = comparison({"blend": 30, "popular": 40})
    compared.results[0].outcome.tallies["ndcg"].amounts[:] /= 4  # its hits were far down
    (advice,) = advice_on(Evidence(compared), Commands())
    assert advice.answer == "Use blend."
    assert "against 40% with the most popular items. The choice follows ndcg" in advice.figure


def test_a_handful_of_users_proves_nothing():
    (advice,) = advised({"blend": 5, "popular": 0}, users=5)
    assert "too small to tell" in advice.sureness
    assert "tie" not in advice.answer


def test_users_with_no_list_do_not_count_against_another_system():
    (advice,) = advised({"eals": 80, "old.csv": 40}, listed=40)
    assert "it is a tie" in advice.answer
    assert "100.0% of the users who have a list from both" in advice.figure


def test_another_system_is_not_beaten_by_having_shorter_lists():
    (advice,) = advised({"eals": 50, "old.csv": 10}, length=4)
    assert advice.answer.startswith("Keep the system behind old.csv for now")
    assert "held 4.0 items on average, against 10.0 with eals" in advice.sureness
    assert "lower -k" in advice.steps[0].text
    assert "--include-seen" in advice.steps[1].text
    assert "it beats" in advised({"eals": 10, "old.csv": 50}, length=4)[0].answer


def test_of_two_systems_the_one_that_is_harder_to_beat_decides():
    (advice,) = advised({"eals": 35, "old.csv": 20, "other.csv": 21}, listed=20, users=100)
    assert "old.csv" in advice.answer
    assert advice.answer.startswith("Collect lists for more users")
    (advice,) = advised({"eals": 80, "old.csv": 40, "other.csv": 50}, listed=40)
    assert advice.answer == "Keep the system behind old.csv: it is a tie with eals."


def test_a_system_that_is_kept_on_a_tie_is_not_said_to_lead():
    (advice,) = advised({"eals": 30, "old.csv": 29})
    assert "The choice follows" not in advice.figure


def test_a_tie_with_a_rule_is_told_even_where_another_system_is_beaten():
    (advice,) = advised({"eals": 31, "trending": 30, "old.csv": 5})
    assert advice.answer == "Use eals."
    assert "You could also use what is trending" in advice.steps[-1].text


def test_the_best_of_many_models_needs_a_larger_lead():
    hits = {"blend": 28, "popular": 23}
    assert advised(hits)[0].answer == "Use blend."
    others = dict.fromkeys(["eals", "ials", "als", "sgd", "svdpp", "timesvdpp", "bayes"], 20)
    assert "it is a tie" in advised(hits | others)[0].answer


def test_a_lead_from_one_window_of_three_is_a_tie():
    usual, odd = comparison({"blend": 22, "popular": 24}), comparison({"blend": 90, "popular": 9})
    (advice,) = advice_on(Evidence(usual, [Window.of(usual), Window.of(odd)]), Commands())
    assert advice.sureness.startswith("Not sure.")
    assert "It led in 1 of the 3 windows" in advice.sureness
    assert "live test" in advice.steps[-1].text


def test_lists_and_stars_get_their_own_answers():
    hits = {"eals": 40, "als": 2, "popular": 20, "biases": 60}
    lists, stars = advised(hits, errors={"als": 0.7, "biases": 0.8})
    assert (lists.answer, stars.answer) == ("Use eals.", "Use als.")
    assert "off by 0.70 on average, against 0.80 with plain averages" in stars.figure
    assert "between 0.1000 and 0.1000" in stars.sureness
    assert "2.0% of its lists held a hit, against 20.0%" in stars.steps[-1].text


def test_windows_are_pooled_and_a_returning_user_is_drawn_once():
    latest, earlier = comparison({"blend": 22, "eals": 24}), comparison({"blend": 60, "eals": 20})
    evidence = Evidence(latest, [Window.of(earlier)])
    blend, eals = evidence.ranked("ndcg")
    lead = evidence.lead(blend, eals, "ndcg")
    assert (blend.name, lead.first, lead.second) == ("blend", 0.41, 0.22)
    assert (lead.users, lead.windows_won, lead.low > 0) == (100, 1, True)

    once, thrice = Evidence(earlier), Evidence(earlier, [Window.of(earlier)] * 2)
    intervals = [each.lead(*earlier.results, "ndcg")[:5] for each in (once, thrice)]
    assert intervals[0] == pytest.approx(intervals[1])
