"""`pc.tune`."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from penchant.data.interactions import Interactions, concat, log_of
from penchant.errors import DivergedError, SettingsError
from penchant.evaluation.protocols import Cut, cut
from penchant.evaluation.tuning.space import Space
from penchant.evaluation.tuning.trials import Budget, Trial, Trials
from penchant.extras import require_extra
from penchant.metrics.criteria import Criteria
from penchant.metrics.names import RATING_METRICS, checked_metric
from penchant.model.arguments import list_length
from penchant.model.recipe import SEED, Recipe, Spec, predicts_ratings, specs_of
from penchant.model.registry import DEFAULT_RECIPE, checked_recipe
from penchant.progress import progress_bar
from penchant.training.fitting import check_learnable, check_memory
from penchant.training.trainer import check_missing_weights
from penchant.training.validation import Validation, usual_metric

DEFAULT_TRIALS = 40

_SECONDS = Spec(float, "", 0.001, 10**9, optional=True)
_SPLIT = Spec(str, "", choices=("last", "time", "random"))
_MOST_USERS = 8192  # to rank for in each trial; more would cost as much as the training


@dataclass(frozen=True)
class Tuning:
    """The chosen recipe, its score on the validation part, and every trial in order."""

    recipe: Recipe
    score: float
    trials: list[Trial] = field(repr=False)


def tune(
    data: Interactions,
    recipe: Recipe = DEFAULT_RECIPE,
    *,
    metric: str | None = None,
    trials: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    keep: Iterable[str] = (),
    split: str | None = None,
    k: int = 10,
    exclude_seen: bool = True,
    relevant: float | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Tuning:
    """Search for better settings, starting from `recipe`, on a validation part cut from `data`.

    `metric` is one of `evaluate`'s, with its `k`, `exclude_seen` and `relevant`: by default "ndcg",
    or "rmse" for a rating recipe. The search ends after `trials` trials or `seconds` seconds,
    whichever comes first; with neither, after 40 trials. `keep` names settings to leave as they
    are, and `split` is "last", "time" or "random", or chosen to suit the data. Fit the result's
    `recipe` on all of the data afterwards.
    """
    tuner = Tuner(
        recipe,
        metric=metric,
        trials=trials,
        seconds=seconds,
        seed=seed,
        keep=keep,
        criteria=Criteria(k, exclude_seen, relevant),
        threads=threads,
    )
    parts = tuner.validation_cut(data, split)
    steps = min(trials or DEFAULT_TRIALS, 100)
    with progress_bar("Tuning", steps, progress) as advance:

        def show(so_far: Trials) -> None:
            best = "" if so_far.best is None else f", best {tuner.metric} {so_far.best.score:.4f}"
            advance(f"trial {len(so_far.done)}{best}", done=min(round(steps * so_far.spent), steps))

        return tuner.run(parts, show)


class Tuner:
    """`tune` in steps, so that a command can refuse bad options early and say what it does."""

    def __init__(
        self,
        recipe: Recipe,
        *,
        criteria: Criteria,
        metric: str | None = None,
        trials: int | None = None,
        seconds: float | None = None,
        seed: int = 0,
        keep: Iterable[str] = (),
        threads: int | None = None,
    ) -> None:
        require_extra("tune", "optuna")
        self.recipe = checked_recipe(recipe)
        self.metric = checked_metric(
            usual_metric(recipe) if metric is None else metric, ratings=predicts_ratings(recipe)
        )
        SEED.checked("seed", seed)
        _SECONDS.checked("seconds", seconds)
        if trials is None and seconds is None:
            trials = DEFAULT_TRIALS
        self._trials = None if trials is None else list_length(trials, "trials")
        self._seconds, self._seed, self._keep = seconds, int(seed), _checked_keep(keep, recipe)
        self._criteria, self._threads = criteria, threads

    def validation_cut(self, data: Interactions, split: str | None) -> Cut:
        if split is not None:
            _SPLIT.checked("split", split)
        check_missing_weights(log_of(data), self.recipe)
        parts = cut(data, split, seed=self._seed, ratings=predicts_ratings(self.recipe))
        test = log_of(parts.test)
        if self.metric in RATING_METRICS or len(test.users) <= _MOST_USERS:
            return parts
        chosen = np.random.default_rng(self._seed).permutation(len(test.users)) < _MOST_USERS
        sampled = chosen[test.user_rows]
        # The others' events can be trained on, unless they would tell of the future.
        spare = [] if parts.kind == "time" else [parts.test.select(~sampled)]
        return replace(
            parts,
            train=concat([parts.train, *spare]),
            test=parts.test.select(sampled),
            held_out=f"{parts.held_out}, for a sample of {_MOST_USERS:,} users",
        )

    def run(self, parts: Cut, on_trial: Callable[[Trials], object]) -> Tuning:
        from penchant.evaluation.tuning.search import search

        validation = Validation(parts.test, self.metric, self._criteria, self._threads)
        check_memory(log_of(parts.train), self.recipe, copies=2)
        trials = Trials(parts.train, validation, Budget(self._trials, self._seconds), on_trial)
        pairs = trials.pairs_for(self.recipe)
        check_learnable(pairs, self.recipe)
        space = Space(self.recipe, pairs, self._keep, decays=parts.kind == "time")
        search(space, trials, self._seed)
        if trials.best is None or trials.best.score is None:
            raise DivergedError(
                "Every trial diverged. Start from a lower learning_rate or a higher regularization."
            )
        return Tuning(trials.best.recipe, trials.best.score, trials.done)


def _checked_keep(keep: Iterable[str], recipe: Recipe) -> Collection[str]:
    names = list(keep) if isinstance(keep, Iterable) and not isinstance(keep, str) else [keep]
    known = list(specs_of(type(recipe)))
    for name in names:
        if name not in known:
            raise SettingsError(
                f"keep names settings of {type(recipe).__name__} ({', '.join(known)}); "
                f"got {name!r:.80}."
            )
    return names
