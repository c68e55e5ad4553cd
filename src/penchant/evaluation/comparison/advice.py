"""What to do about a comparison, in words for someone who knows no statistics."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from penchant.data.interactions import log_of
from penchant.evaluation.comparison.contenders import Contender
from penchant.evaluation.comparison.evidence import LEAST_USERS, Evidence
from penchant.evaluation.comparison.results import Result
from penchant.evaluation.protocols import room_for
from penchant.metrics.names import MEANINGS, RATING_METRICS

_ALL_TIME = 1_000_000  # days, over which what is trending is what is popular
_FULL = 0.9  # of the length of our lists, which another system's need for a fair test


class Commands(Protocol):
    """Command lines for the data that was compared on."""

    def fit(self, model: Contender) -> str: ...
    def tune(self, model: Contender, metric: str) -> str: ...
    def trending(self, model: Contender, days: float) -> str: ...


class Step(NamedTuple):
    text: str
    command: str = ""


@dataclass(frozen=True)
class Advice:
    question: str  # "Best lists" or "Best star predictions"
    best_model: Result
    answer: str
    figure: str
    sureness: str
    steps: list[Step]


def advice_on(evidence: Evidence, commands: Commands) -> list[Advice]:
    """The recommendation, and then that for the other task if a model was meant for it."""
    return [_Adviser(evidence, each, commands).advice() for each in evidence.latest.headlines]


class _Adviser:
    """What is running stays unless it is clearly beaten. Otherwise the best score is taken."""

    def __init__(self, evidence: Evidence, metric: str, commands: Commands) -> None:
        self.evidence, self.metric, self.commands = evidence, metric, commands
        self.comparison, self.stars = evidence.latest, metric in RATING_METRICS
        self.ranked = [e for e in evidence.ranked(metric) if self.comparison.competes(e, metric)]
        self.model = next(each for each in self.ranked if each.model)
        self.rule = self._best("rule")
        self.ours = self.model  # the best that could replace another system
        if self.rule and not evidence.is_ahead(self.model, self.rule, metric):
            self.ours = self.rule
        # Not the best in the table, which counts the users who have no list as misses.
        self.current = min(
            (each for each in self.ranked if each.contender.lists),
            key=lambda each: evidence.lead(self.ours, each, metric).low,
            default=None,
        )

        self.pick, self.rival = self.ours, self.rule if self.ours is self.model else self.model
        if self.current and self._beats(self.ours, self.current) and not self._is_unfair:
            self.rival = self.current
        elif self.current:
            self.pick, self.rival = self.current, self.ours
        self.rival = self.rival or self._other_model()

    def advice(self) -> Advice:
        question = "Best star predictions" if self.stars else "Best lists"
        words = self._answer(), self._figure(), self._sureness()
        return Advice(question, self.model, *words, list(self._steps()))

    def _best(self, kind: str) -> Result | None:
        return next((each for each in self.ranked if each.contender.kind == kind), None)

    def _other_model(self) -> Result | None:
        models = (each for each in self.ranked if each.model)
        return next((each for each in models if each.contender is not self.model.contender), None)

    def _beats(self, first: Result, second: Result) -> bool:
        return self.evidence.lead(first, second, self.metric).is_clear

    @property
    def _is_tie(self) -> bool:
        return self.rival is not None and not self._beats(self.pick, self.rival)

    @property
    def _is_unfair(self) -> bool:
        """Whether the other system may be behind only for having had fewer places to fill."""
        if self.current is None or self._beats(self.current, self.ours):
            return False
        return _list_length(self.current) < _FULL * _list_length(self.ours)

    @property
    def _lacks_lists(self) -> bool:
        return self.current is not None and self.current.outcome.counts["cold_users"] > 0

    def _answer(self) -> str:
        pick = self.pick.phrase
        if self.rival is None:
            return f"Use {pick}, the only model that was tested."
        if self.evidence.lead(self.pick, self.rival, self.metric).users < LEAST_USERS:
            more = "lists for more users" if self._lacks_lists else "more events"
            return f"Collect {more} before you choose. Until then, go with {pick}."
        if self._is_unfair:
            return f"Keep the system behind {pick} for now: its lists were too short to judge."
        if self.pick is self.current:
            outcome = "it is a tie with" if self._is_tie else "it beats"
            return f"Keep the system behind {pick}: {outcome} {self.ours.phrase}."
        if self._is_tie:
            return f"Use {pick}, though it is a tie with {self.rival.phrase}."
        return f"Use {pick}." if self.pick.model else f"Use {pick}: no model beat this simple rule."

    def _figure(self) -> str:
        shown = "mae" if self.stars else "hit_rate"
        figures = {self.pick: self.evidence.score(self.pick, shown)}
        who = "users"
        if self.rival:
            lead = self.evidence.lead(self.pick, self.rival, shown)
            figures = {self.pick: lead.first, self.rival: lead.second}
        if self._lacks_lists:
            who = "the users who have a list from both"
        elif popular := next((each for each in self.ranked if each.name == "popular"), None):
            figures.setdefault(popular, self.evidence.score(popular, shown))

        values = list(figures.values())
        first, *others = _distinct(values, "f", 2) if self.stars else _distinct(values, "%", 0)
        rivals = [f"{text} with {e.phrase}" for text, e in zip(others, [*figures][1:], strict=True)]
        against = f", against {' and '.join(rivals)}" if rivals else ""
        top = f"top {self.comparison.criteria.k:,}"
        if self.stars:
            claim = f"a predicted rating is off by {first} on average"
        elif "events" in self.pick.outcome.counts:
            claim = f"{first} of what users did next was in their {top} at that moment"
        else:
            claim = f"{first} of {who} found something in their {top}"
        figure = f"With {self.pick.phrase}, {claim}{against}."
        # Another system can be kept without leading on any score.
        is_kept = self.pick is self.current and self._is_tie
        if values[0] != (min if self.stars else max)(values) and not is_kept:
            meaning = MEANINGS[self.metric].format(k=self.comparison.criteria.k)
            figure += (
                f" The choice follows {self.metric} instead: {meaning[0].lower()}{meaning[1:]}"
            )
        return figure

    def _sureness(self) -> str:
        if self.rival is None:
            return "There was no simple rule to compare it with. Add one with --baseline."
        lead = self.evidence.lead(self.pick, self.rival, self.metric)
        users = f"{lead.users:,} user{'s' * (lead.users != 1)}"
        if lead.users < LEAST_USERS:
            return f"Not at all. A test on {users} is too small to tell."
        if self._is_unfair:
            return (
                f"Not at all. Its lists held {_list_length(self.pick):.1f} items on average, "
                f"against {_list_length(self.rival):.1f} with {self.rival.phrase}."
            )
        verdict = f"Not sure. On {users}, the gap to {self.rival.phrase} could be chance."
        if lead.is_clear:
            verdict = f"Quite sure. On {users}, the lead over {self.rival.phrase} is beyond chance."
        if lead.windows > 1:
            verdict += f" It led in {lead.windows_won} of the {lead.windows} windows, pooled here."
        return (
            f"{verdict} The choice rests on the score {self.comparison.title(self.metric)}: "
            f"{lead.first:.4f} against {lead.second:.4f}, with the true lead likely between "
            f"{lead.low:z.4f} and {lead.high:z.4f} (95% interval)."
        )

    def _steps(self) -> Iterator[Step]:
        model, name = self.model.contender, self.model.contender.name
        fit, tune = self.commands.fit(model), self.commands.tune(model, self.metric)
        if self._is_unfair:
            yield Step("Export more items for each user, or lower -k, and compare again.")
            if self.comparison.criteria.exclude_seen:
                yield Step("If it is meant to list what users already have, add --include-seen.")
        elif self.pick is self.current and self._is_tie:
            text = f"Switch only for another reason, or after a live test. To try {name} live:"
            yield Step(text, fit)
        elif self.pick is self.current:
            yield Step(
                "Check that its lists were made without the held-out events. If users were shown "
                "them, that favours it too, and only a live test is fair."
            )
            yield Step(f"Tuning {name} may close the gap:", tune)
        elif self.pick.model:
            yield Step(f"What {name} does: {model.summary}")
            yield Step("Fit it on all the data:", fit)
            yield from self._remarks_on_the_model()
        else:
            yield self._serving_the_rule()
            yield Step("A model may yet win with more events, or with settings tuned:", tune)
        if self._is_tie and not self.current:
            yield self._settling_the_tie()
        if self.stars:
            yield from self._warning_against_its_lists()

    def _settling_the_tie(self) -> Step:
        newest, *earlier = self.evidence.windows
        if earlier:
            return Step("Only a live test can settle the tie. Without one, run the simpler.")
        how = ", as with --windows 3" if newest.start and room_for(self.comparison.cut) >= 3 else ""
        return Step(f"To settle the tie, test on more events{how}.")

    def _serving_the_rule(self) -> Step:
        rule, model = self.pick.contender, self.model.contender
        days = _ALL_TIME if rule.name == "popular" else rule.days
        if days is None or log_of(self.comparison.cut.train).times is None:
            return Step(f"It needs no model. {rule.summary}")
        command = f"{self.commands.fit(model)} && {self.commands.trending(model, days)}"
        seen = " Leave out each user's own items, as this test did."
        seen *= self.comparison.criteria.exclude_seen
        return Step(f"Show everyone one list.{seen} Any fitted model gives it:", command)

    def _remarks_on_the_model(self) -> Iterator[Step]:
        model, ranked = self.model, self.ranked
        if not self.stars and not self.comparison.criteria.exclude_seen:
            yield Step("Ask for its lists with --include-seen, as this test did.")
        for twin in (e for e in ranked if e.contender is model.contender and e is not model):
            online, frozen = (model, twin) if model.online else (twin, model)
            yield Step(
                "Learning each event as it comes is a clear gain, so run it with penchant serve."
                if self._beats(online, frozen)
                else "Learning each event as it comes is no proven gain over the model as fitted."
            )
        for other in filter(None, (self.rule, self._other_model())):
            if other is not self.rival and not self._beats(model, other):
                yield Step(f"You could also use {other.phrase}: the gap to it could be chance.")
        if (reference := self._best("reference")) and self._beats(reference, model):
            yield Step(
                f"{reference.name} did clearly better, but it is only a yardstick, which penchant "
                "fit does not make. Tuning may close the gap:",
                self.commands.tune(model.contender, self.metric),
            )

    def _warning_against_its_lists(self) -> Iterator[Step]:
        listing = [e for e in self.evidence.ranked("hit_rate") if not e.contender.predicts_ratings]
        rule = next((each for each in listing if each.contender.kind == "rule"), None)
        if rule and (lead := self.evidence.lead(rule, self.model, "hit_rate")).is_clear:
            theirs, ours = _distinct([lead.first, lead.second], "%", 0)
            yield Step(
                f"Use {self.model.contender.name} for stars alone: {ours} of its lists held a hit, "
                f"against {theirs} with {rule.phrase}."
            )


def _list_length(result: Result) -> float:
    """The mean, over the users who have a list."""
    counts = result.outcome.counts
    without = counts["cold_users"] if result.contender.lists else 0
    return result.outcome.listed.sum() / (counts["users"] - without)


def _distinct(values: list[float], form: str, digits: int) -> list[str]:
    """Rounded, with one more digit where they are small or would look the same."""
    texts = [f"{value:.{digits}{form}}" for value in values]
    if min(values) < 0.1 or len(set(texts)) < len(texts):
        return [f"{value:.{digits + 1}{form}}" for value in values]
    return texts
