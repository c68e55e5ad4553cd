"""How much more a new event weighs than an old one, and for how long."""

from typing import NamedTuple, cast

import numpy as np

from penchant.limits import MAX_WEIGHT
from penchant.model.recipe import Spec
from penchant.model.state import ModelState
from penchant.online.saved_arrays import carried_array

NEW_EVENT_WEIGHT = Spec(float, "How many times more a new event weighs.", 1e-6, int(MAX_WEIGHT))

FADE = 0.8  # chosen on validation data: `python -m benchmarks.online defaults`


class Emphasis(NamedTuple):
    weight: float
    fade: float = 1.0  # as in `kernels.ledger`: 1 means that the weight lasts

    def arrays(self) -> dict[str, np.ndarray]:
        fading = {"new_event_fade": np.array([self.fade])} if self.fade < 1 else {}
        return {"new_event_weight": np.array([self.weight]), **fading}


def emphasis_of(start: ModelState, given: object = None) -> Emphasis:
    """A lasting weight if one is given; or else what the model had online, or its default."""
    spec = NEW_EVENT_WEIGHT
    weight = carried_array(start.carried, "new_event_weight", np.float64, 1, spec.low, spec.high)
    fade = carried_array(start.carried, "new_event_fade", np.float64, 1, 0, 1)
    if given is not None:
        return Emphasis(cast(float, spec.checked("new_event_weight", given)))
    if weight is not None:
        return Emphasis(float(weight[0]), 1.0 if fade is None else float(fade[0]))
    return Emphasis(start.new_event_weight, 1.0 if start.new_event_weight == 1 else FADE)
