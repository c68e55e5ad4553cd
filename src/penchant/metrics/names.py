"""The metrics by name."""

from penchant.errors import SettingsError

LIST_METRICS = ("hit_rate", "precision", "recall", "ndcg", "map", "mrr")
RATING_METRICS = ("rmse", "mae")
METRICS = (*LIST_METRICS, "percentile_rank", *RATING_METRICS)
LOWER_IS_BETTER = ("percentile_rank", *RATING_METRICS)

# In plain words. `k` is the length of a list.
MEANINGS = {
    "hit_rate": "The share of lists that held a hit: an item that the user went on to choose.",
    "precision": "The share of the {k:,} places in a list that were hits.",
    "recall": "The share of what a user went on to choose that was in their list.",
    "ndcg": "A score for a list, from 0 to 1. Every hit counts, and more so near the top.",
    "map": "A score for a list, from 0 to 1, which is high when its first places are all hits.",
    "mrr": "1 if the first hit is at the top, 1/2 if it is second, and so on; 0 with no hit.",
    "percentile_rank": "How far down the whole catalogue the chosen items were ranked, from 0 to "
    "1. Lower is better, and chance gives 0.5.",
    "rmse": "How far a predicted rating is off, with large misses counting more. Lower is better.",
    "mae": "How far a predicted rating is off on average. Lower is better.",
}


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
