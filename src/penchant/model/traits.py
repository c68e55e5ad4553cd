"""What a recipe declares about itself, so that no other code needs to ask for its type."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Traits:
    """The defaults describe a model of clicks that runs on one machine's CPU."""

    predicts_ratings: bool = False
    has_biases: bool = False
    gives_intervals: bool = False
    # How a summed value becomes a weight: the form, alpha and epsilon. Ratings have none.
    confidence: tuple[str, float, float] = ("binary", 0.0, 1.0)

    uses_time: bool = False  # a score depends on the time that it is asked for
    follows_visits: bool = False  # it keeps events in order, and tells one visit from the next
    timed_settings: tuple[str, ...] = ()  # those switched on that need the events' times
    uses_attributes: bool = False  # of users
    needs_attributes: bool = False  # so data without them is refused
    uses_browsing: bool = False  # it learns from items that were touched and not rated
    uses_exposure: bool = False
    uses_missing_weights: bool = False  # of low rank, from `with_missing_weights`

    rests_on_factors: bool = True  # so its lists are noise if they shrink to nothing
    doubts_thin_items: bool = False  # so a few good ratings do not put an item in the lists
    improves_steadily: bool = True  # so an early epoch tells how a fit will end

    backends: tuple[str, ...] = ()  # "gpu" and "spark", where it can train
    refusals: Mapping[str, str] = field(default_factory=dict)  # why not, and the remedy
