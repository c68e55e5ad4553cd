"""The options that say how models are scored, shared by `evaluate` and `tune`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from penchant.cli.parsing import options_under
from penchant.cli.terminal import counted, note

if TYPE_CHECKING:
    from penchant.data.interactions import Interactions
    from penchant.evaluation.protocols import Cut
    from penchant.metrics.criteria import Criteria

scoring_option = options_under("Scoring")


@dataclass(frozen=True)
class ScoringOptions:
    metric: Annotated[
        str | None,
        scoring_option(
            "--metric",
            "NAME",
            "What to choose by: hit_rate, precision, recall, ndcg, map, mrr, percentile_rank, "
            "rmse or mae. Default: ndcg, or rmse for ratings.",
        ),
    ] = None
    k: Annotated[
        int, scoring_option("-k", "N", "The length of each list.", min=1, max=2**31 - 1)
    ] = 10
    include_seen: Annotated[
        bool, scoring_option("--include-seen", None, "Let lists hold the user's own items.")
    ] = False
    relevant: Annotated[
        float | None,
        scoring_option("--relevant", "X", "The least value of a hit. Default: above 0."),
    ] = None

    def criteria(self) -> "Criteria":
        from penchant.metrics.criteria import Criteria

        return Criteria(self.k, not self.include_seen, self.relevant)


def describe_cut(parts: "Cut") -> None:
    reason = f", since {parts.reason}" if parts.reason else ""
    note(f"Split: {parts.kind}{reason}.")
    note(f"Holding out {parts.held_out}: {counted(len(parts.test), 'event')}.")
    if parts.caution:
        note(parts.caution)


def note_ratings(data: "Interactions") -> None:
    """Say whether ratings suit the default model, which takes a bad review as a purchase."""
    from penchant.data.interactions import log_of
    from penchant.data.ratings import looks_like_ratings, named_as_ratings

    if looks_like_ratings(log := log_of(data)):
        note(
            f"The column {log.roles.get('value')!r} looks like ratings, and the default model "
            "takes even a low one as interest. To predict ratings, add --model bayes."
        )
    elif named_as_ratings(log):
        note(
            "Every rating is the same, so each event only shows interest. "
            "That calls for an implicit model, such as the default one."
        )
