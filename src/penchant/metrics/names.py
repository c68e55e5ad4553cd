"""The metrics by name."""

from penchant.errors import SettingsError

LIST_METRICS = ("hit_rate", "precision", "recall", "ndcg", "map", "mrr")
RATING_METRICS = ("rmse", "mae")
METRICS = (*LIST_METRICS, "percentile_rank", *RATING_METRICS)
LOWER_IS_BETTER = ("percentile_rank", *RATING_METRICS)


def checked_metric(name: object, *, ratings: bool) -> str:
    """The name of a metric to choose by. `ratings` says whether any model predicts them."""
    if not isinstance(name, str) or name not in METRICS:
        hint = " The length of the list goes in k (-k)." if "@" in str(name) else ""
        raise SettingsError(f"metric must be one of {', '.join(METRICS)}; got {name!r:.80}.{hint}")
    if name in RATING_METRICS and not ratings:
        raise SettingsError(
            f"{name} needs a model that predicts ratings. Choose one, or a metric such as ndcg."
        )
    return name
